package coordinator

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/certs"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

// ownNodePatience is short, since a command can often go by the lake instead.
const ownNodePatience = 3 * time.Second

// Remote is a client of one node's API. It needs neither the lake nor a configuration file.
type Remote struct{ client *api.Client }

// RemoteOptions says how to reach a node.
type RemoteOptions struct {
	// URL is like https://weir-1:7420. Plain http is for loopback only.
	URL string
	// TokenFile, if set, is read in place of Token.
	Token, TokenFile string
	// CA is a PEM file of the authorities to trust instead of the system's.
	CA string
}

// NewRemote checks its options, and does not call the node yet.
func NewRemote(options RemoteOptions) (*Remote, error) {
	token, err := tokenIn(options.TokenFile, strings.TrimSpace(options.Token))
	if err != nil {
		return nil, err
	}
	var trust *tls.Config
	if at, bad := url.Parse(options.URL); bad == nil && options.CA != "" { // The client refuses a bad URL.
		if trust, err = certs.Trust(options.CA, at.Hostname()); err != nil {
			return nil, err
		}
	}
	return newRemote(options.URL, token, trust)
}

func newRemote(address, token string, trust *tls.Config) (*Remote, error) {
	client, err := api.NewClient(address, token, mailbox.WhoAmI(), trust)
	if err != nil {
		return nil, err
	}
	return &Remote{client}, nil
}

// OwnNode returns the node that listens where a file says and serves its warehouse, and that node's
// status. It uses the file's admin token or, if that is not to be had here, its read token.
func OwnNode(ctx context.Context, config *Config) (*Remote, Status, error) {
	remote, err := config.ownRemote()
	if err != nil {
		return nil, Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, ownNodePatience)
	defer cancel()
	status, err := remote.Status(ctx)
	switch {
	case api.StatusOf(err) == http.StatusUnauthorized:
		return nil, Status{}, api.Refuse(http.StatusUnauthorized, "the node at "+config.Listen+" did not get its token", "set the variables, or be able to read the files, that are named under api; or use --node and WEIR_TOKEN")
	case err != nil:
		return nil, Status{}, err
	case followLinks(status.Warehouse) != followLinks(config.Lake.Warehouse):
		return nil, Status{}, &cdc.Problem{Cause: "the node at " + config.Listen + " serves another warehouse", Remedy: "name its own file with -c", Permanent: true}
	}
	return remote, status, nil
}

func (c *Config) ownRemote() (*Remote, error) {
	host, port, _ := net.SplitHostPort(c.Listen) // It is checked.
	if port == "0" {
		return nil, &cdc.Problem{Cause: "the file does not say which port its node listens on", Remedy: "give --node the address in the node's log", Permanent: true}
	}
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	// Without either, a node that is there refuses, which says more than a file that cannot be read.
	admin, _ := tokenIn(c.API.AdminTokenFile, c.API.AdminToken)
	read, _ := tokenIn(c.API.ReadTokenFile, c.API.ReadToken)
	var trust *tls.Config
	var err error
	if c.API.TLS != nil {
		trust, err = certs.Pin(c.API.TLS.Cert)
	} else if folder := c.Cluster.Certs; folder != "" {
		trust, err = certs.Trust(filepath.Join(folder, certs.CAFile), certs.PeerName)
	}
	if err != nil {
		return nil, err
	}
	return newRemote(c.apiURL(net.JoinHostPort(host, port)), cmp.Or(admin, read), trust)
}

func call[Out any](ctx context.Context, r *Remote, method, path string, in any) (out Out, err error) {
	err = r.client.Call(ctx, method, path, in, &out)
	return out, err
}

// Status is [ReadStatus] from the node.
func (r *Remote) Status(ctx context.Context) (Status, error) {
	status, err := call[Status](ctx, r, http.MethodGet, "/v1/status", nil)
	if err == nil && status.Node == nil {
		err = r.client.Stranger()
	}
	return status, err
}
