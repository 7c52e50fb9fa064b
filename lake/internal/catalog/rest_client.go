package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weir/weir/cdc"
)

const (
	maxReplyBytes      = 256 << 20
	maxQuotedBytes     = 300
	statusTokenExpired = 419
)

// restClient sends authenticated requests to a REST catalog.
type restClient struct {
	config Config
	http   *http.Client
	// aws is set if requests are signed.
	aws *aws.Config

	mu    sync.Mutex
	token *oauth2.Token
}

type request struct {
	method, url string
	body, reply any
	// vend asks for storage credentials.
	vend bool
}

// refusal is a reply that is not a success.
type refusal struct{ status int }

func (r *refusal) Error() string { return fmt.Sprint("HTTP ", r.status) }

func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

func newRESTClient(config Config) *restClient {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: 20 * time.Second}
	// A redirect would turn a commit into a GET, or send it twice.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &restClient{config: config, http: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// send repeats a request only if its token was refused, and so it had no effect.
func (c *restClient) send(ctx context.Context, r request) (err error) {
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return err
		}
	}
	err = c.sendOnce(ctx, r, body)
	if status := statusOf(err); c.config.ClientID != "" && (status == http.StatusUnauthorized || status == statusTokenExpired) {
		c.mu.Lock()
		c.token = nil
		c.mu.Unlock()
		err = c.sendOnce(ctx, r, body)
	}
	return err
}

func (c *restClient) sendOnce(ctx context.Context, r request, body []byte) error {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(body))
	if err != nil {
		return c.unreachable(err)
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("User-Agent", "weir")
	if r.vend {
		outgoing.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	}
	secret, err := c.authorize(outgoing, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	switch {
	case err != nil:
		return c.unreachable(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return c.refused(response.StatusCode, reply, secret)
	case r.reply != nil && json.Unmarshal(reply, r.reply) != nil:
		return c.problem("sent a reply that is not Iceberg's", checkRESTURL, nil)
	}
	return nil
}

// authorize returns the secret that it has put in the request, if any.
func (c *restClient) authorize(r *http.Request, body []byte) (secret string, err error) {
	if c.aws != nil {
		keys, err := c.aws.Credentials.Retrieve(r.Context())
		if err != nil {
			return "", c.problem("needs AWS credentials, and none were found", "set them in lake.s3 or the environment", nil)
		}
		digest := sha256.Sum256(body)
		r.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(digest[:]))
		return keys.SessionToken, v4.NewSigner().SignHTTP(r.Context(), keys, r, hex.EncodeToString(digest[:]), c.config.SigningName, c.aws.Region, time.Now())
	}
	if secret = c.config.Token; c.config.ClientID != "" {
		secret, err = c.accessToken(r.Context())
	}
	if secret != "" {
		r.Header.Set("Authorization", "Bearer "+secret)
	}
	return secret, err
}

func (c *restClient) accessToken(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.token.Valid() {
		login := clientcredentials.Config{
			ClientID: c.config.ClientID, ClientSecret: c.config.ClientSecret, Scopes: strings.Fields(cmp.Or(c.config.Scope, "catalog")),
			TokenURL: cmp.Or(c.config.TokenURL, strings.TrimRight(c.config.URL, "/")+"/v1/oauth/tokens"),
		}
		token, err := login.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return "", c.problem(fmt.Sprintf("gave no token (HTTP %d %s)", refused.Response.StatusCode, refused.ErrorCode), "check client_id, client_secret, scope and token_url under lake.catalog", nil)
		} else if err != nil {
			return "", c.unreachable(err)
		}
		c.token = token
	}
	return c.token.AccessToken, nil
}

const checkRESTURL = "check lake.catalog, whose URL is what comes before /v1"

func (c *restClient) problem(fault, remedy string, err error) error {
	return &cdc.Problem{Cause: fmt.Sprintf("the REST catalog at %s %s", c.config.URL, fault), Remedy: remedy, Err: err}
}

func (c *restClient) unreachable(err error) error {
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	return c.problem(fmt.Sprintf("did not answer (%v)", err), "check that it is running, and can be reached from here", nil)
}

func (c *restClient) refused(status int, reply []byte, secret string) error {
	var body struct {
		Error struct{ Type, Message string }
	}
	_ = json.Unmarshal(reply, &body) // A proxy's page has nothing to quote.
	said := strings.Join(strings.Fields(fmt.Sprintf("HTTP %d %s %s", status, body.Error.Type, body.Error.Message)), " ")
	if secret != "" {
		said = strings.ReplaceAll(said, secret, "…")
	}
	remedy := "see the catalog's own log"
	switch {
	case status == http.StatusUnauthorized, status == statusTokenExpired:
		remedy = "check the credentials under lake.catalog"
	case status == http.StatusForbidden:
		remedy = "check the credentials under lake.catalog, and let them create, read and change namespaces and tables"
	case status == http.StatusNotFound, status < http.StatusBadRequest:
		remedy = checkRESTURL + ", and its warehouse"
	}
	return c.problem(fmt.Sprintf("answered %q", strings.ToValidUTF8(said[:min(len(said), maxQuotedBytes)], "")), remedy, &refusal{status})
}
