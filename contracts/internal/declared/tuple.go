package declared

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// digest stands for a tuple. The zero value is none.
type digest [16]byte

func (t *tuples) digest(row int) digest {
	sum := sha256.Sum256(t.at(row))
	return digest(sum[:])
}

// valuesAt returns what each row holds in some columns. One with a null holds nothing, nor does one that is marked as deleted.
func valuesAt(schema *cdc.Schema, images cdc.Images, places []int) []digest {
	values := make([]digest, images.Len())
	if len(values) == 0 {
		return values
	}
	var deleted *array.Boolean
	if place := schema.Index(cdc.DeletedColumn); place >= 0 {
		deleted, _ = images.Columns[place].(*array.Boolean)
	}
	spell := tuplesOf(pick(images.Columns, places)...)
	for row := range values {
		if !spell.hasNull(row) && (deleted == nil || deleted.IsNull(row) || !deleted.Value(row)) {
			values[row] = spell.digest(row)
		}
	}
	return values
}

// identities returns what a change finds each row by, which in an append-only table is nothing.
func identities(schema *cdc.Schema, images cdc.Images) []digest {
	rows := make([]digest, images.Len())
	if len(rows) == 0 || schema.AppendOnly {
		return rows
	}
	ids := schema.Key
	for place := 0; len(schema.Key) == 0 && place < len(schema.Columns); place++ {
		ids = append(slices.Clip(ids), schema.Columns[place].ID)
	}
	spell := tuplesOf()
	for _, id := range ids {
		spell.columns = append(spell.columns, images.Columns[schema.Index(id)])
	}
	for row := range rows {
		rows[row] = spell.digest(row)
	}
	return rows
}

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
