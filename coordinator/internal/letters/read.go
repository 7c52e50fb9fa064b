// Package letters reads a pipeline's dead letters back, and decides what a replay may do with each.
//
// Their table only grows. A row with an outcome settles every row of its id from an earlier
// checkpoint; any other row is an open letter. What has to be looked up is kept in a
// scratch database on disk, so memory does not grow with the number of letters or keys.
package letters

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Row is one of the table of dead letters. Its strings are valid while it is being visited.
type Row struct {
	cdc.DeadLetter
	Checkpoint uint64
	Version    string
	// SettledAt is, in a letter from [Book.Each], the checkpoint of its Outcome.
	SettledAt uint64
}

// Group returns the one that it is counted in.
func (r Row) Group() lineage.LetterGroup { return lineage.LetterGroup{Table: r.Table, Stage: r.Stage} }

// Derived reports whether a stateful step made it. Only making its table again takes its event anew.
func (r Row) Derived() bool { return r.Stage == stateful.StageDerive || r.Stage == stateful.StageLate }

// Reopened returns a settled letter as a new one, which shares no memory with the row.
func (r Row) Reopened() cdc.DeadLetter { return unpack(r.ID, Entry{Row: r}.pack()).DeadLetter }

// Shelf is a pipeline's table of dead letters as of a log's head, published or not.
type Shelf struct {
	Lake     *lake.Lake
	Log      *lineage.Log
	Pipeline string
}

func (s Shelf) table() cdc.TableName { return lineage.DeadLetterTable(s.Pipeline) }

// only returns the table's schema with some of its columns.
func only(names ...string) *cdc.Schema {
	schema := cdc.DeadLetterSchema()
	schema.Columns = slices.DeleteFunc(schema.Columns, func(c cdc.Column) bool { return !slices.Contains(names, c.Name) })
	return schema
}

// Each visits the letters of the checkpoints from first on, settled or not, in no particular order.
func (s Shelf) Each(ctx context.Context, first uint64, visit func(Row) error) error {
	return s.each(ctx, first, false, visit)
}

func (s Shelf) each(ctx context.Context, first uint64, outcomes bool, visit func(Row) error) error {
	schema, filter := cdc.DeadLetterSchema(), "outcome IS NULL"
	if outcomes {
		schema, filter = only("id", "outcome", "notes"), "outcome IS NOT NULL"
	}
	head := s.Log.Head()
	published, err := s.Lake.Snapshot(ctx, s.table())
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, cdc.ErrUnavailable) {
		err = nil
	} else if err == nil {
		filter += fmt.Sprintf(" AND %[1]scheckpoint >= %d AND %[1]scheckpoint <= %[3]d", cdc.ReservedPrefix, first, head.Number)
		err = s.eachPublished(ctx, schema, lake.ScanOptions{Snapshot: published.ID, Filter: filter}, visit)
	}
	cursor := head.Tables[s.table()].Cursor
	if err != nil || cursor == 0 {
		return err
	}
	if published.Log == s.Log.ID() {
		first = max(first, published.Checkpoint+1)
	}
	return s.eachWaiting(ctx, schema, max(first, cursor), func(row Row) error {
		if (row.Outcome != "") != outcomes {
			return nil
		}
		return visit(row)
	})
}

// stampNames are those of Weir's own columns that [stamp] reads.
func stampNames() []string {
	return []string{cdc.ReservedPrefix + "position", cdc.ReservedPrefix + "version", cdc.ReservedPrefix + "checkpoint", cdc.ReservedPrefix + "source_time"}
}

func (r *Row) stamp(own []arrow.Array, row int) {
	if own[0].IsValid(row) {
		r.Position = own[0].ValueStr(row)
	}
	if own[1].IsValid(row) {
		r.Version = own[1].ValueStr(row)
	}
	if checkpoints, ok := own[2].(*array.Int64); ok && checkpoints.IsValid(row) {
		r.Checkpoint = uint64(checkpoints.Value(row))
	}
	if times, ok := own[3].(*array.Timestamp); ok && times.IsValid(row) {
		r.UnixMicros = int64(times.Value(row))
	}
}

func (s Shelf) eachPublished(ctx context.Context, schema *cdc.Schema, options lake.ScanOptions, visit func(Row) error) error {
	for _, column := range schema.Columns {
		options.Columns = append(options.Columns, column.Name)
	}
	options.Columns = append(options.Columns, stampNames()...)
	rows, err := s.Lake.Scan(ctx, s.table(), options)
	if err != nil {
		return err
	}
	for batch, err := range rows.Batches {
		if err != nil {
			return err
		}
		columns, own := batch.Columns()[:len(schema.Columns)], batch.Columns()[len(schema.Columns):]
		for i, letter := range cdc.ReadDeadLetters(&cdc.Batch{Schema: schema, After: cdc.Images{Columns: columns}}) {
			row := Row{DeadLetter: letter}
			row.stamp(own, i)
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (s Shelf) eachWaiting(ctx context.Context, schema *cdc.Schema, first uint64, visit func(Row) error) error {
	for checkpoint, err := range s.Log.From(ctx, first) {
		if err != nil {
			return err
		}
		change := checkpoint.Changes[s.table()]
		for _, segment := range slices.Concat(change.Chunks, change.Segments) {
			batch, err := s.Lake.Replay(ctx, s.table(), schema, segment)
			if err != nil {
				return err
			}
			for _, letter := range cdc.ReadDeadLetters(batch) {
				if err := visit(Row{DeadLetter: letter, Checkpoint: checkpoint.Number, Version: checkpoint.Version}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
