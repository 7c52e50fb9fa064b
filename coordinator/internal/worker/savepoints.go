package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// AutomaticPrefix starts the name of a savepoint that an upgrade takes.
	AutomaticPrefix = "upgrade-"
	maxAutomatic    = 5
	maxSavepoints   = 100
	// taggers overlaps the commits to different tables.
	taggers = 4
)

func noSavepoint(name string) error {
	return refuse(fmt.Sprintf("there is no savepoint %q", name), "`weir savepoint list` shows them")
}

// save tags each table that shows the head, and has the next checkpoint record that.
func (c *committer) save(ctx context.Context, letter mailbox.Letter, name string, automatic bool) error {
	w := c.worker
	if _, taken := c.register.Savepoint(name); taken {
		return refuse(fmt.Sprintf("there is a savepoint %q already", name), "choose another name, or delete it first")
	}
	if !automatic && len(c.register.Savepoints) >= maxSavepoints {
		return refuse(fmt.Sprintf("the pipeline has %d savepoints already", maxSavepoints), "delete one with `weir savepoint delete`")
	}
	if err := c.publishNow(ctx); err != nil {
		return err
	}
	head := c.log.Head()
	saved := lineage.Savepoint{
		Name: name, Checkpoint: head.Number, Time: time.Now().UTC(), By: letter.By, Version: head.Version,
		Position: head.Position.String(), Automatic: automatic, Tables: []lineage.SavedTable{},
	}
	for _, table := range c.tables.names() {
		if c.tables.schemas[table] != nil && table.Namespace != lineage.Namespace {
			saved.Tables = append(saved.Tables, lineage.SavedTable{Name: table})
		}
	}
	if err := w.retry(ctx, func() error {
		return eachTable(saved, func(table *lineage.SavedTable) error { return c.tag(ctx, table, saved.Tag()) })
	}); err != nil {
		return err
	}
	c.register.Savepoints, c.registerChanged = append(c.register.Savepoints, saved), true
	c.decide(cdc.Decision{Kind: cdc.SavepointCreated, Cause: fmt.Sprintf("%s keeps checkpoint %d", name, head.Number)})
	c.dropOldSavepoints(ctx)
	return nil
}

func eachTable(of lineage.Savepoint, do func(*lineage.SavedTable) error) error {
	var group errgroup.Group
	group.SetLimit(taggers)
	for i := range of.Tables {
		group.Go(func() error { return do(&of.Tables[i]) })
	}
	return group.Wait()
}

// tag leaves out a table that is behind or not as Weir left it, which a restore then reads again.
func (c *committer) tag(ctx context.Context, table *lineage.SavedTable, tag string) error {
	if c.tables.onlyGated(table.Name) && table.Snapshot == 0 {
		return c.tagHeld(ctx, table, tag)
	}
	if c.tables.behind(table.Name) || table.Snapshot != 0 {
		return nil
	}
	shown, err := c.ownSnapshot(ctx, table.Name)
	if err == nil {
		err = c.worker.Lake.Tag(c.whileOwner(ctx), table.Name, c.worker.Pipeline, tag, shown.ID)
	}
	if err == nil {
		table.Snapshot = shown.ID
	} else if !outOfReach(err) {
		return err
	}
	return nil
}

func outOfReach(err error) bool {
	return errors.Is(unlessTransient(err), cdc.ErrUnavailable) || errors.Is(err, lake.ErrRefused)
}

// release has the next checkpoint forget a savepoint. Its tags go first, so that none is left for good.
func (c *committer) release(ctx context.Context, name, cause string) error {
	saved, found := c.register.Savepoint(name)
	if !found {
		return noSavepoint(name)
	}
	if err := c.worker.retry(ctx, func() error { return c.untag(ctx, saved) }); err != nil {
		return err
	}
	c.forgetSavepoint(name, cause)
	return nil
}

func (c *committer) untag(ctx context.Context, saved lineage.Savepoint) error {
	if err := c.confirm(ctx); err != nil {
		return err
	}
	return eachTable(saved, func(table *lineage.SavedTable) error {
		if err := c.worker.Lake.Untag(c.whileOwner(ctx), table.Name, c.worker.Pipeline, saved.Tag()); !outOfReach(err) {
			return err
		}
		return nil
	})
}

func (c *committer) confirm(ctx context.Context) error {
	defer c.worker.takeTurn()()
	return c.log.Confirm(ctx)
}

// whileOwner is for commits that are made without the turn.
func (c *committer) whileOwner(ctx context.Context) context.Context {
	return lake.WhileOwner(ctx, func() error { return c.confirm(ctx) })
}

func (c *committer) forgetSavepoint(name, cause string) {
	c.register.Savepoints = slices.DeleteFunc(c.register.Savepoints, func(s lineage.Savepoint) bool { return s.Name == name })
	c.registerChanged = true
	c.decide(cdc.Decision{Kind: cdc.SavepointDeleted, Cause: name + ": " + cause})
}

// dropOldSavepoints releases the oldest automatic one if it is one too many, or has lost its journal.
// After a failure the next call tries again.
func (c *committer) dropOldSavepoints(ctx context.Context) {
	automatic := slices.DeleteFunc(slices.Clone(c.register.Savepoints), func(s lineage.Savepoint) bool { return !s.Automatic })
	if len(automatic) == 0 || len(automatic) <= maxAutomatic && c.pinsJournal(automatic[0]) {
		return
	}
	if c.untag(ctx, automatic[0]) == nil {
		c.forgetSavepoint(automatic[0].Name, "an upgrade took it, and it has had its time")
	}
}

func (c *committer) pinsJournal(saved lineage.Savepoint) bool {
	limit := c.worker.Maintenance.JournalLimit
	return limit == 0 || time.Since(saved.Time) < limit
}

// firstSaved returns the first checkpoint that a savepoint keeps in the journal.
func (c *committer) firstSaved() uint64 {
	first := uint64(math.MaxUint64)
	for _, saved := range c.register.Savepoints {
		if c.pinsJournal(saved) {
			first = min(first, saved.First(), max(firstLacked(saved, c.worker.Derives)-1, 1))
		}
	}
	return first
}
