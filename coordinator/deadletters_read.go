package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// publishedLetters returns the current snapshot of a pipeline's dead letters, or the zero value.
func publishedLetters(ctx context.Context, warehouse *lake.Lake, pipeline string) (lake.Snapshot, error) {
	snapshot, err := warehouse.Snapshot(ctx, lineage.DeadLetterTable(pipeline))
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, cdc.ErrUnavailable) {
		return lake.Snapshot{}, nil
	}
	return snapshot, err
}

// eachLetter visits a pipeline's dead letters, published or not, in no particular order.
func (r *record) eachLetter(ctx context.Context, since time.Time, visit func(DeadLetter)) (err error) {
	if err := r.reload(ctx); err != nil {
		return err
	}
	var first uint64
	if !since.IsZero() {
		if first, err = firstSince(ctx, r.log, since); err != nil {
			return err
		}
	}
	published, err := publishedLetters(ctx, r.lake, r.inFile.Name)
	if err == nil && published.ID != 0 {
		err = r.eachPublishedLetter(ctx, published.ID, first, visit)
	}
	if cursor := r.log.Head().Tables[lineage.DeadLetterTable(r.inFile.Name)].Cursor; err == nil && cursor != 0 {
		if published.Log == r.log.ID() {
			first = max(first, published.Checkpoint+1)
		}
		return r.eachWaitingLetter(ctx, max(first, cursor), visit)
	}
	return err
}

func (r *record) eachPublishedLetter(ctx context.Context, snapshot int64, first uint64, visit func(DeadLetter)) error {
	options := lake.ScanOptions{Snapshot: snapshot, Filter: fmt.Sprintf("%scheckpoint >= %d", cdc.ReservedPrefix, first)}
	for _, column := range cdc.DeadLetterSchema().Columns {
		options.Columns = append(options.Columns, column.Name)
	}
	stamps := len(options.Columns)
	for _, own := range []string{"position", "version", "checkpoint", "source_time"} {
		options.Columns = append(options.Columns, cdc.ReservedPrefix+own)
	}
	rows, err := r.lake.Scan(ctx, lineage.DeadLetterTable(r.inFile.Name), options)
	if err != nil {
		return err
	}
	for batch, err := range rows.Batches {
		if err != nil {
			return err
		}
		columns := batch.Columns()
		for row := range int(batch.NumRows()) {
			origin := cdc.Origin{Position: textAt(columns[stamps], row)}
			if times, ok := columns[stamps+3].(*array.Timestamp); ok && times.IsValid(row) {
				origin.UnixMicros = int64(times.Value(row))
			}
			letter := r.letterAt(columns, row, origin)
			if checkpoints, ok := columns[stamps+2].(*array.Int64); ok {
				letter.Checkpoint = uint64(checkpoints.Value(row))
			}
			letter.Version = textAt(columns[stamps+1], row)
			visit(letter)
		}
	}
	return nil
}

func (r *record) eachWaitingLetter(ctx context.Context, first uint64, visit func(DeadLetter)) error {
	table := lineage.DeadLetterTable(r.inFile.Name)
	for checkpoint, err := range r.log.From(ctx, first) {
		if err != nil {
			return err
		}
		for _, segment := range slices.Concat(checkpoint.Changes[table].Chunks, checkpoint.Changes[table].Segments) {
			batch, err := r.lake.Replay(ctx, table, cdc.DeadLetterSchema(), segment)
			if err != nil {
				return err
			}
			row := 0
			for _, origin := range batch.After.Origins {
				for end := row + origin.Rows; row < end; row++ {
					letter := r.letterAt(batch.After.Columns, row, origin)
					letter.Checkpoint, letter.Version = checkpoint.Number, checkpoint.Version
					visit(letter)
				}
			}
		}
	}
	return nil
}

// letterAt takes columns that start with those of [cdc.DeadLetterSchema].
func (r *record) letterAt(columns []arrow.Array, row int, origin cdc.Origin) DeadLetter {
	text := func(column int) string { return textAt(columns[column], row) }
	letter := DeadLetter{
		ID: text(0), Pipeline: r.inFile.Name, Table: text(1), Stage: text(2), Column: text(3), Reason: text(4),
		Record: json.RawMessage(cmp.Or(text(5), "null")), Position: origin.Position,
	}
	if origin.UnixMicros != 0 {
		letter.SourceTime = time.UnixMicro(origin.UnixMicros).UTC()
	}
	return letter
}

// textAt copies, since the array's memory is not the caller's to keep.
func textAt(texts arrow.Array, row int) string {
	if texts.IsNull(row) {
		return ""
	}
	return strings.Clone(texts.ValueStr(row))
}
