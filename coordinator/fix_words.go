package coordinator

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/coordinator/internal/onset"
)

// manyRows is where the count of the rows that a re-read would spoil stops.
const manyRows = 1000

// argue gives a draft the steps of a remedy, and says what speaks for and against them. The onset may be nil.
func (h *heldRows) argue(ctx context.Context, draft *Proposal, known remedy, found *onset.Result) error {
	condition, rounding := "", found == nil || found.Inexact > 0
	if draft.Summary = strings.Join(known.texts, " and "); found != nil && found.Key != "" {
		condition = fmt.Sprintf("%s >= %d", nameIn(found.Key), found.Bound)
		draft.Summary += " where " + found.Key + " is that of a new row"
	}
	var cautions []string
	draft.Edit.Steps, cautions = known.steps(condition, rounding)
	draft.Cautions = append(draft.Cautions, cautions...)
	for _, finding := range known.unexplained {
		draft.Cautions = append(draft.Cautions, "it does nothing about this: "+finding)
	}
	if len(h.input.Into) > 1 {
		draft.Cautions = append(draft.Cautions, fmt.Sprintf("it applies to all the tables that %s is routed to", h.input.Name))
	}
	if found == nil {
		return nil
	}
	describeOnset(draft, *found)
	return h.foretell(ctx, draft, *found, condition)
}

func counted(count int, noun string) string {
	return humanize.Comma(int64(count)) + " " + english.PluralWord(count, noun, "")
}

func describeOnset(draft *Proposal, found onset.Result) {
	say := func(into *[]string, when bool, format string, values ...any) {
		if when {
			*into = append(*into, fmt.Sprintf(format, values...))
		}
	}
	by := "main's rows"
	if len(found.Beside) > 0 {
		by = "how main's rows relate to " + strings.Join(found.Beside, " and ")
	}
	evidence, cautions := &draft.Evidence, &draft.Cautions
	say(evidence, true, "judged by %s, the first wrong change is %s, and the fault is in %s since", by, found.Position, counted(found.Rows, "change"))
	say(evidence, found.Rewritten > 0, "the before images show just that fault being made in %s", counted(found.Rewritten, "update"))
	say(evidence, found.Key != "", "no row has it whose %s is under %d", found.Key, found.Bound)
	say(evidence, found.Spared > 0, "the rows under that have stayed sound through %s since", counted(found.Spared, "change"))
	say(cautions, found.Chance < onset.Sure, "the first wrong change is not certain: the chance that it is this one is %.1f%%", 100*min(found.Chance, 0.998))
	say(cautions, found.OnMain > 0, "main seems to have the fault already in %s, which the fix does not reach", counted(found.OnMain, "change"))
	say(cautions, found.OnMain == 0 && found.Unwitnessed, "the journal has no sound change before the first wrong one, so main may have the fault already")
	say(cautions, found.Sound > 0, "it would also apply to %s that seemed sound", counted(found.Sound, "change"))
	say(cautions, found.Missed > 0, "it would not apply to %s that seemed wrong", counted(found.Missed, "change"))
	say(cautions, found.Partial, "only the first of the held changes were looked at")
}

// foretell says what becomes of the sound rows that the source still has, since steps do not know a row's age.
func (h *heldRows) foretell(ctx context.Context, draft *Proposal, found onset.Result, condition string) error {
	if h.stream {
		return nil // Each record is whole, and is read once.
	}
	filter, spoiled := "", found.Earlier
	if condition != "" {
		filter = fmt.Sprintf("`%s` >= %d", strings.ReplaceAll(found.Key, "`", "``"), found.Bound)
	}
	if err := h.scanSound(ctx, filter, func(rows onset.Rows) bool {
		spoiled += found.Untouched(rows)
		return spoiled >= manyRows
	}); err != nil {
		return err
	}
	rows := counted(spoiled, "row")
	if spoiled >= manyRows {
		rows = "at least " + counted(manyRows, "row")
	}
	switch {
	case spoiled > 0:
		draft.Cautions = append(draft.Cautions, "the source still has "+rows+" without the fault: each stays right for now, but "+
			"an update of it or a re-read of the table would pass it through the fix too")
	case condition != "":
		draft.Evidence = append(draft.Evidence, "the source has no sound row from that key on, so later updates and a re-read come out right, while older rows are written as before")
	default:
		draft.Evidence = append(draft.Evidence, "every row of the source has the fault, so later updates and a re-read come out right")
	}
	return nil
}
