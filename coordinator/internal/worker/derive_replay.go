package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// start is where a replay of the derives begins: at a savepoint, or with no state.
type start struct {
	first uint64
	saved lineage.Savepoint
	// eventless makes only the state that needs no event, and leaves the rows alone.
	eventless bool
}

// rederiving passes the journal through a version's steps and derives, a checkpoint at a time.
// It has a replay of its own, for the rows and dead letters that the engine makes.
type rederiving struct {
	*gathering
	start
	logic         Logic
	derives       []stateful.Derive
	from, lookups []cdc.TableName
	engine        *stateful.Engine
	state         *lake.State

	// inputs are the tables of the journal that reach the derives, and schemas has those of all the lake's.
	inputs  map[cdc.TableName]input
	schemas map[cdc.TableName]*cdc.Schema
	// wanted has the lookup tables whose rows the journal lacks, and otherwise those whose snapshots other steps made.
	wanted, otherwise map[cdc.TableName]bool
	// approximate has those that events had to be joined to as of another checkpoint.
	approximate []cdc.TableName
	// bases has the snapshot that each derived table builds on, or 0.
	bases map[cdc.TableName]int64
	// pauses has the decisions about those that are paused, which the engine makes only once.
	pauses []cdc.Decision
	// then are the derives of the checkpoint at hand, which thenFile holds.
	then     []stateful.Derive
	thenFile lake.File
	// thenState is the source's at the last events, and the replay's exposed has the tables of which those must not be used.
	thenState lake.File
	result    lineage.Derivation

	// at is the checkpoint at hand, and lacks has the first that each table's base lacks.
	at    uint64
	lacks map[cdc.TableName]uint64
	// judged has the first checkpoint of each table that the order has judged afresh, and back is the handover's.
	judged map[cdc.TableName]uint64
	back   bool
	// unfixed makes a fixed table's rows until the onset, which is then nil.
	unfixed input
	onset   *mailbox.Onset
}

// replayDerives returns an order's stretch with the derived tables made again, or a refusal if the journal is not enough.
func (c *committer) replayDerives(ctx context.Context, h handover, from start, made stretch, had []stateful.Derive) (again stretch, err error) {
	err = c.worker.retry(ctx, func() error {
		r := &replay{committer: c, version: h.version, runs: map[cdc.TableName]*run{}}
		d := &rederiving{gathering: r.newGathering(), start: from, logic: h.logic, derives: h.logic.Derives, wanted: map[cdc.TableName]bool{}}
		defer d.book.Close()
		d.lacks, d.judged, d.back = map[cdc.TableName]uint64{}, made.replays, h.back
		err := d.findInputs(made)
		if err == nil && made.backdated {
			err = d.findUnfixed(h)
		}
		if err == nil {
			err = d.begin(ctx)
		}
		if err == nil {
			err = d.walk(ctx)
		}
		if err == nil {
			again, err = d.finish(ctx, made, had)
		}
		if err != nil {
			r.discard()
		}
		return lasting(err)
	})
	return again, err
}

func gapf(format string, values ...any) error {
	return refuse(fmt.Sprintf(format, values...), "")
}

// begin puts the state and the tables back.
func (d *rederiving) begin(ctx context.Context) (err error) {
	into, _, _ := tablesOf(d.derives)
	d.bases, d.result = map[cdc.TableName]int64{}, lineage.Derivation{Since: d.first}
	if d.eventless {
		d.result.Since, d.result.Mixed = max(d.log.Head().Derivation.Since, 1), true
	} else if d.saved.Name != "" {
		if err := d.goBack(ctx, into); err != nil {
			return err
		}
	}
	for _, table := range into {
		if !d.eventless {
			d.runs[table] = &run{first: d.first, whole: d.bases[table] == 0}
		}
	}
	if d.state, err = d.openState(); err != nil {
		return err
	}
	branchErr, commitErr := d.whileLeased(ctx, func(ctx context.Context) error { return d.state.Branch(ctx, d.result.State) })
	if err := errors.Join(commitErr, branchErr); err != nil {
		return err
	}
	if d.engine, err = stateful.New(d.derives, d.state, d, time.Now); err != nil {
		return err
	}
	d.introduce(d.engine, d.derives, d.schemas)
	for _, table := range slices.Concat(d.engine.Missing(), d.result.Outdated) {
		d.wanted[table] = slices.Contains(d.lookups, table)
	}
	return d.chooseRemade(ctx)
}

