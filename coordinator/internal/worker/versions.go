package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// The register keeps so many versions and files. The log has them all.
const (
	maxVersions = 1000
	maxFiles    = 1000
)

// Logic is the part of a [Config] that follows from the version.
type Logic struct {
	CommitInterval, TakeoverAfter time.Duration
	Maintenance                   Maintenance
	Settings                      func(cdc.TableName) TableSettings
	Source                        cdc.Source
	Steps                         transform.Program
	Derives                       []stateful.Derive
	Breaker                       Breaker
	Tasks                         int
	// Rules differs between versions that treat tables differently.
	Rules string
	// Exposed, if set, returns the tables whose events, as of a bookmark, hold values that the version conceals.
	Exposed func(cdc.Bookmark) ([]cdc.TableName, error)
	// Adopted, if set, is called when a worker changes over to it.
	Adopted func()
}

func (w *Worker) logic() Logic {
	return Logic{w.CommitInterval, w.TakeoverAfter, w.Maintenance, w.Settings, w.Source, w.Steps, w.Derives, w.Breaker, w.Tasks, w.Rules, nil, nil}
}

func (l Logic) exposed(at cdc.Bookmark) ([]cdc.TableName, error) {
	if l.Exposed == nil {
		return nil, nil
	}
	return l.Exposed(at)
}

// adopt may not run beside a session or maintenance.
func (w *Worker) adopt(l Logic) {
	w.CommitInterval, w.TakeoverAfter, w.Maintenance, w.Settings, w.Source, w.Steps = l.CommitInterval, l.TakeoverAfter, l.Maintenance, l.Settings, l.Source, l.Steps
	w.Breaker, w.Tasks, w.Rules = l.Breaker, l.Tasks, l.Rules
	w.Derives = l.Derives
	w.pace.settle, w.pace.idle = l.Maintenance.delays()
	if l.Adopted != nil {
		l.Adopted()
	}
}

func (c *committer) build(id string, spec json.RawMessage, sent bool) (Logic, error) {
	if c.worker.Build == nil {
		return Logic{}, refuse("this worker can run no version but its own", "")
	}
	logic, err := c.worker.Build(spec, sent)
	if err != nil {
		return Logic{}, refusal{fmt.Errorf("version %s cannot run here: %w", id, err)}
	}
	return logic, nil
}

func (c *committer) logicOf(ctx context.Context, version lineage.Version) (Logic, error) {
	spec, err := c.specOf(ctx, version)
	if err != nil {
		return Logic{}, err
	}
	return c.build(version.ID, spec, version.Sent)
}

func (c *committer) specOf(ctx context.Context, version lineage.Version) (spec []byte, err error) {
	err = c.worker.retry(ctx, func() (err error) {
		spec, err = c.worker.Lake.Get(version.Spec)
		return lasting(err)
	})
	return spec, err
}

// admit refuses a version that cannot follow the running one. One whose spec is lost may be followed by any.
func (c *committer) admit(ctx context.Context, next json.RawMessage) error {
	if c.worker.MayFollow == nil {
		return nil
	}
	running, err := c.specOf(ctx, c.version)
	if errors.As(err, new(refusal)) {
		return nil
	} else if err != nil {
		return err
	}
	if err := c.worker.MayFollow(running, next); err != nil {
		return refusal{err}
	}
	return nil
}

// storeSpec stores a version's spec for good, unless an earlier time of that version has.
func (c *committer) storeSpec(ctx context.Context, id string, spec []byte) (version lineage.Version, err error) {
	if i := slices.IndexFunc(c.register.Versions, func(v lineage.Version) bool { return v.ID == id }); i >= 0 {
		return lineage.Version{ID: id, Spec: c.register.Versions[i].Spec}, nil
	}
	w := c.worker
	version.ID = id
	return version, w.retry(ctx, func() (err error) {
		version.Spec, err = w.Lake.Put(w.stagedPath("state", c.owner.Epoch, c.log.Head().Number+1)+".spec.json", spec)
		return err
	})
}

// promote has a version write the next checkpoint, and all that follow.
func (c *committer) promote(version lineage.Version, kind cdc.DecisionKind) {
	version.Checkpoint, version.Time = c.log.Head().Number+1, time.Now().UTC()
	c.register.Versions = append(c.register.Versions[max(len(c.register.Versions)+1-maxVersions, 0):], version)
	c.version, c.registerChanged = version, true
	c.decide(cdc.Decision{Kind: kind, Cause: fmt.Sprintf("version %s takes over: %s", version.ID, version.Cause), Severe: version.By == byTrial})
}

func (c *committer) noteFile(file, version string) {
	if file == "" {
		return
	}
	if len(c.register.Files) >= maxFiles || c.register.Files == nil {
		c.register.Files = map[string]lineage.FileVersion{}
	}
	if c.register.Files[file].ID != version {
		c.register.Files[file], c.registerChanged = lineage.FileVersion{ID: version, Since: c.log.Head().Number + 1}, true
	}
}

func (c *committer) beginFirstVersion(ctx context.Context) error {
	w := c.worker
	version, err := c.storeSpec(ctx, w.Version, w.Spec)
	version.Cause, version.By, version.Sent = cmp.Or(w.Message, "the pipeline is new"), w.SentBy, w.SentBy != "" && w.File == ""
	c.promote(version, cdc.VersionApplied)
	c.noteFile(w.File, w.Version)
	return err
}

