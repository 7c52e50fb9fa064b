package lake_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// BenchmarkCompaction rewrites two million rows, of which some are updated meanwhile.
func BenchmarkCompaction(b *testing.B) {
	const batches, batchRows = 8, 250_000
	schema := &cdc.Schema{Columns: []cdc.Column{column(colID, "id", cdc.Long), column(colTag, "tag", cdc.String)}, Key: []int{colID}}
	for name, layout := range map[string]lake.Layout{"unsorted": {}, "sorted": {SortBy: []string{"tag"}}} {
		b.Run(name, func(b *testing.B) {
			tables, err := lake.Open(b.Context(), lake.Config{Warehouse: b.TempDir()})
			require.NoError(b, err)
			defer tables.Close()
			index, err := lake.OpenIndex(b.TempDir())
			require.NoError(b, err)
			defer index.Close()
			table, draw, checkpoint := cdc.TableName{Namespace: "a", Name: "b"}, rand.New(rand.NewPCG(1, 1)), uint64(0)
			publish := func(rows int, id func(row int) int) {
				ids, tags := make([]int64, rows), make([]string, rows)
				for row := range rows {
					ids[row], tags[row] = int64(id(row)), fmt.Sprintf("%x", draw.Uint64())
				}
				checkpoint++
				after := cdc.Images{Columns: []arrow.Array{parquetfile.Longs(ids...), parquetfile.Strings(tags...)}, Origins: []cdc.Origin{{Rows: rows}}}
				segment, err := tables.Stage(&cdc.Batch{Schema: schema, After: after}, lake.Staging{Path: fmt.Sprint("staged/", checkpoint)})
				require.NoError(b, err)
				change := lake.Change{Checkpoint: checkpoint, Schema: schema, Reset: checkpoint == 1, Segments: []lake.Segment{segment}}
				require.NoError(b, tables.Publish(b.Context(), index, lake.Publication{Table: table, Pipeline: "p", Log: "l", Changes: []lake.Change{change}, Layout: layout}))
			}
			for batch := range batches {
				publish(batchRows, func(row int) int { return batch*batchRows + row })
			}
			var paused time.Duration
			for b.Loop() {
				c, err := tables.PlanCompaction(b.Context(), table, lake.CompactionOptions{Everything: true})
				require.NoError(b, err)
				require.NoError(b, c.Run(b.Context(), nil))
				publish(500, func(int) int { return draw.IntN(batches * batchRows) })
				began := time.Now()
				require.NoError(b, c.Commit(b.Context(), index))
				paused += time.Since(began)
			}
			b.ReportMetric(paused.Seconds()/float64(b.N), "s-paused/op")
		})
	}
}
