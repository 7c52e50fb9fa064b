package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// Nulls makes a column of nulls.
func Nulls(of arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(memory.NewGoAllocator(), of)
	builder.AppendNulls(rows)
	return builder.NewArray()
}

// Default replaces nulls with the value that a cast makes of text.
func Default(of cdc.Type, text string) (_ Kernel, err error) {
	fail := func(_ int, reason error) { err = reason }
	one := fromText(of)(write(arrow.BinaryTypes.String, 1, len(text), nil, fail, func(to []byte, _ int) ([]byte, error) {
		return append(to, text...), nil
	}), fail)
	return func(in arrow.Array, fail Fail) arrow.Array {
		if in.NullN() == 0 {
			return in
		}
		return fill(in, one, fail)
	}, err
}

func fill(in, one arrow.Array, fail Fail) arrow.Array {
	valid := validityOf(in)
	switch typed := in.(type) {
	case *array.Boolean:
		truth := one.(*array.Boolean).Value(0)
		return booleans(in.Len(), nil, func(row int) bool { return valid.has(row) && typed.Value(row) || !valid.has(row) && truth })
	case *array.Int32, *array.Float32, *array.Date32:
		return fillFixed[uint32](in, one, valid)
	case *array.Int64, *array.Float64, *array.Timestamp:
		return fillFixed[uint64](in, one, valid)
	case *array.Decimal128:
		return fillFixed[decimal128.Num](in, one, valid)
	case *array.String, *array.Binary:
		offsets, bytes, text := offsetsOf(in), bytesOf(in), bytesOf(one)
		size := int(offsets[in.Len()]-offsets[0]) + in.NullN()*len(text)
		return write(in.DataType(), in.Len(), size, nil, fail, func(to []byte, row int) ([]byte, error) {
			if valid.has(row) {
				return append(to, bytes[offsets[row]:offsets[row+1]]...), nil
			}
			return append(to, text...), nil
		})
	}
	rows, size, each := present(in), Size(in, 0, in.Len()), Size(one, 0, 1)
	for row, at := range rows {
		if at >= 0 {
			continue
		}
		if size += each; size > MaxBytes {
			fail(row, ErrFull)
		} else {
			rows[row] = int32(len(rows))
		}
	}
	both, err := array.Concatenate([]arrow.Array{in, one}, memory.NewGoAllocator())
	if err != nil {
		for row := range rows {
			if !valid.has(row) {
				fail(row, ErrFull)
			}
		}
		return in
	}
	return Take(both, rows)
}

func fillFixed[T arrow.FixedWidthType](in, one arrow.Array, valid validity) arrow.Array {
	out, value := slices.Clone(valuesOf[T](in)), valuesOf[T](one)[0]
	for row := range out {
		if !valid.has(row) {
			out[row] = value
		}
	}
	return fixed(in.DataType(), nil, out)
}
