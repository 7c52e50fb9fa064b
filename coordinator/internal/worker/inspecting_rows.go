package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/inspect"
	"github.com/weir/weir/lake"
)

// unpublished is a table as the log has it: a snapshot, unless that is 0, and the changes since.
type unpublished struct {
	snapshot int64
	changes  []lake.Change
	// foreign says that the table is still another tool's, and waits to be adopted.
	foreign bool
}

func (c *committer) unpublishedOf(ctx context.Context, table cdc.TableName) (u unpublished, err error) {
	state := c.tables.states[table]
	if c.tables.schemas[table] == nil || state.Reread.Cause != "" {
		return u, unavailable(table, "is not followed, or waits to be read again")
	}
	if state.Cursor != 0 {
		all, err := c.journal.Changes(ctx, map[cdc.TableName]uint64{table: state.Cursor})
		if err != nil {
			return u, unlessTransient(err)
		}
		u.changes = all[table]
	}
	shown, err := c.ownSnapshot(ctx, table)
	if err = unlessTransient(err); err == nil {
		u.snapshot, u.changes = shown.ID, slices.DeleteFunc(u.changes, func(change lake.Change) bool { return change.Checkpoint <= shown.Checkpoint })
		return u, nil
	}
	i := slices.IndexFunc(u.changes, func(change lake.Change) bool { return change.Reset })
	if i < 0 || !errors.Is(err, cdc.ErrUnavailable) {
		return u, err
	}
	u.foreign = u.changes[i].Schema.Partial && shown.ID != 0
	return u, nil
}

func (w *Worker) visitRows(ctx context.Context, u unpublished, query inspect.Query, visit func(*cdc.Batch) error) error {
	if w.Scratch != "" {
		if err := os.MkdirAll(w.Scratch, 0o700); err != nil {
			return err
		}
	}
	if u.foreign {
		if _, err := w.Lake.ForeignRows(ctx, query.Table, query.Wanted, visit); err != nil {
			return fmt.Errorf("%w: %w", cdc.ErrUnavailable, err)
		}
	}
	return unlessTransient(w.Lake.RowsAfter(ctx, query.Table, u.snapshot, u.changes, query.Wanted, w.Scratch, visit))
}

// rowsSoFar includes the changes of the open cut.
func (s *sink) rowsSoFar(ctx context.Context, query inspect.Query, visit func(*cdc.Batch) error) error {
	open := lake.Change{Checkpoint: math.MaxUint64, Schema: query.Whole}
	for _, d := range s.decisions {
		if d.Table == query.Table && removesRows(d.Kind) && d.Shard == "" {
			open.Reset = true
		} else if d.Table == query.Table && removesRows(d.Kind) {
			open.ResetShards = append(open.ResetShards, d.Shard)
		}
	}
	for _, item := range s.segments {
		if item.table == query.Table && !item.input {
			if <-item.done; item.err != nil {
				return item.err
			}
			open.Segments = append(open.Segments, item.segment)
		}
	}
	found := make(chan unpublished, 1)
	if open.Reset {
		found <- unpublished{}
	} else if err := s.ask(ctx, func(c *committer) error {
		defer c.worker.takeTurn()()
		u, err := c.unpublishedOf(ctx, query.Table)
		found <- u
		return err
	}); err != nil {
		return err
	}
	u := <-found
	u.changes = append(u.changes, open)
	return s.worker.visitRows(ctx, u, query, visit)
}

// inspect has the rows of a replay judged. It follows the plan, which says what each table builds on.
func (r *replay) inspect(program transform.Program) (done func(), err error) {
	options := r.inspectOptions(program)
	if options == nil {
		return func() {}, nil
	}
	options.Replays = true
	options.Rows = func(ctx context.Context, query inspect.Query, visit func(*cdc.Batch) error) (err error) {
		u := unpublished{snapshot: r.made.replayed[query.Table]}
		if query.ForOthers {
			if u, err = r.unpublishedOf(ctx, query.Table); err != nil {
				return err
			}
		}
		return r.worker.visitRows(ctx, u, query, visit)
	}
	r.inspector, err = inspect.ProgramOf(program).Inspect(*options)
	for table := range r.made.replayed {
		r.inspector.Decide(cdc.Decision{Kind: cdc.TableReplayed, Table: table})
	}
	r.rebuild.ScreenWith(r.inspector)
	return r.inspector.Close, err
}

func (r *replay) watch(ctx context.Context, rows *cdc.Batch) error {
	if r.inspector == nil {
		return nil
	}
	return r.inspector.Watch(ctx, rows, false)
}

// finishInspected is finish under a version's contracts.
func (r *replay) finishInspected(ctx context.Context, program transform.Program) (made stretch, err error) {
	done, err := r.inspect(program)
	defer done()
	if err == nil {
		made, err = r.finish(ctx)
	}
	if err != nil || r.inspector == nil {
		return made, err
	}
	for _, d := range made.decisions {
		if _, replayed := made.replayed[d.Table]; !replayed {
			r.inspector.Decide(d)
		}
	}
	decisions, _, err := r.inspector.Settle(time.Now(), false)
	if err != nil {
		return made, err
	}
	state, err := r.inspector.State()
	if err != nil {
		return made, err
	}
	made.decisions = append(made.decisions, decisions...)
	made.Bookmark.Steps, err = transform.WithContractState(made.Bookmark.Steps, state)
	return made, err
}
