// Package push takes records from HTTP requests, and answers each once its records are in the log.
//
// A request is handed on whole, so it is in one checkpoint or in none. Its idempotency key and its
// answer go into the cursor, and so into the same checkpoint.
package push

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// Config says which requests are taken. The zero value takes those of anyone who can reach the API.
type Config struct {
	// Token, if set, has to come as "Authorization: Bearer TOKEN". It is a secret.
	Token *string `yaml:"token"`
	// MaxMiB bounds a body, compressed and not. It is 8 by default.
	MaxMiB int64 `yaml:"max_mib"`
	// MaxRequests bounds those that wait for an answer, each with its body in memory. It is 16 by default.
	MaxRequests int `yaml:"max_requests"`
	// A key is remembered for KeepKeysFor, 24h by default, while it is among the last KeepKeys, 5,000 by default.
	// Each adds about 70 bytes to every checkpoint's state.
	KeepKeysFor time.Duration `yaml:"keep_keys_for"`
	KeepKeys    int           `yaml:"keep_keys"`
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	switch {
	case c.Token != nil && (len(*c.Token) < 16 || strings.ContainsFunc(*c.Token, func(r rune) bool { return r <= ' ' || r > '~' })):
		return &cdc.Problem{Cause: "push.token is shorter than 16 characters, or holds a space or one that is not ASCII", Remedy: "make one with `openssl rand -hex 16`"}
	case c.MaxMiB < 0 || c.MaxMiB > 256:
		return &cdc.Problem{Cause: "push.max_mib is out of range", Remedy: "write 1 to 256"}
	case c.MaxRequests < 0 || c.MaxRequests > 4096:
		return &cdc.Problem{Cause: "push.max_requests is out of range", Remedy: "write 1 to 4096"}
	case c.KeepKeys < 0 || c.KeepKeys > 200_000 || c.KeepKeysFor < 0:
		return &cdc.Problem{Cause: "push.keep_keys or push.keep_keys_for is out of range", Remedy: "write 1 to 200000 keys, and a time such as 24h"}
	}
	return nil
}

// Reader implements [record.Reader].
type Reader struct {
	config Config
	inlet  *Inlet
	now    func() time.Time
}

// New takes a valid config. While a session is open, it gets the inlet's requests.
func New(config Config, inlet *Inlet) *Reader {
	config.MaxMiB, config.MaxRequests = cmp.Or(config.MaxMiB, 8), cmp.Or(config.MaxRequests, 16)
	config.KeepKeysFor, config.KeepKeys = cmp.Or(config.KeepKeysFor, 24*time.Hour), cmp.Or(config.KeepKeys, 5000)
	return &Reader{config, cmp.Or(inlet, &Inlet{}), time.Now}
}

// Open implements [record.Reader].
func (r *Reader) Open(_ context.Context, cursor []byte) (record.Session, error) {
	s := &session{Reader: r, places: make(chan struct{}, r.config.MaxRequests), arrived: make(chan struct{}, 1), closed: make(chan struct{})}
	if err := s.decode(cursor); err != nil {
		return nil, err
	}
	r.inlet.session.Store(s)
	return s, nil
}

// Check has nothing outside the node to look at.
func (r *Reader) Check(context.Context) []cdc.Finding {
	detail := "anyone on this machine may push"
	if r.config.Token != nil {
		detail = "requests need the token"
	}
	return []cdc.Finding{{Check: "push", Verdict: cdc.Passed, Detail: detail}}
}
