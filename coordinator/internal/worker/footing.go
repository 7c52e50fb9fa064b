package worker

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// ErrFixHeld says that a table's held rows are those of a fix, which no one version's steps would make again.
var ErrFixHeld = errors.New("the rows of an earlier fix are held themselves")

// Footing returns what a table's unpublished changes build on: a snapshot, and the first checkpoint of the journal that it lacks.
// That is main's, unless a replay waits among them. It is 0 if there is none of the pipeline's, or if the replay began with nothing.
func Footing(ctx context.Context, warehouse *lake.Lake, log *lineage.Log, table cdc.TableName) (lineage.SavedTable, error) {
	head := log.Head()
	footing := lineage.SavedTable{Name: table, Lacks: head.Number + 1}
	if cursor := head.Tables[table].Cursor; cursor != 0 {
		footing.Lacks = cursor
	}
	if gate := head.Tables[table].Upstream.Gate; gate != 0 {
		footing.Lacks = min(footing.Lacks, gate) // Other steps may make rows where these made none.
	}
	shown, err := warehouse.Snapshot(ctx, table)
	if err != nil && !outOfReach(err) {
		return footing, err
	}
	if err == nil && shown.Log == log.ID() && shown.Checkpoint <= head.Number {
		footing.Snapshot, footing.Lacks = shown.ID, max(footing.Lacks, shown.Checkpoint+1)
	}
	if footing.Lacks > head.Number {
		return footing, nil
	}
	var backdated error
	for checkpoint, err := range log.From(ctx, footing.Lacks) {
		if err != nil {
			return footing, err
		}
		if change := checkpoint.Changes[table]; change.Replays != 0 {
			footing.Snapshot, footing.Lacks = change.Restore, change.Replays
			if backdated = nil; change.Backdated {
				backdated = ErrFixHeld
			}
		}
	}
	return footing, backdated
}

// onlyGated reports whether nothing but its contract keeps a table from showing the head.
func (t *tables) onlyGated(table cdc.TableName) bool {
	state := t.states[table]
	return state.Gated() != 0 && state.Barrier == 0 && !withheld(state) && state.Reread.Cause == "" && state.Paused.Cause == ""
}

// tagHeld saves a table that contracts keep back, by its footing.
func (c *committer) tagHeld(ctx context.Context, table *lineage.SavedTable, tag string) error {
	release := c.worker.takeTurn()
	footing, err := Footing(ctx, c.worker.Lake, c.log, table.Name)
	if release(); errors.Is(err, ErrFixHeld) || err == nil && footing.Lacks < c.log.Head().Kept.Journal {
		return nil
	}
	if err == nil && footing.Snapshot != 0 {
		err = c.worker.Lake.Tag(c.whileOwner(ctx), table.Name, c.worker.Pipeline, tag, footing.Snapshot)
	}
	if err == nil {
		*table = footing
	} else if !outOfReach(err) {
		return err
	}
	return nil
}

// standOn has a run begin with the first checkpoint that any of the tables it fills lacks in a savepoint.
func (t *run) standOn(saved lineage.Savepoint, filled []cdc.TableName) {
	t.first, t.since = saved.Checkpoint+1, map[cdc.TableName]uint64{}
	for _, name := range filled {
		t.since[name] = saved.Lacks(name)
		t.first = min(t.first, t.since[name])
	}
}

// lacked leaves out the rows that a table's snapshot has already. The tables of a route may be held at different points.
func (t *run) lacked(made []*cdc.Batch, checkpoint uint64) (lacked []*cdc.Batch) {
	for _, rows := range made {
		if t.whole || checkpoint >= t.since[rows.Table] {
			lacked = append(lacked, rows)
		}
	}
	return lacked
}

// noteStarts has the checkpoint say where each table's replay began.
func (r *replay) noteStarts() {
	r.made.replays = map[cdc.TableName]uint64{}
	for _, table := range r.rebuild.Tables() {
		for i := 0; r.runs[table.Name] != nil && i < len(table.Into); i++ {
			run, filled := r.runs[table.Name], table.Into[i]
			if r.made.replays[filled] = max(run.first, 1); !run.whole {
				r.made.replays[filled] = max(run.first, run.since[filled], 1)
			}
		}
	}
}
