package worker

import (
	"context"
	"fmt"
	"math"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// replayBytes bounds the rows that wait to be stored together, since a journal has many small segments.
const replayBytes = 32 << 20

// finish passes the journal through the steps, and returns the stretch that shows the result.
func (r *replay) finish(ctx context.Context) (_ stretch, err error) {
	first := uint64(math.MaxUint64)
	for _, table := range r.runs {
		first = min(first, table.first)
	}
	gathered := r.newGathering()
	defer gathered.book.Close()
	if err := gathered.chooseRemade(ctx); err != nil {
		return stretch{}, err
	}
	for events, err := range r.journal.Stretches(ctx, first) {
		if table := r.runs[events.Table]; err == nil && table != nil && events.Checkpoint >= table.first {
			err = gathered.add(ctx, table, events)
		}
		if err != nil {
			return stretch{}, err
		}
	}
	for _, table := range r.runs {
		if err := gathered.changeOver(ctx, table); err != nil {
			return stretch{}, err
		}
	}
	r.noteStarts()
	if _, err := gathered.settleChosen(ctx, cdc.Reprocessed, "version "+r.version+" has made its table again"); err != nil {
		return stretch{}, err
	}
	if err := gathered.flush(ctx); err != nil {
		return stretch{}, err
	}
	var decisions []cdc.Decision
	r.made.Bookmark = r.bookmark
	if r.made.Bookmark.Steps, decisions, err = r.rebuild.Finish(); err != nil {
		return stretch{}, err
	}
	for i, decision := range decisions {
		if decision.Kind == cdc.TableReplayed {
			decisions[i].Cause = fmt.Sprintf("from snapshot %d and the journal", r.made.replayed[decision.Table])
		}
	}
	r.made.decisions = append(decisions, r.made.decisions...)
	return r.made, nil
}

// gathering holds replayed rows until they are worth a file.
type gathering struct {
	*replay
	batches map[cdc.TableName][]*cdc.Batch
	bytes   int64
	// checkpoint stamps all rows alike, so that no outcome settles a letter which is made beside it.
	checkpoint uint64
	// book has the dead letters that are to be settled.
	book *letters.Book
}

func (r *replay) newGathering() *gathering {
	return &gathering{replay: r, batches: map[cdc.TableName][]*cdc.Batch{}, checkpoint: r.log.Head().Number + 1, book: r.openBook()}
}

func (g *gathering) add(ctx context.Context, table *run, events lineage.Stretch) error {
	for _, segment := range events.Segments {
		batch, err := g.rebuild.Revised(ctx, table.Table, events.Schema, func(schema *cdc.Schema) (*cdc.Batch, error) {
			return g.worker.Lake.Replay(ctx, table.Name, schema, segment)
		})
		if err == nil {
			err = g.pass(ctx, table, events, batch)
		}
		if err != nil {
			return err
		}
	}
	return g.keepLease(ctx)
}

func (g *gathering) make(ctx context.Context, table *run, events lineage.Stretch, batch *cdc.Batch) error {
	if batch.After.Len()+batch.Before.Len() == 0 {
		return nil
	}
	made, failed, err := g.rebuild.Make(ctx, batch)
	g.made.remade = g.made.remade.Plus(cdc.Counts{Rows: int64(batch.After.Len()), DeadLetters: int64(len(failed))})
	if err == nil && events.Version == g.version {
		failed, err = g.withoutOpen(failed)
	}
	if err == nil {
		err = g.hold(ctx, table.lacked(made, events.Checkpoint)...)
	}
	if err == nil {
		err = g.holdLetters(ctx, failed)
	}
	return err
}

// withoutOpen leaves out the letters that the version has made once already and that are still open, which they stay.
func (g *gathering) withoutOpen(failed []cdc.DeadLetter) (fresh []cdc.DeadLetter, err error) {
	if len(failed) == 0 {
		return nil, nil
	}
	for _, letter := range cdc.ReadDeadLetters(cdc.DeadLetters(failed)) {
		open, err := g.book.Spare(letter.ID)
		if err != nil {
			return nil, err
		} else if !open {
			fresh = append(fresh, letter)
		}
	}
	return fresh, nil
}

func (g *gathering) holdLetters(ctx context.Context, all []cdc.DeadLetter) error {
	if len(all) == 0 {
		return nil
	}
	rows := cdc.DeadLetters(all)
	rows.Table = lineage.DeadLetterTable(g.worker.Pipeline)
	return g.hold(ctx, rows)
}

func (g *gathering) hold(ctx context.Context, made ...*cdc.Batch) error {
	for _, rows := range made {
		if err := g.watch(ctx, rows); err != nil {
			return err
		}
		g.batches[rows.Table], g.bytes = append(g.batches[rows.Table], rows), g.bytes+batchBytes(rows)
	}
	if g.bytes < replayBytes {
		return nil
	}
	return g.flush(ctx)
}

// flush stores the rows as chunks, which are no part of the journal and go once they are published.
func (g *gathering) flush(ctx context.Context) error {
	for table, batches := range g.batches {
		rows, err := cdc.Concatenate(batches)
		if err != nil {
			return err
		}
		at := lake.Staging{Path: g.worker.stagedPath("chunks", g.owner.Epoch, g.checkpoint), Checkpoint: g.checkpoint, Version: g.version, Derived: true}
		segment, err := g.worker.Lake.Stage(rows, at)
		if err != nil {
			return err
		}
		g.made.chunks = append(g.made.chunks, &staged{table: table, segment: segment, letters: letters.Count(rows)})
	}
	clear(g.batches)
	g.bytes = 0
	return ctx.Err()
}

// discard deletes what a failed replay has stored.
func (r *replay) discard() {
	for _, chunk := range r.made.chunks {
		for _, file := range chunk.segment.Files() {
			_ = r.worker.Lake.Remove(file) // The next epoch removes it otherwise.
		}
	}
}
