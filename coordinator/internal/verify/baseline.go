package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	catchUp    = "let `weir run` catch up, and try again"
	readAfresh = "rename or drop the lake's table, and have it read with `weir table resync`"
)

// baseline is a pipeline at one checkpoint.
type baseline struct {
	lake    *lake.Lake
	log     *lineage.Log
	journal *lineage.Journal
	schemas map[cdc.TableName]*cdc.Schema
	// bookmark is that of the rules, and steps is the state of what follows them.
	bookmark cdc.Bookmark
	steps    []byte
}

func openBaseline(ctx context.Context, in *lake.Lake, pipeline string) (_ *baseline, err error) {
	b := &baseline{lake: in}
	if b.log, err = lineage.Open(ctx, in, pipeline); err != nil {
		return nil, err
	}
	head := b.log.Head()
	b.journal, b.bookmark.Position = lineage.NewJournal(b.log), head.Position
	if b.schemas, err = b.journal.Schemas(head); err != nil {
		return nil, err
	}
	if b.bookmark.State, err = b.load(head.SourceState); err != nil {
		return nil, err
	}
	if b.steps, err = b.load(head.StepsState); err != nil {
		return nil, err
	}
	b.bookmark.Progress, err = b.load(head.SourceProgress)
	return b, err
}

func (b *baseline) load(file lake.File) ([]byte, error) {
	if file == (lake.File{}) {
		return nil, nil
	}
	return b.lake.Get(file)
}

// holding is a table's rows at the baseline: those of a snapshot, and then some changes.
type holding struct {
	lake     *lake.Lake
	table    cdc.TableName
	schema   *cdc.Schema
	snapshot int64
	segments []lake.Segment
	// since is the checkpoint of the first of those changes, or 0.
	since uint64
	// created is set if the snapshot is another tool's. It is the checkpoint that stands for its rows.
	created uint64
}

// hold accepts a table that is live, waits to be adopted, or is stale with no read under way.
// Steady cascades keep a table so. If a read is to come instead, a witness sees it begin.
func (b *baseline) hold(ctx context.Context, table cdc.TableName) (*holding, error) {
	h, state := &holding{lake: b.lake, table: table, schema: b.schemas[table]}, b.log.Head().Tables[table]
	switch reason := cmp.Or(state.Reread, state.Hold.Reason); {
	case state.Stale.Remedy != "", state.Stale.Cause != "" && h.schema == nil:
		return nil, notLive(table, state.Stale)
	case reason.Cause != "":
		return nil, notLive(table, reason)
	case h.schema == nil:
		return nil, &doubtError{cause: fmt.Sprintf("%s is no longer followed", table), lasting: true}
	}
	shown, err := b.lake.Snapshot(ctx, table)
	gone, own := errors.Is(err, lake.ErrNoTable), shown.Log == b.log.ID()
	switch {
	case errors.Is(err, lake.ErrDamaged):
		return nil, damaged(err)
	case err != nil && !gone && !errors.Is(err, cdc.ErrUnavailable):
		return nil, err
	case own && shown.Checkpoint > b.log.Head().Number:
		return nil, &doubtError{cause: fmt.Sprintf("%s is ahead of the log", table), remedy: catchUp, early: true}
	}
	h.snapshot = shown.ID
	var changes []lake.Change
	if state.Cursor != 0 {
		all, err := b.journal.Changes(ctx, map[cdc.TableName]uint64{table: state.Cursor})
		if err != nil {
			return nil, err
		}
		changes = slices.DeleteFunc(all[table], func(c lake.Change) bool { return own && c.Checkpoint <= shown.Checkpoint })
	}
	if !own && !gone && len(changes) > 0 && startsWithoutRows(changes[0]) {
		h.created, h.schema, changes = changes[0].Checkpoint, changes[0].Schema, changes[1:]
	}
	for _, change := range changes {
		h.segments, h.since = append(h.segments, change.Segments...), cmp.Or(h.since, change.Checkpoint)
	}
	replaces := slices.ContainsFunc(changes, func(c lake.Change) bool {
		return c.Reset || c.Restore != 0 || len(c.ResetShards)+len(c.Chunks) > 0 || !sameShape(c.Schema, h.schema)
	})
	switch {
	case h.created != 0 && replaces:
		return nil, &doubtError{cause: fmt.Sprintf("%s was altered, emptied or read again after start_gtid", table), remedy: readAfresh, lasting: true}
	case h.created != 0:
		return h, nil
	case state.Paused.Cause != "" && (len(changes) > 0 || !own):
		return nil, notLive(table, state.Paused)
	case state.Stale.Cause != "" && (replaces || !own):
		return nil, notLive(table, state.Stale)
	case gone && state.Cursor == 0:
		return nil, &damageError{"the table was dropped from the lake"}
	case !own && !gone && state.Cursor != 0:
		return nil, &damageError{"another writer has changed the table"}
	case replaces || gone:
		return nil, &doubtError{cause: fmt.Sprintf("a read, a restore or a new schema of %s has not been published", table), remedy: catchUp, early: true}
	}
	return h, nil
}

// startsWithoutRows reports whether a change is the first of a pipeline with start_gtid.
func startsWithoutRows(c lake.Change) bool {
	return c.Reset && c.Schema.Partial && len(c.Chunks)+len(c.Segments) == 0
}

func notLive(table cdc.TableName, why lineage.Reason) error {
	return &doubtError{cause: fmt.Sprintf("%s is not live: %s", table, why.Cause), remedy: cmp.Or(why.Remedy, catchUp), lasting: why.Remedy != "", early: true}
}

func damaged(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return &damageError{problem.Cause}
	}
	return &damageError{err.Error()}
}

func sameShape(a, b *cdc.Schema) bool {
	return slices.Equal(a.Columns, b.Columns) && slices.Equal(a.Key, b.Key)
}

// rows visits the rows of the snapshot.
func (h *holding) rows(ctx context.Context, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	if h.created == 0 {
		return h.lake.Rows(ctx, h.table, h.snapshot, schema, visit)
	}
	read, err := h.lake.ForeignRows(ctx, h.table, schema, visit)
	if err == nil && read != h.snapshot {
		return &doubtError{cause: fmt.Sprintf("the lake's %s is still being written", h.table), remedy: "stop the tool that writes it", lasting: true}
	}
	return err
}

// changes has no before images if steps made them.
func (h *holding) changes(ctx context.Context, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	for _, segment := range h.segments {
		batch, err := h.lake.Replay(ctx, h.table, schema, segment)
		if err == nil {
			err = visit(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// events visits a feed's journal from a checkpoint on, as it was before any step.
func (b *baseline) events(ctx context.Context, of feed, since uint64, visit func(*cdc.Batch) error) error {
	for stretch, err := range b.journal.Stretches(ctx, since) {
		if err == nil && stretch.Table == of.name {
			err = (&holding{lake: b.lake, table: of.name, segments: stretch.Segments}).changes(ctx, of.schema, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
