package stateful

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/steps"
)

const frameRows = 4096

// events are rows as they came, with the origin of each.
type events struct {
	schema  *cdc.Schema
	columns []arrow.Array
	origins []cdc.Origin
	record  func(row int) string
}

// frame is the rows between two steps.
type frame struct {
	events  *events
	columns []arrow.Array
	// rows has each row's event, and times its time once that is known.
	rows  []int32
	times []int64
	// joined has, for each lookup so far, the name of the table's row that each row has, or "".
	joined [][]string
}

func frameOf(schema *cdc.Schema, columns []arrow.Array, origins []cdc.Origin) *frame {
	return &frame{events: &events{schema: schema, columns: columns, origins: origins}, columns: columns, rows: count(len(origins))}
}

func count(length int) []int32 {
	all := make([]int32, length)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

func (f *frame) length() int { return len(f.rows) }

func (f *frame) origin(row int) cdc.Origin { return f.events.origins[f.rows[row]] }

// slice is for a frame that has passed no step.
func (f *frame) slice(start, end int) *frame {
	part := &frame{events: f.events, rows: f.rows[start:end]}
	for _, values := range f.columns {
		part.columns = append(part.columns, array.NewSlice(values, int64(start), int64(end)))
	}
	return part
}

func pick[T any](all []T, rows []int32) []T {
	if all == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = all[row]
	}
	return picked
}

// with returns a frame of other columns, whose rows were made of the given ones.
func (f *frame) with(columns []arrow.Array, rows []int32) *frame {
	made := &frame{events: f.events, columns: columns, rows: pick(f.rows, rows), times: pick(f.times, rows)}
	for _, names := range f.joined {
		made.joined = append(made.joined, pick(names, rows))
	}
	return made
}

func (f *frame) take(rows []int32) *frame {
	columns := make([]arrow.Array, len(f.columns))
	for i, values := range f.columns {
		columns[i] = column.Take(values, rows)
	}
	return f.with(columns, rows)
}

// keep takes distinct rows in order.
func (f *frame) keep(rows []int32) *frame {
	if len(rows) == f.length() {
		return f
	}
	return f.take(rows)
}

// reject makes a dead letter of a row, with its event as it came.
func (r *run) reject(f *frame, row int, stage, columnName, reason string) {
	e := f.events
	if e.record == nil {
		e.record = column.Records(namesOf(e.schema.Columns), e.columns)
	}
	origin := f.origin(row)
	r.counts.DeadLetters++
	r.letters = append(r.letters, cdc.DeadLetter{
		Table: r.into, Stage: stage, Column: columnName, Reason: reason,
		Record: e.record(int(f.rows[row])), Position: origin.Position, UnixMicros: origin.UnixMicros,
	})
}

func namesOf(columns []cdc.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// operator is one or more steps, bound.
type operator interface {
	// run passes on what it makes of a frame, in any number of frames.
	run(ctx context.Context, r *run, f *frame, next func(*frame) error) error
}

// keeper is an operator with state.
type keeper interface {
	// follows finds what keeps it from going on from that state.
	follows(r *run) *Fault
	attach(r *run) error
}

// transformer is a run of stateless steps.
type transformer struct {
	plan *steps.Plan
	// first is the index of its first step.
	first int
}

func (t *transformer) run(ctx context.Context, r *run, f *frame, next func(*frame) error) error {
	result, err := t.plan.Apply(ctx, f.columns)
	if err != nil {
		return err
	}
	for _, failure := range result.Failures {
		r.reject(f, failure.Row, StageDerive, failure.Column, atStep(t.first+failure.Step, failure.Reason))
	}
	if result.Rows == nil && result.Columns[0].Len() == f.length() {
		made := *f
		made.columns = result.Columns
		return next(&made)
	}
	passed := len(slices.Compact(slices.Clone(result.Rows)))
	r.counts.Filtered += int64(f.length() - passed - len(result.Failures))
	r.counts.Added += int64(len(result.Rows) - passed)
	return next(f.with(result.Columns, result.Rows))
}
