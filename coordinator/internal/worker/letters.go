package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// settling is what a stretch does to earlier dead letters.
type settling struct {
	settled letters.Counts
	again   repeated
	repeats map[cdc.TableName]uint64
	// progress, if set, is that of the request which it is part of.
	progress *lineage.Settlement
}

// repeated counts the records of a stretch that were dead letters before, and those that are again.
type repeated struct{ records, letters int64 }

func (c *committer) recordLetters(s stretch, next *lineage.Checkpoint) {
	if c.worker.isGuest() {
		return // The lead counts them when it collects them.
	}
	counts := letters.Counts{}
	for _, item := range slices.Concat(s.chunks, s.segments) {
		counts.Add(item.letters)
	}
	counts.Add(s.settling.settled)
	next.Letters, c.settlement = counts.Sorted(), cmp.Or(s.settling.progress, c.settlement)
	next.Settlement = c.settlement
	if c.settlement != nil && slices.ContainsFunc(next.Requests, c.settles) {
		c.settlement = nil
	}
	if next.Repeats = s.settling.repeats; c.trial.Trial != nil {
		// They were failing before the version came.
		c.trial.DeadLetters -= s.settling.again.letters
		if (c.worker.Steps.Stream || c.worker.Steps.Several) && s.fromSource {
			c.trial.countRecords(next, c.incidents.After(next), s.settling.again)
		}
	}
}

func (c *committer) settles(request lineage.Request) bool { return request.ID == c.settlement.Request }

func (c *committer) openBook() *letters.Book {
	w := c.worker
	return letters.Open(letters.Shelf{Lake: w.Lake, Log: c.log.Copy(), Pipeline: w.Pipeline}, w.Scratch)
}

func describeSettlement(s lineage.Settlement) string {
	var parts []string
	for _, fate := range slices.Sorted(maps.Keys(s.Fates)) {
		parts = append(parts, fmt.Sprintf("%d %s", s.Fates[fate], fate))
	}
	return cmp.Or(strings.Join(parts, ", "), "none was open")
}

// discardLetters settles the open letters of a selection in one checkpoint.
func (c *committer) discardLetters(ctx context.Context, letter mailbox.Letter) error {
	var made stretch
	err := c.worker.retry(ctx, func() (err error) {
		r := &replay{committer: c, version: c.version.ID}
		if err = r.discardChosen(ctx, letter); err != nil {
			r.discard()
		}
		made = r.made
		return lasting(err)
	})
	if err != nil {
		return err
	}
	made.Bookmark = c.bookmark
	c.decide(cdc.Decision{Kind: cdc.LettersSettled, Cause: askedBy(letter, "discarded dead letters") + ": " + describeSettlement(*made.settling.progress)})
	return c.commitOrder(ctx, letter, made)
}

func (r *replay) discardChosen(ctx context.Context, letter mailbox.Letter) error {
	chosen := letter.Order.Letters
	g, matches := r.newGathering(), chosen.Matcher()
	defer g.book.Close()
	if err := g.book.Each(ctx, 0, func(row letters.Row) error {
		if row.Outcome != "" || !matches(row) {
			return nil
		}
		return g.choose(ctx, row)
	}); err != nil {
		return err
	}
	count, err := g.settleChosen(ctx, cdc.Discarded, askedBy(letter, "discarded it"))
	r.made.settling.progress = &lineage.Settlement{Request: letter.ID, Fates: map[cdc.Fate]int64{}}
	if count > 0 {
		r.made.settling.progress.Fates[cdc.Discarded] = count
	}
	for _, open := range r.incidents.Letters {
		// That also forgets the letters of a table that somebody has dropped.
		if len(chosen.IDs) == 0 && cmp.Or(chosen.Table, open.Table) == open.Table {
			r.made.settling.settled[open.LetterGroup] = lineage.LetterCount{LetterGroup: open.LetterGroup, Settled: open.Count}
		}
	}
	return cmp.Or(err, g.flush(ctx))
}

func (g *gathering) choose(ctx context.Context, row letters.Row) error {
	if err := g.book.Choose(row); err != nil {
		return err
	}
	return g.keepLease(ctx)
}

// settleChosen gives the book's chosen letters their outcome, and counts them.
func (g *gathering) settleChosen(ctx context.Context, fate cdc.Fate, why string) (count int64, err error) {
	g.made.settling.settled = letters.Counts{}
	for {
		entries, err := g.book.Take()
		if err != nil || len(entries) == 0 {
			return count, err
		}
		outcomes := make([]cdc.DeadLetter, len(entries))
		for i, entry := range entries {
			outcomes[i] = g.made.settling.settled.Settle(entry, fate, why)
		}
		count += int64(len(entries))
		if err := g.holdLetters(ctx, outcomes); err != nil {
			return count, err
		}
		if err := g.keepLease(ctx); err != nil {
			return count, err
		}
	}
}

// chooseRemade finds the letters of the events that are about to pass the steps again. Each becomes a row
// or a new letter, and replaying it afterwards would double it. Those that a reprocessing has settled
// since the savepoint which a table goes back to are opened again.
func (g *gathering) chooseRemade(ctx context.Context) error {
	if len(g.runs) == 0 {
		return nil
	}
	var reopened []cdc.DeadLetter
	err := g.book.Each(ctx, 0, func(row letters.Row) (err error) {
		switch table := g.runs[row.Table]; {
		case table == nil || !cdc.IsStep(row.Stage) && !row.Derived():
		case row.Checkpoint >= table.first && row.Outcome == "":
			return g.choose(ctx, row)
		case row.Checkpoint < table.first && row.Outcome == cdc.Reprocessed && row.SettledAt >= table.first && !table.whole:
			if reopened = append(reopened, row.Reopened()); len(reopened) == reopenBatch {
				err, reopened = g.holdLetters(ctx, reopened), nil
			}
		}
		return err
	})
	return cmp.Or(err, g.holdLetters(ctx, reopened))
}

// reopenBatch bounds the letters that wait outside a batch.
const reopenBatch = 256
