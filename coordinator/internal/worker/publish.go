package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Each retry of a paused table reads its whole backlog from the log.
const maxPauseDelay = time.Minute

const rollBackOrDrop = "roll it back to Weir's last snapshot, or rename or drop it so that Weir starts it afresh"

// pause paces the retries of a table that could not be published.
type pause struct {
	delay time.Duration
	until time.Time
	// refused says that somebody has to act first.
	refused bool
}

// publish brings every table that it can up to the head. A table that fails is
// paused or re-read, and holds up no other.
func (c *committer) publish(ctx context.Context) error {
	w := c.worker
	if err := c.openGates(ctx); err != nil {
		return err
	}
	defer c.upkeep.agenda.wake()
	defer w.takeTurn()()
	cursors, now := c.tables.publishable(), time.Now()
	maps.DeleteFunc(cursors, func(table cdc.TableName, _ uint64) bool {
		return now.Before(c.pauses[table].until) || c.waits(table, now)
	})
	finishing := context.WithoutCancel(ctx)
	var changes map[cdc.TableName][]lake.Change
	if err := w.retry(ctx, func() (err error) {
		changes, err = c.journal.Changes(finishing, cursors)
		return err
	}); err != nil {
		return err
	}
	names := slices.SortedFunc(maps.Keys(cursors), cdc.TableName.Compare)
	publications, withheld := make([]lake.Publication, len(names)), map[cdc.TableName]uint64{}
	for i, table := range names {
		changes[table], withheld[table] = splitAtBarrier(changes[table], c.tables.states[table].Limit())
		publications[i] = lake.Publication{
			Table: table, Pipeline: w.pipeline, Log: c.log.ID(), Changes: changes[table],
			Layout: w.settingsOf(table).Layout, Alone: c.tables.states[table].Paused.Cause != "", Shared: c.crew.Shared(),
		}
		if w.isGuest() {
			publications[i].Shared, publications[i].Host = true, c.crew.Peers[0].Log
		}
	}
	outcomes := w.Lake.PublishAll(finishing, w.Index, publications)
	maps.DeleteFunc(c.pauses, func(table cdc.TableName, _ pause) bool { return c.tables.states[table].Cursor == 0 })
	for i, table := range names {
		if errors.Is(outcomes[i], lake.ErrDiverged) {
			outcomes[i] = c.startAfresh(finishing, publications[i], outcomes[i])
		}
		if due := changes[table]; outcomes[i] == nil && len(due) > 0 {
			c.notePublished(table, due[len(due)-1].Checkpoint)
		}
		c.settle(finishing, table, withheld[table], outcomes[i])
	}
	c.rereadDiverged(finishing)
	w.board.showTables(c.tables.statuses())
	return nil
}

// startAfresh makes a stream's table again if it was dropped, since no read can. It returns the new outcome.
func (c *committer) startAfresh(ctx context.Context, p lake.Publication, outcome error) error {
	w, schema := c.worker, c.tables.schemas[p.Table]
	if !c.streams(p.Table) || w.isGuest() || schema == nil || p.Table.Namespace == lineage.Namespace {
		return outcome
	}
	p.Afresh = true
	if outcome = w.Lake.Publish(ctx, w.Index, p); outcome == nil {
		c.decide(cdc.Decision{Kind: cdc.TableCreated, Table: p.Table, Cause: "it was dropped from the lake, so it starts afresh with the changes that it lacked"})
	}
	return outcome
}

// splitAtBarrier returns the changes that may be published, and the checkpoint of the next or 0.
func splitAtBarrier(changes []lake.Change, barrier uint64) (due []lake.Change, next uint64) {
	for i, change := range changes {
		if barrier != 0 && change.Checkpoint >= barrier {
			return changes[:i], change.Checkpoint
		}
	}
	return changes, 0
}

// settle draws the consequence of one attempt to publish the changes before next.
func (c *committer) settle(ctx context.Context, table cdc.TableName, next uint64, outcome error) {
	was := c.tables.states[table].Paused
	if outcome == nil {
		delete(c.pauses, table)
		c.tables.update(table, func(state *lineage.TableState) { state.Cursor = next })
		if was != (lineage.Reason{}) {
			c.decide(cdc.Decision{Kind: cdc.TableResumed, Table: table, Cause: "it caught up from the journal"})
		}
		return
	}
	reason := lineage.Reason{Cause: outcome.Error(), Remedy: "Weir keeps trying, and keeps the table's changes meanwhile"}
	if problem, ok := errors.AsType[*cdc.Problem](outcome); ok {
		reason = lineage.Reason{Cause: problem.Cause, Remedy: problem.Remedy}
	}
	reread, refused, gone := errors.Is(outcome, lake.ErrDiverged) || errors.Is(outcome, lake.ErrDamaged), errors.Is(outcome, lake.ErrRefused), false
	if schema := c.tables.schemas[table]; schema != nil && schema.AppendOnly && errors.Is(outcome, lake.ErrDiverged) {
		// No re-read can replace such a table's rows, so Weir does not either.
		_, err := c.worker.Lake.Snapshot(ctx, table)
		if gone = errors.Is(err, lake.ErrNoTable); !gone {
			reread, refused, reason.Remedy = false, err == nil, rollBackOrDrop
		}
	}
	if reread && !gone && c.streams(table) && !c.worker.isGuest() {
		// Nor can one replace a stream's, whose changes are all there is.
		if reread, refused = false, true; errors.Is(outcome, lake.ErrDiverged) {
			reason.Remedy = rollBackOrDrop
		} else {
			reason.Remedy = "restore the file from a backup; the table's changes wait in the journal"
		}
	}
	if reread && c.worker.isGuest() {
		reread, refused = false, true
		reason.Remedy = cmp.Or(reason.Remedy, "its changes wait until task 0 has started the table afresh")
	}
	if reread {
		delete(c.pauses, table)
		c.requestReread(table, reason.Cause)
		c.tables.update(table, func(state *lineage.TableState) { state.Gone = gone })
		return
	}
	delay := min(max(2*c.pauses[table].delay, c.worker.pace.firstPause), maxPauseDelay)
	c.pauses[table] = pause{delay, time.Now().Add(delay), refused}
	if reason != was {
		c.decide(cdc.Decision{Kind: cdc.TablePaused, Table: table, Cause: reason.Cause, Remedy: reason.Remedy})
	}
}

func (c *committer) requestReread(table cdc.TableName, cause string) {
	if c.tables.schemas[table] == nil {
		// It was dropped at the source, so there is nothing to read or to wait for.
		c.decide(cdc.Decision{Kind: cdc.TableUnfollowed, Table: table, Cause: cause})
		return
	}
	c.decide(cdc.Decision{Kind: cdc.RereadRequested, Table: table, Cause: cause})
	if c.worker.Source != nil {
		c.worker.Source.Request(cdc.Request{Kind: cdc.Reread, Table: table, Cause: cause})
	}
}

// unfinished describes the tables that are not live, and says whether each waits for a person.
func (c *committer) unfinished() (problems []error, hopeless bool) {
	hopeless = true
	for _, status := range c.tables.statuses() {
		if status.Condition != conditionLive {
			state := c.tables.states[status.Name]
			problems = append(problems, status.problem())
			hopeless = hopeless && (c.pauses[status.Name].refused || state.Stale.Remedy != "" || state.Hold.ID != "" || state.Breach.ID != "" || state.Upstream.Review != "")
		}
	}
	return problems, hopeless
}
