package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

var errReleased = errors.New("the table is no longer held")

// BranchStatus is the Iceberg branch that shows a table with the changes that its contract holds.
type BranchStatus struct {
	Name string `json:"name"`
	// Stopped says why it lacks some or all of them, if it does.
	Stopped string `json:"stopped,omitempty"`
}

func (b BranchStatus) String() string {
	if b.Stopped != "" {
		return "the branch " + b.Name + " " + b.Stopped
	}
	return fmt.Sprintf("the held changes are on the branch %[1]s, which `weir table scan --branch %[1]s` reads", b.Name)
}

func branchOf(breach lineage.Review) *BranchStatus {
	return &BranchStatus{Name: lake.HeldBranch, Stopped: breach.BranchStopped}
}

// brancher keeps a branch for each table that has a breach. It follows the committed log beside
// the committer, and takes the turn only to commit, so that neither its cost nor its failure holds up anything.
type brancher struct {
	*upkeep
	branches map[cdc.TableName]*branch
	// indexed counts the branches whose indexes were last kept, and is negative at first.
	indexed int
}

type branch struct {
	review string
	// shown is the head that it was last brought up to, and base what had been published to main by then.
	shown, base uint64
	// stopped is what the log has been told. A schema that stops it does so while the table's cursor is stuckAt.
	stopped string
	stuckAt uint64
	pause
}

func newBrancher(u *upkeep) *brancher {
	return &brancher{upkeep: u, branches: map[cdc.TableName]*branch{}, indexed: -1}
}

