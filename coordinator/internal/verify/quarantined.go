package verify

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lineage"
)

// revivedAtOnce bounds the letters in memory.
const revivedAtOnce = 1024

// tallyQuarantined adds the rows that are out of the table for what other rows or a baseline held at the time.
// Only their letters can tell. Those that break a rule by their own values pass the steps no better now.
func (a *attempt) tallyQuarantined(ctx context.Context) error {
	if a.Steps.Contracts == nil || a.Steps.Contracts.Screens(a.feed.name) == "" || a.base.schemas[lineage.DeadLetterTable(a.Pipeline)] == nil {
		return nil
	}
	book := letters.Open(letters.Shelf{Lake: a.Lake, Log: a.base.log, Pipeline: a.Pipeline}, a.Scratch)
	defer book.Close()
	var waiting []cdc.DeadLetter
	flush := func() error {
		rows, err := a.feed.make(ctx, a.feed.rebuild.Revive(a.feed.name, waiting), a.held.schema)
		if waiting = nil; err != nil {
			return err
		}
		return a.tally.add(ctx, quarantined, 0, rows.After)
	}
	if err := book.Each(ctx, 0, func(row letters.Row) error {
		out := row.Outcome == "" || row.Outcome == cdc.Discarded
		if out && row.Table == a.feed.name && (row.Stage == cdc.StageContract || row.Stage == cdc.StageImpossible) {
			waiting = append(waiting, row.DeadLetter)
		}
		if len(waiting) < revivedAtOnce {
			return nil
		}
		return flush()
	}); err != nil || waiting == nil {
		return err
	}
	return flush()
}
