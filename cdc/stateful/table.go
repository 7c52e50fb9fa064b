package stateful

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// windowColumn is the key of a table of windows: a digest of a window's key and start.
const windowColumn = cdc.ReservedPrefix + "window"

// writer ends steps that have no window.
type writer struct{ places []int }

// bindWriter leaves out the columns of Weir's own that describe the other table.
func (p *plan) bindWriter() {
	w := &writer{}
	var columns []cdc.Column
	for place, c := range p.columns {
		if !isOwn(c.Name) || c.Name == cdc.ReservedPrefix+"index" {
			w.places, columns = append(w.places, place), append(columns, c)
		}
	}
	p.operators, p.columns = append(p.operators, w), columns
}

func (w *writer) run(ctx context.Context, r *run, f *frame, _ func(*frame) error) error {
	images := cdc.Images{Origins: pick(f.events.origins, f.rows)}
	inputs := array.NewStringBuilder(memory.NewGoAllocator())
	text := r.beginInputs(nil)
	start := len(text)
	var rows []string
	for row, origin := range images.Origins {
		rows = f.appendJoined(rows[:0], row)
		text = append(appendRows(append(codec.AppendQuoted(text[:start], origin.Position), ']'), rows), '}')
		inputs.BinaryBuilder.Append(text)
	}
	images.Columns = append(pickPlaces(f.columns, w.places), arrow.Array(inputs.NewArray()))
	r.counts.Taken += int64(f.length())
	return r.send(ctx, &cdc.Batch{Table: r.into, Schema: r.marks.Output, After: images})
}

// send gathers rows, since each batch becomes a file.
func (r *run) send(ctx context.Context, rows *cdc.Batch) error {
	r.unsent = append(r.unsent, rows)
	for _, values := range rows.After.Columns {
		r.unsentBytes += int(values.Data().SizeInBytes())
	}
	if r.unsentBytes < dueBytes {
		return nil
	}
	return r.sendRows(ctx)
}

func (r *run) sendRows(ctx context.Context) error {
	if len(r.unsent) == 0 {
		return nil
	}
	all, err := cdc.Concatenate(r.unsent)
	if r.unsent, r.unsentBytes = nil, 0; err != nil {
		return err
	}
	return r.engine.out.Append(ctx, all)
}

func (r *run) reserve(schema *cdc.Schema) {
	r.reserved = schema
	for _, c := range schema.Columns {
		for _, field := range append(c.Type.Inner(), c) {
			r.marks.LastID = max(r.marks.LastID, field.ID)
		}
	}
}

// declare gives the table the plan's schema. A column keeps its id while its name stays and its type only widens.
func (r *run) declare() {
	old, text := r.marks.Output, cdc.Type{Kind: cdc.String}
	columns := slices.Clone(r.plan.columns)
	if r.plan.window != nil {
		columns = append(columns, cdc.Column{Name: windowColumn, Type: text})
	}
	var known []cdc.Column
	for _, schema := range []*cdc.Schema{old, r.reserved} {
		if schema != nil {
			known = append(known, schema.Columns...)
		}
	}
	schema := &cdc.Schema{Columns: r.number(append(columns, cdc.Column{Name: InputsColumn, Type: text}), known), AppendOnly: r.plan.window == nil}
	if !schema.AppendOnly {
		schema.Key, schema.Sparse = []int{schema.Columns[len(columns)-1].ID}, true
	}
	d := cdc.Decision{Kind: cdc.TableAltered, Table: r.into, Cause: "its steps make other columns", Schema: schema}
	if old == nil || !slices.Equal(old.Key, schema.Key) {
		d.Kind, d.Cause = cdc.TableCreated, "it is derived from "+r.from.String()
	}
	if r.reserved = nil; !schema.Equal(old) {
		r.marks.Output = schema
		r.engine.out.Decide(d)
	}
}

// number gives columns, and the fields inside them, the ids of their namesakes among those known, or new ones.
func (r *run) number(columns, known []cdc.Column) []cdc.Column {
	for i, c := range columns {
		columns[i].ID, columns[i].Default = 0, ""
		for _, old := range known {
			if old.Name != c.Name || columns[i].ID != 0 {
				continue
			}
			if t := r.numberFields(c.Type, old.Type); old.Type.WidensTo(t) {
				columns[i].ID, columns[i].Type = old.ID, t
			}
		}
		if columns[i].ID == 0 {
			r.marks.LastID++
			columns[i].ID = r.marks.LastID
			columns[i].Type = r.numberFields(c.Type, cdc.Type{})
		}
	}
	return columns
}

func (r *run) numberFields(t, old cdc.Type) cdc.Type {
	t.Fields = cdc.FieldsOf(r.number(t.Fields.All(), old.Fields.All())...)
	return t
}
