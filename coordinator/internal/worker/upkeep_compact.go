package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const longCompactionBytes = 4 << 20

// isLive reports whether a table is followed, and not about to be replaced or waiting for somebody.
func (b *board) isLive(table cdc.TableName) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i, found := slices.BinarySearchFunc(b.status.Tables, table, func(t TableStatus, name cdc.TableName) int { return t.Name.Compare(name) })
	return found && b.status.Tables[i].Condition == conditionLive
}

// compactSome makes one compaction within the budget, and leaves the rest for the table's next turn.
func (u *upkeep) compactSome(ctx context.Context, table cdc.TableName, quiet bool, used *meter) error {
	if !u.board.isLive(table) {
		return nil
	}
	var options lake.CompactionOptions
	if quiet {
		options.MinFiles = 2 // No more are coming to wait for.
	}
	done, err := u.compact(ctx, table, options, func(bytes int64) error { return used.rest(ctx, bytes) })
	if done.More || errors.Is(err, lake.ErrOutdated) {
		u.agenda.note(table, compactionCommits)
		u.agenda.wake()
	}
	if errors.Is(err, lake.ErrOutdated) || errors.Is(err, lake.ErrDiverged) || errors.Is(err, lake.ErrRefused) {
		return nil // Publishing and checkTable report what is wrong with a table.
	}
	return err
}

// compactAll ends when nothing is left or, on a table that changes as fast, when it has been through it twice.
func (u *upkeep) compactAll(ctx context.Context, table cdc.TableName) error {
	current, err := u.Lake.Snapshot(ctx, table)
	if err != nil {
		return err
	}
	size, err := u.Lake.Statistics(ctx, table, current.ID)
	for left, more := 2*size.Bytes, true; more && left > 0 && err == nil; {
		var done lake.CompactionSummary
		done, err = u.compact(ctx, table, lake.CompactionOptions{Everything: true}, nil)
		left, more = left-max(done.Bytes, 1), done.More
	}
	return err
}

// mergingMeanwhile has a long compaction step aside for the small files of the commits that go on.
func (u *upkeep) mergingMeanwhile(ctx context.Context, table cdc.TableName, long *lake.Compaction, pace func(int64) error) func(int64) error {
	seen := u.agenda.commitsTo(table)
	return func(bytes int64) error {
		// A short one would be over before this had paid off.
		if now := u.agenda.commitsTo(table); now-seen >= compactionCommits && long.Summary().Bytes >= longCompactionBytes {
			seen = now
			if _, err := u.compact(ctx, table, lake.CompactionOptions{Beside: long}, pace); err != nil && !errors.Is(err, lake.ErrOutdated) {
				return err
			}
		}
		return pace(bytes)
	}
}

func (u *upkeep) compact(ctx context.Context, table cdc.TableName, options lake.CompactionOptions, pace func(int64) error) (none lake.CompactionSummary, _ error) {
	compaction, err := u.Lake.PlanCompaction(ctx, table, options)
	if err != nil || compaction == nil {
		return none, err
	}
	defer compaction.Discard()
	if pace != nil && options.Beside == nil {
		pace = u.mergingMeanwhile(ctx, table, compaction, pace)
	}
	if err := compaction.Run(ctx, pace); err != nil {
		return none, err
	}
	done := compaction.Summary()
	if err := u.asOwner(ctx, func(ctx context.Context) error { return compaction.Commit(ctx, u.Index) }); err != nil {
		return none, err
	}
	u.agenda.note(table, 1)
	u.count(lineage.Tally{Compactions: 1, RewrittenBytes: done.AddedBytes})
	u.Logger.DebugContext(ctx, "compacted", "table", table.String(), "data_files", done.DataFiles, "delete_files", done.DeleteFiles, "new_files", done.AddedDataFiles)
	return done, nil
}
