// Package column transforms whole Arrow columns.
//
// Arrays may be slices of larger ones, are never changed, and live in garbage-collected
// memory. Kernels are safe for concurrent use.
package column

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// MaxBytes bounds the text that a step puts in one column, whose offsets have 32 bits.
const MaxBytes = 1 << 30

// ErrFull is the failure of a row for which a column has no room.
var ErrFull = errors.New("the column would hold more than 1 GiB in one batch")

// Fail reports a row that has no result. It may be called for a row more than once.
type Fail func(row int, reason error)

// Kernel makes a column as long as the one it is given. A failed row's value is arbitrary.
type Kernel func(in arrow.Array, fail Fail) arrow.Array

func identity(in arrow.Array, _ Fail) arrow.Array { return in }

func chain(first, second Kernel) Kernel {
	return func(in arrow.Array, fail Fail) arrow.Array { return second(first(in, fail), fail) }
}

// validity has a bit set for each row that is not null. It is nil if none is null.
type validity []byte

// validityOf returns a copy, which starts at the array's first row.
func validityOf(in arrow.Array) validity {
	if in.NullN() == 0 {
		return nil
	}
	bits := make(validity, (in.Len()+7)/8)
	bitutil.CopyBitmap(in.NullBitmapBytes(), in.Data().Offset(), in.Len(), bits, 0)
	return bits
}

func (v validity) has(row int) bool { return v == nil || v[row>>3]&(1<<(row&7)) != 0 }

func (v *validity) clear(row, rows int) {
	if *v == nil {
		*v = make(validity, (rows+7)/8)
		bitutil.SetBitsTo(*v, 0, int64(rows), true)
	}
	bitutil.ClearBit(*v, row)
}

func assemble(of arrow.DataType, rows int, valid validity, buffers [][]byte, children ...arrow.Array) arrow.Array {
	all, nulls := make([]*memory.Buffer, 1, 3), 0
	if valid != nil {
		all[0], nulls = memory.NewBufferBytes(valid), rows-bitutil.CountSetBits(valid, 0, rows)
	}
	for _, buffer := range buffers {
		all = append(all, memory.NewBufferBytes(buffer))
	}
	var inner []arrow.ArrayData
	for _, child := range children {
		inner = append(inner, child.Data())
	}
	return array.MakeFromData(array.NewData(of, rows, all, inner, nulls, 0))
}

func valuesOf[T arrow.FixedWidthType](in arrow.Array) []T {
	if in.Len() == 0 {
		return nil
	}
	return arrow.GetValues[T](in.Data(), 1)
}

func fixed[T arrow.FixedWidthType](of arrow.DataType, valid validity, all []T) arrow.Array {
	return assemble(of, len(all), valid, [][]byte{arrow.GetBytes(all)})
}

// Ints makes a column without nulls.
func Ints(all []int32) arrow.Array { return fixed(arrow.PrimitiveTypes.Int32, nil, all) }

// offsetsOf returns the bounds of each row of a column of text, lists or maps.
func offsetsOf(in arrow.Array) []int32 {
	if in.Len() == 0 {
		return []int32{0}
	}
	return arrow.GetOffsets[int32](in.Data(), 1)
}

func bytesOf(in arrow.Array) []byte {
	if buffer := in.Data().Buffers()[2]; buffer != nil {
		return buffer.Bytes()
	}
	return nil
}

// relabel gives the same values another type of the same layout.
func relabel(to arrow.DataType) Kernel {
	return func(in arrow.Array, _ Fail) arrow.Array {
		data := in.Data()
		return array.MakeFromData(array.NewData(to, in.Len(), data.Buffers(), nil, in.NullN(), data.Offset()))
	}
}

// convert maps one type of fixed width to another.
func convert[A, B arrow.FixedWidthType](to arrow.DataType, f func(A) (B, error)) Kernel {
	return func(in arrow.Array, fail Fail) arrow.Array {
		valid, out := validityOf(in), make([]B, in.Len())
		for row, value := range valuesOf[A](in) {
			if valid.has(row) {
				var err error
				if out[row], err = f(value); err != nil {
					fail(row, err)
					valid.clear(row, len(out))
				}
			}
		}
		return fixed(to, valid, out)
	}
}

// parse maps strings to a type of fixed width.
func parse[B arrow.FixedWidthType](to arrow.DataType, f func(string) (B, error)) Kernel {
	return func(in arrow.Array, fail Fail) arrow.Array {
		texts, valid, out := in.(*array.String), validityOf(in), make([]B, in.Len())
		for row := range out {
			if valid.has(row) {
				var err error
				if out[row], err = f(texts.Value(row)); err != nil {
					fail(row, err)
					valid.clear(row, len(out))
				}
			}
		}
		return fixed(to, valid, out)
	}
}

// write makes a column of text. It calls f for each row that is valid, and takes over valid.
func write(of arrow.DataType, rows, bytes int, valid validity, fail Fail, f func(to []byte, row int) ([]byte, error)) arrow.Array {
	offsets, data := make([]int32, rows+1), make([]byte, 0, min(bytes, MaxBytes))
	for row := range rows {
		if valid.has(row) {
			longer, err := f(data, row)
			if err == nil && len(longer) > MaxBytes {
				err = ErrFull
			}
			if err == nil {
				data = longer
			} else {
				fail(row, err)
				valid.clear(row, rows)
			}
		}
		offsets[row+1] = int32(len(data))
	}
	return assemble(of, rows, valid, [][]byte{arrow.GetBytes(offsets), data})
}
