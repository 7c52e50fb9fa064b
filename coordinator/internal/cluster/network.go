package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

// Nodes speak HTTP to each other, on one port. Raft's own protocol follows an upgrade.
const (
	helloPath  = "/peer/v1/hello"
	leaderPath = "/peer/v1/leader"
	raftPath   = "/peer/v1/raft"
	nodePath   = "/peer/v1/node"

	// fromHeader has the caller's name. No web page can send it, since no preflight is answered.
	fromHeader    = "Weir-From"
	clusterHeader = "Weir-Cluster"
	toHeader      = "Weir-To"

	maxCallBytes = 64 << 20
)

// network is a member's port, and its way to the others'.
type network struct {
	member    *Member
	listener  net.Listener
	server    *http.Server
	transport *http.Transport
	streams   *streams
}

// newNetwork can only call.
func newNetwork(m *Member) *network {
	n := &network{member: m}
	n.transport = &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return n.dial(ctx, address) }, IdleConnTimeout: time.Minute}
	return n
}

func listen(ctx context.Context, m *Member) (*network, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", m.options.Listen)
	if err != nil {
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "set cluster.listen to a free port of this machine", Err: err}
	}
	if m.options.ServerTLS != nil {
		listener = tls.NewListener(listener, m.options.ServerTLS)
	}
	n := newNetwork(m)
	n.listener, n.streams = listener, newStreams(n)
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+helloPath, func(w http.ResponseWriter, _ *http.Request) { respond(w, m.hello()) })
	routes.Handle("POST "+leaderPath, n.forMembers(http.HandlerFunc(n.serveCall)))
	routes.HandleFunc("GET "+raftPath, n.streams.accept)
	routes.Handle(nodePath+"/", n.forMembers(http.StripPrefix(nodePath, m.start.Handler)))
	n.server = &http.Server{
		Handler: n.forNodes(routes), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(m.options.Logger.Handler(), slog.LevelDebug),
	}
	return n, nil
}

func (n *network) serve() {
	if err := n.server.Serve(n.listener); !errors.Is(err, http.ErrServerClosed) {
		n.member.end(fmt.Errorf("the cluster's port has stopped: %w", err))
	}
}

func (n *network) close() {
	_, _, _ = n.server.Close(), n.listener.Close(), n.streams.Close() // Nothing is buffered.
	n.transport.CloseIdleConnections()
}

// forNodes keeps web pages out of a port on loopback, where there may be no certificates. One that has pointed its own name at
// this machine can send any header, but its browser adds an Origin to a POST, and cannot ask for an upgrade.
func (n *network) forNodes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(fromHeader) == "" || r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
			http.Error(w, "this port is for the nodes of a Weir cluster; the API is at `listen`", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (n *network) forMembers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if own := n.member.who().Cluster; own == "" || r.Header.Get(clusterHeader) != own {
			http.Error(w, "that node is not of this cluster", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (n *network) serveCall(w http.ResponseWriter, r *http.Request) {
	var request call
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallBytes))
	decoder.DisallowUnknownFields() // Half an event is worse than none.
	if err := decoder.Decode(&request); err != nil {
		http.Error(w, "the leader cannot read the call: "+err.Error(), http.StatusBadRequest)
		return
	}
	respond(w, n.member.answer(r.Context(), request))
}

func respond(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has left.
}

func (n *network) dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: n.member.options.FailoverAfter}
	if config := n.member.options.ClientTLS; config != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func (n *network) sign(request *http.Request) {
	request.Header.Set(fromHeader, n.member.options.Name)
	request.Header.Set(clusterHeader, n.member.who().Cluster)
}

func (n *network) post(ctx context.Context, address, path string, body, answer any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	n.sign(request)
	response, err := n.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxCallBytes))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%.200s", strings.TrimSpace(string(content)))
	}
	if err == nil {
		err = json.Unmarshal(content, answer)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}

// Transport passes requests to the [Start.Handler] of another node, whatever their host.
func (m *Member) Transport(node Node) http.RoundTripper { return relay{m.network, node.Address} }

type relay struct {
	network *network
	address string
}

func (r relay) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = "http", r.address, r.address
	if request.URL.Path = nodePath + request.URL.Path; request.URL.RawPath != "" {
		request.URL.RawPath = nodePath + request.URL.RawPath
	}
	request.Header.Del("Origin")
	request.Header.Del("Sec-Fetch-Site")
	r.network.sign(request)
	return r.network.transport.RoundTrip(request)
}
