package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/coordinator/internal/heal"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

const byHealer = "the healer"

// placedMend is an order that waits for the worker.
type placedMend struct {
	request, proposal, base string
	table                   cdc.TableName
}

// claimsOf names each pair of an old and a new field, so that one which is turned down returns in no other company.
func claimsOf(table cdc.TableName, moves []steps.Move) (claims []string) {
	for _, move := range moves {
		for _, old := range move.Old {
			for _, fresh := range move.New {
				claims = append(claims, versionOf(fmt.Appendf(nil, "%q %q %q", table, old, fresh)))
			}
		}
	}
	return claims
}

func (p Proposal) id() string { return "mend-" + versionOf([]byte(asJSON(p.Edit)))[:8] }

// offerCure does what the pipeline's autonomy allows. reach says which rows the cure is for.
func (v *visit) offerCure(ctx context.Context, cure *heal.Cure, reach func(*Proposal)) error {
	input := v.sampler.Table.Name
	proposal, err := v.propose(ctx, Edit{Table: input, First: []steps.Step{cure.Step}})
	if err != nil {
		return fmt.Errorf("the proposal to %s makes no version: %w", cure.Summary, err)
	}
	proposal.Summary, proposal.Evidence, proposal.Cautions = cure.Summary, cure.Evidence, cure.Cautions
	proposal.Claims = claimsOf(input, steps.Moves(proposal.Edit.First))
	if why := v.patients[v.table].refused[proposal.id()]; why != "" {
		proposal.Cautions = append(proposal.Cautions, "it could not be applied: "+why)
	}
	proposal.Sure = len(proposal.Cautions) == 0
	reach(&proposal)
	explained := proposal.Summary + ". " + strings.Join(slices.Concat(proposal.Evidence, proposal.Cautions), ". ")
	if proposal.Sure && v.mayApply() {
		return v.place(proposal, fmt.Sprintf("to mend %s, %s", v.table, explained), v.state().Mend.ID)
	}
	return v.raise(ctx, proposal, explained)
}

// applyFix answers the review of a breach with its sure fix, unless a version has had that fix before: it has been
// rolled back then, or has not helped.
func (v *visit) applyFix(ctx context.Context) error {
	if v.state().Breach.ID == "" || !v.mayApply() || v.running.derives(v.table) {
		return nil
	}
	fix, err := v.proposeFix(ctx, v.table, FixOptions{})
	if err != nil || fix == nil || !fix.Sure || v.patients[v.table].refused[fix.id()] != "" {
		return err
	}
	change := strings.TrimSuffix(fix.Summary, fix.Reach())
	if slices.ContainsFunc(v.register.Versions, func(earlier lineage.Version) bool { return strings.Contains(earlier.Cause, change) }) {
		v.say(ctx, v.table, slog.LevelWarn, "a fix waits for `weir review`", "an earlier version has had it: "+fix.Summary)
		return nil
	}
	return v.place(*fix, fix.Summary, v.state().Breach.ID)
}

// mayApply leaves a version on trial and a paused pipeline as they are.
func (v *visit) mayApply() bool {
	head := v.log.Head()
	return v.running.Contracts.Autonomy == autonomyApply && head.Trial == nil && head.Pause == nil && (!v.node.options.UntilCaughtUp || v.mends < maxCatchUpMends)
}

// raise opens a review, or under `observe` only logs.
func (v *visit) raise(ctx context.Context, proposal Proposal, explained string) (err error) {
	decision := cdc.Decision{Kind: cdc.MendProposed, Table: v.table, Cause: "the proposal is to " + explained}
	p, id := v.patients[v.table], proposal.id()
	open, isOpen := v.openProposal()
	switch {
	case v.running.Contracts.Autonomy == autonomyObserve:
		decision.Remedy = "under `autonomy: observe` nothing is done; to have it, put this at the front of the table's steps, after any earlier mend: " + asJSON(proposal.Edit.First[0])
		if proposal.Edit.First[0].Mapped != nil && v.running.Contracts.LLM.SendValues {
			decision.Remedy = "under `autonomy: observe` nothing is done; `propose` shows the steps in a review"
		}
	case isOpen && (open.id() == id && open.Sure == proposal.Sure || byModel(open) && !byModel(proposal) && !proposal.Sure):
		v.say(ctx, v.table, slog.LevelWarn, "a mend waits for `weir review`", open.id()+" would "+open.Summary)
		return nil
	default:
		decision.Review, decision.Remedy = id, fmt.Sprintf("see `weir review show %s`, and approve or reject it", id)
		if decision.Details, err = json.Marshal(proposal); err != nil {
			return err
		}
	}
	if said := fmt.Sprint(id, proposal.Sure, v.running.Contracts.Autonomy); p.raised != said {
		p.raised = said
		v.task.worker.Load().Note(decision)
	}
	return nil
}

func byModel(p Proposal) bool { return len(p.Edit.First) > 0 && p.Edit.First[0].Mapped != nil }

func (v *visit) openProposal() (Proposal, bool) {
	if v.state().Mend.ID == "" {
		return Proposal{}, false
	}
	details, _ := v.log.ReviewDetails() // One that cannot be read is replaced.
	proposal, err := decodeProposal(details[v.state().Mend.ID])
	return proposal, err == nil
}

// withdraw closes a review whose trouble has been mended otherwise.
func (v *visit) withdraw() {
	if id := v.state().Mend.ID; id != "" {
		v.task.worker.Load().Note(cdc.Decision{Kind: cdc.ReviewRejected, Table: v.table, Review: id, Cause: "the proposal is withdrawn, since nothing is left to mend"})
	}
}

// place leaves the worker an order, unless an earlier owner's healer has left one that still waits.
func (v *visit) place(proposal Proposal, cause, review string) error {
	box := mailbox.Open(v.lake, v.task.name)
	waiting, err := box.Waiting()
	if err != nil {
		return err
	}
	for _, id := range waiting {
		if letter, err := box.Read(id); err == nil && letter.By == byHealer && letter.Kind == cdc.Apply {
			v.ordered = &placedMend{request: id, table: v.table}
			return nil
		}
	}
	request, err := box.Place(cdc.Apply, cause, mailbox.Order{
		By: byHealer, Base: v.current().Checkpoint, Version: versionOf(json.RawMessage(proposal.Spec)), Spec: proposal.Spec, Sent: v.current().Sent,
		Reprocess: proposal.Reprocess, Table: v.table, Review: review, Mend: &mailbox.Mend{From: proposal.From, ReplayLetters: proposal.ReplayLetters},
	})
	if err == nil {
		v.ordered, v.mends = &placedMend{request.ID, proposal.id(), proposal.Base, v.table}, v.mends+1
	}
	return err
}

// answered reports whether the worker has carried the order out or refused it. A proposal that it refuses goes to a review.
func (h *healer) answered(ctx context.Context) bool {
	order := h.ordered
	waiting, err := mailbox.Open(h.node.lake, h.task.name).Waiting()
	if err == nil && slices.Contains(waiting, order.request) {
		return false
	}
	refused, problem, fetchErr := worker.FetchAnswer(h.node.lake, h.task.name, order.request)
	if err = cmp.Or(err, fetchErr); err != nil {
		h.say(ctx, order.table, slog.LevelWarn, "the answer to a mend cannot be read, and is tried again", err.Error())
		return false
	}
	if p := h.patients[order.table]; p != nil {
		if p.seen = (trouble{}); refused && order.base == h.latest.Load().Log.Head().Version {
			p.refused[order.proposal] = problem
		}
	}
	h.ordered = nil
	return true
}
