package worker

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// The copy of a changing table's index lasts as long as a snapshot with the same keys would, within these bounds.
const (
	minCopyLife = time.Hour
	maxCopyLife = 24 * time.Hour
)

// copyIndex takes no turn from the committer, but to confirm that it may delete.
func (u *upkeep) copyIndex(ctx context.Context, table cdc.TableName, used *meter) error {
	u.mu.Lock()
	none := u.uncopied[table]
	u.mu.Unlock()
	done, err := u.Lake.CopyIndex(ctx, u.Index, table, u.Pipeline, lake.IndexCopying{
		Before: time.Now().Add(-min(max(u.Maintenance.SnapshotRetention, minCopyLife), maxCopyLife)), None: none,
		Pace: func(bytes int64) error { return used.rest(ctx, bytes) }, Confirm: u.confirmer(ctx),
	})
	u.mu.Lock()
	u.uncopied[table] = done.None
	u.mu.Unlock()
	if done.Made {
		u.Logger.DebugContext(ctx, "copied the key index", "table", table.String())
	}
	return u.removed(done.Removed, err)
}

// confirmer returns a check that the log has not been taken over, for those who do not have the turn.
func (u *upkeep) confirmer(ctx context.Context) func() error {
	return func() error { return u.committer.confirm(ctx) }
}
