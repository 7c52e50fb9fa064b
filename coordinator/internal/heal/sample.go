package heal

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// SampleRows is as many as the matcher compares.
	SampleRows     = 1024
	maxLetterBytes = 16 << 20
	// The journal is searched backwards, in stretches of checkpoints, and no further than the last bound.
	stretchCheckpoints = 128
	maxCheckpoints     = 100_000
)

var errEnough = errors.New("the sample is full")

// Sampler reads one table as it comes to the steps.
type Sampler struct {
	letters.Shelf
	Rebuild *transform.Rebuild
	Table   transform.Table
	Scratch string
}

// Letters returns some of the open ones from a checkpoint on, whose records do not fit the table's fields.
func (s Sampler) Letters(ctx context.Context, first uint64) (some []cdc.DeadLetter, _ error) {
	book, size := letters.Open(s.Shelf, s.Scratch), 0
	defer book.Close()
	err := book.Each(ctx, first, func(row letters.Row) error {
		if row.Table != s.Table.Name || row.Stage != "schema" || row.Outcome != "" || row.Record == "" {
			return nil
		}
		row.Key, row.Value, row.Header = nil, nil, nil
		if some, size = append(some, row.Reopened()), size+len(row.Record); len(some) == SampleRows || size > maxLetterBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return some, err
}

// Events returns the journal's latest rows of some checkpoints in their order, or nil.
func (s Sampler) Events(ctx context.Context, first, last uint64) (*cdc.Batch, error) {
	first = max(first, s.Log.Head().Kept.Journal, last-min(last, maxCheckpoints), 1)
	journal, wanted := lineage.NewJournal(s.Log), SampleRows
	var runs [][]arrow.Array
	for ; last >= first && wanted > 0; last -= min(last, stretchCheckpoints) {
		stretches, err := s.stretches(ctx, journal, max(first, last+1-min(last, stretchCheckpoints)), last)
		if err != nil {
			return nil, err
		}
		for _, events := range slices.Backward(stretches) {
			for i := len(events.Segments) - 1; i >= 0 && wanted > 0; i-- {
				rows, err := s.Rebuild.Revised(ctx, s.Table, events.Schema, func(schema *cdc.Schema) (*cdc.Batch, error) {
					return s.Lake.Replay(ctx, s.Table.Name, schema, events.Segments[i])
				})
				if err == nil {
					rows, err = withValues(rows)
				}
				if err != nil {
					return nil, err
				}
				if rows != nil {
					count := rows.After.Len()
					runs, wanted = append(runs, slice(rows.After.Columns, max(count-wanted, 0), count)), wanted-count
				}
			}
		}
	}
	slices.Reverse(runs)
	return gather(s.Table.Schema, runs)
}

func (s Sampler) stretches(ctx context.Context, journal *lineage.Journal, first, last uint64) (own []lineage.Stretch, _ error) {
	for checkpoint, err := range s.Log.From(ctx, first) {
		if err != nil || checkpoint.Number > last {
			return own, err
		}
		all, err := journal.StretchesOf(checkpoint)
		if err != nil {
			return nil, err
		}
		own = append(own, slices.DeleteFunc(all, func(events lineage.Stretch) bool { return events.Table != s.Table.Name })...)
	}
	return own, nil
}

// Published returns some rows of the lake's table, which has passed its steps, or nil.
func (s Sampler) Published(ctx context.Context) (*cdc.Batch, error) {
	made := s.Table.Made
	if made == nil || len(s.Table.Into) != 1 {
		return nil, nil
	}
	options := lake.ScanOptions{Limit: SampleRows}
	for _, column := range made.Columns {
		options.Columns = append(options.Columns, column.Name)
	}
	scan, err := s.Lake.Scan(ctx, s.Table.Into[0], options)
	if errors.Is(err, lake.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var runs [][]arrow.Array
	for batch, err := range scan.Batches {
		var own *cdc.Batch
		if err == nil {
			own, err = gather(made, [][]arrow.Array{batch.Columns()})
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, own.After.Columns)
	}
	rows, err := gather(made, runs)
	if rows == nil {
		return nil, err
	}
	return withValues(rows)
}

// withValues leaves out the rows that stand for deletes, whose nulls say nothing of a field. It returns nil if none is left.
func withValues(rows *cdc.Batch) (*cdc.Batch, error) {
	deletes := rows.Deletes()
	if deletes == nil && rows.After.Len() > 0 {
		return rows, nil
	}
	return where(rows, func(row int) bool { return !deletes(row) })
}

// Join returns the rows of two batches of one schema.
func Join(first, second *cdc.Batch) (*cdc.Batch, error) {
	return gather(first.Schema, [][]arrow.Array{first.After.Columns, second.After.Columns})
}
