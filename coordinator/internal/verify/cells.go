package verify

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// A row is encoded as its cells in order. A cell is 0 if it is null, and otherwise its
// length plus one and its bytes. Equal values have equal bytes, and integers sort by value.

const signBit = 1 << 63

func appendCell(to, value []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(value))+1), value...)
}

// cutCell returns nil for a null.
func cutCell(row []byte) (value, rest []byte) {
	size, n := binary.Uvarint(row)
	if size == 0 {
		return nil, row[n:]
	}
	end := n + int(size) - 1
	return row[n:end:end], row[end:]
}

func appendInteger(to []byte, value int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(value)^signBit)
}

func integerOf(value []byte) int64 { return int64(binary.BigEndian.Uint64(value) ^ signBit) }

func appendFloat(to []byte, value float64) []byte {
	if value == 0 {
		value = 0 // SQL does not tell the two zeros apart.
	}
	return binary.BigEndian.AppendUint64(to, math.Float64bits(value))
}

func floatOf(value []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(value)) }

func decimalOf(value []byte) decimal128.Num {
	return decimal128.New(integerOf(value), binary.BigEndian.Uint64(value[8:]))
}

// appendValue takes a cell that is not null, of a [cdc.Type].
func appendValue(to []byte, cells arrow.Array, row int) []byte {
	switch cells := cells.(type) {
	case *array.Boolean:
		if cells.Value(row) {
			return append(to, 1)
		}
		return append(to, 0)
	case *array.Int32:
		return appendInteger(to, int64(cells.Value(row)))
	case *array.Int64:
		return appendInteger(to, cells.Value(row))
	case *array.Date32:
		return appendInteger(to, int64(cells.Value(row)))
	case *array.Timestamp:
		return appendInteger(to, int64(cells.Value(row)))
	case *array.Float32:
		return appendFloat(to, float64(cells.Value(row)))
	case *array.Float64:
		return appendFloat(to, cells.Value(row))
	case *array.Decimal128:
		return binary.BigEndian.AppendUint64(appendInteger(to, cells.Value(row).HighBits()), cells.Value(row).LowBits())
	case *array.String:
		return append(to, cells.Value(row)...)
	case *array.Struct, *array.List, *array.Map:
		return appendNested(to, cells, row)
	}
	return append(to, cells.(*array.Binary).Value(row)...)
}

// decodeRows is the inverse of the encoding, for the columns of a key, which are never nested.
func decodeRows(columns []cdc.Column, rows [][]byte) []arrow.Array {
	builders, arrays := make([]array.Builder, len(columns)), make([]arrow.Array, len(columns))
	for i, column := range columns {
		builders[i] = array.NewBuilder(memory.NewGoAllocator(), column.Type.Arrow())
	}
	for _, row := range rows {
		for _, builder := range builders {
			var value []byte
			if value, row = cutCell(row); value == nil {
				builder.AppendNull()
			} else {
				build(builder, value)
			}
		}
	}
	for i, builder := range builders {
		arrays[i] = builder.NewArray()
	}
	return arrays
}

func build(builder array.Builder, value []byte) {
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(value[0] == 1)
	case *array.Int32Builder:
		b.Append(int32(integerOf(value)))
	case *array.Int64Builder:
		b.Append(integerOf(value))
	case *array.Date32Builder:
		b.Append(arrow.Date32(integerOf(value)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(integerOf(value)))
	case *array.Float32Builder:
		b.Append(float32(floatOf(value)))
	case *array.Float64Builder:
		b.Append(floatOf(value))
	case *array.Decimal128Builder:
		b.Append(decimalOf(value))
	case *array.StringBuilder:
		b.Append(string(value))
	case *array.BinaryBuilder:
		b.Append(value)
	}
}

// spell writes a value as a filter of `weir table scan` would have it.
func spell(of cdc.Type, value []byte) string {
	if value == nil {
		return "NULL"
	}
	switch of.Kind {
	case cdc.Boolean:
		return strconv.FormatBool(value[0] == 1)
	case cdc.Int, cdc.Long:
		return strconv.FormatInt(integerOf(value), 10)
	case cdc.Float:
		return strconv.FormatFloat(floatOf(value), 'g', -1, 32)
	case cdc.Double:
		return strconv.FormatFloat(floatOf(value), 'g', -1, 64)
	case cdc.Decimal:
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(of.Scale)), nil)
		return new(big.Rat).SetFrac(decimalOf(value).BigInt(), divisor).FloatString(of.Scale)
	case cdc.Date:
		return "'" + arrow.Date32(integerOf(value)).ToTime().Format(time.DateOnly) + "'"
	case cdc.Timestamp:
		return "'" + time.UnixMicro(integerOf(value)).UTC().Format("2006-01-02T15:04:05.999999") + "'"
	case cdc.TimestampTZ:
		return "'" + time.UnixMicro(integerOf(value)).UTC().Format(time.RFC3339Nano) + "'"
	case cdc.String:
		return "'" + strings.ReplaceAll(string(value), "'", "''") + "'"
	case cdc.Struct, cdc.List, cdc.Map:
		return spellNested(of, value)
	default:
		return "0x" + hex.EncodeToString(value)
	}
}
