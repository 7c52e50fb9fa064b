package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lineage"
)

// input is a table of the journal, with the steps that make its rows.
type input struct {
	transform.Table
	rebuild *transform.Rebuild
	// fits is false if they make none until the table has been read again.
	fits bool
}

func inputsOf(steps transform.Program, state []byte) (map[cdc.TableName]input, error) {
	rebuild, err := transform.NewRebuild(steps, state)
	if err != nil {
		return nil, err
	}
	inputs := map[cdc.TableName]input{}
	for _, table := range rebuild.Tables() {
		obstacle, fault := rebuild.Resume(table.Name, table.Schema)
		inputs[table.Name] = input{table, rebuild, obstacle == "" && fault == nil}
	}
	for _, table := range rebuild.Tables() {
		table.Outdated = inputs[table.Name].Outdated
		inputs[table.Name] = input{table, rebuild, inputs[table.Name].fits}
	}
	return inputs, nil
}

// findInputs sets up the steps that lead to the derives, as the order leaves them.
func (d *rederiving) findInputs(made stretch) error {
	_, d.from, d.lookups = tablesOf(d.derives)
	d.inputs, d.schemas, d.otherwise = map[cdc.TableName]input{}, map[cdc.TableName]*cdc.Schema{}, map[cdc.TableName]bool{}
	exposed, err := d.logic.exposed(d.bookmark)
	if err != nil {
		return refusal{err}
	}
	before, err1 := inputsOf(d.logic.Steps, d.bookmark.Steps)
	after, err2 := inputsOf(d.logic.Steps, made.Bookmark.Steps)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for name, table := range after {
		// One that the order itself has read again has its journal all the same.
		if !table.fits && before[name].fits {
			table = before[name]
		}
		for _, filled := range table.Into {
			isEvents, isLookup := slices.Contains(d.from, filled), slices.Contains(d.lookups, filled)
			switch fits := table.fits && !slices.Contains(exposed, name); {
			case isEvents && !fits && !d.eventless:
				return gapf("%s has to be read again first", filled)
			case isLookup && !fits:
				d.wanted[filled], d.approximate = true, append(d.approximate, filled)
			case isEvents || isLookup:
				d.inputs[name], d.schemas[filled], d.otherwise[filled] = table, table.Made, before[name].Outdated
			}
		}
	}
	return nil
}

func (d *rederiving) walk(ctx context.Context) error {
	cuts, before := 0, &lineage.Checkpoint{}
	// A copy, since renewing the lease moves the head.
	for at, err := range d.log.Copy().From(ctx, min(d.first, d.log.Head().Number)) {
		var stretches []lineage.Stretch
		if err == nil && at.Number >= d.first && !d.eventless {
			if err = d.checkAccepted(before, at); err == nil {
				stretches, err = d.journal.StretchesOf(at)
			}
		}
		if err != nil {
			return err
		}
		before, d.at = at, at.Number
		stretches = slices.DeleteFunc(stretches, func(s lineage.Stretch) bool { _, read := d.inputs[s.Table]; return !read })
		if cuts > 0 && len(stretches) == 0 && !at.Derivation.Cut && !slices.ContainsFunc(d.lookups, func(t cdc.TableName) bool { return d.mayFeed(at, t, false) }) {
			continue
		}
		if err := d.cut(ctx, at, stretches, cuts == 0); err != nil {
			return err
		}
		cuts++
	}
	return nil
}

func (d *rederiving) cut(ctx context.Context, at *lineage.Checkpoint, stretches []lineage.Stretch, first bool) error {
	record, err := d.recordOf(at)
	if err != nil {
		return err
	}
	if len(stretches) > 0 || first {
		if err := d.findExposed(at); err != nil {
			return err
		}
	}
	d.engine.Replay(record)
	for _, events := range stretches {
		if err := d.pass(ctx, at, events); err != nil {
			return err
		}
	}
	for _, table := range d.lookups {
		if d.mayFeed(at, table, first) {
			if err := d.feedAt(ctx, at, table); err != nil {
				return err
			}
		}
	}
	if d.result.Record, err = d.engine.Cut(ctx, cdc.Cut{}); err != nil {
		return err
	}
	return d.keepLease(ctx)
}

// findExposed looks at the rules of each checkpoint, since a table that has been read again still has its earlier events in the journal.
func (d *rederiving) findExposed(at *lineage.Checkpoint) (err error) {
	if at.SourceState == d.thenState {
		return nil
	}
	then := cdc.Bookmark{Position: at.Position}
	if then.State, err = d.load(at.SourceState); err != nil {
		return err
	}
	if d.exposed, err = d.logic.exposed(then); err != nil {
		return refusal{err}
	}
	d.thenState = at.SourceState
	return nil
}

