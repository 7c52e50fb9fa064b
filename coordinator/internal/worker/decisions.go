package worker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// apply carries out a source's decision. next already has the cut's chunks and segments.
func (t *tables) apply(decision cdc.Decision, next *lineage.Checkpoint) {
	table := decision.Table
	if decision.Schema != nil && !decision.Schema.Equal(t.schemas[table]) {
		t.schemas[table], t.schemasChanged = decision.Schema, true
	}
	if t.schemas[table] != nil {
		t.changeRows(decision, next)
	}
	if decision.Shard != "" && removesRows(decision.Kind) {
		return
	}
	t.applyToReviews(decision, next.Number, next.Time)
	t.update(table, func(state *lineage.TableState) { changeCondition(state, decision, t.schemas[table], next) })
	if t.schemas[table] != nil && (decision.Kind == cdc.TableDropped || decision.Kind == cdc.TableUnfollowed) {
		delete(t.schemas, table)
		t.schemasChanged = true
	}
}

func removesRows(kind cdc.DecisionKind) bool {
	return kind == cdc.TableCreated || kind == cdc.TableTruncated || kind == cdc.TableDropped || kind == cdc.ReadBegan
}

func (t *tables) changeRows(decision cdc.Decision, next *lineage.Checkpoint) {
	table, kind := decision.Table, decision.Kind
	change, changed := next.Changes[table]
	switch state := t.states[table]; {
	case removesRows(kind) && decision.Shard != "":
		if !slices.Contains(change.ResetShards, decision.Shard) {
			change.ResetShards = append(change.ResetShards, decision.Shard)
		}
	case removesRows(kind):
		change.Reset, change.ResetShards = true, nil
	case kind == cdc.TableAltered, kind == cdc.ReadEnded, kind == cdc.TableReplayed:
	case kind == cdc.TableUnfollowed && abandoned(state):
		for _, segment := range change.Segments {
			next.Filtered += segment.Inserts + segment.Updates + segment.Deletes
		}
		delete(next.Changes, table)
		return
	case kind != cdc.TableUnfollowed || !changed:
		return
	}
	change.LastSchema = t.schemas[table] // It is kept only if the table is gone by the end of the cut.
	next.Changes[table] = change
}

// abandoned reports whether a table that is no longer followed gives up what it lacks.
func abandoned(state lineage.TableState) bool {
	return withheld(state) || state.Barrier != 0 || state.Breach.ID != "" || state.Upstream.Gate != 0 || state.Reread.Cause != "" || state.Paused.Cause != ""
}

func changeCondition(state *lineage.TableState, decision cdc.Decision, schema *cdc.Schema, next *lineage.Checkpoint) {
	// An empty cause would read as no reason at all.
	reason := lineage.Reason{Cause: cmp.Or(decision.Cause, strings.ReplaceAll(string(decision.Kind), "_", " ")), Remedy: decision.Remedy}
	resync := fmt.Sprintf("run `weir table resync %s`", decision.Table)
	switch decision.Kind {
	case cdc.TableCreated, cdc.TableTruncated, cdc.TableDropped, cdc.TableReplayed:
		if schema != nil || decision.Kind == cdc.TableDropped {
			state.Stale, state.ReadReview = lineage.Reason{}, lineage.Review{}
			answerReread(state)
		}
	case cdc.TableStale:
		if schema != nil && schema.AppendOnly {
			// Its reads add to its rows, and have no ReadBegan.
			if state.Gone {
				edit(next, decision.Table, func(change *lineage.Change) { change.Reset = true })
			}
			answerReread(state)
		}
		state.Stale = lineage.Reason{Cause: reason.Cause}
		if state.ReadReview.ID != "" {
			state.Stale = state.ReadReview.Reason
		}
	case cdc.ReadBlocked:
		state.Stale = lineage.Reason{Cause: reason.Cause, Remedy: cmp.Or(reason.Remedy, resync)}
		if decision.Review != "" {
			open(&state.ReadReview, decision, reason, next.Time)
			state.Stale = state.ReadReview.Reason
		}
	case cdc.ReadBegan:
		state.Stale, state.ReadReview = lineage.Reason{Cause: cmp.Or(state.Stale.Cause, reason.Cause)}, lineage.Review{}
		answerReread(state)
	case cdc.ReadEnded:
		state.Stale, state.ReadReview = lineage.Reason{}, lineage.Review{}
		if schema != nil && schema.AppendOnly {
			// It was stale already when the worker asked. If it still cannot be published, the worker asks again.
			state.Reread, state.Gone = lineage.Reason{}, false
		}
	case cdc.TableHeld:
		open(&state.Hold, decision, reason, next.Time)
	case cdc.ReviewApproved, cdc.ReviewRejected:
		if state.Hold.ID == decision.Review {
			state.Hold = lineage.Review{}
		}
		if state.ReadReview.ID == decision.Review && decision.Review != "" {
			if state.ReadReview, state.Stale.Remedy = (lineage.Review{}), ""; decision.Kind == cdc.ReviewRejected {
				state.Stale.Remedy = cmp.Or(reason.Remedy, "reading it again was rejected; "+resync+" to have it read after all")
			}
		}
	case cdc.TableUnfollowed:
		if abandoned(*state) {
			*state = lineage.TableState{}
		}
	default: // It changes no condition.
	}
}

// answerReread gives up the changes that could not be published, if a re-read was asked for in their place.
func answerReread(state *lineage.TableState) {
	if state.Reread.Cause != "" {
		state.Cursor, state.Reread, state.Gone = 0, lineage.Reason{}, false
	}
}

func open(review *lineage.Review, decision cdc.Decision, reason lineage.Reason, at time.Time) {
	if review.ID != decision.Review {
		*review = lineage.Review{ID: decision.Review, Position: decision.Position, OpenedAt: at}
	}
	reason.Remedy = cmp.Or(reason.Remedy, fmt.Sprintf("run `weir review approve %[1]s` or `weir review reject %[1]s`", review.ID))
	review.Reason = reason
}

// applyOwn carries out a worker's decision, which changes no row.
func (t *tables) applyOwn(decision cdc.Decision) {
	reason := lineage.Reason{Cause: decision.Cause, Remedy: decision.Remedy}
	t.update(decision.Table, func(state *lineage.TableState) {
		switch decision.Kind {
		case cdc.TablePaused:
			state.Paused = reason
		case cdc.TableResumed:
			state.Paused = lineage.Reason{}
		case cdc.RereadRequested:
			state.Reread, state.Paused = reason, lineage.Reason{}
		case cdc.TableUnfollowed:
			state.Cursor, state.Paused = 0, lineage.Reason{}
		default: // Not about a table.
		}
	})
}