func (d *rederiving) goBack(ctx context.Context, into []cdc.TableName) error {
	at, err := d.log.At(ctx, d.saved.Checkpoint)
	if err != nil {
		return err
	}
	schemas, err := d.journal.Schemas(at)
	if err != nil {
		return err
	}
	// Tables that were held then go on from an earlier state.
	from, err := d.log.At(ctx, d.first-1)
	if err != nil {
		return err
	}
	if from.Derivation.Since != 0 {
		_, digest := encodeDerives(d.derives)
		d.result = from.Derivation.Unchanged()
		d.result.Mixed = d.result.Mixed || digest != from.Derivation.Derives.SHA256
	}
	for _, table := range into {
		if schemas[table] == nil || at.Derivation.Since == 0 {
			continue
		}
		ids, err := d.snapshotsOf(ctx, d.saved, []cdc.TableName{table})
		switch {
		case err != nil:
			return err
		case ids == nil && from.Derivation.Since == 0:
			continue
		case ids == nil:
			return gapf("savepoint %s has no snapshot of %s", d.saved.Name, table)
		}
		d.bases[table], d.schemas[table], d.lacks[table] = ids[0], schemas[table], d.saved.Lacks(table)
	}
	return nil
}

// Decide keeps only the schemas and the pauses that last, since readers see one commit.
func (d *rederiving) Decide(decision cdc.Decision) {
	if decision.Kind == stateful.DerivePaused || decision.Kind == stateful.DeriveResumed {
		d.pauses = slices.DeleteFunc(d.pauses, func(earlier cdc.Decision) bool { return earlier.Table == decision.Table })
	}
	if decision.Kind == stateful.DerivePaused {
		d.pauses = append(d.pauses, decision)
	}
	if decision.Schema != nil {
		d.schemas[decision.Table] = decision.Schema
	}
	if decision.Kind == cdc.TableCreated && d.at >= d.lacks[decision.Table] {
		d.bases[decision.Table] = 0
	}
}

func (d *rederiving) Append(ctx context.Context, rows *cdc.Batch) error {
	if rows.Table == cdc.DeadLetterTable() {
		return d.holdLetters(ctx, cdc.ReadDeadLetters(rows))
	}
	if d.at < d.lacks[rows.Table] {
		return nil
	}
	if held := d.batches[rows.Table]; len(held) > 0 && !held[0].Schema.Equal(rows.Schema) {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	return d.hold(ctx, rows)
}

// finish returns the order's stretch with the result in it.
func (d *rederiving) finish(ctx context.Context, made stretch, had []stateful.Derive) (_ stretch, err error) {
	if _, err := d.settleChosen(ctx, cdc.Reprocessed, "version "+d.version+" has made its table again"); err != nil {
		return made, err
	}
	if err := d.flush(ctx); err != nil {
		return made, err
	}
	if d.result.State, err = d.state.Seal(ctx); err != nil {
		return made, err
	}
	maps.DeleteFunc(d.wanted, func(_ cdc.TableName, wanted bool) bool { return !wanted })
	d.result.Outdated = slices.SortedFunc(maps.Keys(d.wanted), cdc.TableName.Compare)
	made.derived = &derived{Derivation: d.result.Unchanged(), derives: d.derives}
	made.chunks, made.decisions = append(made.chunks, d.made.chunks...), append(made.decisions, d.retired(had, d.derives)...)
	if made.replayed == nil {
		made.replayed = map[cdc.TableName]int64{}
	}
	if made.replays == nil {
		made.replays = map[cdc.TableName]uint64{}
	}
	if made.settling.settled == nil {
		made.settling.settled = letters.Counts{}
	}
	made.settling.settled.Add(d.made.settling.settled)
	for _, table := range slices.SortedFunc(maps.Keys(d.bases), cdc.TableName.Compare) {
		decision := cdc.Decision{Kind: cdc.TableCreated, Table: table, Schema: d.schemas[table], Cause: fmt.Sprintf("it is made again from the journal, from checkpoint %d on", d.first)}
		if d.eventless && d.committer.tables.schemas[table] != nil {
			decision.Kind, decision.Cause = cdc.TableAltered, "its state starts afresh"
		} else if made.replayed[table] = d.bases[table]; d.bases[table] != 0 {
			decision.Kind, decision.Cause = cdc.TableReplayed, fmt.Sprintf("from snapshot %d and the journal", d.bases[table])
		}
		if made.decisions = append(made.decisions, decision); !d.eventless {
			made.replays[table] = max(d.first, d.lacks[table])
		}
	}
	made.decisions = append(made.decisions, d.pauses...)
	for _, table := range sortedOnce(d.approximate) {
		made.decisions = append(made.decisions, cdc.Decision{
			Kind: cdc.StateCarried, Table: table, Cause: "the copy for lookups: the lake no longer has each state of it, so some events were joined to another than at first",
		})
	}
	return made, nil
}
