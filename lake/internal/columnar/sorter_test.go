package columnar

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

func TestASorterOrdersRowsHoweverOftenItSpills(t *testing.T) {
	for _, runBytes := range []int{400, 8 << 10, 1 << 20} {
		draw, sorter := rand.New(rand.NewPCG(1, 1)), NewSorter(t.Context(), t.TempDir(), runBytes)
		var want, got []int64
		for range 30 {
			values, keys := array.NewInt64Builder(memory.DefaultAllocator), array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
			for range 1 + draw.IntN(120) {
				value := draw.Int64N(500)
				values.Append(value)
				keys.Append(binary.BigEndian.AppendUint64(nil, uint64(value)))
				want = append(want, value)
			}
			require.NoError(t, sorter.Add([]arrow.Array{values.NewArray(), keys.NewArray()}))
		}
		require.NoError(t, sorter.Drain(t.Context(), func(columns []arrow.Array) error {
			got = append(got, arrow.GetValues[int64](columns[0].Data(), 1)...)
			return nil
		}))
		slices.Sort(want)
		require.Equal(t, want, got)
	}
}
