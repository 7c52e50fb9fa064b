package worker

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
)

// TableSettings say how a table is stored and judged. They change none of its rows.
type TableSettings struct {
	Layout lake.Layout
	// PublishInterval has changes wait in the journal, for fewer snapshots and files.
	PublishInterval time.Duration
	Learning        Learning
}

func (w *Worker) settingsOf(table cdc.TableName) TableSettings {
	if w.Settings == nil {
		return TableSettings{}
	}
	return w.Settings(table)
}

// paced reports whether a table has an interval to keep to, which it has not until it is first published.
func (c *committer) paced(table cdc.TableName) bool {
	return !c.publishedAt[table].IsZero() && !c.worker.UntilCaughtUp
}

// waits reports whether a table has been published in this interval. Intervals go by the
// clock, so that tables with the same one show the same checkpoint.
func (c *committer) waits(table cdc.TableName, now time.Time) bool {
	if !c.paced(table) {
		return false
	}
	interval := c.worker.settingsOf(table).PublishInterval
	return c.publishedAt[table].Truncate(interval).Equal(now.Truncate(interval))
}

func (c *committer) notePublished(table cdc.TableName, checkpoint uint64) {
	c.published[table] = checkpoint
	c.upkeep.agenda.note(table, 1)
	if c.worker.settingsOf(table).PublishInterval > 0 {
		c.publishedAt[table] = time.Now()
	}
}

// hurry ends a table's interval.
func (c *committer) hurry(table cdc.TableName) { delete(c.publishedAt, table) }

// anyPaced reports whether some table's changes wait for its interval.
func (c *committer) anyPaced() bool {
	for table, state := range c.tables.states {
		if state.Cursor != 0 && c.paced(table) {
			return true
		}
	}
	return false
}

// anyDue reports whether some table that is not paused has changes which need wait no longer.
func (c *committer) anyDue() bool {
	for table := range c.tables.publishable() {
		if _, paused := c.pauses[table]; !paused && !c.waits(table, time.Now()) {
			return true
		}
	}
	return false
}

// flush publishes what waits for an interval.
func (c *committer) flush(ctx context.Context) error {
	if !c.anyPaced() {
		return nil
	}
	clear(c.publishedAt)
	return c.publish(ctx)
}

// hurry asks the worker to end a table's interval. Who may not write the lake has to wait it out.
func (w *Wait) hurry(table cdc.TableName) {
	if w.hurried != nil && !w.hurried[table] {
		w.hurried[table] = true
		_, _ = mailbox.Open(w.Lake, w.Pipeline).Submit(cdc.Request{Kind: cdc.Publish, Table: table})
	}
}
