package declared

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// tuples spells the rows of some columns, so that only equal ones are spelled alike, also after a column is widened.
type tuples struct {
	columns []arrow.Array
	buffer  []byte
}

func tuplesOf(columns ...arrow.Array) *tuples { return &tuples{columns: columns} }

func pick(columns []arrow.Array, places []int) []arrow.Array {
	picked := make([]arrow.Array, len(places))
	for i, place := range places {
		picked[i] = columns[place]
	}
	return picked
}

func (t *tuples) hasNull(row int) bool {
	for _, in := range t.columns {
		if in.IsNull(row) {
			return true
		}
	}
	return false
}

// at returns bytes that last until the next call.
func (t *tuples) at(row int) []byte {
	t.buffer = t.buffer[:0]
	for _, in := range t.columns {
		if in.IsNull(row) {
			t.buffer = append(t.buffer, 0)
		} else {
			t.buffer = appendValue(append(t.buffer, 1), in, row)
		}
	}
	return t.buffer
}

func appendValue(to []byte, in arrow.Array, row int) []byte {
	switch in := in.(type) {
	case *array.Int32:
		return binary.AppendVarint(to, int64(in.Value(row)))
	case *array.Int64:
		return binary.AppendVarint(to, in.Value(row))
	case *array.Date32:
		return binary.AppendVarint(to, int64(in.Value(row)))
	case *array.Timestamp:
		return binary.AppendVarint(to, int64(in.Value(row)))
	case *array.Float32:
		return appendFloat(to, float64(in.Value(row)))
	case *array.Float64:
		return appendFloat(to, in.Value(row))
	case *array.Decimal128:
		return binary.AppendUvarint(binary.AppendVarint(to, in.Value(row).HighBits()), in.Value(row).LowBits())
	case *array.String:
		return appendText(to, in.Value(row))
	case *array.Binary:
		return appendText(to, in.ValueString(row))
	case *array.Struct:
		fields := tuples{}
		for i := range in.NumField() {
			fields.columns = append(fields.columns, in.Field(i))
		}
		return append(to, fields.at(row)...)
	case array.ListLike: // A map is a list of structs.
		start, end := in.ValueOffsets(row)
		to = binary.AppendVarint(to, end-start)
		for elements := tuplesOf(in.ListValues()); start < end; start++ {
			to = append(to, elements.at(int(start))...)
		}
		return to
	}
	return appendText(to, in.ValueStr(row))
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// appendFloat knows one zero and one NaN.
func appendFloat(to []byte, value float64) []byte {
	if value == 0 {
		value = 0
	} else if math.IsNaN(value) {
		value = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(to, math.Float64bits(value))
}
