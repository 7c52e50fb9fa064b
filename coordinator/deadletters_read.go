package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// eachLetter visits a pipeline's dead letters, published or not and settled or not, in no particular order.
func (r *record) eachLetter(ctx context.Context, since time.Time, visit func(letters.Row) error) (err error) {
	if err := r.reload(ctx); err != nil {
		return err
	}
	var first uint64
	if !since.IsZero() {
		if first, err = firstSince(ctx, r.log, since); err != nil {
			return err
		}
	}
	book := letters.Open(letters.Shelf{Lake: r.lake, Log: r.log, Pipeline: r.inFile.Name}, "")
	defer book.Close()
	if err := book.Each(ctx, first, visit); err != nil {
		return err
	}
	// These are in no checkpoint of the pipeline's own log yet.
	return worker.EachUncollected(ctx, r.lake, r.inFile.Name, r.log.Head(), func(made *lineage.Checkpoint, letter cdc.DeadLetter) error {
		if made.Time.Before(since) {
			return nil
		}
		return visit(letters.Row{DeadLetter: letter, Version: made.Version})
	})
}

func deadLetterOf(pipeline string, row letters.Row) DeadLetter {
	l := row.Reopened()
	letter := DeadLetter{
		ID: l.ID, Pipeline: pipeline, Stage: l.Stage, Column: l.Column, Reason: l.Reason, Record: json.RawMessage(cmp.Or(l.Record, "null")),
		Key: l.Key, Value: l.Value, Outcome: cdc.Fate(strings.Clone(string(row.Outcome))),
		Version: strings.Clone(row.Version), Checkpoint: row.Checkpoint, Position: l.Position,
	}
	if l.Table != (cdc.TableName{}) {
		letter.Table = l.Table.String()
	}
	if l.UnixMicros != 0 {
		letter.SourceTime = time.UnixMicro(l.UnixMicros).UTC()
	}
	return letter
}
