package lake_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// BenchmarkIndex has a node come by the index of four million rows in each way.
func BenchmarkIndex(b *testing.B) {
	const batches, batchRows = 16, 250_000
	ctx, warehouse, name := b.Context(), b.TempDir(), cdc.TableName{Namespace: "a", Name: "b"}
	schema := &cdc.Schema{Columns: []cdc.Column{column(colID, "id", cdc.Long)}, Key: []int{colID}}
	tables, err := lake.Open(ctx, lake.Config{Warehouse: warehouse})
	require.NoError(b, err)
	defer tables.Close()
	open := func() *lake.Index {
		index, err := lake.OpenIndex(b.TempDir())
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, index.Close()) })
		return index
	}
	owner, standby, draw, checkpoint := open(), open(), rand.New(rand.NewPCG(1, 1)), uint64(0)
	publish := func(rows int, id func(row int) int) {
		ids := make([]int64, rows)
		for row := range ids {
			ids[row] = int64(id(row))
		}
		checkpoint++
		after := cdc.Images{Columns: []arrow.Array{parquetfile.Longs(ids...)}, Origins: []cdc.Origin{{Rows: rows}}}
		segment, err := tables.Stage(&cdc.Batch{Schema: schema, After: after}, lake.Staging{Path: fmt.Sprint("staged/", checkpoint)})
		require.NoError(b, err)
		change := lake.Change{Checkpoint: checkpoint, Schema: schema, Reset: checkpoint == 1, Segments: []lake.Segment{segment}}
		require.NoError(b, tables.Publish(ctx, owner, lake.Publication{Table: name, Pipeline: "p", Log: "l", Changes: []lake.Change{change}}))
	}
	for batch := range batches {
		publish(batchRows, func(row int) int { return batch*batchRows + row })
	}
	warm := func() error { _, _, err := tables.Warm(ctx, standby, name, "p"); return err }
	measure := func(what string, prepare, work func() error) {
		b.Run(what, func(b *testing.B) {
			var used time.Duration
			for b.Loop() {
				require.NoError(b, prepare())
				before := processCPU()
				require.NoError(b, work())
				used += processCPU() - before
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used.Seconds()/float64(b.N), "cpu-s/op")
		})
	}
	measure("scan", func() error { return standby.Forget(name) }, warm)
	measure("copy", func() error { return os.RemoveAll(warehouse + "/weir") }, func() error {
		_, err := tables.CopyIndex(ctx, owner, name, "p", lake.IndexCopying{})
		return err
	})
	measure("restore", func() error { return standby.Release("p") }, warm)
	measure("follow 500 updates", func() error {
		publish(500, func(int) int { return draw.IntN(batches * batchRows) })
		return nil
	}, warm)
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
