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
	for parent, feed := range a.survey.parents {
		if a.holdings[feed] != nil || !a.stale(feed) {
			parents = append(parents, parent)
		}
	}
	r := &reader{pass: pass{attempt: a}, begun: map[string]bool{}}
	return r.run(ctx, r, a.survey.sources, parents)
}

func (r *reader) Decide(d cdc.Decision) {
	switch {
	case r.ended:
	case d.Table == r.feed.name && d.Kind == cdc.ReadBegan && !r.begun[d.Shard]:
		if r.begun[d.Shard] = true; !sameShape(d.Schema, r.feed.schema) {
			r.upset(r.feed.name, "its columns in the source are not those of the lake")
		}
	case d.Table == r.feed.name && d.Kind == cdc.ReadEnded:
		r.ended = len(r.begun) == len(r.survey.sources)
	default:
		r.check(d)
	}
}

// Append leaves out what follows the exact position at which a table without a key is read.
func (r *reader) Append(ctx context.Context, changes *cdc.Batch) error {
	if changes.Table != r.feed.name || !r.tally.keyed() && len(r.begun) > 0 {
		return nil
	}
	return r.tallyChanges(ctx, changes)
}

func (r *reader) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	if rows.Table != r.feed.name {
		return nil, nil
	}
	made, err := r.made(ctx, rows)
	if err != nil {
		return nil, r.endAt(ctx, err)
	}
	chunk, err := r.tally.addChunk(ctx, made)
	return chunk, r.endAt(ctx, err)
}

func (r *reader) Report(table cdc.TableName, progress cdc.ReadProgress) {
	if table == r.feed.name && r.Progress != nil {
		r.Progress(r.table, progress)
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