func (b *brancher) run(ctx context.Context) {
	for ctx.Err() == nil {
		news, began := b.agenda.news(), time.Now()
		var retry <-chan time.Time
		if failing := b.round(ctx, b.Note); failing {
			retry = time.After(b.pace.firstPause)
		}
		if len(b.branches) > 0 {
			_ = sleep(ctx, min(time.Since(began), maxPauseDelay)) // It may use half a CPU.
		}
		select {
		case <-news:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// catchUpBranches is for a run that ends once it has caught up, and so has no lane for them.
func (c *committer) catchUpBranches(ctx context.Context) error {
	if c.upkeep.brancher.round(ctx, c.decide); len(c.undecided) == 0 {
		return nil
	}
	defer func() { c.worker.board.showTables(c.tables.statuses()) }()
	return c.commitDecisions(ctx)
}

// round reports whether something is left to try again.
func (b *brancher) round(ctx context.Context, decide func(cdc.Decision)) (failing bool) {
	log := b.survey()
	for _, table := range slices.SortedFunc(maps.Keys(b.branches), cdc.TableName.Compare) {
		one := b.branches[table]
		if time.Now().Before(one.until) {
			failing = true
			continue
		}
		err := b.tend(ctx, log, table, decide)
		if ctx.Err() != nil {
			return false
		}
		if delay := min(max(2*one.delay, b.pace.firstPause), maxPauseDelay); err != nil {
			one.pause, failing = pause{delay: delay, until: time.Now().Add(delay)}, true
		} else {
			one.pause = pause{}
		}
	}
	if b.indexed != len(b.branches) && b.Index.ReleaseBranches(b.pipeline, slices.Collect(maps.Keys(b.branches))...) == nil {
		b.indexed = len(b.branches)
	}
	return failing
}

// survey notes the breaches, and returns the log that has them.
func (b *brancher) survey() *lineage.Log {
	defer b.takeTurn()()
	for table, state := range b.committer.log.Head().Tables {
		if state.Breach.ID == "" {
			continue
		}
		one := b.branches[table]
		if one == nil || one.review != state.Breach.ID {
			one = &branch{review: state.Breach.ID, stopped: state.Breach.BranchStopped}
			b.branches[table] = one
		}
		// Main may take changes from before the breach late, which removes the branch.
		if base := b.committer.published[table]; base != one.base {
			one.base, one.shown, one.stuckAt = base, 0, 0
		}
	}
	return b.committer.log.Copy()
}

func (b *brancher) tend(ctx context.Context, log *lineage.Log, table cdc.TableName, decide func(cdc.Decision)) error {
	one, head := b.branches[table], log.Head()
	state := head.Tables[table]
	switch {
	case state.Breach.ID == "":
		err := b.removeBranch(ctx, table)
		if err == nil {
			delete(b.branches, table)
			b.indexed = -1
		}
		return err
	case one.shown == head.Number || state.Cursor == 0 || state.Cursor == one.stuckAt || state.Reread.Cause != "":
		return nil
	}
	stopped, err := b.divert(ctx, log, table)
	switch problem, explained := errors.AsType[*cdc.Problem](err); {
	case errors.Is(err, errReleased) || errors.Is(err, lineage.ErrFenced) || ctx.Err() != nil:
		return err
	case err == nil:
		one.shown = head.Number
	case one.delay > 0 && one.stopped != "":
		return err // Its text may differ each time.
	case explained && errors.Is(err, lake.ErrRefused):
		stopped = "cannot be written: " + problem.Error()
	default:
		stopped = "is behind, and Weir keeps trying: " + err.Error()
	}
	if stopped != one.stopped {
		decision := cdc.Decision{Kind: cdc.BranchStopped, Table: table, Review: one.review, Cause: stopped}
		if one.stopped = stopped; stopped == "" {
			decision.Kind, decision.Cause = cdc.BranchResumed, "it caught up from the journal"
		}
		decide(decision)
	}
	return err
}

// divert brings a table's branch up to the head, or says why it cannot ever get there.
func (b *brancher) divert(ctx context.Context, log *lineage.Log, table cdc.TableName) (stopped string, err error) {
	if b.isGuest() || log.Head().Split.Shared() {
		return "is not written, since several tasks add rows to the table", nil
	}
	state := log.Head().Tables[table]
	for limit := state.Barrier; ; {
		err := b.Lake.Divert(ctx, b.Index, b.diversion(ctx, log, table, limit))
		stop, unfit := errors.AsType[*lake.SchemaError](err)
		if !unfit {
			if err == nil && stopped != "" {
				b.branches[table].stuckAt = state.Cursor
			}
			return stopped, err
		}
		// The change may be within a read, of which no part may be shown.
		before, err := log.At(ctx, stop.Checkpoint-1)
		if err != nil {
			return "", err
		}
		limit = cmp.Or(before.Tables[table].Barrier, stop.Checkpoint)
		stopped = fmt.Sprintf("stops before checkpoint %d, since main would have to follow a change of schema: %s", limit, stop.Cause)
	}
}

// diversion has the changes before a limit, or with 0 all.
func (b *brancher) diversion(ctx context.Context, log *lineage.Log, table cdc.TableName, limit uint64) lake.Diversion {
	state := log.Head().Tables[table]
	return lake.Diversion{
		Table: table, Pipeline: b.pipeline, Log: log.ID(), Review: state.Breach.ID,
		Changes: func(mark uint64) ([]lake.Change, error) {
			from := max(state.Cursor, mark+1)
			if limit != 0 && from >= limit {
				return nil, nil
			}
			changes, err := lineage.NewJournal(log).Changes(ctx, map[cdc.TableName]uint64{table: from})
			due, _ := splitAtBarrier(changes[table], limit)
			return due, err
		},
		Turn: func(commit func(context.Context) error) error {
			return b.asOwner(ctx, func(ctx context.Context) error {
				if b.committer.log.Head().Tables[table].Breach.ID != state.Breach.ID {
					return errReleased
				}
				b.agenda.note(table, 1)
				return commit(ctx)
			})
		},
	}
}

// removeBranch is for a table whose breach was closed without a publication to main, which would have done it.
func (u *upkeep) removeBranch(ctx context.Context, table cdc.TableName) error {
	return u.asOwner(ctx, func(ctx context.Context) error {
		if u.isGuest() || u.committer.log.Head().Tables[table].Breach.ID != "" {
			return nil
		}
		return u.Lake.RemoveBranch(ctx, table, u.pipeline)
	})
}