// recordOf returns a checkpoint's record as these derives would have made it. A table that has
// no watermark there keeps the one that it has, so that none of its events is late.
func (d *rederiving) recordOf(at *lineage.Checkpoint) (record stateful.Record, err error) {
	was := at.Derivation
	if !was.Cut || at.Number < d.first || d.eventless {
		return stateful.Record{Clock: at.Time}, nil
	}
	if was.Derives != d.thenFile {
		if d.then, err = was.ReadDerives(d.worker.Lake); err != nil {
			return record, err
		}
		d.thenFile = was.Derives
	}
	record = was.Record
	if record.Tables = map[cdc.TableName]stateful.Progress{}; record.Clock.IsZero() {
		record.Clock = at.Time
	}
	for _, now := range d.derives {
		into, from, _ := now.Tables()
		for _, then := range d.then {
			table, events, _ := then.Tables()
			progress, recorded := was.Record.Tables[table]
			if _, found := record.Tables[into]; recorded && events == from && then.Time.Column == now.Time.Column && (table == into || !found) {
				if !progress.Watermark.IsZero() {
					progress.Watermark = progress.Watermark.Add(then.Time.Delay - now.Time.Delay)
				}
				record.Tables[into] = progress
			}
		}
	}
	return record, nil
}

// pass gives the engine what the steps make of one table's events.
func (d *rederiving) pass(ctx context.Context, at *lineage.Checkpoint, events lineage.Stretch) error {
	input := d.inputs[events.Table]
	unread := events.Read || len(events.ResetShards) > 0 || events.Reset && (events.Schema.Partial || events.Schema.Index(cdc.DeletedColumn) >= 0)
	misread := len(events.Segments) > 0 && (input.rebuild.Misreads(input.Table, events.Schema) || !slices.Equal(events.Schema.Key, input.Schema.Key))
	exposed := slices.Contains(d.exposed, events.Table)
	for _, table := range input.Into {
		switch isEvents := slices.Contains(d.from, table); {
		case isEvents && exposed && len(events.Segments) > 0:
			return gapf("the journal holds values of %s that its rules now conceal", table)
		case isEvents && misread:
			return gapf("the key of %s, or the type of a field, has changed", table)
		case isEvents && events.Repeats >= d.first:
			return gapf("the journal has the records of %s twice that a step failed on and that were replayed", table)
		case !slices.Contains(d.lookups, table):
		case unread || exposed || misread || events.Reset && at.Tables[table].Stale.Cause != "":
			d.wanted[table] = true
		case events.Reset:
			d.wanted[table] = false
			d.engine.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: table, Schema: input.Made})
		}
	}
	for i := 0; i < len(events.Segments) && !misread && !exposed; i++ {
		batch, err := input.rebuild.Revised(ctx, input.Table, events.Schema, func(schema *cdc.Schema) (*cdc.Batch, error) {
			return d.worker.Lake.Replay(ctx, input.Name, schema, events.Segments[i])
		})
		if err != nil {
			return err
		}
		made, err := d.rowsOf(ctx, input, batch)
		for _, rows := range made {
			if err == nil && (!d.wanted[rows.Table] || slices.Contains(d.from, rows.Table)) {
				err = d.engine.Append(ctx, rows)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findUnfixed sets up the steps that a fix takes over from.
func (d *rederiving) findUnfixed(h handover) error {
	inputs, err := inputsOf(h.before, d.bookmark.Steps)
	for _, table := range inputs {
		if slices.Contains(table.Into, h.order.Table) {
			d.unfixed, d.onset = table, h.order.Mend.From
		}
	}
	return err
}

// rowsOf changes over to a fix's steps just where the fixed table's own replay does.
func (d *rederiving) rowsOf(ctx context.Context, table input, events *cdc.Batch) (made []*cdc.Batch, err error) {
	if at := d.onset; at != nil && table.Name == d.unfixed.Name {
		var before *cdc.Batch
		if d.at < at.Checkpoint {
			before, events = events, nil
		} else if d.at == at.Checkpoint && at.Position != "" {
			before, events = transform.SplitAt(events, at.Position)
		}
		if before != nil {
			made, _, err = d.unfixed.rebuild.Make(ctx, before)
		}
		if err != nil || events == nil {
			return made, err
		}
		d.onset = nil
	}
	fixed, _, err := table.rebuild.Make(ctx, events)
	return append(made, fixed...), err
}

// mayFeed reports whether it is worth looking for a snapshot of a lookup table at a checkpoint.
func (d *rederiving) mayFeed(at *lineage.Checkpoint, table cdc.TableName, first bool) bool {
	_, changed := at.Changes[table]
	return d.wanted[table] && (changed || first) && at.Tables[table].Stale.Cause == "" && d.schemas[table] != nil
}

// feedAt gives the engine a lookup table as it was at a checkpoint, if the lake still has that.
func (d *rederiving) feedAt(ctx context.Context, at *lineage.Checkpoint, table cdc.TableName) error {
	schemas, err := d.journal.Schemas(at)
	if err != nil || schemas[table] == nil {
		return err
	}
	shown, err := d.worker.Lake.SnapshotAt(ctx, table, d.log.ID(), at.Number)
	cursor := d.committer.tables.states[table].Cursor
	exposed := slices.ContainsFunc(d.exposed, func(name cdc.TableName) bool { return slices.Contains(d.inputs[name].Into, table) })
	exact := shown.ID != 0 && !d.otherwise[table] && !exposed && (shown.Through >= at.Number || shown.Current && (cursor == 0 || cursor > at.Number))
	if err == nil && exact {
		err = d.feed(ctx, d.engine, table, shown.ID, d.schemas[table])
	}
	if d.wanted[table] = err != nil || !exact; d.wanted[table] {
		d.approximate = append(d.approximate, table)
	}
	if outOfReach(err) {
		return nil
	}
	return err
}
