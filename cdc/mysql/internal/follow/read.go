package follow

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

func (f *follower) launchDescribe(t *table) {
	f.launch(t, func(j *job) error {
		return f.Pool.Describe(j.ctx, t.name, func(d fetch.Description) {
			j.post(d.At, func() error { return f.described(t, d) })
		})
	})
}

func (f *follower) described(t *table, d fetch.Description) error {
	if d.Definition == nil && t.Silent {
		f.makeLive(t)
		return nil
	}
	if d.Definition == nil {
		err := f.settle(t)
		f.drop(t, "it no longer exists")
		return err
	}
	layout, unfit := rows.NewLayout(d.Definition)
	flows := t.Flowing && unfit == nil && t.fits(layout)
	known := t.cascadingKeys()
	if err := f.define(t, d.Definition, layout); err != nil {
		return err
	}
	if slices.ContainsFunc(t.cascadingKeys(), func(key tabledef.ForeignKey) bool {
		return !slices.ContainsFunc(known, func(old tabledef.ForeignKey) bool { return reflect.DeepEqual(old, key) })
	}) {
		f.staleChildren(t, fmt.Sprintf("cascades may have reached it through %s, whose foreign keys were not known", t.name))
	}
	switch t.Flowing = flows; {
	case t.Silent:
		f.makeLive(t)
	case unfit != nil:
		return f.readFailed(t, unfit)
	default:
		f.stopJob(t)
		t.read.described, t.read.EstimatedRows = true, d.Size.Rows
	}
	return nil
}

func (f *follower) launchRead(t *table) error {
	if !t.keyed() && !t.read.Began {
		f.launchExactRead(t)
		return nil
	}
	if !t.read.Began {
		if err := f.beginRead(t); err != nil {
			return err
		}
		t.read.Resumable = true
	}
	after, reading := t.read.After, f.newRead(t)
	f.launch(t, func(j *job) error {
		return f.Pool.Chunks(j.ctx, reading(j), after, func(chunk fetch.Chunk) {
			j.post(chunk.High, func() error { return f.chunkArrived(t, chunk) })
		})
	})
	return nil
}

// launchExactRead is for a table without a key, whose events cannot be applied twice.
func (f *follower) launchExactRead(t *table) {
	transactional := t.Definition.Engine == "innodb"
	f.launch(t, func(j *job) error {
		// The stream catches up first, so that the lock or the snapshot does not wait on it for long.
		end, err := f.Pool.End(j.ctx)
		if err == nil {
			err = j.ask(end, func() error { return nil })()
		}
		if err != nil {
			return err
		}
		var reading func(*job) fetch.Read
		var begun func() error
		locked := func(at cdc.Position) {
			begun = j.ask(at, func() error {
				err := f.beginRead(t)
				reading = f.newRead(t)
				return err
			})
		}
		begin := func() (fetch.Read, error) {
			if err := begun(); err != nil {
				return fetch.Read{}, err
			}
			return reading(j), nil
		}
		return f.Pool.Exactly(j.ctx, t.name, transactional, locked, begin, func(chunk fetch.Chunk) {
			j.post(chunk.High, func() error { return f.chunkArrived(t, chunk) })
		})
	})
}

func (f *follower) beginRead(t *table) error {
	err := f.settle(t)
	t.read.Began, t.read.Remedy = true, ""
	f.giveSchema(t, cdc.ReadBegan, t.schemaByName(t.layout), t.read.Cause)
	return err
}

// newRead fixes what a job needs of the follower's state, which the job may not touch.
func (f *follower) newRead(t *table) func(*job) fetch.Read {
	reading := fetch.Read{Table: t.name, Definition: t.Definition, Layout: t.layout, Low: f.bookmarkPosition(), Whole: t.read.Whole}
	schema, progress, pace := t.Schema, cdc.ReadProgress{Rows: t.read.Rows, EstimatedRows: t.read.EstimatedRows}, f.rereadPace
	if t.read.First {
		pace = f.firstPace
	}
	return func(j *job) fetch.Read {
		var count atomic.Int64
		reading.Store = func(batch *cdc.Batch) (cdc.Chunk, error) {
			batch.Table, batch.Schema = reading.Table, schema
			return f.sink.Stage(j.ctx, batch)
		}
		reading.Pace = func(rows int) error {
			f.sink.Report(reading.Table, cdc.ReadProgress{Rows: progress.Rows + count.Add(int64(rows)), EstimatedRows: progress.EstimatedRows})
			return throttle(j.ctx, pace, rows)
		}
		return reading
	}
}

func throttle(ctx context.Context, pace *rate.Limiter, rows int) error {
	for ; rows > 0; rows -= pace.Burst() {
		if err := pace.WaitN(ctx, min(rows, pace.Burst())); err != nil {
			return err
		}
	}
	return nil
}

// chunkArrived counts chunks in key order, so that one bound says which are in the lake.
func (f *follower) chunkArrived(t *table, chunk fetch.Chunk) error {
	r := t.read
	if r.arrived == nil {
		r.arrived = map[int]fetch.Chunk{}
	}
	r.arrived[chunk.Number] = chunk
	for chunk, next := r.arrived[r.nextChunk]; next; chunk, next = r.arrived[r.nextChunk] {
		delete(r.arrived, r.nextChunk)
		f.chunks, t.dirty = append(f.chunks, chunk.Parts...), true
		r.nextChunk, r.After, r.Rows, r.failures = r.nextChunk+1, chunk.Upper, r.Rows+chunk.Rows, 0
		if chunk.Upper == nil {
			return f.endRead(t)
		}
	}
	if r.Remedy != "" {
		r.Remedy, f.unscheduled = "", true
		f.decide(cdc.Decision{Kind: cdc.TableStale, Table: t.name, Cause: r.Cause})
	}
	return nil
}

func (f *follower) endRead(t *table) error {
	if f.canPatch(t) && len(t.cascadingKeys()) > 0 {
		t.doubt(t.read.Cause) // A cascade may put rows in doubt before the next cut.
	}
	doubts := t.doubts
	if doubts == nil {
		f.makeLive(t)
		f.decide(cdc.Decision{Kind: cdc.ReadEnded, Table: t.name})
		return nil
	}
	// The rows in doubt are looked for among the chunks, so those must be in a cut first.
	r := t.read
	if err := f.cut(); err != nil || t.read != r {
		return err
	}
	doubts, t.doubts = t.doubts, nil
	f.makeLive(t)
	t.doubts, t.withheld = doubts, true
	f.wantCut()
	return nil
}
