package reshape

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// Nulls returns a column without values.
func Nulls(t cdc.Type, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t.Arrow())
	builder.AppendNulls(rows)
	return builder.NewArray()
}

type builder[T any] interface {
	Reserve(rows int)
	Append(value T)
	NewArray() arrow.Array
}

func build[T any](b builder[T], rows int, value func(row int) T) arrow.Array {
	b.Reserve(rows)
	for row := range rows {
		b.Append(value(row))
	}
	return b.NewArray()
}

func texts(rows int, value func(row int) string) arrow.Array {
	return build(array.NewStringBuilder(memory.DefaultAllocator), rows, value)
}

func longs(rows int, value func(row int) int64) arrow.Array {
	return build(array.NewInt64Builder(memory.DefaultAllocator), rows, value)
}

func booleans(rows int, value func(row int) bool) arrow.Array {
	return build(array.NewBooleanBuilder(memory.DefaultAllocator), rows, value)
}

// Take returns some rows with their origins, if they have any.
func Take(images cdc.Images, rows []int) (cdc.Images, error) {
	var out cdc.Images
	places := make([]int32, len(rows))
	for i, row := range rows {
		places[i] = int32(row)
	}
	for _, values := range images.Columns {
		out.Columns = append(out.Columns, column.Take(values, places))
	}
	if len(images.Origins) == 0 {
		return out, nil
	}
	runs := make([]int32, 0, images.Len())
	for run, origin := range images.Origins {
		for range origin.Rows {
			runs = append(runs, int32(run))
		}
	}
	if len(runs) != images.Len() {
		return cdc.Images{}, fmt.Errorf("a batch has origins for %d of its %d rows", len(runs), images.Len())
	}
	for _, row := range rows {
		origin, last := images.Origins[runs[row]], len(out.Origins)-1
		if last >= 0 && out.Origins[last].Position == origin.Position && out.Origins[last].UnixMicros == origin.UnixMicros {
			out.Origins[last].Rows++
		} else {
			origin.Rows = 1
			out.Origins = append(out.Origins, origin)
		}
	}
	return out, nil
}

// RowsByShard groups a batch's rows by their shard column. It is nil without one.
func RowsByShard(batch *cdc.Batch) map[string][]int {
	place := batch.Schema.Index(cdc.ShardColumn)
	if place < 0 || batch.After.Len() == 0 {
		return nil
	}
	shards, ok := batch.After.Columns[place].(*array.String)
	if !ok {
		return nil
	}
	rows := map[string][]int{}
	for row := range shards.Len() {
		rows[shards.Value(row)] = append(rows[shards.Value(row)], row)
	}
	return rows
}
