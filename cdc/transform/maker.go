package transform

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// maker turns changes of one table into changes of the tables that its steps fill. It is safe for concurrent use.
//
// With a key, each change replaces whatever the lake holds of that key, in every one of the tables.
// So it does not matter which steps made the old rows, nor whether a before image is whole.
// Without one, a before image passes the same steps, and removes what they make of it.
type maker struct {
	input *cdc.Schema
	plan  *steps.Plan
	// Only the shape's Tables and Schema are used, which never change.
	shape *shape
	// keys has the places in the input of the columns that follow the plan's.
	keys []int
	// screened says that rules may keep its rows out.
	screened bool
}

func newMaker(f *feed, plan *steps.Plan, made *shape, columns []steps.Column) *maker {
	m := &maker{input: f.Schema, plan: plan, shape: made, screened: isScreened(made.Steps)}
	for _, key := range columns[len(plan.Columns):] {
		m.keys = append(m.keys, f.Schema.Index(key.From))
	}
	return m
}

// product is all that became of a batch.
type product struct {
	cdc.Made
	letters []cdc.DeadLetter
	counts  cdc.Counts
}

// outcome is a result of the steps with the key's columns, and with Rows filled in.
type outcome struct {
	steps.Result
	oneToOne bool
}

func (m *maker) apply(ctx context.Context, images cdc.Images) (o outcome, err error) {
	if images.Len() == 0 {
		return outcome{oneToOne: true}, nil
	}
	if o.Result, err = m.plan.Apply(ctx, images.Columns); err != nil {
		return o, err
	}
	o.oneToOne, o.Columns = o.Rows == nil, slices.Clip(o.Columns)
	for _, place := range m.keys {
		key := images.Columns[place]
		if !o.oneToOne {
			key = take(key, o.Rows)
		}
		o.Columns = append(o.Columns, key)
	}
	if o.oneToOne {
		o.Rows = make([]int32, images.Len())
		for row := range o.Rows {
			o.Rows[row] = int32(row)
		}
	}
	return o, nil
}

// in returns the columns and the input rows of the part of an outcome that goes to one table.
func (o outcome) in(table int) (columns []arrow.Array, rows []int32) {
	var places []int32
	for place, row := range o.Rows {
		if o.Routes == nil && table == 0 || o.Routes != nil && int(o.Routes[place]) == table {
			places, rows = append(places, int32(place)), append(rows, row)
		}
	}
	if len(rows) == len(o.Rows) {
		return o.Columns, rows
	}
	for _, column := range o.Columns {
		columns = append(columns, take(column, places))
	}
	return columns, rows
}

// make takes changes or, if read is set, rows that were read.
func (m *maker) make(ctx context.Context, events *cdc.Batch, read bool, screen screening) (p product, err error) {
	after, err := m.apply(ctx, events.After)
	if err == nil {
		p, err = m.assemble(ctx, events, after, read)
	}
	if err != nil || screen.by == nil {
		return p, err
	}
	failures, stages, err := screen.rejected(ctx, p, after, m.shape.Tables, read)
	if err != nil || len(failures) == 0 {
		return p, err
	}
	after = after.without(failures, stages)
	p, err = m.assemble(ctx, events, after, read)
	for i := range p.letters {
		p.letters[i].Stage = cmp.Or(stages[after.Failures[i].Row], p.letters[i].Stage)
	}
	return p, err
}

func (m *maker) assemble(ctx context.Context, events *cdc.Batch, after outcome, read bool) (p product, err error) {
	p.Events, p.letters = events, lettersOf(events, after.Failures)
	p.counts = cdc.Counts{Rows: int64(events.After.Len()), DeadLetters: int64(len(after.Failures))}
	schema := m.shape.Schema
	keyless := len(schema.Key) == 0 && !schema.AppendOnly
	if p.Paired = after.oneToOne && after.Routes == nil && len(m.shape.Tables) == 1 && !keyless && !schema.Grouped; p.Paired {
		rows := *events
		rows.Table, rows.Schema, rows.After.Columns = m.shape.Tables[0], schema, after.Columns
		rows.Before.Columns = m.keysOnly(len(events.Retractions), func(place int) arrow.Array { return events.Before.Columns[place] })
		p.Rows = []*cdc.Batch{&rows}
		return p, nil
	}
	p.counts.Filtered = p.counts.Rows - p.counts.DeadLetters - int64(len(slices.Compact(slices.Clone(after.Rows))))
	var before outcome
	if keyless {
		if before, err = m.apply(ctx, events.Before); err != nil {
			return p, err
		}
	}
	for i, table := range m.shape.Tables {
		columns, from := after.in(i)
		rows := &cdc.Batch{Table: table, Schema: schema, Shard: events.Shard}
		if len(from) > 0 {
			rows.After = cdc.Images{Columns: columns, Origins: originsOf(events.After.Origins, from)}
		}
		if keyless {
			retractWhole(rows, events, from, before, i)
		} else if !schema.AppendOnly {
			m.retractKeys(rows, events, from, read)
		}
		if len(from)+len(rows.Retractions) > 0 {
			p.Rows = append(p.Rows, rows)
		}
	}
	return p, nil
}

