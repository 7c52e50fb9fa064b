package contract

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

func TestAnOutageWithinAParquetFileIsNotDamage(t *testing.T) {
	t.Parallel()
	a, untilFailure := newFakeS3(t).adapter(), 0
	s := store.NewWith(a.Root, a.Properties, func(operation, _ string, do func() error) error {
		if operation == "read" {
			if untilFailure--; untilFailure == 0 {
				return io.ErrUnexpectedEOF
			}
		}
		return do()
	})
	values, draw := make([]int64, 400_000), rand.New(rand.NewPCG(1, 1))
	for i := range values {
		values[i] = draw.Int64()
	}
	var columns []parquetfile.Column
	for id, name := range []string{"a", "b", "c"} {
		columns = append(columns, parquetfile.Column{Column: cdc.Column{ID: id + 1, Name: name, Type: cdc.Type{Kind: cdc.Long}}, Values: parquetfile.Longs(values...)})
	}
	location := s.Location("large.parquet")
	require.NoError(t, s.Write(location, func(w io.Writer) error { return parquetfile.Write(w, columns) }))

	for failing := 1; ; failing++ {
		untilFailure = failing
		rows := 0
		err := parquetfile.Read(t.Context(), must(s.Open(location)), []int{1, 2, 3}, func(more int, _ []arrow.Array) error {
			rows += more
			return nil
		})
		if untilFailure > 0 {
			require.NoError(t, err)
			require.Len(t, values, rows)
			require.Greater(t, failing, 3, "the file is too small to need several requests")
			require.Less(t, failing, 20, "the file takes too many requests")
			return
		}
		require.Error(t, err, "request %d", failing)
		require.NotErrorIs(t, store.Unreadable(location, err), store.ErrDamaged, "request %d", failing)
	}
}
