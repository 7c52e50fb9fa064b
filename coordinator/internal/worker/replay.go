package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/inspect"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// replay has one version make tables again, from the journal where that has all it takes,
// and otherwise by a re-read. It changes nothing until its stretch is committed.
type replay struct {
	*committer
	rebuild *transform.Rebuild
	version string
	runs    map[cdc.TableName]*run
	// exposed are the tables whose journal holds values that the version conceals.
	exposed []cdc.TableName
	made    stretch
	// inspector is nil without declared contracts.
	inspector *inspect.Inspector
}

// run is the part of the journal that makes one table.
type run struct {
	transform.Table
	// first is its first checkpoint, and whole says that the table had no rows before that.
	first uint64
	whole bool
	// gap says why the journal does not have all that has happened since, or is empty.
	gap string
	// since has, for the tables that it fills, the first checkpoint that their snapshots lack.
	since map[cdc.TableName]uint64
	// turn is set until other steps have taken over.
	turn *turn
}

// lasting keeps a retry from waiting for files that are gone.
func lasting(err error) error {
	if errors.Is(err, lake.ErrDamaged) || errors.Is(err, cdc.ErrUnavailable) {
		return refusal{&cdc.Problem{Cause: err.Error(), Permanent: true, Err: err}}
	}
	return err
}

// replayWith tries once with the journal, and then without one that turns out to be damaged.
func (c *committer) replayWith(ctx context.Context, version string, logic Logic, plan func(r *replay, gap string) error) (made stretch, err error) {
	exposed, err := logic.exposed(c.bookmark)
	if err != nil {
		return made, refusal{err}
	}
	for _, gap := range []string{"", "the journal cannot be read"} {
		err = c.worker.retry(ctx, func() (err error) {
			r := &replay{committer: c, version: version, exposed: exposed, runs: map[cdc.TableName]*run{}, made: stretch{replayed: map[cdc.TableName]int64{}}}
			if r.rebuild, err = transform.NewRebuild(logic.Steps, c.bookmark.Steps); err == nil {
				err = plan(r, gap)
			}
			if err == nil {
				made, err = r.finishInspected(ctx, logic.Steps)
			}
			if err != nil {
				r.discard()
			}
			return lasting(err)
		})
		if errors.As(err, new(unfixable)) {
			return made, refusal{err}
		}
		if !errors.As(err, new(refusal)) {
			break
		}
	}
	return made, err
}

// reprocess makes again each table that has rows of other steps, or each table at all.
func (c *committer) reprocess(ctx context.Context, version string, logic Logic, all bool) (stretch, error) {
	return c.replayWith(ctx, version, logic, func(r *replay, gap string) error {
		for _, table := range r.rebuild.Tables() {
			if all || table.Outdated {
				r.runs[table.Name] = &run{Table: table, gap: gap}
			}
		}
		if err := r.survey(ctx, c.log.Head().Kept.Journal, gap); err != nil {
			return err
		}
		for _, table := range r.tables() {
			r.startAfresh(table, "its rows are reprocessed")
		}
		return nil
	})
}

// rewind makes again each table whose steps have changed since a savepoint, or each table at all.
func (c *committer) rewind(ctx context.Context, version string, logic Logic, saved lineage.Savepoint, all bool) (stretch, error) {
	if err := c.admitSplit(ctx, logic, all); err != nil {
		return stretch{}, err
	}
	if saved.Name == "" || saved.First() < c.log.Head().Kept.Journal {
		return c.reprocess(ctx, version, logic, all)
	}
	return c.replayWith(ctx, version, logic, func(r *replay, gap string) error {
		earlier, then, err := r.stateAt(ctx, saved, logic.Steps, gap)
		if err != nil {
			return err
		}
		r.rebuild.RecallNames(earlier)
		for _, table := range r.rebuild.Tables() {
			if was, existed := then[table.Name]; all || existed && was.Shape != table.Shape || (!existed || was.Outdated != table.Outdated) && table.Outdated {
				r.runs[table.Name] = &run{Table: table, gap: gap}
				r.runs[table.Name].standOn(saved, was.Into)
			}
		}
		if err := r.survey(ctx, saved.First(), gap); err != nil {
			return err
		}
		for _, table := range r.tables() {
			snapshots, err := r.snapshotsOf(ctx, saved, then[table.Name].Into)
			if err != nil {
				return err
			}
			if table.whole || table.gap != "" || snapshots == nil || !r.rebuild.Rewind(table.Name, earlier) {
				r.startAfresh(table, fmt.Sprintf("it goes back to version %s", version))
				continue
			}
			for i, filled := range then[table.Name].Into {
				r.made.replayed[filled] = snapshots[i]
			}
		}
		return nil
	})
}

