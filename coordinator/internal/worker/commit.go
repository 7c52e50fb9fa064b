package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// committer holds one epoch of a log. One goroutine at a time uses it.
//
// Its methods retry until ctx ends. An operation under way is finished even
// then, so that a stop commits. After an error the committer is spent.
type committer struct {
	worker  *Worker
	owner   lineage.Owner
	log     *lineage.Log
	journal *lineage.Journal
	tables  *tables
	// bookmark is the head's.
	bookmark cdc.Bookmark
	// undecided holds the worker's decisions that wait for a checkpoint.
	undecided   []cdc.Decision
	committedAt time.Time
	pauses      map[cdc.TableName]pause
	// published holds the last checkpoint that this epoch has published to each table.
	published map[cdc.TableName]uint64
	inbox     *inbox
	// publishedAt holds when, for the tables that have a publish interval.
	publishedAt map[cdc.TableName]time.Time
	upkeep      *upkeep

	// stopUpkeep ends its lanes.
	stopUpkeep func()

	// version is the one that the next checkpoint is written by.
	version lineage.Version
	// register and trial are for the next checkpoint too.
	register        lineage.Register
	registerChanged bool
	trial           trial
	// paused, if set, ends the session, and lets no other begin.
	paused *lineage.Pause
	// orders wait for the session to end.
	orders []mailbox.Letter
	// incidents are the head's. remarks are requests that the next checkpoint serves, whatever else it does.
	incidents lineage.Incidents
	remarks   []lineage.Request
	// replays wait for a session, and settlement is how far the first has come.
	replays    []mailbox.Letter
	settlement *lineage.Settlement
	window     window
	crew       crew
	gates      gates
	deriving   deriving

	everConnected bool
}

// stretch is a cut with all that was staged for it.
type stretch struct {
	cdc.Cut
	// fromSource is false for a checkpoint that only decides.
	fromSource       bool
	decisions        []cdc.Decision
	chunks, segments []*staged
	// replayed has, for each table that a replay has made, the snapshot that it builds on or 0.
	replayed map[cdc.TableName]int64
	// replays has the first checkpoint that it took for each.
	replays   map[cdc.TableName]uint64
	backdated bool
	// remade counts the rows that the replay passed through steps.
	remade cdc.Counts
	// order is the one that the checkpoint carries out, if any.
	order    *lineage.Request
	settling settling
	// derived is nil if the state stays as it is.
	derived *derived
}

func newCommitter(ctx context.Context, w *Worker, log *lineage.Log, owner lineage.Owner) (*committer, error) {
	head := log.Head()
	c := &committer{worker: w, owner: owner, log: log, journal: lineage.NewJournal(log), pauses: map[cdc.TableName]pause{}}
	c.published, c.inbox, c.bookmark.Position = map[cdc.TableName]uint64{}, newInbox(w, head), head.Position
	c.publishedAt, c.upkeep = map[cdc.TableName]time.Time{}, newUpkeep(c)
	c.inbox.own, c.version = c.serve, lineage.Version{ID: head.Version, Spec: head.Spec}
	c.trial.begin(head.Trial)
	c.gates = gates{waiting: map[cdc.TableName][]gated{}, since: map[cdc.TableName]uint64{}}
	c.crew.Split = head.Split
	c.paused, c.settlement = head.Pause, head.Settlement
	if c.settlement != nil && slices.ContainsFunc(head.Requests, c.settles) {
		c.settlement = nil
	}
	return c, w.retry(ctx, func() error {
		schemas, err := c.journal.Schemas(head)
		if err != nil {
			return err
		}
		if c.tables = newTables(schemas, head.Tables); w.isGuest() {
			c.tables.uncollected = lineage.DeadLetterTable(w.Pipeline)
		}
		if c.tables.inputs, err = c.journal.InputSchemas(head); err != nil {
			return err
		}
		if c.tables.details, err = log.ReviewDetails(); err != nil {
			return err
		}
		if c.register, err = log.Register(); err != nil {
			return err
		}
		if running, known := c.register.At(head.Number); known {
			c.version.Sent = running.Sent
		}
		if c.incidents, err = log.Incidents(); err != nil {
			return err
		}
		if c.bookmark.Steps, err = c.load(head.StepsState); err != nil {
			return err
		}
		if c.bookmark.State, err = c.load(head.SourceState); err != nil {
			return err
		}
		c.bookmark.Progress, err = c.load(head.SourceProgress)
		return err
	})
}

