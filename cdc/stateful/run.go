package stateful

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

// run is one derive at work.
type run struct {
	Derive
	engine     *Engine
	into, from cdc.TableName
	lookups    []cdc.TableName
	marks      *deriveMarks
	// pieces goes by step.
	pieces   map[int]*pieceMarks
	reserved *cdc.Schema

	// plan is nil if the steps cannot run, and obstacle then says why. Both hold for the tables in basis.
	plan     *plan
	obstacle *cdc.Problem
	basis    []basis
	windows  *window.Operator

	// The rest is of the open cut.
	counts      Counts
	parked      int
	newest      map[string]*int64
	letters     []cdc.DeadLetter
	results     []revision
	unsent      []*cdc.Batch
	unsentBytes int
}

// basis is a table as a plan was bound to it.
type basis struct {
	schema     *cdc.Schema
	generation uint32
}

func (r *run) setInput(schema *cdc.Schema) {
	if schema != r.marks.Input && !schema.Equal(r.marks.Input) {
		r.marks.Input = schema
	}
}

// prepare binds the steps, unless their tables are as they were.
func (r *run) prepare(ctx context.Context) error {
	now := []basis{{schema: r.marks.Input}}
	for _, name := range r.lookups {
		now = append(now, basis{r.engine.copies[name].Schema(), r.engine.copies[name].Generation()})
	}
	if slices.Equal(now, r.basis) {
		return nil
	}
	if err := r.sendRows(ctx); err != nil {
		return err
	}
	if r.windows != nil && r.windows.Bytes() > 0 {
		if _, err := r.advance(ctx, r.marks.Time.Watermark); err != nil {
			return err
		}
	}
	r.basis, r.plan, r.windows, r.obstacle = now, nil, nil, nil
	schemas := map[cdc.TableName]*cdc.Schema{}
	for i, name := range r.lookups {
		if schemas[name] = now[i+1].schema; schemas[name] == nil {
			r.obstacle = &cdc.Problem{
				Cause:  fmt.Sprintf("its events wait for %s, which has not been read whole yet", name),
				Remedy: "if it is not being read, check that this pipeline fills a table of that name",
			}
			return nil
		}
	}
	if r.marks.Input == nil {
		return nil
	}
	p, fault := r.bindByKnownNames(schemas)
	if fault == nil {
		fault = p.follows(r)
	}
	if fault != nil {
		r.obstacle = &cdc.Problem{Cause: fault.describe(r.Derive), Remedy: fault.Remedy, Permanent: true}
		return nil
	}
	r.plan = p
	r.declare()
	for _, op := range p.operators {
		if op, keeps := op.(keeper); keeps {
			if err := op.attach(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) append(ctx context.Context, changes *cdc.Batch) error {
	r.setInput(changes.Schema)
	for _, retraction := range changes.Retractions {
		if !retraction.Update {
			r.counts.Deletes++
		}
	}
	if err := r.prepare(ctx); err != nil || changes.After.Len() == 0 {
		return err
	}
	f := frameOf(changes.Schema, changes.After.Columns, codec.Origins(changes.After))
	if r.plan == nil || r.marks.Parked.Rows > 0 {
		return r.park(ctx, f)
	}
	return r.process(ctx, f)
}

// process passes events through the steps, in parts that stay in the processor's cache.
func (r *run) process(ctx context.Context, events *frame) error {
	r.counts.Events += int64(events.length())
	for start := 0; start < events.length(); start += frameRows {
		if err := r.pass(ctx, 0, events.slice(start, min(start+frameRows, events.length()))); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) pass(ctx context.Context, operator int, f *frame) error {
	if len(r.letters) >= resultRows {
		if err := r.sendLetters(ctx); err != nil {
			return err
		}
	}
	if f.length() == 0 {
		return nil
	}
	return r.plan.operators[operator].run(ctx, r, f, func(made *frame) error { return r.pass(ctx, operator+1, made) })
}

func (r *run) sendLetters(ctx context.Context) error {
	if len(r.letters) == 0 {
		return nil
	}
	batch := cdc.DeadLetters(r.letters)
	r.letters = nil
	return r.engine.out.Append(ctx, batch)
}

func (r *run) cut(ctx context.Context, cut cdc.Cut, record *Record) error {
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if r.plan != nil {
		if err := r.drain(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(r.sendRows(ctx), r.sendLetters(ctx)); err != nil {
		return err
	}
	r.tellPause()
	m := r.marks
	progress := Progress{Parked: m.Parked.Rows, Paused: m.Paused}
	if r.plan != nil && len(r.pieces) > 0 {
		var target int64
		target, progress.HeldBy = r.target(cut, record.Closed.UnixMicro())
		more, err := r.moveOn(ctx, target)
		if err != nil {
			return err
		}
		record.More = record.More || more
	}
	if m.Time.Watermark != window.Never {
		progress.Watermark = time.UnixMicro(m.Time.Watermark).UTC()
	}
	for _, piece := range r.pieces {
		if piece.Window != nil {
			progress.Buffered, progress.Open = piece.Window.Buffered, piece.Window.Open
		}
	}
	record.More = record.More || r.plan != nil && m.Parked.Rows > 0
	record.Changed = record.Changed || r.counts != Counts{}
	progress.Counts, r.counts, r.parked = r.counts, Counts{}, 0
	record.Tables[r.into] = progress
	return nil
}

// moveOn leaves the watermark alone if the cut has nothing else to do, so that an idle pipeline need not commit.
func (r *run) moveOn(ctx context.Context, target int64) (more bool, err error) {
	due := r.counts.Events > 0 || r.engine.replay != nil && target > r.marks.Time.Watermark
	if !due && r.windows != nil && target != window.Never {
		due, err = r.windows.Due(target)
	}
	if !due || err != nil {
		return false, err
	}
	if r.windows == nil {
		r.marks.Time.Watermark = target
	} else if more, err = r.advance(ctx, target); err != nil {
		return false, err
	}
	for _, op := range r.plan.operators {
		if d, expires := op.(*deduplicator); expires && err == nil && r.marks.Time.Watermark != window.Never {
			err = r.engine.state.Advance(d.prefix, r.marks.Time.Watermark)
		}
	}
	return more, err
}

// tellPause says nothing of a lookup table that no event waits for.
func (r *run) tellPause() {
	d := cdc.Decision{Kind: DeriveResumed, Table: r.into, Cause: "its steps run again"}
	paused := ""
	if p := r.obstacle; p != nil && (p.Permanent || r.marks.Parked.Rows > 0) {
		paused, d.Kind, d.Cause, d.Remedy, d.Severe = p.Cause, DerivePaused, p.Cause, p.Remedy, p.Permanent
	}
	if paused != r.marks.Paused {
		r.marks.Paused = paused
		r.engine.out.Decide(d)
	}
}
