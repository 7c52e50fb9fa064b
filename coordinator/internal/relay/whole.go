package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const newToTopic = "it is new to the topic"

var (
	errUnpublished = errors.New("the table is not published yet")
	// errWithheld says that only a later checkpoint can let a table be sent.
	errWithheld = errors.New("the table is stale or held")
)

// sendWhole sends a table's rows as they are in the lake, where the journal cannot tell how they came about.
func (s *session) sendWhole(ctx context.Context, b *backlog) error {
	if b.Snapshot == 0 {
		if err := s.chooseSnapshot(ctx, b); err != nil || b.Whole == "" {
			return err
		}
	}
	// Finding the place again in a large table may take longer than a transaction may.
	if err := s.commit(ctx); err != nil {
		return err
	}
	checkpoint, err := s.log.At(ctx, b.Covers)
	if err != nil {
		return err
	}
	schemas, err := s.schemasOf(checkpoint)
	if err != nil {
		return err
	}
	schema := cmp.Or(schemas[b.table], checkpoint.Changes[b.table].LastSchema)
	if schema == nil { // It is no longer followed.
		b.passed(b.Covers)
		return nil
	}
	d, err := s.newDelivery(ctx, b, entry{schema: schema, sourceState: checkpoint.SourceState, at: output.Moment{Position: checkpoint.Position, Time: checkpoint.Time}})
	if err == nil {
		err = d.run(ctx, d.replacing([]part{d.rows}, true, b.Whole != newToTopic))
	}
	if err != nil {
		return err
	}
	s.relay.Note(cdc.Decision{Kind: cdc.OutputResent, Table: b.table, Cause: fmt.Sprintf("output %s sends its rows as of checkpoint %d, since %s", s.config.Name, b.Covers, b.Whole)})
	b.passed(b.Covers)
	return nil
}

// chooseSnapshot takes the current one, if that has all the changes before the backlog's.
func (s *session) chooseSnapshot(ctx context.Context, b *backlog) error {
	state := s.log.Head().Tables[b.table]
	current, err := s.relay.Lake.Snapshot(ctx, b.table)
	absent := errors.Is(err, lake.ErrNoTable) || errors.Is(err, cdc.ErrUnavailable)
	if err != nil && !absent {
		return err
	}
	ours := current.Log == s.log.ID()
	switch lacking := state.Cursor != 0 && state.Cursor < b.From && (!ours || current.Checkpoint < b.From-1); {
	case lacking && state.Limit() != 0 && state.Cursor >= state.Limit():
		return errWithheld
	case ours && state.Gated() != 0 && current.Checkpoint >= state.Gated(): // The log does not have that verdict yet.
		return errWithheld
	case lacking && (state.Paused.Cause != "" || state.Reread.Cause != ""):
		return stuck("its rows are to be sent from the lake, where it cannot be published", "mend the table as `weir status` says")
	case lacking, ours && current.Checkpoint > s.cursor.Through:
		return errUnpublished
	case absent:
		b.passed(b.From - 1)
	case !ours:
		return stuck("its rows are to be sent from the lake, where another writer has changed them", fmt.Sprintf("run `weir table resync %s`", b.table))
	default:
		return s.takeSnapshot(ctx, b, current, state)
	}
	return nil
}

// takeSnapshot leaves one from before a new mask alone. The mask changes the table or has it read again, so a later one will do.
func (s *session) takeSnapshot(ctx context.Context, b *backlog, current lake.Snapshot, state lineage.TableState) error {
	covers := max(current.Checkpoint, b.From-1)
	exposed, err := s.exposedAt(ctx, b.table, covers)
	if exposed && state.Cursor == 0 && covers < s.cursor.Through { // Nothing has changed it since.
		covers = s.cursor.Through
		exposed, err = s.exposedAt(ctx, b.table, covers)
	}
	switch {
	case err != nil:
		return err
	case exposed && state.Cursor != 0 && state.Barrier == 0 && state.Paused.Cause == "":
		return errUnpublished
	case exposed:
		return errWithheld
	}
	b.Snapshot, b.Covers = current.ID, covers
	return nil
}

func (s *session) exposedAt(ctx context.Context, table cdc.TableName, number uint64) (bool, error) {
	if s.version.Exposed == nil {
		return false, nil
	}
	checkpoint, err := s.log.At(ctx, number)
	if err != nil {
		return false, err
	}
	tables, err := s.version.Exposed(s.relay.Lake, checkpoint)
	return slices.Contains(tables, table), err
}

// rows relies on a snapshot's rows coming in the same order each time.
func (d *delivery) rows(ctx context.Context) error {
	skip := d.backlog.Row
	return d.relay.Lake.Rows(ctx, d.backlog.table, d.backlog.Snapshot, d.last.schema, func(batch *cdc.Batch) (err error) {
		rows := int64(batch.After.Len())
		if skip < rows {
			err = d.sendBatch(ctx, batch, true, d.last.at, skip)
		}
		skip = max(skip-rows, 0)
		return err
	})
}
