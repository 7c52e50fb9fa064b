// Package keys turns rows into the bytes that identify them, and keeps sorted
// runs of those bytes in files.
//
// A key's bytes depend on its values alone, not on their width, so they survive
// the widening of a column. Exact numbers and times sort by value, which keeps the index of a
// growing table append-only. A row without a key is known by a hash of all its
// values. Both encodings are stored, and change only with the run format.
package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

const (
	tagNull  = 0x00
	tagValue = 0x01
	// An integer's tag is tagZero plus its length in bytes, or one less minus it when negative.
	tagZero = 0x80
	// A decimal beyond 64 bits follows one of these in full.
	tagFarBelow = 0x02
	tagFarAbove = 0xff

	hashSize = 16
)

// Columns returns the ids of the columns that identify a row, in encoding order.
func Columns(schema *cdc.Schema) []int {
	if len(schema.Key) > 0 {
		return schema.Key
	}
	ids := make([]int, len(schema.Columns))
	for i, column := range schema.Columns {
		ids[i] = column.ID
	}
	slices.Sort(ids)
	return ids
}

// Signature is equal for two schemas whose rows have the same keys.
func Signature(schema *cdc.Schema) string {
	switch {
	case schema.AppendOnly:
		return "none"
	case len(schema.Key) == 0:
		return fmt.Sprint("row ", Columns(schema)) + innerSignature(schema.Columns)
	case schema.Grouped:
		return fmt.Sprint("group ", schema.Key)
	}
	return fmt.Sprint("key ", schema.Key)
}

// Identify returns a schema with a signature, of just the columns that it names, or nil if there is none.
func Identify(signature string, columns []cdc.Column) *cdc.Schema {
	kind, list, _ := strings.Cut(signature, " ")
	list, _, _ = strings.Cut(list, "]")
	var ids []int
	for text := range strings.FieldsSeq(strings.Trim(list, "[]")) {
		id, _ := strconv.Atoi(text)
		ids = append(ids, id)
	}
	schema := &cdc.Schema{AppendOnly: kind == "none", Grouped: kind == "group"}
	schema.Columns = slices.DeleteFunc(slices.Clone(columns), func(c cdc.Column) bool { return !slices.Contains(ids, c.ID) })
	if kind == "key" || schema.Grouped {
		schema.Key = ids
	}
	if len(schema.Columns) != len(ids) || Signature(schema) != signature {
		return nil
	}
	return schema
}

// TextPrefix starts exactly the keys whose first column holds this text.
func TextPrefix(text string) []byte { return appendBytes(nil, text) }

// cellFunc appends the bytes of one column of a row.
type cellFunc = func(key []byte, row int) []byte

// Encoder gives the keys of the rows of one set of arrays.
type Encoder struct {
	cells   []cellFunc
	hashed  bool
	scratch []byte
}

// NewEncoder takes one array for each id of [Columns]. A nil array is all null.
func NewEncoder(schema *cdc.Schema, columns []arrow.Array) (*Encoder, error) {
	e := &Encoder{hashed: len(schema.Key) == 0}
	for place, column := range columns {
		cell, err := columnEncoder(schema, place, column)
		if err != nil {
			return nil, err
		}
		e.cells = append(e.cells, cell)
	}
	return e, nil
}

// Append appends a row's key to dst.
func (e *Encoder) Append(dst []byte, row int) []byte {
	if !e.hashed {
		return e.appendCells(dst, row)
	}
	e.scratch = e.appendCells(e.scratch[:0], row)
	hash := sha256.Sum256(e.scratch)
	return append(dst, hash[:hashSize]...)
}

func (e *Encoder) appendCells(dst []byte, row int) []byte {
	for _, cell := range e.cells {
		dst = cell(dst, row)
	}
	return dst
}

func cellEncoder(column arrow.Array) (cellFunc, error) {
	switch c := column.(type) {
	case nil:
		return func(key []byte, _ int) []byte { return append(key, tagNull) }, nil
	case *array.Boolean:
		return func(key []byte, row int) []byte {
			if c.Value(row) {
				return appendInt(key, 1)
			}
			return appendInt(key, 0)
		}, nil
	case *array.Int32:
		return integers(c.Values()), nil
	case *array.Int64:
		return integers(c.Values()), nil
	case *array.Date32:
		return integers(c.Values()), nil
	case *array.Timestamp:
		return integers(c.Values()), nil
	case *array.Float32:
		return floats(c.Values()), nil
	case *array.Float64:
		return floats(c.Values()), nil
	case *array.Decimal128:
		return func(key []byte, row int) []byte {
			value := c.Value(row)
			if low := int64(value.LowBits()); low>>63 == value.HighBits() {
				return appendInt(key, low)
			}
			tag := byte(tagFarAbove)
			if value.HighBits() < 0 {
				tag = tagFarBelow
			}
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(key, tag), uint64(value.HighBits())), value.LowBits())
		}, nil
	case *array.String:
		return func(key []byte, row int) []byte { return appendBytes(key, c.Value(row)) }, nil
	case *array.Binary:
		return func(key []byte, row int) []byte { return appendBytes(key, c.Value(row)) }, nil
	}
	return nil, fmt.Errorf("a column of type %s cannot be part of a key", column.DataType())
}

func integers[T ~int32 | ~int64](values []T) func([]byte, int) []byte {
	return func(key []byte, row int) []byte { return appendInt(key, int64(values[row])) }
}

func floats[T float32 | float64](values []T) func([]byte, int) []byte {
	return func(key []byte, row int) []byte {
		value := float64(values[row])
		if value == 0 {
			value = 0 // MySQL holds -0 equal to 0, and a dictionary page may keep either.
		}
		return binary.BigEndian.AppendUint64(append(key, tagValue), math.Float64bits(value))
	}
}

func appendInt(key []byte, value int64) []byte {
	size := (bits.Len64(uint64(value^value>>63)) + 7) / 8
	if value >= 0 {
		key = append(key, byte(tagZero+size))
	} else {
		key = append(key, byte(tagZero-1-size))
	}
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		key = append(key, byte(value>>shift))
	}
	return key
}

// appendBytes puts the length first, so that no two tuples run together alike.
func appendBytes[T string | []byte](key []byte, value T) []byte {
	return append(binary.AppendUvarint(append(key, tagValue), uint64(len(value))), value...)
}
