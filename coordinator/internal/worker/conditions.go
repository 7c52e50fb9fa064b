package worker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// The conditions that a status shows.
const (
	conditionLive   = "live"
	conditionStale  = "stale"
	conditionHeld   = "held"
	conditionPaused = "paused"
)

func (t *tables) names() []cdc.TableName {
	names := slices.AppendSeq(slices.Collect(maps.Keys(t.schemas)), maps.Keys(t.states))
	slices.SortFunc(names, cdc.TableName.Compare)
	return slices.Compact(names)
}

// statuses describes the tables that are followed, and any other that waits for something.
func (t *tables) statuses() []TableStatus {
	statuses := []TableStatus{}
	for _, name := range t.names() {
		if status := t.status(name); status.Condition != conditionLive || t.schemas[name] != nil && name != t.uncollected {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func (t *tables) status(name cdc.TableName) TableStatus {
	state := t.states[name]
	stale := cmp.Or(state.Stale, state.Reread)
	condition, reason := conditionLive, lineage.Reason{}
	switch {
	case stale.Remedy != "":
		condition, reason = conditionPaused, stale
	case state.Hold.ID != "":
		condition, reason = conditionHeld, state.Hold.Reason
	case state.Breach.ID != "":
		condition, reason = conditionHeld, state.Breach.Reason
	case state.Upstream.Review != "":
		condition, reason = conditionHeld, upstreamReason(state.Upstream)
	case stale.Cause != "":
		condition, reason = conditionStale, stale
	case state.Paused.Cause != "":
		condition, reason = conditionPaused, state.Paused
	}
	status := TableStatus{Name: name, Condition: condition, Cause: reason.Cause, Remedy: reason.Remedy, reading: stale.Cause != "" && stale.Remedy == ""}
	show := func(subject string, r lineage.Review) {
		if r.ID != "" {
			status.Reviews = append(status.Reviews, Review{ID: r.ID, Subject: subject, Cause: r.Cause, Remedy: r.Remedy, Position: r.Position, OpenedAt: r.OpenedAt})
		}
	}
	show("changes", state.Hold)
	show("read", state.ReadReview)
	if show(SubjectContract, state.Breach); state.Breach.ID != "" {
		status.Branch = branchOf(state.Breach)
		status.Reviews[len(status.Reviews)-1].Branch = status.Branch
	}
	show(SubjectMend, state.Mend)
	show(SubjectBaseline, state.Warmup)
	return status
}
