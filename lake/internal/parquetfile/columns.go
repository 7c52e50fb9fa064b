package parquetfile

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// blockRows is how many values are converted at a time, which keeps them in cache.
const blockRows = 4096

func decimalBytes(precision int) int { return int(pqarrow.DecimalSize(int32(precision))) }

// writeColumn goes below pqarrow, which converts a whole column at once and
// cannot repeat a value without copying it.
func writeColumn(to file.ColumnChunkWriter, column leaf) error {
	switch values := column.Values.(type) {
	case *array.Boolean:
		return write(to, column, each(values.Value))
	case *array.Int32:
		return write(to, column, direct(values.Values()))
	case *array.Date32:
		return write(to, column, direct(arrow.GetValues[int32](values.Data(), 1)))
	case *array.Int64:
		return write(to, column, direct(values.Values()))
	case *array.Timestamp:
		return write(to, column, direct(arrow.GetValues[int64](values.Data(), 1)))
	case *array.Float32:
		return write(to, column, direct(values.Values()))
	case *array.Float64:
		return write(to, column, direct(values.Values()))
	case *array.Binary:
		return write(to, column, each(func(row int) parquet.ByteArray { return values.Value(row) }))
	case *array.String:
		return write(to, column, each(func(row int) parquet.ByteArray {
			text := values.Value(row)
			return unsafe.Slice(unsafe.StringData(text), len(text)) //nolint:gosec // The encoder only reads it.
		}))
	case *array.Decimal128:
		return writeDecimals(to, column, values)
	}
	return fmt.Errorf("cannot write %s", column.Values.DataType())
}

func writeDecimals(to file.ColumnChunkWriter, column leaf, values *array.Decimal128) error {
	switch to.Type() {
	case parquet.Types.Int32:
		return write(to, column, lowBits[int32](values))
	case parquet.Types.Int64:
		return write(to, column, lowBits[int64](values))
	}
	size, all := decimalBytes(column.Type.Precision), make([]byte, 0, 16*values.Len())
	for _, value := range values.Values() {
		all = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(all, uint64(value.HighBits())), value.LowBits())
	}
	return write(to, column, each(func(row int) parquet.FixedLenByteArray { return all[16*(row+1)-size : 16*(row+1)] }))
}

// fill puts the values from a row on into a block.
type fill[T any] func(block []T, row int)

func direct[T any](values []T) fill[T] {
	return func(block []T, row int) { copy(block, values[row:]) }
}

func each[T any](value func(row int) T) fill[T] {
	return func(block []T, row int) {
		for i := range block {
			block[i] = value(row + i)
		}
	}
}

func lowBits[T int32 | int64](values *array.Decimal128) fill[T] {
	return func(block []T, row int) {
		for i, value := range values.Values()[row : row+len(block)] {
			block[i] = T(value.LowBits())
		}
	}
}

type batchWriter[T any] interface {
	WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
}

func write[T any](to file.ColumnChunkWriter, column leaf, from fill[T]) error {
	writer, ok := to.(batchWriter[T])
	if !ok {
		return fmt.Errorf("its values are %s, not %s", column.Values.DataType(), column.Type)
	}
	if column.levels != nil {
		return writeLevels(writer, column.levels, from)
	}
	rows := column.Values.Len()
	if column.Repeats != nil {
		rows, from = repeated(column.Repeats, from)
	}
	size := min(rows, blockRows)
	block, defined := make([]T, size), make([]int16, size)
	for i := range defined {
		defined[i] = 1
	}
	for row := 0; row < rows; row += size {
		count := min(size, rows-row)
		values := block[:count]
		from(values, row)
		if column.Values.NullN() > 0 {
			values = dropNulls(values, defined, column.Values, row)
		}
		if _, err := writer.WriteBatch(values, defined[:count], nil); err != nil {
			return err
		}
	}
	return nil
}

func dropNulls[T any](values []T, defined []int16, from arrow.Array, row int) []T {
	kept := values[:0]
	for i, value := range values {
		if defined[i] = 0; from.IsValid(row + i) {
			defined[i], kept = 1, append(kept, value)
		}
	}
	return kept
}

// repeated expands runs. Its fill must be called for consecutive blocks.
func repeated[T any](repeats []int, from fill[T]) (rows int, expanded fill[T]) {
	for _, count := range repeats {
		rows += count
	}
	var value [1]T
	next, left := 0, 0
	return rows, func(block []T, _ int) {
		for i := range block {
			for ; left == 0; next++ {
				from(value[:], next)
				left = repeats[next]
			}
			block[i] = value[0]
			left--
		}
	}
}

// suitsDictionary samples a column of text for repeats. Numbers cost less to
// compress than to look up.
func suitsDictionary(column Column) bool {
	const sampleRows = 512
	values, ok := column.Values.(*array.String)
	if !ok {
		return false
	}
	if column.Repeats != nil {
		return values.Len() == 1 || column.Repeats[len(column.Repeats)/2] > 2
	}
	distinct, sampled := map[string]struct{}{}, 0
	for row := 0; row < values.Len(); row += 1 + values.Len()/sampleRows {
		distinct[values.Value(row)] = struct{}{}
		sampled++
	}
	return 2*len(distinct) <= sampled
}