func retractWhole(rows, events *cdc.Batch, after []int32, before outcome, table int) {
	columns, from := before.in(table)
	if len(from) == 0 {
		return
	}
	rows.Before = cdc.Images{Columns: columns, Origins: originsOf(events.Before.Origins, from)}
	for _, row := range from {
		at, _ := slices.BinarySearch(after, events.Retractions[row].At)
		rows.Retractions = append(rows.Retractions, cdc.Retraction{At: int32(at)})
	}
}

// retractKeys removes each key that a change leaves without a row in this table, or with a new group of them.
// An insert counts too, since it may be applied over a row that was read.
func (m *maker) retractKeys(rows, events *cdc.Batch, after []int32, read bool) {
	grouped, befores := m.shape.Schema.Grouped, int32(len(events.Retractions))
	// A read begins with no rows, but for a soft-delete table's, which would stay and look deleted.
	fresh := read && !grouped && m.shape.Schema.Index(cdc.DeletedColumn) < 0
	// places are among the before images and then the after images.
	var places []int32
	at, next := 0, int32(0)
	for row := int32(0); row <= int32(events.After.Len()); row++ {
		replaced := !grouped && at < len(after) && after[at] == row
		for ; next < befores && events.Retractions[next].At == row; next++ {
			places = append(places, next)
			rows.Retractions = append(rows.Retractions, cdc.Retraction{At: int32(at), Update: replaced && events.Retractions[next].Update})
		}
		if row < int32(events.After.Len()) && !replaced && !fresh {
			places, rows.Retractions = append(places, befores+row), append(rows.Retractions, cdc.Retraction{At: int32(at)})
		}
		for at < len(after) && after[at] == row {
			at++
		}
	}
	if len(places) > 0 {
		rows.Before.Origins = []cdc.Origin{{Rows: len(places)}}
		rows.Before.Columns = m.keysOnly(len(places), func(place int) arrow.Array { return take(joined(place, events.Before, events.After), places) })
	}
}

// keysOnly returns before images that are null outside the key.
func (m *maker) keysOnly(rows int, key func(inputPlace int) arrow.Array) (columns []arrow.Array) {
	if rows == 0 {
		return nil
	}
	made := map[cdc.Type]arrow.Array{}
	for _, column := range m.shape.Schema.Columns {
		if slices.Contains(m.input.Key, column.ID) {
			columns = append(columns, key(m.input.Index(column.ID)))
			continue
		}
		if made[column.Type] == nil {
			made[column.Type] = nulls(column.Type, rows)
		}
		columns = append(columns, made[column.Type])
	}
	return columns
}

// mark takes a history's marker past the steps and into each table, since it ends the rows of all.
func mark(marker *cdc.Batch, held *shape) product {
	p := product{Made: cdc.Made{Events: marker}}
	images := cdc.Images{Origins: marker.After.Origins}
	for _, column := range held.Schema.Columns {
		if place := marker.Schema.Index(column.ID); place >= 0 && column.ID < cdc.FirstColumnID {
			images.Columns = append(images.Columns, marker.After.Columns[place])
		} else {
			images.Columns = append(images.Columns, nulls(column.Type, 1))
		}
	}
	for _, table := range held.Tables {
		p.Rows = append(p.Rows, &cdc.Batch{Table: table, Schema: held.Schema, Shard: marker.Shard, After: images})
	}
	return p
}

// reject makes a dead letter of each after image, for a table that its steps do not fit and that cannot wait.
// The deletes still apply, where the lake's rows have the same key.
func reject(events *cdc.Batch, fault *cdc.Problem, old *shape) product {
	failures := make([]steps.Failure, events.After.Len())
	for row := range failures {
		failures[row] = steps.Failure{Row: row, Step: -1, Reason: fault.Error()}
	}
	count := int64(len(failures))
	p := product{Made: cdc.Made{Events: events}, letters: lettersOf(events, failures), counts: cdc.Counts{Rows: count, DeadLetters: count}}
	if schema := cmp.Or(old.Schema, &cdc.Schema{}); len(schema.Key) > 0 && slices.Equal(schema.Key, events.Schema.Key) {
		for _, table := range old.Tables {
			rows := &cdc.Batch{Table: table, Schema: schema, Shard: events.Shard}
			(&maker{input: events.Schema, shape: old}).retractKeys(rows, events, nil, false)
			p.Rows = append(p.Rows, rows)
		}
	}
	return p
}