func (r *replay) stateAt(ctx context.Context, saved lineage.Savepoint, steps transform.Program, gap string) (*transform.Rebuild, map[cdc.TableName]transform.Table, error) {
	var state []byte
	if gap == "" {
		at, err := r.log.At(ctx, saved.Checkpoint)
		if err == nil {
			state, err = r.load(at.StepsState)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	earlier, err := transform.NewRebuild(steps, state)
	if err != nil {
		return nil, nil, err
	}
	tables := map[cdc.TableName]transform.Table{}
	for _, table := range earlier.Tables() {
		tables[table.Name] = table
	}
	return earlier, tables, nil
}

// snapshotsOf returns a savepoint's snapshots of some tables, or nil unless the lake has each.
func (r *replay) snapshotsOf(ctx context.Context, saved lineage.Savepoint, tables []cdc.TableName) (ids []int64, err error) {
	for _, table := range tables {
		i, found := slices.BinarySearchFunc(saved.Tables, table, func(s lineage.SavedTable, name cdc.TableName) int { return s.Name.Compare(name) })
		if !found || saved.Tables[i].Snapshot == 0 {
			return nil, nil
		}
		if _, err := r.worker.Lake.SnapshotByID(ctx, table, saved.Tables[i].Snapshot); outOfReach(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		ids = append(ids, saved.Tables[i].Snapshot)
	}
	return ids, nil
}

func (r *replay) tables() (runs []*run) {
	for _, table := range r.runs {
		runs = append(runs, table)
	}
	slices.SortFunc(runs, func(a, b *run) int { return a.Name.Compare(b.Name) })
	return runs
}

// survey finds out what the journal has of each table, unless it is known to have a gap.
func (r *replay) survey(ctx context.Context, first uint64, gap string) error {
	if gap != "" || len(r.runs) == 0 {
		return nil
	}
	for events, err := range r.journal.Stretches(ctx, first) {
		if err != nil {
			return err
		}
		if table := r.runs[events.Table]; table != nil && events.Checkpoint >= table.first {
			if table.follow(events); len(events.Segments) > 0 && r.rebuild.Misreads(table.Table, events.Schema) {
				table.gap = "a field that its steps use has had another type"
			}
		}
	}
	for _, table := range r.runs {
		if until := r.log.Head().Split.SharedUntil; r.crew.Shared() || until != 0 && table.first <= until {
			table.gap = "other tasks have written rows of it, which this journal lacks"
		}
	}
	for _, name := range r.exposed {
		if table := r.runs[name]; table != nil {
			table.gap = "the journal holds values that its rules now conceal"
		}
	}
	return nil
}

func (t *run) follow(events lineage.Stretch) {
	keepsDeleted := events.Schema.Index(cdc.DeletedColumn) >= 0
	if events.Reset {
		t.first, t.whole, t.gap = events.Checkpoint, true, ""
	}
	switch {
	case events.Read, events.Reset && events.Schema.Partial:
		t.gap = "it was read from the source, and the journal does not keep those rows"
	case events.Repeats >= max(t.first, 1) && events.Schema.AppendOnly:
		t.gap = "the journal has the records twice that a step failed on and that were replayed"
	case len(events.ResetShards) > 0, events.Reset && keepsDeleted:
		t.gap = "some of its rows were removed wholesale"
	case !slices.Equal(events.Schema.Key, t.Schema.Key):
		t.gap = "its key has changed"
	}
}

// startAfresh has a table made from nothing, or else read again.
func (r *replay) startAfresh(table *run, cause string) {
	switch {
	case table.gap != "":
	case !table.Live:
		table.gap = "it is not live"
	case !table.whole:
		table.gap = "its rows are older than the journal"
	case r.rebuild.Restart(table.Name, table.Schema) == nil:
		for _, made := range r.rebuild.Tables() {
			for i := 0; made.Name == table.Name && i < len(made.Into); i++ {
				r.made.replayed[made.Into[i]] = 0
			}
		}
		return
	default:
		table.gap = "the steps do not fit it"
	}
	if delete(r.runs, table.Name); !r.rebuild.Reread(table.Name, cause+", and "+table.gap) {
		r.made.decisions = append(r.made.decisions, cdc.Decision{
			Kind: cdc.ChangeIgnored, Table: table.Name, Cause: "its rows stay as earlier steps made them: " + table.gap + ", and it cannot be read again",
		})
	}
}
