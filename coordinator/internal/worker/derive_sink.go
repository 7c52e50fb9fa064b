package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

var _ cdc.Gate = (*sink)(nil)

// deriver runs a session's engine, on the source's goroutine. A nil one is that of a pipeline without derives.
type deriver struct {
	engine  *stateful.Engine
	state   *lake.State
	derives []stateful.Derive
	sink    *sink
	// outdated is for each checkpoint, and record is that of the last cut.
	outdated []cdc.TableName
	record   stateful.Record
	// owesCut says that the first cut has to be kept, whatever the engine says.
	owesCut bool
	// retired is for that cut.
	retired []cdc.Decision
}

// newDeriver restores the head's state, and gives the engine the lookup tables that it lacks.
func (c *committer) newDeriver(ctx context.Context) (_ *deriver, sourceErr, commitErr error) {
	defer c.trial.excuse(time.Now())
	w, head := c.worker, c.log.Head().Derivation
	_, digest := encodeDerives(w.Derives)
	d := &deriver{derives: w.Derives, owesCut: digest != head.Derives.SHA256}
	if c.deriving.wanted = nil; d.owesCut {
		had, err := head.ReadDerives(w.Lake)
		if err != nil && !errors.Is(err, lake.ErrDamaged) {
			return nil, err, nil
		}
		d.retired = c.retired(had, w.Derives)
	}
	if len(w.Derives) == 0 && d.owesCut {
		if commitErr = c.commit(ctx, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}, decisions: d.retired, derived: &derived{}}); commitErr == nil {
			c.closeState()
			sourceErr = w.Index.ReleaseState(w.Pipeline)
		}
	}
	if len(w.Derives) == 0 {
		return nil, sourceErr, commitErr
	}
	if d.state, sourceErr = c.openState(); sourceErr == nil {
		sourceErr, commitErr = c.whileLeased(ctx, func(ctx context.Context) error { return d.state.Restore(ctx, head.State) })
	}
	if sourceErr != nil || commitErr != nil {
		return nil, explainState(sourceErr), commitErr
	}
	if d.engine, sourceErr = stateful.New(w.Derives, d.state, (*derivedOutput)(d), time.Now); sourceErr != nil {
		return nil, sourceErr, nil
	}
	c.introduce(d.engine, w.Derives, c.tables.schemas)
	_, _, lookups := tablesOf(w.Derives)
	d.outdated = slices.DeleteFunc(slices.Clone(head.Outdated), func(table cdc.TableName) bool { return !slices.Contains(lookups, table) })
	for _, table := range d.wanted() {
		if c.canFeed(table) {
			c.hurry(table)
			if commitErr = c.publish(ctx); commitErr != nil {
				return nil, nil, commitErr
			}
		}
		if c.tables.behind(table) || !c.canFeed(table) {
			continue
		}
		shown, err := c.ownSnapshot(ctx, table)
		if err == nil {
			err = c.feed(ctx, d.engine, table, shown.ID, c.tables.schemas[table])
		}
		if outOfReach(err) && !c.streams(table) {
			c.requestReread(table, "a lookup needs its rows, and the lake cannot give them: "+err.Error())
		}
		if err != nil {
			return nil, err, nil
		}
		d.outdated, d.owesCut = slices.DeleteFunc(d.outdated, func(other cdc.TableName) bool { return other == table }), true
	}
	return d, nil, nil
}

// introduce tells a new engine the schemas that the lake has for its tables, and some for the tables that it reads.
func (c *committer) introduce(engine *stateful.Engine, derives []stateful.Derive, schemas map[cdc.TableName]*cdc.Schema) {
	into, from, lookups := tablesOf(derives)
	for _, table := range into {
		engine.Reserve(table, c.tables.schemas[table])
	}
	for _, table := range sortedOnce(slices.Concat(from, lookups)) {
		if schema := schemas[table]; schema != nil {
			engine.Decide(cdc.Decision{Kind: cdc.TableAltered, Table: table, Schema: schema})
		}
	}
}

func (d *deriver) wanted() []cdc.TableName {
	return sortedOnce(slices.Concat(d.engine.Missing(), d.outdated))
}

// derivedOutput stages what the engine makes.
type derivedOutput deriver

func (o *derivedOutput) Decide(decision cdc.Decision) {
	o.sink.decisions = append(o.sink.decisions, decision)
}

func (o *derivedOutput) Append(ctx context.Context, rows *cdc.Batch) error {
	return o.sink.enqueue(ctx, rows, o.sink.derived(rows), &staged{table: rows.Table, rows: rows, letters: letters.Count(rows)})
}

func (s *sink) Awaits() bool { return s.deriver != nil && s.deriver.engine.Awaits() }

func (d *deriver) attach(s *sink) {
	if s.deriver = d; d != nil {
		d.sink, s.decisions = s, d.retired
	}
}

func (d *deriver) decide(decision cdc.Decision) {
	if d != nil {
		d.engine.Decide(decision)
	}
}

func (d *deriver) take(ctx context.Context, changes ...*cdc.Batch) error {
	if d == nil {
		return nil
	}
	for _, batch := range changes {
		if err := d.engine.Append(ctx, batch); err != nil {
			return err
		}
	}
	if d.engine.Due() || d.state.Large() {
		d.sink.askForCut()
	}
	return nil
}

// cut closes the engine's cut, and reports whether that has to be kept. Chunks are read
// back from the warehouse, since only now is it known which of them count.
func (d *deriver) cut(ctx context.Context, cut *cdc.Cut) (keep bool, err error) {
	if d == nil {
		return false, nil
	}
	for _, receipt := range cut.Chunks {
		if chunk, ok := receipt.(*staged); ok && d.engine.Copies(chunk.table) {
			rows, err := d.sink.worker.Lake.Replay(ctx, chunk.table, chunk.schema, chunk.segment)
			if err == nil {
				err = d.engine.Read(rows)
			}
			if err != nil {
				return false, err
			}
		}
	}
	if d.record, err = d.engine.Cut(ctx, *cut); err != nil {
		return false, err
	}
	if d.record.More {
		cut.CaughtUp = false
		d.sink.askForCut()
	}
	return d.record.Changed || d.owesCut || d.state.Changed(), nil
}

// seal stores the state as of a cut that is kept.
func (d *deriver) seal(ctx context.Context, next *stretch) error {
	if d == nil {
		return nil
	}
	image, err := d.state.Seal(ctx)
	next.derived = &derived{lineage.Derivation{State: image, Outdated: d.outdated, Record: d.record, Cut: true}, d.derives, d.wanted()}
	d.owesCut = false
	return explainState(err)
}
