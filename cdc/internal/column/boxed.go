package column

import (
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc/internal/values"
)

// Reader boxes a column's values, for expressions:
//
//	null                          nil
//	boolean                       bool
//	int, long                     int64
//	float, double                 float64
//	decimal                       decimal128.Num, unscaled
//	date, timestamp, timestamptz  int64, in microseconds
//	string, binary                string
//	struct, list                  []any
//	map                           []any, each a []any of a key and a value
func Reader(in arrow.Array) func(row int) any {
	read := readerOf(in)
	if in.NullN() == 0 {
		return read
	}
	return func(row int) any {
		if in.IsNull(row) {
			return nil
		}
		return read(row)
	}
}

func readerOf(in arrow.Array) func(row int) any {
	switch in := in.(type) {
	case *array.Boolean:
		return func(row int) any { return in.Value(row) }
	case *array.Int32:
		return func(row int) any { return int64(in.Value(row)) }
	case *array.Int64:
		return func(row int) any { return in.Value(row) }
	case *array.Float32:
		return func(row int) any { return float64(in.Value(row)) }
	case *array.Float64:
		return func(row int) any { return in.Value(row) }
	case *array.Decimal128:
		return func(row int) any { return in.Value(row) }
	case *array.Date32:
		return func(row int) any { return int64(in.Value(row)) * values.DayMicros }
	case *array.Timestamp:
		return func(row int) any { return int64(in.Value(row)) }
	case *array.String:
		return func(row int) any { return in.Value(row) }
	case *array.Binary:
		return func(row int) any { return in.ValueString(row) }
	case *array.Struct:
		fields := make([]func(int) any, in.NumField())
		for i := range fields {
			fields[i] = Reader(in.Field(i))
		}
		return func(row int) any {
			out := make([]any, len(fields))
			for i, field := range fields {
				out[i] = field(row)
			}
			return out
		}
	}
	offsets, element := offsetsOf(in), Reader(in.(array.ListLike).ListValues())
	return func(row int) any {
		out := make([]any, offsets[row+1]-offsets[row])
		for i := range out {
			out[i] = element(int(offsets[row]) + i)
		}
		return out
	}
}

// Unbox is the inverse of [Reader].
func Unbox(of arrow.DataType, all []any, fail Fail) arrow.Array {
	var valid validity
	for row, value := range all {
		if value == nil {
			valid.clear(row, len(all))
		}
	}
	switch of.ID() {
	case arrow.BOOL:
		return booleans(len(all), valid, func(row int) bool { return all[row] == true })
	case arrow.INT32:
		return unbox(of, valid, all, func(v int64) int32 { return int32(v) })
	case arrow.DATE32:
		return unbox(of, valid, all, values.Day)
	case arrow.INT64, arrow.TIMESTAMP:
		return unbox(of, valid, all, func(v int64) int64 { return v })
	case arrow.FLOAT32:
		return unbox(of, valid, all, func(v float64) float32 { return float32(v) })
	case arrow.FLOAT64:
		return unbox(of, valid, all, func(v float64) float64 { return v })
	case arrow.DECIMAL128:
		return unbox(of, valid, all, func(v decimal128.Num) decimal128.Num { return v })
	case arrow.STRING, arrow.BINARY:
		return write(of, len(all), 0, valid, fail, func(to []byte, row int) ([]byte, error) {
			if of.ID() == arrow.STRING && !utf8.ValidString(all[row].(string)) {
				return nil, values.ErrUTF8
			}
			return append(to, all[row].(string)...), nil
		})
	case arrow.STRUCT:
		var children []arrow.Array
		for i, field := range of.(*arrow.StructType).Fields() {
			children = append(children, Unbox(field.Type, pluck(all, i), fail))
		}
		return assemble(of, len(all), valid, nil, children...)
	}
	offsets := make([]int32, len(all)+1)
	var elements []any
	for row, value := range all {
		list, _ := value.([]any)
		elements = append(elements, list...)
		offsets[row+1] = int32(len(elements))
	}
	inner := failOwner(offsets, fail)
	if of, ok := of.(*arrow.MapType); ok {
		return maps(of, valid, offsets, Unbox(of.KeyType(), pluck(elements, 0), inner), Unbox(of.ItemType(), pluck(elements, 1), inner), fail)
	}
	return lists(of, valid, offsets, Unbox(of.(*arrow.ListType).Elem(), elements, inner))
}

func unbox[A any, B arrow.FixedWidthType](of arrow.DataType, valid validity, all []any, f func(A) B) arrow.Array {
	out := make([]B, len(all))
	for row, value := range all {
		if value != nil {
			out[row] = f(value.(A))
		}
	}
	return fixed(of, valid, out)
}

func pluck(structs []any, field int) []any {
	out := make([]any, len(structs))
	for row, value := range structs {
		if value != nil {
			out[row] = value.([]any)[field]
		}
	}
	return out
}
