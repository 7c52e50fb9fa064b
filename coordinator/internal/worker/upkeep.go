package worker

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Maintenance says how a worker looks after the lake. The zero value only serves requests.
type Maintenance struct {
	Enabled bool
	// CPUShare is the part of one CPU that it may use, and BytesPerSecond what it may rewrite. 0 is no limit.
	CPUShare       float64
	BytesPerSecond int64
	// SnapshotRetention and FullHistory are the Total and Unbroken of a [lake.Retention].
	SnapshotRetention, FullHistory time.Duration
	// A cursor keeps the journal beyond JournalRetention, up to JournalLimit.
	JournalRetention, JournalLimit time.Duration
	// OrphanAge spares the files that another writer may be about to commit.
	OrphanAge time.Duration
}

// upkeep is the maintenance of one epoch.
//
// It reads, rewrites and deletes beside the committer, in two lanes so that a long compaction
// holds up nothing else, and takes the worker's turn only to commit. It deletes only what no
// later commit can need, whoever makes that: so it does no harm after it has been fenced.
type upkeep struct {
	*Worker
	committer *committer
	budget    budget
	agenda    *agenda
	brancher  *brancher

	mu sync.Mutex
	// journalFrom and swept go into the next checkpoint. Cursors before overdue are given up.
	journalFrom, overdue uint64
	swept                lineage.Horizon
	// done and served wait to be logged.
	done   lineage.Tally
	served []lineage.Request
	// asked holds the requests to compact, oldest first, and taken their ids until they are answered.
	asked []mailbox.Letter
	taken map[string]bool
	// diverged holds the tables that the committer is to look at.
	diverged map[cdc.TableName]bool
	// uncopied holds the tables that are known to have no copy of their index.
	uncopied map[cdc.TableName]bool
}

func newUpkeep(c *committer) *upkeep {
	w, head := c.worker, c.log.Head()
	u := &upkeep{Worker: w, committer: c, agenda: newAgenda(time.Now()), swept: head.Swept, taken: map[string]bool{}, diverged: map[cdc.TableName]bool{}}
	u.budget.Maintenance, u.uncopied, u.brancher = w.Maintenance, map[cdc.TableName]bool{}, newBrancher(u)
	return u
}

// start runs the lanes until stop is called, which waits for no more than a commit under way.
func (u *upkeep) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	u.budget.Maintenance = u.Maintenance
	var lanes sync.WaitGroup
	if u.Maintenance.Enabled {
		lanes.Go(func() { u.runLane(ctx, u.tidyRound) })
	}
	if !u.UntilCaughtUp {
		lanes.Go(func() { u.runLane(ctx, u.compactRound) })
		lanes.Go(func() { u.brancher.run(ctx) })
	}
	return func() {
		cancel()
		lanes.Wait()
	}
}

func (u *upkeep) runLane(ctx context.Context, round func(context.Context)) {
	for ctx.Err() == nil {
		news := u.agenda.news()
		round(ctx)
		select {
		case <-news:
		case <-time.After(u.pace.settle / 4):
		case <-ctx.Done():
		}
	}
}

// tidyRound gives each table one turn, and looks after the log between any two.
func (u *upkeep) tidyRound(ctx context.Context) {
	u.tidyOwnFiles(ctx)
	for _, table := range u.agenda.tables() {
		for _, c := range []chore{checkTable, expireSnapshots, sweepTable} {
			if (c == expireSnapshots || !u.UntilCaughtUp) && u.runIfDue(ctx, job{c, table}) {
				u.tidyOwnFiles(ctx)
			}
		}
	}
}

func (u *upkeep) tidyOwnFiles(ctx context.Context) {
	u.runIfDue(ctx, job{chore: mergeLog})
	u.runIfDue(ctx, job{chore: expireJournal})
	if !u.UntilCaughtUp {
		u.runIfDue(ctx, job{chore: findTables})
		u.runIfDue(ctx, job{chore: sweepPipeline})
	}
}

func (u *upkeep) compactRound(ctx context.Context) {
	u.serveRequests(ctx)
	for _, table := range u.agenda.tables() {
		for _, c := range []chore{compactTable, copyIndex} {
			if u.Maintenance.Enabled && u.runIfDue(ctx, job{c, table}) {
				u.serveRequests(ctx)
			}
		}
	}
}

// takeTurn keeps the committer and maintenance apart until release is called.
func (w *Worker) takeTurn() (release func()) {
	w.turn.Lock()
	return w.turn.Unlock
}

// asOwner runs between the committer's commits, if the log has not been taken over, which each
// commit confirms again. What it commits is finished even if ctx ends.
func (u *upkeep) asOwner(ctx context.Context, commit func(context.Context) error) error {
	defer u.takeTurn()()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := u.committer.log.Confirm(ctx); err != nil {
		return err
	}
	finishing := context.WithoutCancel(ctx)
	return commit(lake.WhileOwner(finishing, func() error { return u.committer.log.Confirm(finishing) }))
}

// log returns the log as it is now, with no commit or publication under way.
func (u *upkeep) log() *lineage.Log {
	defer u.takeTurn()()
	return u.committer.log.Copy()
}

// confirmedLog is log, and also makes sure that no later owner had begun by now.
func (u *upkeep) confirmedLog(ctx context.Context) (log *lineage.Log, err error) {
	err = u.asOwner(ctx, func(context.Context) error {
		log = u.committer.log.Copy()
		return nil
	})
	return log, err
}

func (u *upkeep) count(more lineage.Tally) {
	u.mu.Lock()
	u.done = u.done.Plus(more)
	u.mu.Unlock()
	u.board.showMaintained(more)
}

// record has a checkpoint carry what maintenance has done and may do next, so that neither costs a commit of its own.
func (u *upkeep) record(next, head *lineage.Checkpoint) {
	u.mu.Lock()
	defer u.mu.Unlock()
	next.Kept, next.Swept, next.Maintained, next.Requests = head.Kept, u.swept, u.done, append(next.Requests, u.served...)
	u.done, u.served = lineage.Tally{}, nil
	if u.Maintenance.Enabled {
		needed := next.Needed()
		next.Kept = lineage.Horizon{Journal: max(head.Kept.Journal, min(u.journalFrom, needed, u.committer.firstSaved())), Chunks: max(head.Kept.Chunks, needed)}
	}
}

// giveUpOverdue frees the journal of the cursors that have pinned it for too long. It leaves
// a table that is being read, which would only start again.
func (c *committer) giveUpOverdue() {
	c.upkeep.mu.Lock()
	overdue := c.upkeep.overdue
	c.upkeep.mu.Unlock()
	c.crew.overdue = false
	for table, state := range c.tables.states {
		if state.Cursor == 0 || state.Cursor >= overdue || c.worker.Source == nil {
			continue
		}
		status := c.tables.status(table)
		switch {
		case status.Condition == conditionLive || status.reading:
		case c.worker.isGuest():
			c.crew.overdue = true // Nobody would read them again, so it stops reading instead.
		default:
			c.giveUp(table)
		}
	}
}

// giveUp stops reading a stream instead, since nothing could make up for its changes.
func (c *committer) giveUp(table cdc.TableName) {
	if c.streams(table) {
		c.pause(lineage.Pause{Reason: lineage.Reason{
			Cause:  "the changes of " + table.String() + " have waited in the journal for longer than maintenance.journal_limit",
			Remedy: "mend the table as `weir status` says, and run `weir pipeline resume`",
		}})
		return
	}
	c.requestReread(table, "its changes have waited in the journal for longer than maintenance.journal_limit")
	c.tables.update(table, func(state *lineage.TableState) { state.Cursor = 0 })
}
