package follow

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// lakeCopy is a read whose rows come from the lake, as they were just before a
// statement. It is exact, and asks nothing of MySQL.
type lakeCopy struct {
	From   cdc.TableName `json:"from"`
	Pin    string        `json:"pin"`
	Schema *cdc.Schema   `json:"schema"`
	Fields []carried     `json:"fields"`

	// hurry ends the throttling.
	hurry context.CancelFunc
}

func (f *follower) beginCopy(t *table, s *step, schema *cdc.Schema) {
	cause := s.cause + ", so its rows are rewritten within the lake"
	f.makeLive(t)
	f.markStale(t, cause, s.renamedFrom())
	t.read.Began, t.read.Copy = true, s.copy
	f.giveSchema(t, cdc.ReadBegan, schema, cause)
}

func (f *follower) launchCopy(t *table) {
	plan, layout, schema := t.read.Copy, t.layout, t.Schema
	unhurried, hurry := context.WithCancel(f.ctx)
	plan.hurry = hurry
	f.launch(t, func(j *job) error {
		defer hurry()
		if f.lookback == nil {
			return cdc.ErrUnavailable
		}
		var chunk fetch.Chunk
		err := f.lookback.ReadPinned(j.ctx, plan.From, plan.Pin, plan.Schema, func(old *cdc.Batch) error {
			columns, err := plan.columns(j.ctx, layout, old.After)
			if err != nil {
				return err
			}
			part, err := f.sink.Stage(j.ctx, &cdc.Batch{Table: t.name, Schema: schema, After: cdc.Images{Columns: columns, Origins: old.After.Origins}})
			chunk.Parts, chunk.Rows = append(chunk.Parts, part), chunk.Rows+int64(old.After.Len())
			f.sink.Report(t.name, cdc.ReadProgress{Rows: chunk.Rows})
			_ = throttle(unhurried, f.rewritePace, old.After.Len()) // It fails only by being cut short.
			return err
		})
		if err == nil {
			j.post(cdc.Position{}, func() error { return f.chunkArrived(t, chunk) })
		} else {
			// The stream may be waiting for this, so the letter cannot wait for the stream.
			j.post(cdc.Position{}, func() error { return f.readFailed(t, err) })
		}
		return nil
	})
}

func (c *lakeCopy) columns(ctx context.Context, layout *rows.Layout, old cdc.Images) (columns []arrow.Array, err error) {
	columns = make([]arrow.Array, len(c.Fields))
	for place, field := range c.Fields {
		switch want := layout.Fields()[place].Type.Arrow(); {
		case field.Filled:
			columns[place], err = layout.Constant(place, field.Fill, old.Len())
		case field.From < 0:
			columns[place] = nulls(want, old.Len())
		default:
			columns[place], err = convert(ctx, old.Columns[field.From], want)
		}
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// convert fails rather than change a value.
func convert(ctx context.Context, values arrow.Array, to arrow.DataType) (_ arrow.Array, err error) {
	if arrow.TypeEqual(values.DataType(), to) {
		return values, nil
	}
	if decimal, ok := to.(*arrow.Decimal128Type); ok && arrow.IsInteger(values.DataType().ID()) {
		// Arrow casts an integer only to a decimal that could hold any value of its type.
		const maxPrecision = 38
		if values, err = compute.CastArray(ctx, values, compute.SafeCastOptions(&arrow.Decimal128Type{Precision: maxPrecision})); err != nil || decimal.Precision == maxPrecision && decimal.Scale == 0 {
			return values, err
		}
	}
	return compute.CastArray(ctx, values, compute.SafeCastOptions(to))
}

func nulls(of arrow.DataType, length int) arrow.Array {
	builder := array.NewBuilder(memory.NewGoAllocator(), of)
	builder.AppendNulls(length)
	return builder.NewArray()
}

// finishCopy holds the stream until a table's copy is done, so that one
// migration's statements do not undo each other's work.
func (f *follower) finishCopy(t *table) error {
	for t.read != nil && t.read.Copy != nil {
		if t.read.job == nil {
			f.launchCopy(t)
		}
		t.read.Copy.hurry()
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-f.sink.Due():
			if err := f.cut(); err != nil {
				return err
			}
		case <-f.mail.arrived:
			f.mail.collect()
			if err := f.openMail(); err != nil {
				return err
			}
		}
	}
	return nil
}
