package rules

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/routing"
)

// sink is what the inner source of one run delivers to.
type sink struct {
	wrapper  *wrapper
	machine  *routing.Machine
	next     cdc.Sink
	envelope envelope
}

var (
	_ cdc.Door      = (*sink)(nil)
	_ cdc.Converter = (*sink)(nil)
	_ cdc.Lookback  = (*sink)(nil)
)

// receipt is a chunk's. One that was not stored has no chunk of the next sink.
type receipt struct {
	ticket routing.Ticket
	stored bool
	chunk  cdc.Chunk
}

func (s *sink) locked(use func()) {
	s.wrapper.mu.Lock()
	defer s.wrapper.mu.Unlock()
	use()
}

// step uses the machine from the source's goroutine, and passes on what it has to say.
func (s *sink) step(use func()) {
	var decisions []cdc.Decision
	var requests []cdc.Request
	s.locked(func() {
		use()
		decisions, requests = s.machine.Decisions(), s.machine.Requests()
	})
	for _, decision := range decisions {
		s.next.Decide(decision)
	}
	s.wrapper.ask(requests)
}

func (s *sink) Decide(decision cdc.Decision) { s.step(func() { s.machine.Decide(decision) }) }

func (s *sink) Append(ctx context.Context, changes *cdc.Batch) (err error) {
	var passage routing.Passage
	if s.step(func() { passage, err = s.machine.Append(changes) }); err != nil || passage.Skip {
		return err
	}
	if passage.Plan != nil {
		if changes, err = passage.Plan.Changes(ctx, changes, passage.Sequence); err != nil {
			return err
		}
	}
	return s.next.Append(ctx, changes)
}

func (s *sink) Stage(ctx context.Context, rows *cdc.Batch) (_ cdc.Chunk, err error) {
	var passage routing.Passage
	var r receipt
	if s.locked(func() { passage, r.ticket = s.machine.Stage(rows) }); passage.Skip {
		return r, nil
	}
	if passage.Plan != nil {
		if rows, err = passage.Plan.Chunk(ctx, rows, passage.Sequence); err != nil {
			return nil, err
		}
	}
	r.stored = true
	r.chunk, err = s.next.Stage(ctx, rows)
	return r, err
}

func (s *sink) Report(table cdc.TableName, progress cdc.ReadProgress) {
	s.locked(func() { table, progress = s.machine.Report(table, progress) })
	s.next.Report(table, progress)
}

func (s *sink) Cut(ctx context.Context, cut cdc.Cut) (err error) {
	at := cut.Bookmark.Position.Time
	if at.IsZero() {
		at = time.Now()
	}
	var closing routing.Closing
	var requests []cdc.Request
	s.locked(func() {
		if cut.Chunks, err = wantedChunks(cut.Chunks); err == nil {
			closing, err = s.machine.Cut(cut, at)
			requests = s.machine.Requests()
		}
	})
	if err != nil {
		return err
	}
	s.wrapper.ask(requests)
	for _, decision := range closing.Decisions {
		s.next.Decide(decision)
	}
	for _, rows := range closing.Rows {
		if err := s.next.Append(ctx, rows); err != nil {
			return err
		}
	}
	closing.Cut.Bookmark = s.envelope.wrap(cut.Bookmark, closing.State, closing.Sequence)
	return s.next.Cut(ctx, closing.Cut)
}

func wantedChunks(listed []cdc.Chunk) (wanted []cdc.Chunk, _ error) {
	for _, chunk := range listed {
		switch r, _ := chunk.(receipt); {
		case r.ticket.Void():
		case r.stored:
			wanted = append(wanted, r.chunk)
		default:
			return nil, errors.New("a cut lists a chunk that was not staged under its table's schema")
		}
	}
	return wanted, nil
}

func (s *sink) Due() <-chan struct{} { return s.next.Due() }

func (s *sink) Conceals(table cdc.TableName, column cdc.Column) (conceals bool) {
	s.locked(func() { conceals = s.machine.Conceals(table, column) })
	return conceals
}

func (s *sink) KeepsDeleted(table cdc.TableName) (keeps bool) {
	s.locked(func() { keeps = s.machine.KeepsDeleted(table) })
	return keeps
}
