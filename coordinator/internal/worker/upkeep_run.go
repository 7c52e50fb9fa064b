package worker

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// burstCommits to a table make it worth a look, however little time they took.
const burstCommits = 16

// MaintenanceStatus is what a worker's maintenance has done since the process began.
type MaintenanceStatus struct {
	lineage.Tally
	Failures int64 `json:"failures,omitempty"`
	// Failing lists the jobs whose last run failed. They hold up no commit.
	Failing []MaintenanceFailure `json:"failing,omitempty"`
}

// MaintenanceFailure is a job that waits to be tried again.
type MaintenanceFailure struct {
	Job   string        `json:"job"`
	Table cdc.TableName `json:"table,omitzero"`
	Cause string        `json:"cause"`
	// Failures counts those in a row.
	Failures int       `json:"failures"`
	RetryAt  time.Time `json:"retry_at"`
}

func (b *board) showMaintained(more lineage.Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Maintenance.Tally = b.status.Maintenance.Plus(more)
}

func (b *board) showFailing(failed bool, failing func() []MaintenanceFailure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if failed {
		b.status.Maintenance.Failures++
	}
	if failed || len(b.status.Maintenance.Failing) > 0 {
		b.status.Maintenance.Failing = failing()
	}
}

// delays returns the rests of a rhythm. They shorten with the retentions, so that short ones are met.
func (m Maintenance) delays() (settle, idle time.Duration) {
	half := max(min(m.SnapshotRetention, m.JournalRetention)/2, time.Second)
	return min(half, time.Minute), min(half, time.Hour)
}

func (u *upkeep) rhythmOf(c chore) rhythm {
	settle, idle := u.pace.settle, u.pace.idle
	switch sweeps := min(max(u.Maintenance.OrphanAge/2, idle), 24*time.Hour); c {
	case mergeLog:
		return rhythm{lake.LedgerMergeWidth, settle, settle, idle}
	case expireJournal:
		return rhythm{4 * lake.LedgerMergeWidth, settle, settle, idle}
	case findTables, sweepPipeline, sweepTable:
		return rhythm{first: settle, settle: sweeps, idle: sweeps}
	case checkTable:
		return rhythm{first: settle, settle: 5 * settle, idle: 5 * settle}
	case copyIndex:
		return rhythm{first: settle, settle: settle, idle: idle}
	default:
		return rhythm{burstCommits, settle, settle, idle}
	}
}

// runIfDue reports whether it ran the job.
func (u *upkeep) runIfDue(ctx context.Context, j job) bool {
	if u.isGuest() && (j.chore == findTables || j.table != (cdc.TableName{})) {
		return false // The lead looks after the tables.
	}
	due, quiet := u.agenda.due(j, u.rhythmOf(j.chore), time.Now())
	if !due || u.budget.wait(ctx) != nil {
		return false
	}
	ran, _ := u.run(ctx, j, func(used *meter) error { return u.perform(ctx, j, quiet, used) })
	return ran
}

// run does a job's work unless another has its table, and reports a failure.
func (u *upkeep) run(ctx context.Context, j job, work func(*meter) error) (ran bool, err error) {
	commits, ok := u.agenda.begin(j)
	if !ok {
		return false, nil
	}
	used := u.budget.meter()
	err = work(used)
	used.charge(0)
	failure, gone := err, j.table != (cdc.TableName{}) && errors.Is(err, lake.ErrNoTable)
	if gone || ctx.Err() != nil || errors.Is(err, lineage.ErrFenced) {
		failure = nil // None is a fault of maintenance, and the committer reports what has to be.
	}
	if u.agenda.end(j, commits, time.Now(), failure, u.pace.settle/4) {
		attributes := []any{"job", string(j.chore), "problem", failure.Error()}
		if j.table != (cdc.TableName{}) {
			attributes = append(attributes, "table", j.table.String())
		}
		u.Logger.WarnContext(ctx, "maintenance failed, and will be tried again", attributes...)
	}
	if gone {
		u.agenda.forget(j.table)
	}
	u.board.showFailing(failure != nil, u.agenda.failing)
	return true, err
}

// perform is thorough when little is going on, and otherwise leaves what is not yet worth a commit.
func (u *upkeep) perform(ctx context.Context, j job, thorough bool, used *meter) error {
	switch j.chore {
	case mergeLog:
		return u.mergeLog(ctx)
	case expireJournal:
		return u.expireJournal(ctx)
	case findTables:
		return u.findTables(ctx)
	case sweepPipeline:
		return u.sweepPipeline(ctx)
	case expireSnapshots:
		return u.expireSnapshots(ctx, j.table, thorough)
	case sweepTable:
		return u.sweepTable(ctx, j.table)
	case checkTable:
		return u.checkTable(ctx, j.table)
	case copyIndex:
		return u.copyIndex(ctx, j.table, used)
	default:
		return u.compactSome(ctx, j.table, thorough, used)
	}
}

// removed counts files, and passes on the error of removing them.
func (u *upkeep) removed(files lake.Removed, err error) error {
	u.count(lineage.Tally{RemovedFiles: files.Files, RemovedBytes: files.Bytes})
	return err
}

func (u *upkeep) removedOrphans(files lake.Removed, err error) error {
	u.count(lineage.Tally{Orphans: files.Files})
	return u.removed(files, err)
}
