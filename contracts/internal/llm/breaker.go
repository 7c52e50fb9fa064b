package llm

import (
	"sync"
	"time"

	"github.com/weir/weir/cdc"
)

const (
	failuresToOpen = 3
	firstRest      = 30 * time.Second
	longestRest    = 15 * time.Minute
)

// breaker rests a server that has failed several times in a row, or that asks for it.
// After the rest one request may try, and its failure doubles the rest.
type breaker struct {
	mu       sync.Mutex
	failures int
	last     *cdc.Problem
	// until is zero while the breaker is closed.
	until   time.Time
	rest    time.Duration
	probing bool
}

// admit reports whether the request is the one that tries a rested server. Its caller then calls endProbe.
func (b *breaker) admit() (probe bool, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.until.IsZero() {
		return false, nil
	}
	if b.probing || time.Now().Before(b.until) {
		resting := *b.last
		resting.Cause = "the language model is left alone for now, since " + resting.Cause
		return false, &resting
	}
	b.probing = true
	return true, nil
}

func (b *breaker) endProbe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
}

func (b *breaker) succeed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures, b.rest = 0, 0
	if !time.Now().Before(b.until) { // A request from before the rest does not end it.
		b.until = time.Time{}
	}
}

func (b *breaker) fail(f *failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, rest := time.Now(), min(f.retryAfter, longestRest)
	b.failures, b.last = b.failures+1, f.problem
	if b.failures >= failuresToOpen && !now.Before(b.until) {
		b.rest = min(max(firstRest, 2*b.rest), longestRest)
		rest = max(rest, b.rest)
	}
	if rest > 0 && now.Add(rest).After(b.until) {
		b.until = now.Add(rest)
	}
}
