// Package columnar reshapes sets of Arrow arrays of equal length. All its arrays
// are in garbage-collected memory.
package columnar

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// Nulls returns a column without values.
func Nulls(t cdc.Type, rows int) arrow.Array {
	builder := array.NewBuilder(memory.NewGoAllocator(), t.Arrow())
	builder.AppendNulls(rows)
	return builder.NewArray()
}

// Missing returns what the rows of a file that lacks a column hold in it.
func Missing(column cdc.Column, rows int) (arrow.Array, error) {
	if column.Default == "" {
		return Nulls(column.Type, rows), nil
	}
	one, _, err := array.FromJSON(memory.NewGoAllocator(), column.Type.Arrow(), strings.NewReader("["+column.Default+"]"))
	if err != nil || one.Len() != 1 {
		return nil, fmt.Errorf("the default of column %s is not of type %s", column.Name, column.Type)
	}
	all, err := Take(context.Background(), []arrow.Array{one}, make([]int32, rows))
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// Booleans returns a column without nulls.
func Booleans(rows int, value func(row int) bool) arrow.Array {
	builder := array.NewBooleanBuilder(memory.NewGoAllocator())
	builder.Reserve(rows)
	for row := range rows {
		builder.UnsafeAppend(value(row))
	}
	return builder.NewArray()
}

// Widen returns values as the type to, or nil if Iceberg would not promote them to it.
// A field that a struct lacks is null, and one that the type lacks is left out.
func Widen(values arrow.Array, to cdc.Type) arrow.Array {
	if to.Nested() {
		return widenNested(values, to)
	}
	if arrow.TypeEqual(values.DataType(), to.Arrow()) {
		return values
	}
	switch from := values.(type) {
	case *array.Int32:
		if to.Kind == cdc.Long {
			return convert[int32, int64](from, from.Values(), array.NewInt64Builder(memory.NewGoAllocator()))
		}
	case *array.Float32:
		if to.Kind == cdc.Double {
			return convert[float32, float64](from, from.Values(), array.NewFloat64Builder(memory.NewGoAllocator()))
		}
	case *array.Decimal128:
		t, _ := from.DataType().(*arrow.Decimal128Type)
		if (cdc.Type{Kind: cdc.Decimal, Precision: int(t.Precision), Scale: int(t.Scale)}).WidensTo(to) {
			return Relabel(values, to.Arrow())
		}
	}
	return nil
}

// Relabel returns the same buffers under a type of the same layout.
func Relabel(values arrow.Array, to arrow.DataType) arrow.Array {
	data := values.Data()
	return array.MakeFromData(array.NewData(to, data.Len(), data.Buffers(), nil, values.NullN(), data.Offset()))
}

func convert[From int32 | float32, To int64 | float64](nulls arrow.Array, values []From, to interface {
	array.Builder
	Append(To)
}) arrow.Array {
	to.Reserve(len(values))
	for row, value := range values {
		if nulls.IsNull(row) {
			to.AppendNull()
		} else {
			to.Append(To(value))
		}
	}
	return to.NewArray()
}

// Filter returns the rows to keep, and their number. A nil column stays nil.
func Filter(ctx context.Context, rows int, columns []arrow.Array, keep func(row int) bool) (kept int, filtered []arrow.Array, err error) {
	builder := array.NewInt32Builder(memory.NewGoAllocator())
	builder.Reserve(rows)
	for row := range rows {
		if keep(row) {
			builder.UnsafeAppend(int32(row))
		}
	}
	if kept = builder.Len(); kept == rows {
		return rows, columns, nil
	}
	if kept == 0 {
		return 0, make([]arrow.Array, len(columns)), nil
	}
	filtered, err = take(ctx, columns, builder.NewArray())
	return kept, filtered, err
}

// Take returns the rows at these places, in their order.
func Take(ctx context.Context, columns []arrow.Array, places []int32) ([]arrow.Array, error) {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(places))}
	return take(ctx, columns, array.NewInt32Data(array.NewData(arrow.PrimitiveTypes.Int32, len(places), buffers, nil, 0, 0)))
}

func take(ctx context.Context, columns []arrow.Array, places arrow.Array) (taken []arrow.Array, err error) {
	taken = make([]arrow.Array, len(columns))
	for i, column := range columns {
		if column == nil {
			continue
		}
		if places.Len() == 0 {
			taken[i] = array.NewBuilder(memory.NewGoAllocator(), column.DataType()).NewArray()
			continue
		}
		if values, ok := column.(text); ok {
			taken[i] = takeText(values, arrow.GetValues[int32](places.Data(), 1))
			continue
		}
		if kind, _ := fieldsOf(column); kind != "" {
			inner := func(children []arrow.Array, places []int32) ([]arrow.Array, error) {
				return Take(ctx, children, places)
			}
			if taken[i], err = takeNested(column, arrow.GetValues[int32](places.Data(), 1), inner); err != nil {
				return nil, err
			}
			continue
		}
		// Arrow's own filter scrambles booleans with nulls, and a cancelled kernel may give neither value nor error.
		if taken[i], err = compute.TakeArray(context.WithoutCancel(ctx), column, places); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

// Slice returns the rows from first up to end, without copying them.
func Slice(columns []arrow.Array, first, end int) []arrow.Array {
	sliced := make([]arrow.Array, len(columns))
	for i, column := range columns {
		sliced[i] = array.NewSlice(column, int64(first), int64(end))
	}
	return sliced
}

// Bytes returns about what the rows from first up to end take in memory.
func Bytes(columns []arrow.Array, first, end int) (size int) {
	for _, column := range columns {
		switch values := column.(type) {
		case nil:
		case *array.Struct, *array.List, *array.Map:
			size += nestedBytes(values, first, end)
		case array.BinaryLike:
			if end > first {
				size += 4*(end-first) + int(values.ValueOffset64(end-1)-values.ValueOffset64(first)) + values.ValueLen(end-1)
			}
		default:
			if fixed, ok := column.DataType().(arrow.FixedWidthDataType); ok {
				size += (end - first) * max(fixed.BitWidth()/8, 1)
			}
		}
	}
	return size
}
