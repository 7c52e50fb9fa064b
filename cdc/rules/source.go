// Package rules reshapes a source's tables before anything is stored: it
// excludes and masks columns, routes and merges tables, keeps deleted rows or
// whole histories, and applies a policy to changes of schema.
//
// A table that no rule touches passes as it is, batch for batch.
package rules

import (
	"context"
	"slices"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/routing"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// Wrap returns a source that delivers the tables of another as the rules shape
// them, or the error of [Config.Validate]. Its requests name tables of the lake.
// Its bookmarks enclose those of source, so a pipeline is wrapped from its first
// run on, rules or no rules. The sink that source gets is a [cdc.Door], a [cdc.Screen] and a [cdc.Lookback].
//
// A source table that is append-only or sparse is taken to be made of records, which cannot be read again.
func Wrap(source cdc.Source, config Config) (cdc.Source, error) {
	rules, err := config.compile()
	if err != nil {
		return nil, err
	}
	return &wrapper{inner: source, rules: rules}, nil
}

type wrapper struct {
	inner cdc.Source
	rules *ruleset.Set

	// mu also guards the machines. It is never held across a call to the source or the sink.
	mu   sync.Mutex
	runs int
	// machine is nil between runs, when requests are queued.
	machine *routing.Machine
	queued  []cdc.Request
}

func (w *wrapper) Run(ctx context.Context, from cdc.Bookmark, next cdc.Sink) error {
	inner, state, sequence, err := unwrap(from)
	if err != nil {
		return err
	}
	machine, err := w.begin(state, sequence)
	if err != nil {
		return unreadable(err)
	}
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.machine = nil
	}()
	if err := machine.Refusal(); err != nil {
		return err
	}
	s := &sink{wrapper: w, machine: machine, next: next}
	s.step(func() {})
	return w.inner.Run(ctx, inner, s)
}

func (w *wrapper) begin(state []byte, sequence int64) (_ *routing.Machine, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs++
	if w.machine, err = routing.Open(w.rules, state, sequence, w.runs); err != nil {
		return nil, err
	}
	for _, request := range w.queued {
		w.take(request)
	}
	w.queued = nil
	return w.machine, nil
}

func (w *wrapper) take(request cdc.Request) {
	if request.Letters != nil {
		request.Letters = w.lettersFor(*request.Letters)
	}
	w.machine.Request(request)
}

// Request leaves the decisions that follow from it to the source's goroutine.
func (w *wrapper) Request(request cdc.Request) {
	var requests []cdc.Request
	w.mu.Lock()
	if w.machine != nil {
		w.take(request)
		requests = w.machine.Requests()
	} else if !slices.Contains(w.queued, request) {
		w.queued = append(w.queued, request)
	}
	w.mu.Unlock()
	w.ask(requests)
}

func (w *wrapper) ask(requests []cdc.Request) {
	for _, request := range requests {
		w.inner.Request(request)
	}
}
