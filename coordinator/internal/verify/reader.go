package verify

import (
	"context"

	"github.com/weir/weir/cdc"
)

// reader is the pass that reads the table's rows from the source.
type reader struct {
	pass
	// begun has the shards whose read has begun, or "" for a table without any.
	begun map[string]bool
	ended bool
}

func (a *attempt) read(ctx context.Context) error {
	// With their definitions at hand, the parents' cascades do not start the read over.
	var parents []cdc.TableName
	for parent, inLake := range a.survey.parents {
		if a.holdings[inLake] != nil || a.base.log.Head().Tables[inLake].Stale.Cause == "" {
			parents = append(parents, parent)
		}
	}
	r := &reader{pass: pass{attempt: a}, begun: map[string]bool{}}
	return r.run(ctx, r, a.survey.feeds, parents)
}

func (r *reader) Decide(d cdc.Decision) {
	switch {
	case r.ended:
	case d.Table == r.table && d.Kind == cdc.ReadBegan && !r.begun[d.Shard]:
		if r.begun[d.Shard] = true; !sameShape(d.Schema, r.held.schema) {
			r.upset(r.table, "its columns in the source are not those of the lake")
		}
	case d.Table == r.table && d.Kind == cdc.ReadEnded:
		r.ended = len(r.begun) == len(r.survey.feeds)
	default:
		r.check(d)
	}
}

// Append leaves out what follows the exact position at which a table without a key is read.
func (r *reader) Append(ctx context.Context, changes *cdc.Batch) error {
	if changes.Table != r.table || !r.tally.keyed() && len(r.begun) > 0 {
		return nil
	}
	if err := r.fits(changes); err != nil {
		return err
	}
	return r.tally.addChanges(ctx, changes)
}

func (r *reader) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	if rows.Table != r.table {
		return nil, nil
	}
	if err := r.fits(rows); err != nil {
		return nil, err
	}
	chunk, err := r.tally.addChunk(ctx, rows)
	if err != nil && ctx.Err() == nil {
		r.stop(err) // The source would try again for ever.
	}
	return chunk, err
}

func (r *reader) Report(table cdc.TableName, progress cdc.ReadProgress) {
	if table == r.table && r.Progress != nil {
		r.Progress(table, progress)
	}
}

func (r *reader) Cut(_ context.Context, cut cdc.Cut) error {
	for _, chunk := range cut.Chunks {
		if number, ours := chunk.(int); ours {
			r.tally.count(number)
		}
	}
	if r.ended {
		r.readUntil = cut.Bookmark.Position
		return errPassOver
	}
	return nil
}
