package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/holds"
	"github.com/weir/weir/lake"
)

var _ cdc.Lookback = (*sink)(nil)

func (s *sink) Pin(ctx context.Context, table cdc.TableName) (string, error) {
	var shown lake.Snapshot
	err := s.ask(ctx, func(c *committer) (err error) {
		if c.sharesTables() {
			return unavailable(table, "is written by several tasks")
		}
		if err := c.conclude(ctx, table); err != nil {
			return err
		}
		if c.hurry(table); c.anyDue() {
			if err := c.publish(ctx); err != nil {
				return err
			}
		}
		defer c.worker.takeTurn()()
		if c.tables.behind(table) || c.tables.schemas[table] == nil {
			return unavailable(table, "is not live and published")
		}
		if shown, err = c.ownSnapshot(ctx, table); err == nil && c.worker.Maintenance.Enabled {
			_, err = holds.Place(c.worker.Lake, c.worker.Pipeline, holds.Hold{Snapshot: shown.ID, Checkpoint: c.log.Head().Number})
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(shown.ID, 10), nil
}

func (s *sink) ReadPinned(ctx context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	id, err := strconv.ParseInt(pin, 10, 64)
	if err != nil {
		return unavailable(table, "has no such pin")
	}
	return s.worker.Lake.Rows(ctx, table, id, schema, visit)
}

// holdings is where a table's rows are: in a snapshot, unless that is 0, and in the journal.
type holdings struct {
	snapshot int64
	// foreign says that the table is still another tool's, and waits to be adopted.
	foreign  bool
	segments []lake.Segment
}

func (s *sink) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	var held holdings
	emptied := slices.ContainsFunc(s.decisions, func(d cdc.Decision) bool { return d.Table == table && d.Shard == "" && removesRows(d.Kind) })
	if !emptied {
		if err := s.ask(ctx, func(c *committer) (err error) {
			defer c.worker.takeTurn()()
			held, err = c.holdings(ctx, table)
			return err
		}); err != nil {
			return err
		}
	}
	for _, item := range s.segments {
		if item.table == table && !item.input {
			if <-item.done; item.err != nil {
				return item.err
			}
			held.segments = append(held.segments, item.segment)
		}
	}
	if held.foreign {
		if _, err := s.worker.Lake.ForeignRows(ctx, table, schema, visit); err != nil {
			return fmt.Errorf("%w: %w", cdc.ErrUnavailable, err)
		}
	} else if held.snapshot != 0 {
		if err := s.worker.Lake.Rows(ctx, table, held.snapshot, schema, visit); err != nil {
			return err
		}
	}
	for _, segment := range held.segments {
		if segment.After == (lake.File{}) {
			continue
		}
		batch, err := s.worker.Lake.Replay(ctx, table, schema, lake.Segment{After: segment.After, Shard: segment.Shard})
		if err == nil {
			err = visit(batch)
		} else {
			err = unlessTransient(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ask has the committer answer, once it has committed every cut so far and tried to publish it.
func (s *sink) ask(ctx context.Context, question func(*committer) error) error {
	answer := make(chan error, 1)
	select {
	case s.questions <- func(c *committer) { answer <- question(c) }:
	case <-ctx.Done():
		return ctx.Err()
	case <-s.over:
		return errSessionOver
	}
	select {
	case err := <-answer:
		return unlessTransient(err)
	case <-ctx.Done():
		return ctx.Err()
	case <-s.over:
		return errSessionOver
	}
}

func (c *committer) holdings(ctx context.Context, table cdc.TableName) (held holdings, err error) {
	state := c.tables.states[table]
	if c.sharesTables() {
		return held, unavailable(table, "is written by several tasks")
	}
	if c.tables.schemas[table] == nil || state.Reread.Cause != "" {
		return held, unavailable(table, "is not followed, or waits to be read again")
	}
	var changes []lake.Change
	if state.Cursor != 0 {
		all, err := c.journal.Changes(ctx, map[cdc.TableName]uint64{table: state.Cursor})
		if err != nil {
			return held, err
		}
		changes = all[table]
	}
	emptied, adoptable := false, false
	for _, change := range changes {
		if change.Restore != 0 {
			return held, unavailable(table, "waits to be restored")
		}
		if change.Reset {
			emptied, adoptable, held.segments = true, change.Schema.Partial, nil
		}
		held.segments = append(append(held.segments, change.Chunks...), change.Segments...)
	}
	if !emptied {
		shown, err := c.ownSnapshot(ctx, table)
		if err != nil {
			return held, err
		}
		held.snapshot = shown.ID
	} else if adoptable {
		// A start without a snapshot stands for the rows that the lake has already, if it has any.
		shown, err := c.worker.Lake.Snapshot(ctx, table)
		if err != nil && !errors.Is(err, lake.ErrNoTable) {
			return held, err
		}
		held.snapshot, held.foreign = shown.ID, err == nil && shown.Log != c.log.ID()
	}
	return held, nil
}

// ownSnapshot returns a table's current snapshot, if it has the rows that this log gave it.
func (c *committer) ownSnapshot(ctx context.Context, table cdc.TableName) (lake.Snapshot, error) {
	shown, err := c.worker.Lake.Snapshot(ctx, table)
	if err == nil && (shown.Log != c.log.ID() || shown.Checkpoint < c.published[table] || shown.Checkpoint > c.log.Head().Number) {
		err = unavailable(table, "was changed by another writer")
	}
	return shown, err
}

func unavailable(table cdc.TableName, why string) error {
	return fmt.Errorf("%w: %s %s", cdc.ErrUnavailable, table, why)
}

// unlessTransient sends the source its own way where waiting is of no use. Any
// other error ends the session, which is cheaper than a re-read.
func unlessTransient(err error) error {
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, lake.ErrDamaged) {
		return fmt.Errorf("%w: %w", cdc.ErrUnavailable, err)
	}
	return err
}
