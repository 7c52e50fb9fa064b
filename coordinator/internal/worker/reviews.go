package worker

import (
	"cmp"
	"maps"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lineage"
)

// The subjects of the reviews that are the worker's to close, and not its source's.
const (
	SubjectContract = "contract"
	SubjectMend     = "mend"
	SubjectBaseline = "baseline"
)

// BreachDetails are the details of a review of a contract. One that a declared rule opened has none.
type BreachDetails struct {
	Findings []contracts.Finding `json:"findings"`
}

// applyToReviews carries out a decision about contracts, the source's or the worker's, that is for a checkpoint.
// A table has one breach at a time, and a later one joins it.
func (t *tables) applyToReviews(d cdc.Decision, checkpoint uint64, at time.Time) {
	if d.Review == "" {
		return
	}
	reason := lineage.Reason{Cause: d.Cause, Remedy: d.Remedy}
	t.update(d.Table, func(state *lineage.TableState) {
		switch d.Kind {
		case cdc.ContractBreached:
			if state.Breach.ID != "" && state.Breach.ID != d.Review {
				return
			}
			open(&state.Breach, d, reason, at)
			state.Gate = cmp.Or(state.Gate, state.Barrier, checkpoint)
		case cdc.BranchStopped, cdc.BranchResumed:
			if state.Breach.ID == d.Review {
				if state.Breach.BranchStopped = d.Cause; d.Kind == cdc.BranchResumed {
					state.Breach.BranchStopped = ""
				}
			}
		case cdc.MendProposed:
			open(&state.Mend, d, reason, at)
		case cdc.ModelAsked:
		case cdc.BaselineChanged:
			open(&state.Warmup, d, reason, at)
		case cdc.ReviewApproved, cdc.ReviewRejected:
			for _, review := range []*lineage.Review{&state.Breach, &state.Mend, &state.Warmup} {
				if review.ID == d.Review {
					*review = lineage.Review{}
				}
			}
			return
		default:
			return
		}
		if d.Details != nil {
			t.details[d.Review], t.detailsChanged = d.Details, true
		}
	})
}

// forgetClosedReviews leaves what a model was shown to the one checkpoint that has the decision.
func (t *tables) forgetClosedReviews(decisions []cdc.Decision) {
	if len(t.details) == 0 {
		return
	}
	closed := maps.Clone(t.details)
	for _, d := range decisions {
		if d.Kind == cdc.ModelAsked {
			delete(closed, d.Review)
		}
	}
	for _, state := range t.states {
		for _, review := range []lineage.Review{state.Breach, state.Mend, state.Warmup} {
			delete(closed, review.ID)
		}
	}
	for id := range closed {
		delete(t.details, id)
		t.detailsChanged = true
	}
}

// behind reports whether a table may not show the head. The reviews that nothing waits for do not count.
func (t *tables) behind(table cdc.TableName) bool {
	state := t.states[table]
	state.Mend, state.Warmup = lineage.Review{}, lineage.Review{}
	return state != lineage.TableState{}
}
