package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

const (
	dialPatience   = 10 * time.Second
	maxAnswerBytes = 64 << 20
)

// Client calls one node. It uses no proxy, follows no redirect and repeats no request.
type Client struct {
	base, token, user string
	transport         *http.Transport
}

// NewClient takes a URL with no path. Without a TLS config, it trusts the system's authorities.
func NewClient(address, token, user string, trust *tls.Config) (*Client, error) {
	at, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || at.Hostname() == "" || at.Scheme != "http" && at.Scheme != "https" || at.String() != at.Scheme+"://"+at.Host {
		return nil, &cdc.Problem{Cause: "the node's URL is not a scheme, a host and a port", Remedy: "write it like https://weir-1:7420, and put the token in WEIR_TOKEN", Permanent: true}
	}
	if _, loopback := loopbackIP(at.Hostname()); !loopback && at.Scheme == "http" {
		return nil, &cdc.Problem{Cause: "a node on another machine speaks only TLS", Remedy: "write https://" + at.Host, Permanent: true}
	}
	if token != "" {
		if err := CheckToken("the token", token); err != nil {
			return nil, &cdc.Problem{Cause: "what was given as the token cannot be one", Remedy: "give the node's api.read_token or api.admin_token", Permanent: true}
		}
	}
	return &Client{at.String(), token, user, &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialPatience}).DialContext, TLSClientConfig: trust, TLSHandshakeTimeout: dialPatience, DisableKeepAlives: true,
	}}, nil
}

// Call sends in as the body of a POST or PUT, and reads the answer into out. [StatusOf] tells an error's status.
func (c *Client) Call(ctx context.Context, method, path string, in, out any) error {
	patience := changePatience
	if method == http.MethodGet {
		patience = readPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience+answerPatience)
	defer cancel()
	request, err := c.request(ctx, method, path, in)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return c.unanswered(method, err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return c.unanswered(method, err)
	}
	var failure Failure
	switch {
	case response.StatusCode == http.StatusOK && json.Unmarshal(content, out) == nil:
		return nil
	case response.StatusCode >= http.StatusBadRequest && json.Unmarshal(content, &failure) == nil && failure.Cause != "":
		return Refuse(response.StatusCode, failure.Cause, failure.Remedy)
	}
	return c.Stranger()
}

// Stranger is the error for an answer that no node gives.
func (c *Client) Stranger() error {
	return &cdc.Problem{Cause: fmt.Sprintf("what answers at %s is not a Weir node", c.base), Remedy: "check the port, and whether the node speaks http or https"}
}

func (c *Client) request(ctx context.Context, method, path string, in any) (*http.Request, error) {
	var body bytes.Buffer
	if hasBody(method) {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", jsonMedia)
	request.Header.Set(userHeader, url.PathEscape(c.user))
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return request, nil
}

func (c *Client) unanswered(method string, err error) error {
	problem := &cdc.Problem{Cause: fmt.Sprintf("no node answers at %s (%v)", c.base, err), Remedy: "start it, or name another with --node", Err: err}
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		problem.Cause, problem.Remedy = fmt.Sprintf("the certificate of %s is not trusted (%v)", c.base, err), "name the cluster's ca.pem with --ca"
	case errors.As(err, new(tls.RecordHeaderError)):
		return c.Stranger()
	case method != http.MethodGet && (failed == nil || failed.Op != "dial"):
		problem.Cause = fmt.Sprintf("no answer came from %s (%v), so the request may or may not have been carried out", c.base, err)
		problem.Remedy = "`weir status` and `weir pipeline history` show what happened"
	}
	return problem
}
