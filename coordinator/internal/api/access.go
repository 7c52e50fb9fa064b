package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/cdc"
)

const (
	minTokenLength = 32
	// userHeader is the client's word for who uses it.
	userHeader = "Weir-User"
)

// Tokens are both set, or both empty.
type Tokens struct{ Read, Admin string }

// CheckToken says what keeps a text from being a token, without quoting it.
func CheckToken(name, token string) error {
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s is shorter than %d characters, or holds a space or one that is not ASCII", name, minTokenLength),
			Remedy: "make one with `openssl rand -hex 32`", Permanent: true,
		}
	}
	return nil
}

// bears compares digests, so that its time does not tell the token's length either.
func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	sent, wanted := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(sent[:], wanted[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

// admit returns the caller's role. All who bear no token get the same answer, whatever they ask for.
func (o Options) admit(r *http.Request, access Access) (role string, err error) {
	if o.Tokens == (Tokens{}) || access == Probe {
		return "anonymous", nil
	}
	admin, reader := bears(r, o.Tokens.Admin), bears(r, o.Tokens.Read)
	switch {
	case admin:
		return "admin", nil
	case access == Push && bears(r, o.PushToken(r.PathValue("pipeline"))):
		return "pusher", nil
	case reader && access == Read:
		return "reader", nil
	case reader:
		return "", Refuse(http.StatusForbidden, "the read token changes nothing", "use the admin token")
	}
	return "", Refuse(http.StatusUnauthorized, "the token is missing or wrong", "send it as `Authorization: Bearer TOKEN`, which `weir` takes from WEIR_TOKEN")
}

// refuseWebPages keeps out the pages in the operator's browser, which can reach loopback too. One that calls
// across sites shows in Origin or Sec-Fetch-Site. One that points its own name at this machine shows in
// Host, which matters only where there is no token for it to lack.
func (o Options) refuseWebPages(r *http.Request) error {
	if _, ok := loopbackIP((&url.URL{Host: r.Host}).Hostname()); !ok && o.Tokens == (Tokens{}) {
		return Refuse(http.StatusForbidden, "the Host header is not a loopback address", "call 127.0.0.1 or localhost, or give the node tokens")
	}
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != own || site != "" && site != "none" && site != "same-origin" {
		return Refuse(http.StatusForbidden, "pages of other sites may not call this API", "use `weir`, or another client that is not a browser")
	}
	return nil
}

type askerKey struct{}

// withAsker puts what the node knows first, and the client's own word in quotes.
func withAsker(r *http.Request, role string) *http.Request {
	asker := role + " at " + (&url.URL{Host: r.RemoteAddr}).Hostname()
	if user := r.Header.Get(userHeader); user != "" {
		user, _ = url.PathUnescape(user) // One that is not well escaped shows as empty.
		asker += fmt.Sprintf(" as %q", user[:min(len(user), maxUserBytes)])
	}
	return r.WithContext(context.WithValue(r.Context(), askerKey{}, asker))
}

// Asker says who made the request that a context belongs to. It is empty for any other context.
func Asker(ctx context.Context) string {
	asker, _ := ctx.Value(askerKey{}).(string)
	return asker
}
