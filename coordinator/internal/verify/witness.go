package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
)

// maxOvertime bounds the wait, past the end of the read, for a cut at which nothing is in doubt.
const maxOvertime = 5 * time.Minute

// witness is the pass that follows the table, live, from the baseline to past the end
// of its read. The reader cannot do that: once a read is asked for, the source leaves
// to it, without a word, whatever the binlog does not spell out.
type witness struct {
	pass
	spools map[cdc.TableName]*spool
	// pastRead is when a cut first came at or after the end of the read.
	pastRead time.Time
}

func (a *attempt) witness(ctx context.Context) error {
	if a.parentDoubt != nil {
		return a.parentDoubt
	}
	w := &witness{pass: pass{attempt: a}, spools: map[cdc.TableName]*spool{}}
	defer func() {
		for _, s := range w.spools {
			_ = s.file.Close() // Nothing in it is needed.
		}
	}()
	return w.run(ctx, w, nil, slices.AppendSeq(slices.Clone(a.survey.sources), maps.Keys(a.survey.parents)))
}

func (w *witness) Decide(d cdc.Decision) { w.check(d) }

func (w *witness) Append(ctx context.Context, changes *cdc.Batch) (err error) {
	if changes.Table == w.feed.name && w.tally.keyed() {
		if err := w.tallyChanges(ctx, changes); err != nil {
			return err
		}
	}
	if changes.After.Len() == 0 || w.holdings[changes.Table] == nil {
		return nil
	}
	if w.spools[changes.Table] == nil {
		s, err := newSpool(w.Scratch, changes.Schema)
		if err != nil {
			return err
		}
		w.spools[changes.Table] = s
	}
	return w.spools[changes.Table].add(changes)
}

func (w *witness) Cut(_ context.Context, cut cdc.Cut) error {
	if cut.CaughtUp {
		return errPassOver
	}
	if !w.pastRead.IsZero() && time.Since(w.pastRead) > maxOvertime {
		return &doubtError{cause: "its rows keep having to be looked up, faster than the binlog can be followed", remedy: "try again when fewer are written"}
	}
	if w.pastRead.IsZero() && reaches(cut.Bookmark.Position, w.readUntil) {
		w.pastRead = time.Now()
	}
	return nil
}

func reaches(position, goal cdc.Position) bool {
	for server, own := range goal.Parts {
		if !reaches(position.Parts[server], own) {
			return false
		}
	}
	if len(goal.Parts) > 0 {
		return true
	}
	if goal.ByGTID {
		reached, err := mysql.Contains(position, goal.GTIDs)
		return err == nil && reached
	}
	return position.Server == goal.Server &&
		cmp.Or(cmp.Compare(len(position.File), len(goal.File)), cmp.Compare(position.File, goal.File), cmp.Compare(position.Offset, goal.Offset)) >= 0
}

func (w *witness) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	held := w.holdings[table]
	if !w.pastRead.IsZero() {
		return nil // Later cascades do not matter, and following them may never come to rest.
	} else if held == nil || !w.feed.recalls(table, schema) {
		return cdc.ErrUnavailable
	}
	visitAfter := func(rows *cdc.Batch) error {
		if rows.After.Len() == 0 {
			return nil
		}
		return visit(&cdc.Batch{Table: table, Schema: schema, After: rows.After})
	}
	if err := held.rows(ctx, schema, visitAfter); err != nil {
		return err
	}
	if err := held.changes(ctx, schema, visitAfter); err != nil || w.spools[table] == nil {
		return err
	}
	return w.spools[table].each(schema, visitAfter)
}