func (c *committer) load(file lake.File) ([]byte, error) {
	if file == (lake.File{}) {
		return nil, nil
	}
	return c.worker.Lake.Get(file)
}

// decide takes effect at once, and is logged with the next checkpoint.
func (c *committer) decide(decision cdc.Decision) {
	c.tables.applyOwn(decision)
	c.tables.applyToReviews(decision, c.log.Head().Number+1, time.Now().UTC())
	c.undecided = append(c.undecided, decision)
}

// commitDecisions commits a checkpoint at the head's position. No session may be running.
func (c *committer) commitDecisions(ctx context.Context) error {
	return c.commit(ctx, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}})
}

// renewAfter leaves room for two renewals to be late.
func (w *Worker) renewAfter() time.Duration { return min(w.TakeoverAfter/3, 5*time.Minute) }

// keepLease keeps a standby from taking over while the source is down.
func (c *committer) keepLease(ctx context.Context) error {
	if time.Since(c.committedAt) < c.worker.renewAfter() {
		return nil
	}
	return c.commitDecisions(ctx)
}

func (c *committer) commit(ctx context.Context, s stretch) error {
	w := c.worker
	defer w.takeTurn()()
	c.giveUpOverdue()
	c.collect(ctx, &s)
	s.decisions = c.withoutRepeats(s)
	next, err := c.draft(s)
	if err != nil {
		return err
	}
	c.recordLetters(s, next)
	c.watchRate(s, next)
	c.recordOutputs(next)
	if err := c.recordSplit(s, next); err != nil {
		return err
	}
	if err := c.recordDerived(ctx, s, next); err != nil {
		return err
	}
	next.Paced, next.Trial, next.Pause = c.anyPaced(), c.trial.record(next), c.paused
	c.upkeep.record(next, c.log.Head())
	incidents := c.incidents.After(next)
	baselines, listed, err := c.listBaselines()
	if err != nil {
		return err
	}
	if err := w.retry(ctx, func() error { return c.stageState(next, s.Bookmark, incidents, baselines) }); err != nil {
		return err
	}
	if err := w.retry(ctx, func() error { return c.log.Append(context.WithoutCancel(ctx), next) }); err != nil {
		return err
	}
	c.bookmark, c.undecided, c.committedAt = s.Bookmark, nil, time.Now()
	c.loggedDerived(next)
	c.tables.schemasChanged, c.tables.inputsChanged, c.tables.detailsChanged, c.registerChanged = false, false, false, false
	listed()
	c.submit(s, next)
	for _, decision := range next.Decisions {
		logDecision(ctx, w.Logger, decision)
	}
	if w.board.committed(next); !w.isGuest() {
		w.board.showSplit(next.Split, w.UntilCaughtUp)
	}
	c.announce(ctx, incidents)
	c.inbox.committed(next.Requests)
	c.upkeep.agenda.note(cdc.TableName{}, 1)
	return nil
}

func (c *committer) draft(s stretch) (*lineage.Checkpoint, error) {
	next := &lineage.Checkpoint{
		Number: c.log.Head().Number + 1, Time: time.Now().UTC(), Owner: c.owner, Version: c.version.ID, Spec: c.version.Spec, Position: s.Bookmark.Position,
		Changes: map[cdc.TableName]lineage.Change{}, Decisions: slices.Concat(c.undecided, s.decisions),
		Requests: c.inbox.describe(s.Served), Covered: s.Covered, Filtered: s.Filtered,
	}
	for _, chunk := range s.chunks {
		edit(next, chunk.table, func(change *lineage.Change) { change.Chunks = append(change.Chunks, chunk.segment) })
	}
	for _, events := range s.segments {
		if !events.input {
			edit(next, events.table, func(change *lineage.Change) { change.Segments = append(change.Segments, events.segment) })
		}
	}
	if c.recordServed(next, c.remarks...); s.order != nil {
		c.recordServed(next, *s.order)
	}
	c.holdStranded(s, next)
	c.voidReplaced(s, next)
	c.tables.admitDeadLetters(lineage.DeadLetterTable(c.worker.Pipeline), next)
	for _, decision := range s.decisions {
		c.tables.apply(decision, next)
	}
	c.tables.recordInputs(s, next)
	c.tables.recordReplayed(s, next)
	c.closeGates(next)
	err := c.tables.record(next)
	c.followUpstream()
	next.Tables = maps.Clone(c.tables.states)
	return next, err
}
