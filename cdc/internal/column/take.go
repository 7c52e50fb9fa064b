package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Take returns the given rows of a column. A negative row is null.
func Take(in arrow.Array, rows []int32) arrow.Array {
	var valid validity
	had := validityOf(in)
	for i, row := range rows {
		if row < 0 || !had.has(int(row)) {
			valid.clear(i, len(rows))
		}
	}
	switch typed := in.(type) {
	case *array.Boolean:
		return booleans(len(rows), valid, func(i int) bool { return valid.has(i) && typed.Value(int(rows[i])) })
	case *array.Int32, *array.Float32, *array.Date32:
		return takeFixed[uint32](in, rows, valid)
	case *array.Decimal128:
		return takeFixed[decimal128.Num](in, rows, valid)
	case *array.String, *array.Binary:
		from, bytes, offsets := offsetsOf(in), bytesOf(in), takeOffsets(in, rows, valid)
		data := make([]byte, offsets[len(rows)])
		for i, row := range rows {
			if valid.has(i) {
				copy(data[offsets[i]:], bytes[from[row]:from[row+1]])
			}
		}
		return assemble(in.DataType(), len(rows), valid, [][]byte{arrow.GetBytes(offsets), data})
	case *array.Struct:
		fields := make([]arrow.Array, typed.NumField())
		for i := range fields {
			fields[i] = Take(typed.Field(i), rows)
		}
		return assemble(in.DataType(), len(rows), valid, nil, fields...)
	case array.ListLike:
		offsets, elements := takeElements(typed, rows, valid)
		return assemble(in.DataType(), len(rows), valid, [][]byte{arrow.GetBytes(offsets)}, elements)
	}
	return takeFixed[uint64](in, rows, valid)
}

func takeFixed[T arrow.FixedWidthType](in arrow.Array, rows []int32, valid validity) arrow.Array {
	from, out := valuesOf[T](in), make([]T, len(rows))
	for i, row := range rows {
		if row >= 0 {
			out[i] = from[row]
		}
	}
	return fixed(in.DataType(), valid, out)
}

func takeOffsets(in arrow.Array, rows []int32, valid validity) []int32 {
	from, offsets := offsetsOf(in), make([]int32, len(rows)+1)
	for i, row := range rows {
		if offsets[i+1] = offsets[i]; valid.has(i) {
			offsets[i+1] += from[row+1] - from[row]
		}
	}
	return offsets
}

func takeElements(in array.ListLike, rows []int32, valid validity) (offsets []int32, elements arrow.Array) {
	from, offsets := offsetsOf(in), takeOffsets(in, rows, valid)
	inner := make([]int32, 0, offsets[len(rows)])
	for i, row := range rows {
		for j := range offsets[i+1] - offsets[i] {
			inner = append(inner, from[row]+j)
		}
	}
	return offsets, Take(in.ListValues(), inner)
}

func booleans(rows int, valid validity, at func(row int) bool) arrow.Array {
	bits := make([]byte, (rows+7)/8)
	for row := range rows {
		if at(row) {
			bitutil.SetBit(bits, row)
		}
	}
	return assemble(arrow.FixedWidthTypes.Boolean, rows, valid, [][]byte{bits})
}

// present numbers the rows in order, with -1 for a null.
func present(in arrow.Array) []int32 {
	rows, valid := make([]int32, in.Len()), validityOf(in)
	for row := range rows {
		if rows[row] = -1; valid.has(row) {
			rows[row] = int32(row)
		}
	}
	return rows
}

// Elements returns what the lists or maps of a column hold, with each row's bounds. A null holds nothing.
func Elements(in arrow.Array) (offsets []int32, elements arrow.Array) {
	return takeElements(in.(array.ListLike), present(in), validityOf(in))
}

// Field returns a field of a column of structs. It is null where the struct is.
func Field(in arrow.Array, index int) arrow.Array {
	field := in.(*array.Struct).Field(index)
	if in.NullN() == 0 {
		return field
	}
	return Take(field, present(in))
}

// Size returns about how many bytes the rows from start to end take.
func Size(in arrow.Array, start, end int) int {
	if start == end {
		return 0
	}
	size := 8 * (end - start)
	switch typed := in.(type) {
	case *array.String, *array.Binary:
		offsets := offsetsOf(in)
		size += int(offsets[end] - offsets[start])
	case *array.Struct:
		for i := range typed.NumField() {
			size += Size(typed.Field(i), start, end)
		}
	case array.ListLike:
		offsets := offsetsOf(in)
		size += Size(typed.ListValues(), int(offsets[start]), int(offsets[end]))
	}
	return size
}
