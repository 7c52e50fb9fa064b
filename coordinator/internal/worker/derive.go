package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// deriving is a committer's part in the stateful steps.
type deriving struct {
	// state is nil until a version has derives. A session's source uses it, and otherwise the committer.
	state *lake.State
	// wanted are the lookup tables that the last cut's engine has to be given from the lake, which takes a new session.
	wanted []cdc.TableName
}

// derived is what an engine has made of a stretch.
type derived struct {
	lineage.Derivation
	// derives is nil if the state is to go.
	derives []stateful.Derive
	wanted  []cdc.TableName
}

func (c *committer) openState() (_ *lake.State, err error) {
	w, d := c.worker, &c.deriving
	if d.state == nil {
		// A run's name may have an earlier checkpoint than the first that names it, but no later one.
		epoch, first := c.owner.Epoch, c.log.Head().Number+1
		d.state, err = w.Lake.OpenState(w.Index, w.Pipeline, func() string {
			return w.stagedPath("state", epoch, max(first, w.committedUpTo()))
		})
	}
	return d.state, err
}

func (w *Worker) committedUpTo() uint64 {
	w.board.mu.Lock()
	defer w.board.mu.Unlock()
	return w.board.status.Checkpoint
}

func (c *committer) closeState() {
	if c.deriving.state != nil {
		c.deriving.state.Close()
		c.deriving.state = nil
	}
}

// encodeDerives also returns the digest that their file has, which is empty for none.
func encodeDerives(derives []stateful.Derive) (content []byte, digest string) {
	if len(derives) == 0 {
		return nil, ""
	}
	content, _ = json.Marshal(derives) // Settings always encode.
	sum := sha256.Sum256(content)
	return content, hex.EncodeToString(sum[:])
}

// tablesOf returns the tables that some derives fill, those of their events, and those that they look rows up in.
func tablesOf(derives []stateful.Derive) (into, from, lookups []cdc.TableName) {
	for _, derive := range derives {
		a, b, c := derive.Tables()
		into, from, lookups = append(into, a), append(from, b), append(lookups, c...)
	}
	return into, sortedOnce(from), sortedOnce(lookups)
}

func sortedOnce(tables []cdc.TableName) []cdc.TableName {
	return slices.Compact(slices.SortedFunc(slices.Values(tables), cdc.TableName.Compare))
}

// recordDerived writes the state into a checkpoint that has its changes.
func (c *committer) recordDerived(ctx context.Context, s stretch, next *lineage.Checkpoint) error {
	before := c.log.Head().Derivation
	if s.derived == nil {
		next.Derivation = before.Unchanged()
		return nil
	}
	now := s.derived.Derivation
	into, _, _ := tablesOf(s.derived.derives)
	for _, table := range into {
		if _, changed := next.Changes[table]; changed {
			edit(next, table, func(change *lineage.Change) { change.Derived = true })
		}
	}
	content, digest := encodeDerives(s.derived.derives)
	if s.fromSource {
		if now.Since, now.Mixed = before.Since, before.Mixed || digest != before.Derives.SHA256; before.Since == 0 {
			// Events that came before are in no derived table until it is reprocessed.
			now.Since, now.Mixed = next.Number, c.tables.hadEvents(s.derived.derives, next)
		}
	}
	if digest == before.Derives.SHA256 {
		now.Derives = before.Derives
	} else if now.Derives = (lake.File{}); digest != "" {
		if err := c.worker.retry(ctx, func() (err error) {
			now.Derives, err = c.worker.Lake.Put(c.worker.stagedPath("state", c.owner.Epoch, next.Number)+".derives.json", content)
			return err
		}); err != nil {
			return err
		}
	}
	next.Derivation, c.deriving.wanted = now, s.derived.wanted
	return nil
}

// hadEvents reports whether a table of events was there before a checkpoint.
func (t *tables) hadEvents(derives []stateful.Derive, next *lineage.Checkpoint) bool {
	_, from, _ := tablesOf(derives)
	return slices.ContainsFunc(from, func(table cdc.TableName) bool { return t.schemas[table] != nil && !next.Changes[table].Reset })
}

// loggedDerived follows a checkpoint's append.
func (c *committer) loggedDerived(head *lineage.Checkpoint) {
	if c.deriving.state != nil {
		c.deriving.state.Logged(head.Derivation.State)
	}
}

// parked returns the derived tables whose steps do not fit, and not those that only wait for a lookup table.
func (c *committer) parked() (tables []TableStatus) {
	for _, open := range c.incidents.Open {
		if open.Kind == lineage.TablePaused && open.Severity == lineage.Critical && c.log.Head().Derivation.Record.Tables[open.Table].Paused != "" {
			tables = append(tables, TableStatus{Name: open.Table, Condition: conditionPaused, Cause: open.Cause})
		}
	}
	return tables
}

// journalled reports whether the dead letters of a stage are of events that the journal has too.
func journalled(stage string) bool {
	return cdc.IsStep(stage) || stage == stateful.StageDerive || stage == stateful.StageLate
}

// canFeed reports whether the lake has all of a table's rows as of the head.
func (c *committer) canFeed(table cdc.TableName) bool {
	state := c.tables.states[table]
	return c.tables.schemas[table] != nil && state == lineage.TableState{Cursor: state.Cursor, Mend: state.Mend, Warmup: state.Warmup}
}

// feedDue reports whether a new session would give the engine a lookup table that it lacks.
func (c *committer) feedDue() bool { return slices.ContainsFunc(c.deriving.wanted, c.canFeed) }

// feed gives an engine a snapshot of a lookup table in place of its copy.
func (c *committer) feed(ctx context.Context, engine *stateful.Engine, table cdc.TableName, snapshot int64, schema *cdc.Schema) error {
	return engine.Load(table, schema, func(take func(*cdc.Batch) error) error {
		return c.worker.Lake.Rows(ctx, table, snapshot, schema, func(rows *cdc.Batch) error {
			if err := take(rows); err != nil {
				return err
			}
			return c.keepLease(ctx)
		})
	})
}

// whileLeased renews the lease until a long task has ended, which must not use the committer.
func (c *committer) whileLeased(ctx context.Context, task func(context.Context) error) (taskErr, commitErr error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- task(running) }()
	ticks := time.NewTicker(c.worker.renewAfter())
	defer ticks.Stop()
	for {
		select {
		case err := <-done:
			return err, nil
		case <-ticks.C:
			if err := c.keepLease(ctx); err != nil {
				stop()
				return <-done, err
			}
		}
	}
}
