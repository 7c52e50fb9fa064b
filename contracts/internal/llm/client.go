// Package llm asks a language model behind an OpenAI-compatible chat endpoint. It knows nothing of what is asked.
//
// A question passes a cache, a limit on requests in flight, a circuit breaker and a rate limit. All four are in
// memory and belong to one [Client], so those who share an endpoint should share its client. A failed request is not
// repeated: the caller asks again later. No redirect is followed, and no error quotes the server, which may echo
// the question or the key.
package llm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/weir/weir/cdc"
)

const (
	cacheEntries = 256
	cacheLife    = time.Hour
	// burst lets a question and its follow-up go without a wait.
	burst = 2
)

// ErrUnavailable is in the [cdc.Problem] of a question that got no answer.
var ErrUnavailable = errors.New("the language model is unavailable")

// Message is one turn of a chat. Its Role is system, user or assistant.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Question is a chat, which the model is to continue with a JSON object.
type Question struct {
	Messages []Message
	// Schema is the object's JSON Schema. Not every server heeds it.
	Schema json.RawMessage
}

// Answer is what the model said, unchecked, in at most [MaxAnswerBytes].
type Answer struct {
	Text string
	// Cut says that the text is incomplete, since it reached a limit.
	Cut    bool
	Cached bool
}

type kept struct {
	answer Answer
	until  time.Time
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	http    *http.Client
	cache   *lru.Cache[[sha256.Size]byte, kept]
	slots   chan struct{}
	limiter *rate.Limiter
	breaker breaker
	// dialect is the last that the server accepted.
	dialect atomic.Pointer[dialect]
}

// New opens no connection.
func New(config Config) (*Client, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config = withDefaults(config)
	cache, err := lru.New[[sha256.Size]byte, kept](cacheEntries)
	if err != nil {
		return nil, fmt.Errorf("make the cache of answers: %w", err)
	}
	c := &Client{
		config:  config,
		http:    &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		cache:   cache,
		slots:   make(chan struct{}, config.Concurrency),
		limiter: rate.NewLimiter(rate.Limit(config.RequestsPerMinute)/60, burst),
	}
	c.dialect.Store(&dialect{})
	return c, nil
}

// Ask fails with the context's error, or with a [cdc.Problem] that wraps [ErrUnavailable].
func (c *Client) Ask(ctx context.Context, question Question) (Answer, error) {
	encoded, err := json.Marshal(question)
	if err != nil {
		return Answer{}, fmt.Errorf("encode a question: %w", err)
	}
	key := sha256.Sum256(encoded)
	if answer, ok := c.cached(key); ok {
		return answer, nil
	}
	turn := time.NewTimer(c.config.Timeout)
	defer turn.Stop()
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-turn.C:
		return Answer{}, unavailable("earlier questions keep the language model busy", "raise llm.concurrency or llm.timeout")
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
	if answer, ok := c.cached(key); ok { // The same question may have been ahead in the queue.
		return answer, nil
	}
	answer, err := c.guarded(ctx, question)
	if err == nil {
		c.cache.Add(key, kept{answer, time.Now().Add(cacheLife)})
	}
	return answer, err
}

func (c *Client) cached(key [sha256.Size]byte) (Answer, bool) {
	entry, ok := c.cache.Get(key)
	entry.answer.Cached = true
	return entry.answer, ok && time.Now().Before(entry.until)
}

// guarded holds only the server's own faults against it.
func (c *Client) guarded(ctx context.Context, question Question) (Answer, error) {
	probe, err := c.breaker.admit()
	if err != nil {
		return Answer{}, err
	}
	if probe {
		defer c.breaker.endProbe()
	}
	for spoken := *c.dialect.Load(); ; {
		if err := c.pace(ctx); err != nil {
			return Answer{}, err
		}
		answer, failed := c.post(ctx, question, spoken)
		switch {
		case failed == nil:
			c.dialect.Store(&spoken)
			c.breaker.succeed()
			return answer, nil
		case ctx.Err() != nil:
			return Answer{}, ctx.Err()
		case !spoken.yield(failed):
			c.breaker.fail(failed)
			return Answer{}, failed.problem
		}
	}
}

func (c *Client) pace(ctx context.Context) error {
	turn := c.limiter.Reserve()
	if turn.Delay() > c.config.Timeout {
		turn.Cancel()
		return unavailable("the language model has been asked as often as is allowed", "raise llm.requests_per_minute")
	}
	select {
	case <-time.After(turn.Delay()):
		return nil
	case <-ctx.Done():
		turn.Cancel()
		return ctx.Err()
	}
}

func unavailable(cause, remedy string) *cdc.Problem {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Err: ErrUnavailable}
}