// takeUpFile applies the node's file if that has changed since it was last applied, and otherwise goes on with the log's version.
func (c *committer) takeUpFile(ctx context.Context) error {
	w := c.worker
	switch {
	case w.Version == c.version.ID:
	case w.File != "" && c.register.FileChanged(w.File, w.Version):
		if w.CheckFile != nil {
			if err := w.CheckFile(ctx, c.log.Head()); err != nil {
				return err
			}
		}
		letter := mailbox.Letter{Order: &mailbox.Order{Version: w.Version, Spec: string(w.Spec), File: w.File}}
		letter.By, letter.Cause = "node "+w.Node, "the node started with a changed file"
		return c.apply(ctx, letter, new(w.logic()))
	default:
		logic, err := c.logicOf(ctx, c.version)
		if err != nil {
			return err
		}
		if c.switchTo(logic); w.File != "" {
			w.Logger.WarnContext(ctx, "the file has not changed, so a later version goes on; `weir pipeline diff` shows how they differ", "file", w.Version, "version", c.version.ID)
		}
	}
	if c.noteFile(w.File, w.Version); c.registerChanged {
		return c.commitDecisions(ctx)
	}
	return nil
}

func (c *committer) switchTo(logic Logic) {
	c.worker.adopt(logic)
	c.owner.LeaseMillis = logic.TakeoverAfter.Milliseconds()
}

// apply takes a savepoint, and has a version take over in the checkpoint after it. It builds the logic unless given it.
func (c *committer) apply(ctx context.Context, letter mailbox.Letter, logic *Logic) error {
	order := letter.Order
	if order.IfChanged && (order.Version == c.version.ID || !c.register.FileLeads(order.File, order.Version)) {
		c.noteFile(order.File, order.Version)
		return c.commitOrder(ctx, letter, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}})
	}
	if err := c.admit(ctx, json.RawMessage(order.Spec)); err != nil {
		return err
	}
	if logic == nil {
		built, err := c.build(order.Version, json.RawMessage(order.Spec), order.Sent)
		if err != nil {
			return err
		}
		logic = &built
	}
	if err := c.admitSplit(ctx, *logic, order.Reprocess); err != nil {
		return err
	}
	if order.Version == c.version.ID && !order.Reprocess {
		c.endRemoval(letter)
		c.noteFile(order.File, order.Version)
		return c.commitOrder(ctx, letter, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}})
	}
	version, err := c.storeSpec(ctx, order.Version, []byte(order.Spec))
	if err != nil {
		return err
	}
	exposed, err := logic.exposed(c.bookmark)
	if err != nil {
		return refusal{err}
	}
	made, err := c.remake(ctx, order, *logic)
	if err != nil {
		return err
	}
	if made, err = c.handOver(ctx, handover{version: version.ID, logic: *logic, remake: order.Reprocess, mayLose: order.DropState, order: order}, made); err != nil {
		return err
	}
	replaced, _ := c.register.At(c.log.Head().Number)
	version.By, version.Cause, version.Replaced = letter.By, cmp.Or(letter.Cause, "it was applied"), replaced.Checkpoint
	version.Savepoint = fmt.Sprintf("%s%d", AutomaticPrefix, c.log.Head().Number)
	if err := c.save(ctx, letter, version.Savepoint, true); err != nil {
		return err
	}
	if err := c.concludeMend(ctx, letter, made); err != nil {
		return err
	}
	version.Sent = order.Sent
	c.promote(version, cdc.VersionApplied)
	c.endRemoval(letter)
	c.noteFile(order.File, order.Version)
	c.switchTo(*logic)
	// Only a person may have a concealed column shown again, so a version that conceals more gets no trial.
	followed := func(table cdc.TableName) bool { return c.tables.schemas[table] != nil || c.tables.inputs[table] != nil }
	if c.trial.begin(nil); order.Trial != nil && !slices.ContainsFunc(exposed, followed) {
		c.trial.begin(order.Trial)
		c.trial.Excused, c.trial.Counts = c.pausedTables(), made.remade
	}
	return c.commitOrder(ctx, letter, made)
}

func (c *committer) rollBack(ctx context.Context, letter mailbox.Letter) error {
	current, _ := c.register.At(c.log.Head().Number)
	target, found := c.register.At(current.Replaced)
	if !found {
		return refuse(fmt.Sprintf("no version came before %s", current.ID), "apply the file that you want with `weir pipeline apply`")
	}
	savepoint, _ := c.register.Savepoint(current.Savepoint)
	return c.goBack(ctx, letter, target, savepoint, false)
}

func (c *committer) restore(ctx context.Context, letter mailbox.Letter) error {
	savepoint, found := c.register.Savepoint(letter.Order.Savepoint)
	if !found {
		return noSavepoint(letter.Order.Savepoint)
	}
	target, found := c.register.At(savepoint.Checkpoint)
	if !found {
		return refuse(fmt.Sprintf("more than %d versions have followed savepoint %s", maxVersions, savepoint.Name), "apply the file that you want with --reprocess")
	}
	return c.goBack(ctx, letter, target, savepoint, true)
}

// goBack has an earlier version take over, and make again what has been made since a savepoint, which may be zero.
func (c *committer) goBack(ctx context.Context, letter mailbox.Letter, target lineage.Version, savepoint lineage.Savepoint, allTables bool) error {
	logic, err := c.logicOf(ctx, target)
	if err != nil {
		return err
	}
	made, err := c.rewind(ctx, target.ID, logic, savepoint, allTables)
	if err != nil {
		return err
	}
	mayLose := letter.Order.DropState || letter.By == byTrial
	if made, err = c.handOver(ctx, handover{version: target.ID, logic: logic, remake: true, all: allTables, saved: savepoint, mayLose: mayLose, back: true}, made); err != nil {
		return err
	}
	target.By, target.Cause = letter.By, cmp.Or(letter.Cause, "it was rolled back to")
	c.promote(target, cdc.RolledBack)
	c.switchTo(logic)
	c.trial.begin(nil)
	return c.commitOrder(ctx, letter, made)
}
