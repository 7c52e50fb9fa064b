package worker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/holds"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// findTables also finds those that the source has dropped, whose history has yet to expire.
func (u *upkeep) findTables(ctx context.Context) error {
	log := u.log()
	schemas, err := lineage.NewJournal(log).Schemas(log.Head())
	if err != nil {
		return err
	}
	for table := range schemas {
		u.agenda.note(table, 0)
	}
	all, err := u.Lake.Tables(ctx)
	for _, table := range all {
		if schemas[table] != nil || table.Namespace == lineage.Namespace {
			continue
		}
		// A table that cannot be loaded is most likely somebody else's.
		if owner, err := u.Lake.Owner(ctx, table); err == nil && owner == u.Pipeline {
			u.agenda.note(table, 0)
		}
	}
	return err
}

func (u *upkeep) expireSnapshots(ctx context.Context, table cdc.TableName, thorough bool) error {
	retention := lake.Retention{Total: u.Maintenance.SnapshotRetention, Unbroken: u.Maintenance.FullHistory, Lazy: !thorough, Now: time.Now()}
	if due, err := u.Lake.Expirable(ctx, table, u.Pipeline, retention); err != nil || !due {
		return err
	}
	var expiry lake.Expiry
	if err := u.asOwner(ctx, func(ctx context.Context) (err error) {
		expiry, err = u.Lake.Expire(ctx, table, u.Pipeline, func() (_ lake.Retention, err error) {
			retention.Held, err = u.heldSnapshots(u.committer.log.Head())
			return retention, err
		})
		return err
	}); err != nil {
		return err
	}
	u.count(lineage.Tally{ExpiredSnapshots: int64(expiry.Snapshots())})
	return u.removed(expiry.Purge(ctx))
}

// heldSnapshots also releases the holds that have served. A pin has once a later checkpoint
// has no read under way, which a fenced worker's head cannot say of its successor's pins.
func (u *upkeep) heldSnapshots(head *lineage.Checkpoint) (held []int64, err error) {
	all, err := holds.List(u.Lake, u.Pipeline)
	for _, output := range head.Outputs {
		held = append(held, output.Snapshots...)
	}
	reading := false
	for _, state := range head.Tables {
		reading = reading || state.Stale.Cause != "" && state.Stale.Remedy == ""
	}
	for _, hold := range all {
		// A source may cut once more between a pin and the read that it is for.
		pinned := hold.Checkpoint != 0 && (reading || head.Number <= hold.Checkpoint+1)
		if pinned || time.Now().Before(hold.Until) {
			held = append(held, hold.Snapshot)
		} else {
			_ = hold.Release(u.Lake) // The next expiry tries again.
		}
	}
	return held, err
}

func (u *upkeep) sweepTable(ctx context.Context, table cdc.TableName) error {
	return cmp.Or(u.sweepTags(ctx, table), u.removeBranch(ctx, table), u.removedOrphans(u.Lake.RemoveOrphans(u.committer.whileOwner(ctx), table, u.Pipeline, lake.Sweep{
		Before: time.Now().Add(-u.orphanAgeOfTables()),
		Settle: func() ([]lake.File, error) { return u.unpublishedFiles(ctx, table) },
	})))
}

// sweepTags removes the tags of upgrades that crashed before their checkpoint. No later one takes the same name.
func (u *upkeep) sweepTags(ctx context.Context, table cdc.TableName) error {
	tags, err := u.Lake.Tags(ctx, table)
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, lineage.Savepoint{Name: AutomaticPrefix}.Tag()) })
	if len(tags) == 0 {
		return err
	}
	return u.asOwner(ctx, func(ctx context.Context) error {
		register, err := u.committer.log.Register()
		for i := 0; i < len(tags) && err == nil; i++ {
			if !slices.ContainsFunc(register.Savepoints, func(s lineage.Savepoint) bool { return s.Tag() == tags[i] }) {
				err = u.Lake.Untag(ctx, table, u.Pipeline, tags[i])
			}
		}
		return err
	})
}

// unpublishedFiles returns the staged files that this or any later owner may publish to a table,
// of all that are in the log by now.
func (u *upkeep) unpublishedFiles(ctx context.Context, table cdc.TableName) ([]lake.File, error) {
	log, err := u.confirmedLog(ctx)
	if err != nil {
		return nil, err
	}
	own, err := unpublishedIn(ctx, log, table)
	if err != nil {
		return nil, err
	}
	others, err := u.guestsFiles(ctx, log.Head(), table)
	return append(own, others...), err
}
