package parquetfile

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Longs wraps values that Parquet stores as 64-bit integers: longs and timestamps.
func Longs(values ...int64) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, len(values), buffers, nil, 0, 0))
}

// Strings copies values into an array.
func Strings(values ...string) arrow.Array {
	builder := array.NewStringBuilder(memory.NewGoAllocator())
	builder.AppendValues(values, nil)
	return builder.NewArray()
}
