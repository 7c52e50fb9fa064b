// Package transform keeps tables equal to what a pipeline's steps make of their source, through
// updates, deletes, changes of schema and changes of the steps themselves.
//
// A table's rows depend on the source's alone: a row that is filtered out, or that a step fails
// on, is not in it. The latter is a dead letter. A table without steps passes as it is.
package transform

import (
	"context"
	"fmt"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Program is the steps of one version of a pipeline. The zero value has none.
type Program struct {
	// Steps returns those of a table, by its name after the rules.
	Steps func(table cdc.TableName) []steps.Step
	// Locate, if set, says where a fault in those was written, such as "weir.yaml:12". It may return "".
	Locate func(table cdc.TableName, fault *steps.Fault) string
	// Contracts may be nil.
	Contracts Contracts
	// Stream says that the source cannot read a table again. Records that the steps do not
	// fit are then dead letters, where otherwise their table is paused.
	Stream bool
	// Unbound has the paths that records may lack, whatever a step once said of them.
	Unbound []string
	// Several says that there are named sources, of which any may be a stream.
	Several bool
}

// Streams reports whether a table with a schema, from before or after its steps, is treated as a stream's. Among
// several sources that includes a history, which cannot be read again either.
func (p Program) Streams(schema *cdc.Schema) bool {
	return p.Stream || p.Several && schema != nil && (schema.AppendOnly || schema.Sparse && !schema.Sifted)
}

func (p Program) of(table cdc.TableName) []steps.Step {
	if p.Steps == nil {
		return nil
	}
	return p.Steps(table)
}

func (p Program) explain(table cdc.TableName, fault *steps.Fault) *cdc.Problem {
	cause := fmt.Sprintf("step %d does not fit %s: %s", fault.Step+1, table, fault.Cause)
	if p.Locate != nil {
		if place := p.Locate(table, fault); place != "" {
			cause = place + ": " + cause
		}
	}
	return &cdc.Problem{Cause: cause, Remedy: fault.Remedy, Permanent: true}
}

// Wrap returns a source that delivers the tables of another as a program makes them. Its
// requests name tables of the lake. Its state is the Steps of its bookmarks, so a pipeline is
// wrapped from its first run on. A sink that is a [cdc.Journal] is given the events too.
func Wrap(source cdc.Source, program Program) cdc.Source {
	return &wrapper{inner: source, program: program}
}

type wrapper struct {
	inner   cdc.Source
	program Program

	// mu also guards the machines. It is never held across a call to the source or the sink.
	mu sync.Mutex
	// machine is nil between runs, when requests are queued.
	machine *machine
	queued  []cdc.Request
}

func (w *wrapper) Run(ctx context.Context, from cdc.Bookmark, next cdc.Sink) error {
	m, err := newMachine(w.program, from.Steps)
	if err != nil {
		return err
	}
	s := newSink(w, m, next)
	w.mu.Lock()
	queued := w.queued
	w.machine, w.queued = m, nil
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.machine = nil
	}()
	for _, request := range queued {
		w.Request(request)
	}
	from.Steps = nil
	return w.inner.Run(ctx, from, s)
}

// Request needs no change of keys, which are the same after any steps.
func (w *wrapper) Request(request cdc.Request) {
	w.mu.Lock()
	m := w.machine
	if m == nil {
		w.queue(request)
	} else {
		request = m.forSource(request)
	}
	w.mu.Unlock()
	if m != nil {
		w.inner.Request(request)
	}
}

func (m *machine) forSource(request cdc.Request) cdc.Request {
	if request.Letters != nil {
		if m.vouch(request.Letters.All); request.Kind == cdc.Replay {
			return m.keepOwnLetters(request)
		}
		request.Letters = nil
	}
	if f := m.routers[request.Table]; f != nil {
		request.Table = f.name
	}
	return request
}

func (w *wrapper) queue(request cdc.Request) {
	for _, queued := range w.queued {
		if queued == request {
			return
		}
	}
	w.queued = append(w.queued, request)
}
