package transform

import (
	"context"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/history"
)

// sink is what the inner source of one run delivers to.
type sink struct {
	wrapper *wrapper
	machine *machine
	next    cdc.Sink
	// shaped holds the tables that had a shape at the last cut.
	shaped map[cdc.TableName]cdc.Input
	// conversions wait for the next change or cut, and converted has their chunks.
	conversions []conversion
	converted   []cdc.Chunk
	// deferred wait for the cut.
	deferred      []*cdc.Batch
	deferredBytes uint64
}

func newSink(w *wrapper, m *machine, next cdc.Sink) *sink {
	s := &sink{wrapper: w, machine: m, next: next, shaped: map[cdc.TableName]cdc.Input{}}
	m.screener, _ = next.(Screener)
	for table, f := range m.Feeds {
		if f.Shape != nil {
			s.shaped[table] = cdc.Input{}
		}
	}
	return s
}

// receipt is a chunk's, of a table with steps.
type receipt struct {
	table  cdc.TableName
	chunks []cdc.Chunk
	counts cdc.Counts
	// missed says that the steps did not see the rows.
	missed bool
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
		m := s.machine
		decisions, requests, m.decisions, m.requests = m.decisions, m.requests, nil, nil
	})
	for _, decision := range decisions {
		s.next.Decide(decision)
	}
	for _, request := range requests {
		s.wrapper.inner.Request(request)
	}
}

func (s *sink) Decide(decision cdc.Decision) { s.step(func() { s.machine.decide(decision) }) }

// passage is how a batch passes the steps, as of one moment.
type passage struct {
	// shape is nil if it passes as it is.
	shape *shape
	// maker is nil while the table waits to be read again, or rejects is set.
	maker   *maker
	rejects *cdc.Problem
	screen  screening
}

func (m *machine) passageOf(table cdc.TableName) passage {
	f := m.Feeds[table]
	if f == nil {
		return passage{}
	}
	m.settle(f)
	if m.rereadable(f) {
		return passage{shape: f.Shape, maker: f.maker, screen: m.screeningOf(f)}
	}
	return passage{f.Shape, f.maker, f.fault, m.screeningOf(f)}
}

func (p passage) make(ctx context.Context, events *cdc.Batch, read bool) (product, error) {
	switch {
	case p.shape.Schema != nil && history.IsMarker(events):
		return mark(events, p.shape), nil
	case p.rejects != nil:
		return reject(events, p.rejects, p.shape), nil
	case p.maker == nil:
		return product{Made: cdc.Made{Events: events}}, nil
	case !p.maker.input.Equal(events.Schema):
		return product{}, fmt.Errorf("a batch of %s does not have the table's schema", events.Table)
	}
	return p.maker.make(ctx, events, read, p.screen)
}

func (m *machine) count(table cdc.TableName, counts cdc.Counts) {
	f := m.Feeds[table]
	if f == nil || f.Shape == nil {
		return
	}
	f.input.Counts = f.input.Plus(counts)
	if counts.Filtered+counts.DeadLetters > 0 && !f.Shape.Lossy {
		f.Shape.Lossy, m.encoded = true, nil
	}
}

func (s *sink) Append(ctx context.Context, changes *cdc.Batch) error {
	if err := s.convertDue(ctx, func(table cdc.TableName) bool { return table == changes.Table }); err != nil {
		return err
	}
	if len(s.machine.program.awaits(changes.Table)) > 0 {
		return s.postpone(ctx, changes)
	}
	return s.pass(ctx, changes)
}

func (s *sink) pass(ctx context.Context, changes *cdc.Batch) error {
	var way passage
	if s.step(func() { way = s.machine.passageOf(changes.Table) }); way.shape == nil {
		return s.next.Append(ctx, changes)
	}
	made, err := way.make(ctx, changes, false)
	if err != nil {
		return err
	}
	s.locked(func() { s.machine.count(changes.Table, made.counts) })
	rest := made.batches()
	if journal, keeps := s.next.(cdc.Journal); keeps {
		rest, err = rest[len(made.Rows):], journal.Keep(ctx, made.Made)
	}
	for i := 0; i < len(rest) && err == nil; i++ {
		err = s.next.Append(ctx, rest[i])
	}
	return err
}

// batches returns the rows, and then the dead letters.
func (p product) batches() []*cdc.Batch {
	if len(p.letters) == 0 {
		return p.Rows
	}
	return append(p.Rows[:len(p.Rows):len(p.Rows)], cdc.DeadLetters(p.letters))
}

func (s *sink) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	var way passage
	if s.locked(func() { way = s.machine.passageOf(rows.Table) }); way.shape == nil {
		return s.next.Stage(ctx, rows)
	}
	// A reader that is late with rows of an earlier schema will most likely not be listed.
	if way.rejects == nil && (way.maker == nil || !way.maker.input.Equal(rows.Schema)) {
		return receipt{table: rows.Table, missed: true}, nil
	}
	made, err := way.make(ctx, rows, true)
	if err != nil {
		return nil, err
	}
	r := receipt{table: rows.Table, counts: made.counts}
	for _, batch := range made.batches() {
		chunk, err := s.next.Stage(ctx, batch)
		if err != nil {
			return nil, err
		}
		r.chunks = append(r.chunks, chunk)
	}
	return r, nil
}

// list returns the chunks of the next sink that a receipt stands for.
func (m *machine) list(r receipt) []cdc.Chunk {
	if f := m.Feeds[r.table]; f != nil {
		if f.input.Read = true; r.missed && f.Void == "" && m.rereadable(f) {
			f.Void, f.maker, m.encoded = "its schema changed while it was being read", nil, nil
			m.announce(f)
		}
	}
	m.count(r.table, r.counts)
	return r.chunks
}

func (s *sink) Cut(ctx context.Context, cut cdc.Cut) (err error) {
	if err := s.convertDue(ctx, func(cdc.TableName) bool { return true }); err != nil {
		return err
	}
	if err := s.replayOwn(ctx, &cut); err != nil {
		return err
	}
	if err := s.passDeferred(ctx); err != nil {
		return err
	}
	s.step(func() {
		listed := cut.Chunks
		cut.Chunks, s.converted = s.converted, nil
		for _, chunk := range listed {
			if r, own := chunk.(receipt); own {
				cut.Chunks = append(cut.Chunks, s.machine.list(r)...)
			} else {
				cut.Chunks = append(cut.Chunks, chunk)
			}
		}
		cut, err = s.machine.cut(cut)
		s.shaped = cut.Inputs
	})
	if err != nil {
		return err
	}
	return s.next.Cut(ctx, cut)
}

func (s *sink) Report(table cdc.TableName, progress cdc.ReadProgress) {
	tables := []cdc.TableName{table}
	s.locked(func() {
		if f := s.machine.Feeds[table]; f != nil {
			tables = f.tables()
		}
	})
	for _, table := range tables {
		s.next.Report(table, progress)
	}
}

func (s *sink) Due() <-chan struct{} { return s.next.Due() }
