package worker

import (
	"context"
	"errors"
	"maps"
	"math"
	"reflect"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/split"
	"github.com/weir/weir/lineage"
)

// errOutgrown ends a guest's session without the cut that it was to make.
var errOutgrown = errors.New("the records call for a decision of task 0")

// serveLead is all that a guest does. It reads whatever it holds, and never ends by itself.
func (c *committer) serveLead(ctx context.Context) error {
	w := c.worker
	if w.Source == nil {
		return c.standInAsGuest(ctx)
	}
	if w.Version != c.version.ID {
		c.crew.Copied = "" // Its logic is not that model's, so it reads nothing until it has copied one.
	}
	c.stopUpkeep = c.upkeep.start(ctx)
	defer func() { c.stopUpkeep() }()
	for backoff := w.newBackoff(); ctx.Err() == nil; {
		if err := c.meetCrew(ctx); err != nil {
			return err
		}
		if c.crew.Copied == "" {
			if err := c.rest(ctx); err != nil {
				return err
			}
			continue
		}
		session := newSession(w, c)
		sourceErr, commitErr := session.run(ctx)
		if commitErr != nil {
			return commitErr
		}
		problem, _ := errors.AsType[*cdc.Problem](sourceErr)
		if session.progressed {
			backoff = w.newBackoff()
		}
		var err error
		switch {
		case session.sink != nil && session.sink.reached != nil:
			err = c.noteOutgrown(ctx, *session.sink.reached)
		case problem != nil && problem.Pauses:
			// Task 0 will meet the same, and pause the pipeline.
			err = c.giveAllUp(1)
		case !c.crew.due:
			err = errors.Join(backoff.wait(ctx, sourceErr), c.keepLease(ctx))
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// rest is what a guest does while it holds nothing.
func (c *committer) rest(ctx context.Context) error {
	w, lead := c.worker, c.crew.logs[0]
	switch {
	case c.crew.reported != "":
		w.board.setState(Retrying, errors.New(c.crew.reported))
	case lead != nil && lead.Head().Pause != nil:
		w.board.setState(Paused, pauseProblem(lead.Head().Pause))
	default:
		w.board.setState(Running, nil)
	}
	if err := c.keepLease(ctx); err != nil {
		return err
	}
	return sleep(ctx, w.crewPoll())
}

func (c *committer) standInAsGuest(ctx context.Context) error {
	if err := c.meetCrew(ctx); err != nil {
		return err
	}
	problems, _ := c.unfinished()
	return errors.Join(problems...)
}

// noteOutgrown has the partitions handed back that a dropped cut had moved, unless a later model may already fit their records.
func (c *committer) noteOutgrown(ctx context.Context, reached cdc.Bookmark) error {
	if c.look(ctx); c.newModel() != nil {
		return nil
	}
	before, err1 := split.Partitions(c.bookmark)
	now, err2 := split.Partitions(reached)
	offsets := map[string]int64{}
	for _, p := range now {
		offsets[p.Name()] = p.Offset
	}
	c.crew.unfit = map[string]int64{}
	for _, p := range split.HeldBy(c.worker.Task, before) {
		if offsets[p.Name()] > p.Offset {
			c.crew.unfit[p.Name()] = offsets[p.Name()]
		}
	}
	if err := errors.Join(err1, err2); err != nil || len(c.crew.unfit) > 0 {
		return err
	}
	return c.giveAllUp(1)
}

// giveAllUp has every partition handed back, for task 0 to read at least so many offsets of each.
func (c *committer) giveAllUp(offsets int64) error {
	all, err := split.Partitions(c.bookmark)
	c.crew.unfit = map[string]int64{}
	for _, p := range split.HeldBy(c.worker.Task, all) {
		c.crew.unfit[p.Name()] = p.Offset + offsets
	}
	return err
}

// plan returns the guest's next step, and whether it holds anything after that.
func (c *committer) plan() (record lineage.Split, moves []split.Move, holds bool, err error) {
	lead := c.crew.logs[0].Head()
	if (c.isRefused() || c.crew.overdue) && c.crew.unfit == nil {
		// Only task 0 can start a table afresh, and does so with its next records.
		if err := c.giveAllUp(0); err != nil {
			return record, nil, false, err
		}
	}
	guest := split.Guest{Task: c.worker.Task, Own: c.crew.Split, Lead: lead.Split, Paused: lead.Pause != nil, Unfit: c.crew.unfit}
	guest.Partitions, err = split.Partitions(c.bookmark)
	record, moves, holds = guest.Exchange(c.log.Head().Number + 1)
	return record, moves, holds, err
}

func (c *committer) isRefused() bool {
	for _, pause := range c.pauses {
		if pause.refused {
			return true
		}
	}
	return false
}

func (c *committer) watchLead() {
	if c.crew.logs[0] != nil {
		c.forgetCollected()
		_, moves, _, _ := c.plan() // The source reports a bookmark that cannot be read.
		head := c.newModel()
		c.crew.due = len(moves) > 0 || head != nil && !strings.HasPrefix(c.crew.Copied, modelStart(head))
	}
}

func (c *committer) meetLead(ctx context.Context) error {
	w := c.worker
	if c.crew.logs[0] == nil {
		return nil
	}
	c.forgetCollected()
	// The others must not show later records of a partition before these.
	if err := errors.Join(c.publish(ctx), c.flush(ctx)); err != nil {
		return err
	}
	record, moves, holds, err := c.plan()
	if err != nil {
		return err
	}
	at, why := c.bookmark, "task 0 has recalled them, or has no model to read them by"
	if len(c.crew.unfit) > 0 {
		why = "only task 0 can decide what becomes of their next records"
	}
	if head := c.newModel(); holds && head != nil {
		if copied, err := c.readModel(head); err != nil {
			c.reportOnce(ctx, err) // Its files may have expired, and then a later one will do.
		} else if err := c.copyModel(ctx, head, copied); err != nil {
			return err
		} else {
			at.State, at.Steps, record.Copied = copied.state, copied.steps, modelName(head)
		}
	}
	spent := !holds && !record.Spent && w.Task >= c.crew.logs[0].Head().Split.Tasks && len(c.tables.states) == 0
	c.crew.Split, c.crew.unfit = record, nil
	if spent {
		return c.retire(ctx, moves, why)
	}
	if head := c.log.Head(); len(moves)+len(c.undecided) == 0 && reflect.DeepEqual(record, head.Split) && (holds || maps.Equal(c.tables.states, head.Tables)) {
		return nil
	}
	return c.commitMoves(ctx, at, moves, why)
}

// retire also deletes the task's journal, which nobody would look after once it has stopped.
func (c *committer) retire(ctx context.Context, moves []split.Move, why string) error {
	if c.stopUpkeep != nil {
		c.stopUpkeep()
		defer func() { c.stopUpkeep = c.upkeep.start(ctx) }()
	}
	c.upkeep.journalFrom = math.MaxUint64
	if err := c.commitMoves(ctx, c.bookmark, moves, why); err != nil {
		return err
	}
	if c.worker.Maintenance.Enabled {
		if err := c.worker.retry(ctx, func() error { return errors.Join(c.upkeep.expireJournal(ctx), c.upkeep.sweepStaged(ctx)) }); err != nil {
			return err
		}
	}
	c.crew.Spent = true
	return c.commitDecisions(ctx)
}

func (c *committer) recordGuest(next *lineage.Checkpoint) {
	_, records := freshRecords(next, repeated{})
	if c.crew.Records += records; len(next.Changes[c.tables.uncollected].Segments) > 0 {
		c.crew.Letters = next.Number
	}
}

// decideAsGuest has the cut dropped. The lead ends a drift by what it reads itself.
func (s *sink) decideAsGuest(decision cdc.Decision) {
	if decision.Kind != cdc.DriftEnded {
		s.outgrown = true
		s.askForCut()
	}
}
