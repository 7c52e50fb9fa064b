package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Wait finds out, from the lake alone, when tables show a point in their source.
type Wait struct {
	Lake     *lake.Lake
	Pipeline string
	// Tables is all of the pipeline's if it is empty.
	Tables []cdc.TableName
	// Reached reports whether a position is at or past the point.
	Reached func(cdc.Position) (bool, error)

	// owed is set once the log has reached the point. It holds the checkpoint that each
	// table still has to show, or 0 while a read keeps that unknown. It does not
	// move with the head, which a busy table would never be seen to equal.
	owed map[cdc.TableName]uint64
	// hurried is set once a table may be waiting for its publish interval, and holds those that were asked not to.
	hurried map[cdc.TableName]bool
}

// Check returns the log's head, and what is still missing or "". A table that is
// paused, held or not followed is an error.
func (w *Wait) Check(ctx context.Context) (head *lineage.Checkpoint, missing string, err error) {
	log, err := lineage.Open(ctx, w.Lake, w.Pipeline)
	if err != nil {
		return nil, "", err
	}
	head, journal := log.Head(), lineage.NewJournal(log)
	schemas, err := journal.Schemas(head)
	if err != nil {
		return nil, "", err
	}
	tables := newTables(schemas, head.Tables)
	if head.Paced && w.hurried == nil {
		w.hurried = map[cdc.TableName]bool{}
	}
	if w.owed == nil {
		if missing, err := w.begin(head, tables); w.owed == nil {
			return head, missing, err
		}
	}
	names := slices.SortedFunc(maps.Keys(w.owed), cdc.TableName.Compare)
	if err := refuseStopped(tables, names); err != nil {
		return nil, "", err
	}
	if err := w.learnOwed(ctx, journal, tables); err != nil {
		return nil, "", err
	}
	for _, table := range slices.Backward(names) {
		lacks, err := w.lacks(ctx, log.ID(), tables, table)
		if err != nil {
			return nil, "", err
		}
		if missing = cmp.Or(lacks, missing); lacks == "" {
			delete(w.owed, table)
		}
	}
	return head, missing, nil
}

func (w *Wait) lacks(ctx context.Context, log string, t *tables, table cdc.TableName) (string, error) {
	status, owed := t.status(table), w.owed[table]
	switch {
	case status.Condition == conditionLive && t.states[table].Cursor == 0:
		return "", nil
	case owed == 0:
		return status.problem().Error(), nil
	}
	shown, err := w.Lake.Snapshot(ctx, table)
	if err != nil && !errors.Is(err, lake.ErrNoTable) && !errors.Is(err, cdc.ErrUnavailable) {
		return "", err
	}
	if shown.Log != log || shown.Checkpoint < owed {
		w.hurry(table)
		return fmt.Sprintf("checkpoint %d is not yet published to %s", owed, table), nil
	}
	return "", nil
}

// begin sets owed if the head has reached the point.
func (w *Wait) begin(head *lineage.Checkpoint, t *tables) (missing string, err error) {
	names := w.Tables
	if len(names) == 0 {
		names = t.names()
	}
	if err := refuseStopped(t, names); err != nil {
		return "", err
	}
	if !head.Position.ByGTID && head.Position.File == "" {
		return "the pipeline has not read its source yet", nil
	}
	if reached, err := w.Reached(head.Position); err != nil || !reached {
		return fmt.Sprintf("the log is at %q", head.Position), err
	}
	owed := map[cdc.TableName]uint64{}
	for _, table := range names {
		// Only now, since the transactions in question may create the table.
		if _, known := t.states[table]; !known && t.schemas[table] == nil {
			return "", &cdc.Problem{Cause: fmt.Sprintf("pipeline %s does not follow %s", w.Pipeline, table), Remedy: "`weir status` lists its tables", Permanent: true}
		}
		owed[table] = 0
	}
	w.owed = owed
	return "", nil
}

func refuseStopped(t *tables, names []cdc.TableName) error {
	var problems []error
	for _, table := range names {
		if status := t.status(table); status.Condition == conditionPaused || status.Condition == conditionHeld {
			problems = append(problems, status.problem())
		}
	}
	return errors.Join(problems...)
}

// learnOwed gives each live table that has none yet the checkpoint of its last change.
func (w *Wait) learnOwed(ctx context.Context, journal *lineage.Journal, t *tables) error {
	cursors := map[cdc.TableName]uint64{}
	for table, owed := range w.owed {
		if cursor := t.states[table].Cursor; owed == 0 && cursor != 0 && t.status(table).Condition == conditionLive {
			cursors[table] = cursor
		}
	}
	changes, err := journal.Changes(ctx, cursors)
	for table, unpublished := range changes {
		w.owed[table] = unpublished[len(unpublished)-1].Checkpoint
	}
	return err
}
