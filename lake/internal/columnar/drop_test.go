package columnar

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

func TestDropLeavesExactlyTheLiveRows(t *testing.T) {
	number := func(v int) string { return fmt.Sprint(v) }
	kinds := []struct {
		of   arrow.DataType
		cell func(int) string
	}{
		{arrow.BinaryTypes.String, func(v int) string { return `"` + strings.Repeat(number(v), v%3) + `"` }},
		{arrow.BinaryTypes.String, func(int) string { return `""` }},
		{arrow.BinaryTypes.Binary, func(v int) string { return fmt.Sprintf(`"%04d"`, v) }},
		{arrow.FixedWidthTypes.Boolean, func(v int) string { return fmt.Sprint(v%2 == 0) }},
		{arrow.PrimitiveTypes.Int32, number},
		{arrow.PrimitiveTypes.Float64, number},
		{arrow.FixedWidthTypes.Date32, number},
		{arrow.FixedWidthTypes.Timestamp_us, number},
		{&arrow.Decimal128Type{Precision: 30}, number},
		{arrow.ListOf(arrow.PrimitiveTypes.Int64), func(v int) string { return fmt.Sprintf("[%d]", v) }},
	}
	for seed := range uint64(300) {
		draw := rand.New(rand.NewPCG(seed, 1))
		rows, first, deletedShare, deleted := 1+draw.IntN(70), 65_500+draw.IntN(50), draw.IntN(6), roaring.New()
		for position := first - 5; position < first+rows+5; position++ {
			if draw.IntN(5) < deletedShare {
				deleted.AddInt(position)
			}
		}
		columns, wanted := []arrow.Array{nil}, []arrow.Array{nil}
		for _, kind := range kinds {
			skipped, nullShare := draw.IntN(4)/3, draw.IntN(4)
			var all, live []string
			for row := -skipped; row < rows; row++ {
				cell := kind.cell(draw.IntN(1000))
				if draw.IntN(3) < nullShare {
					cell = "null"
				}
				if all = append(all, cell); row >= 0 && !deleted.ContainsInt(first+row) {
					live = append(live, cell)
				}
			}
			column := array.NewSlice(parse(t, kind.of, "["+strings.Join(all, ",")+"]"), int64(skipped), int64(skipped+rows))
			if nullShare == 3 {
				column = array.MakeArrayOfNull(memory.DefaultAllocator, kind.of, rows)
			}
			columns, wanted = append(columns, column), append(wanted, parse(t, kind.of, "["+strings.Join(live, ",")+"]"))
		}
		kept, left, err := Drop(t.Context(), rows, columns, deleted, uint32(first))
		require.NoError(t, err)
		require.Equal(t, wanted[1].Len(), kept, "seed %d", seed)
		require.Nil(t, left[0])
		for i := 1; i < len(left) && kept > 0; i++ {
			require.True(t, array.Equal(wanted[i], left[i]), "seed %d: %v became %v", seed, wanted[i], left[i])
		}
	}
}
