package api

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

// The limits of one node, which docs/security.md states.
const (
	maxConnections = 8192
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 20
	maxUserBytes   = 100

	readsPerSecond, readsAtOnce     = 500, 128
	changesPerSecond, changesAtOnce = 20, 32
	// burstSeconds is how many seconds' worth of requests may come together.
	burstSeconds = 2

	headerPatience  = 5 * time.Second
	requestPatience = 10 * time.Second
	answerPatience  = 30 * time.Second
	idlePatience    = 2 * time.Minute
	readPatience    = 30 * time.Second
	// A change may make tables again from the journal.
	changePatience = time.Hour
)

// allowance is what the callers of one kind of route share. Only those who are let in draw on it.
type allowance struct {
	of     string
	rate   *rate.Limiter
	places chan struct{}
}

func newAllowance(of string, perSecond, atOnce int) *allowance {
	return &allowance{of, rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond), make(chan struct{}, atOnce)}
}

func (a *allowance) take() (release func(), err error) {
	const remedy = "try again in a second"
	if !a.rate.Allow() {
		return nil, Refuse(http.StatusTooManyRequests, fmt.Sprintf("this node takes %v %s a second", a.rate.Limit(), a.of), remedy)
	}
	select {
	case a.places <- struct{}{}:
		return func() { <-a.places }, nil
	default:
		return nil, Refuse(http.StatusTooManyRequests, fmt.Sprintf("this node serves %d %s at once", cap(a.places), a.of), remedy)
	}
}
