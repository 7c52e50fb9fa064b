package worker

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// checkTable notices another writer in a table that has no change to publish. The job
// fails for as long as the table is not right, which shows it in the status.
func (u *upkeep) checkTable(ctx context.Context, table cdc.TableName) error {
	log := u.log()
	if _, behind := log.Head().Tables[table]; behind || !u.board.isLive(table) {
		return nil
	}
	err := u.Lake.CheckTable(ctx, table, u.Pipeline, log.ID())
	if errors.Is(err, lake.ErrDiverged) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.diverged[table] = true
	}
	return err
}

func (u *upkeep) anyDiverged() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.diverged) > 0
}

// rereadDiverged looks again, since a table may have been published meanwhile. No re-read can replace a history's rows.
func (c *committer) rereadDiverged(ctx context.Context) {
	u := c.upkeep
	u.mu.Lock()
	diverged := u.diverged
	u.diverged = map[cdc.TableName]bool{}
	u.mu.Unlock()
	for table := range diverged {
		if c.tables.behind(table) || c.tables.schemas[table] == nil || c.tables.schemas[table].AppendOnly || c.streams(table) {
			continue
		}
		err := c.worker.Lake.CheckTable(ctx, table, c.worker.Pipeline, c.log.ID())
		if problem, ok := errors.AsType[*cdc.Problem](err); ok && errors.Is(err, lake.ErrDiverged) {
			c.requestReread(table, problem.Cause)
		}
	}
}
