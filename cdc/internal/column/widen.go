package column

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// Widener carries columns over to a later schema, and finds fields by id at every depth. The zero value makes those null that were not there.
type Widener struct {
	// Fill, if set, may make a field that was not there from those that were beside it, or return nil.
	Fill func(id int, had []cdc.Column, values []arrow.Array) arrow.Array
	// nulls are shared, so that many new columns take the room of one.
	nulls map[nullsKey]arrow.Array
}

type nullsKey struct {
	of   cdc.Type
	rows int
}

// Columns returns the values of some columns as those of others.
func (w *Widener) Columns(ctx context.Context, values []arrow.Array, rows int, from, to []cdc.Column) (_ []arrow.Array, err error) {
	out := make([]arrow.Array, len(to))
	for i, column := range to {
		if place := slices.IndexFunc(from, func(c cdc.Column) bool { return c.ID == column.ID }); place >= 0 {
			if out[i], err = w.Widen(ctx, values[place], from[place].Type, column.Type); err != nil {
				return nil, err
			}
		} else if w.Fill != nil {
			out[i] = w.Fill(column.ID, from, values)
		}
		if out[i] == nil {
			out[i] = w.null(column.Type, rows)
		}
	}
	return out, nil
}

func (w *Widener) null(of cdc.Type, rows int) arrow.Array {
	key := nullsKey{of, rows}
	if w.nulls[key] == nil {
		builder := array.NewBuilder(memory.NewGoAllocator(), of.Arrow())
		if builder.AppendNulls(rows); w.nulls == nil {
			w.nulls = map[nullsKey]arrow.Array{}
		}
		w.nulls[key] = builder.NewArray()
	}
	return w.nulls[key]
}

// Widen returns values under a type that theirs widens to.
func (w *Widener) Widen(ctx context.Context, values arrow.Array, from, to cdc.Type) (arrow.Array, error) {
	switch {
	case from == to:
		return values, nil
	case !from.Nested() && !to.Nested():
		return compute.CastArray(ctx, values, compute.SafeCastOptions(to.Arrow()))
	case from.Kind != to.Kind:
		return nil, fmt.Errorf("a %s does not widen to a %s", from.Kind, to.Kind)
	}
	data, target := values.Data(), to.Arrow()
	parent := data
	if to.Kind == cdc.Map {
		parent = data.Children()[0]
	}
	var children []arrow.Array
	for _, child := range parent.Children() {
		children = append(children, array.MakeFromData(child))
	}
	children, err := w.Columns(ctx, children, children[0].Len(), from.Fields.All(), to.Fields.All())
	if err != nil {
		return nil, err
	}
	inner := make([]arrow.ArrayData, len(children))
	for i, child := range children {
		inner[i] = child.Data()
	}
	if entries, ok := target.(*arrow.MapType); ok {
		inner = []arrow.ArrayData{with(parent, entries.Elem(), inner)}
	}
	return array.MakeFromData(with(data, target, inner)), nil
}

func with(data arrow.ArrayData, of arrow.DataType, children []arrow.ArrayData) arrow.ArrayData {
	return array.NewData(of, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
