package worker

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// scanTimer compares full scans of a table with those of a fresh copy.
type scanTimer struct {
	*rig
	table       *churn
	aged, fresh cdc.TableName
	readers     []*timedReader
}

type timedReader struct {
	name string
	// What an outside reader pays for a delete is its own doing, so its ratio is only reported.
	outside bool
	scan    func(cdc.TableName) (rows int64)
	ratios  []float64
}

func (r *rig) newScanTimer(table *churn, aged, fresh cdc.TableName) *scanTimer {
	s := &scanTimer{rig: r, table: table, aged: aged, fresh: fresh}
	s.readers = []*timedReader{
		{name: "Weir's Scan", scan: s.byScan},
		{name: "Weir's Rows", scan: s.byRows},
		{name: "iceberg-go's scanner", scan: s.byLibrary, outside: true},
	}
	return s
}

// sample keeps the worker from committing, so that the table stays as it is at this
// moment of its compaction cycle. It returns the CPU time that it used itself.
func (s *scanTimer) sample(w *Worker, commit int) time.Duration {
	defer w.takeTurn()()
	s.untilIdle()
	began := processCPU()
	current, err := s.lake.Snapshot(s.Context(), s.aged)
	require.NoError(s, err)
	state, err := s.lake.Statistics(s.Context(), s.aged, current.ID)
	require.NoError(s, err)
	line := fmt.Sprintf("commit %5d: %2d data files, %2d delete files, %4.1f%% deleted", commit, state.DataFiles, state.DeleteFiles,
		100*float64(state.DeletedRows)/float64(state.Rows+state.DeletedRows))
	for _, reader := range s.readers {
		ratio, fresh := s.compare(reader)
		reader.ratios = append(reader.ratios, ratio)
		line += fmt.Sprintf("; %s %.2f of %.0f ms", reader.name, ratio, fresh*1000)
	}
	s.Log(line)
	return processCPU() - began
}

// untilIdle lets maintenance run up to its next commit, since its CPU time would count as the scan's.
func (s *scanTimer) untilIdle() {
	const watch = 100 * time.Millisecond
	s.until("the process is idle", func() bool {
		began := processCPU()
		time.Sleep(watch)
		return processCPU()-began < watch/50
	})
}

// compare returns the medians over pairs of scans, since a shared machine's speed drifts.
func (s *scanTimer) compare(reader *timedReader) (ratio, freshSeconds float64) {
	const rounds = 7
	seconds := func(name cdc.TableName) float64 {
		runtime.GC()
		began := processCPU()
		require.EqualValues(s, len(s.table.values), reader.scan(name))
		return (processCPU() - began).Seconds()
	}
	var ratios, fresh []float64
	for round := range rounds {
		fresh = append(fresh, seconds(s.fresh))
		ratios = append(ratios, seconds(s.aged)/fresh[round])
	}
	return median(ratios), median(fresh)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (s *scanTimer) count(batches iter.Seq2[arrow.RecordBatch, error]) (rows int64) {
	for batch, err := range batches {
		require.NoError(s, err)
		rows += batch.NumRows()
	}
	return rows
}

func (s *scanTimer) byScan(name cdc.TableName) int64 {
	scanned, err := s.lake.Scan(s.Context(), name, lake.ScanOptions{})
	require.NoError(s, err)
	return s.count(scanned.Batches)
}

func (s *scanTimer) byRows(name cdc.TableName) (rows int64) {
	current, err := s.lake.Snapshot(s.Context(), name)
	require.NoError(s, err)
	require.NoError(s, s.lake.Rows(s.Context(), name, current.ID, s.table.schema, func(batch *cdc.Batch) error {
		rows += int64(batch.After.Len())
		return nil
	}))
	return rows
}

// byLibrary uses nothing of Weir's, and iceberg-go's defaults.
func (s *scanTimer) byLibrary(name cdc.TableName) int64 {
	location := s.metadataLocation(name)
	loaded, err := table.NewFromLocation(s.Context(), table.Identifier{name.Namespace, name.Name}, location, icebergio.LoadFSFunc(nil, location), nil)
	require.NoError(s, err)
	_, batches, err := loaded.Scan().ToArrowRecords(s.Context())
	require.NoError(s, err)
	return s.count(batches)
}
