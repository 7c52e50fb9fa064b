package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// publishers overlaps the fsyncs of different tables.
	publishers = 4
	// Each retry of a paused table reads its whole backlog from the log.
	firstPauseDelay = 500 * time.Millisecond
	maxPauseDelay   = time.Minute
)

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
	cursors := c.tables.publishable()
	maps.DeleteFunc(cursors, func(table cdc.TableName, _ uint64) bool { return time.Now().Before(c.pauses[table].until) })
	finishing := context.WithoutCancel(ctx)
	var changes map[cdc.TableName][]lake.Change
	if err := w.retry(ctx, func() (err error) {
		changes, err = c.journal.Changes(finishing, cursors)
		return err
	}); err != nil {
		return err
	}
	names := slices.SortedFunc(maps.Keys(cursors), cdc.TableName.Compare)
	outcomes := make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(publishers)
	for i, table := range names {
		group.Go(func() error {
			outcomes[i] = w.Lake.Publish(finishing, w.Index, lake.Publication{Table: table, Pipeline: w.Pipeline, Log: c.log.ID(), Changes: changes[table]})
			return nil
		})
	}
	err := group.Wait()
	for i, table := range names {
		c.settle(table, outcomes[i])
	}
	w.board.showTables(c.tables.statuses())
	return err
}

// settle draws the consequence of one attempt to publish.
func (c *committer) settle(table cdc.TableName, outcome error) {
	was := c.tables.states[table].Paused
	if outcome == nil {
		delete(c.pauses, table)
		c.tables.update(table, func(state *lineage.TableState) { state.Cursor = 0 })
		if was != (lineage.Reason{}) {
			c.decide(cdc.Decision{Kind: cdc.TableResumed, Table: table, Cause: "it caught up from the journal"})
		}
		return
	}
	reason := lineage.Reason{Cause: outcome.Error(), Remedy: "Weir keeps trying, and keeps the table's changes meanwhile"}
	if problem, ok := errors.AsType[*cdc.Problem](outcome); ok {
		reason = lineage.Reason{Cause: problem.Cause, Remedy: problem.Remedy}
	}
	if errors.Is(outcome, lake.ErrDiverged) || errors.Is(outcome, lake.ErrDamaged) {
		delete(c.pauses, table)
		c.requestReread(table, reason.Cause)
		return
	}
	delay := min(max(2*c.pauses[table].delay, firstPauseDelay), maxPauseDelay)
	c.pauses[table] = pause{delay, time.Now().Add(delay), errors.Is(outcome, lake.ErrRefused)}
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
	c.worker.Source.Request(cdc.Request{Kind: cdc.Reread, Table: table, Cause: cause})
}

// unfinished describes the tables that are not live, and says whether each waits for a person.
func (c *committer) unfinished() (descriptions []string, hopeless bool) {
	hopeless = true
	for _, status := range c.tables.statuses() {
		if status.Condition == conditionLive {
			continue
		}
		problem := cdc.Problem{Cause: fmt.Sprintf("%s is %s: %s", status.Name, status.Condition, status.Cause), Remedy: status.Remedy}
		descriptions = append(descriptions, problem.Error())
		hopeless = hopeless && (c.pauses[status.Name].refused || c.tables.states[status.Name].Stale.Remedy != "")
	}
	return descriptions, hopeless
}
