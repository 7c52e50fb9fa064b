// Package codec spells values as bytes, for the keys and the values of the state.
//
// A value is a tag and its content, so values can be joined without separators. All integers and times share one
// spelling, as do floats and doubles, so a column can be widened. Values are boxed as [column.Reader] says.
package codec

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc/internal/column"
)

// Tag is a value's first byte.
type Tag byte

// The tags. They are stored.
const (
	Null Tag = iota
	False
	True
	Integer
	Float
	Decimal
	Text
	List
)

// Writer appends the value of a row.
type Writer func(to []byte, row int) []byte

// WriterOf returns the writer of a column. In a key, equal numbers have to be equal bytes, which -0 and NaN are not.
func WriterOf(in arrow.Array, key bool) Writer {
	write := writerOf(in, key)
	if in.NullN() == 0 {
		return write
	}
	return func(to []byte, row int) []byte {
		if in.IsNull(row) {
			return append(to, byte(Null))
		}
		return write(to, row)
	}
}

func writerOf(in arrow.Array, key bool) Writer {
	switch in := in.(type) {
	case *array.Int32:
		return func(to []byte, row int) []byte { return appendInteger(to, int64(in.Value(row))) }
	case *array.Int64:
		return func(to []byte, row int) []byte { return appendInteger(to, in.Value(row)) }
	case *array.Timestamp:
		return func(to []byte, row int) []byte { return appendInteger(to, int64(in.Value(row))) }
	case *array.Float64:
		return func(to []byte, row int) []byte { return appendFloat(to, in.Value(row), key) }
	case *array.String:
		return func(to []byte, row int) []byte { return AppendBytes(append(to, byte(Text)), in.Value(row)) }
	case *array.Decimal128:
		scale := int(in.DataType().(*arrow.Decimal128Type).Scale)
		return func(to []byte, row int) []byte { return appendDecimal(to, in.Value(row), scale) }
	}
	read := column.Reader(in)
	return func(to []byte, row int) []byte { return Append(to, read(row), 0, key) }
}

// Writers joins the writers of the columns at some places.
func Writers(columns []arrow.Array, places []int, key bool) Writer {
	writers := make([]Writer, len(places))
	for i, place := range places {
		writers[i] = WriterOf(columns[place], key)
	}
	if len(writers) == 1 {
		return writers[0]
	}
	return func(to []byte, row int) []byte {
		for _, write := range writers {
			to = write(to, row)
		}
		return to
	}
}

// Append appends a boxed value. A decimal has the given scale, and none is kept for those inside a nested value.
func Append(to []byte, value any, scale int, key bool) []byte {
	switch value := value.(type) {
	case bool:
		if value {
			return append(to, byte(True))
		}
		return append(to, byte(False))
	case int64:
		return appendInteger(to, value)
	case float64:
		return appendFloat(to, value, key)
	case decimal128.Num:
		return appendDecimal(to, value, scale)
	case string:
		return AppendBytes(append(to, byte(Text)), value)
	case []any:
		to = binary.AppendUvarint(append(to, byte(List)), uint64(len(value)))
		for _, element := range value {
			to = Append(to, element, 0, key)
		}
		return to
	}
	return append(to, byte(Null))
}

func appendInteger(to []byte, value int64) []byte {
	return binary.AppendVarint(append(to, byte(Integer)), value)
}

func appendFloat(to []byte, value float64, key bool) []byte {
	if key && value == 0 {
		value = 0
	} else if key && math.IsNaN(value) {
		value = math.NaN()
	}
	return binary.BigEndian.AppendUint64(append(to, byte(Float)), math.Float64bits(value))
}

func appendDecimal(to []byte, value decimal128.Num, scale int) []byte {
	return binary.AppendVarint(binary.AppendVarint(append(to, byte(Decimal), byte(scale)), value.HighBits()), int64(value.LowBits()))
}

// AppendBytes appends a length and that many bytes.
func AppendBytes[T ~string | ~[]byte](to []byte, content T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(content))), content...)
}

// AppendTime appends eight bytes that sort as the times do.
func AppendTime(to []byte, micros int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(micros)^1<<63)
}
