package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

const proposalFormat = 1

// Onset is the change of a table from which a fix applies.
type Onset = mailbox.Onset

// Proposal is a version that would mend a table. Its JSON is the details of a review of a mend.
type Proposal struct {
	Format int `json:"format"`
	// Summary says what it does, as in "divide amount by 100". It goes into the log, and so has no row's value.
	Summary string `json:"summary"`
	// Evidence says why, and Cautions what a person should know first. Each is a sentence without its full stop.
	Evidence []string `json:"evidence,omitempty"`
	Cautions []string `json:"cautions,omitempty"`
	// Sure says that it may be applied unasked.
	Sure bool `json:"sure"`
	// Claims stand for what it takes to be true. Once it is rejected, no proposal is made that has any of them.
	Claims []string `json:"claims,omitempty"`

	// Spec is what Edit makes of the version Base.
	Edit Edit   `json:"edit"`
	Base string `json:"base"`
	Spec string `json:"spec"`
	// From has it apply to the held changes from one on. Reprocess has it apply to all rows. With neither, it applies to what comes next.
	From      *Onset `json:"from,omitempty"`
	Reprocess bool   `json:"reprocess,omitempty"`
	// ReplayLetters has the table's open dead letters replayed under it.
	ReplayLetters bool `json:"replay_letters,omitempty"`
}

// propose returns a proposal that has all but its words and its reach.
// It refuses an edit of the running version that is no valid pipeline, or whose steps do not fit.
func (r *record) propose(ctx context.Context, edit Edit) (Proposal, error) {
	running, err := r.steps("")
	if err != nil {
		return Proposal{}, err
	}
	spec, err := running.edited(edit)
	if err != nil {
		return Proposal{}, refusedIfLasting(err)
	}
	l := r.config.rulesLoader()
	l.withSources = false
	next, err := l.otherVersion(r.inFile, spec)
	if err != nil {
		return Proposal{}, refusedIfLasting(err)
	}
	effects, err := next.effects(ctx, r.lake, r.log.Head(), running)
	if err == nil {
		err = next.newFaults(effects, running)
	}
	return Proposal{Format: proposalFormat, Edit: edit, Base: r.log.Head().Version, Spec: string(spec)}, refusedIfLasting(err)
}

// mend has a proposal take over, and closes the review of a table that it answers, unless that is "". It is refused
// if the review is closed already, or if a version that treats the table otherwise has taken over since it was made.
func (r *record) mend(ctx context.Context, proposal Proposal, table cdc.TableName, review string) (Switch, error) {
	proposal, err := r.rebased(ctx, proposal)
	if err != nil {
		return Switch{}, err
	}
	done, err := r.switchBy(ctx, cdc.Apply, proposal.Summary, mailbox.Order{
		Version: versionOf(json.RawMessage(proposal.Spec)), Spec: proposal.Spec, Sent: r.current().Sent, Reprocess: proposal.Reprocess,
		Table: table, Review: review, Mend: &mailbox.Mend{From: proposal.From, ReplayLetters: proposal.ReplayLetters},
	})
	if version, _ := r.register.At(done.Checkpoint); done.Checkpoint != 0 {
		done.Savepoint = version.Savepoint
	}
	return done, err
}

// rebased lets the mends of several tables be approved one after another.
func (r *record) rebased(ctx context.Context, proposal Proposal) (Proposal, error) {
	if proposal.Base == r.log.Head().Version {
		return proposal, nil
	}
	then, err := r.steps(proposal.Base)
	if err != nil {
		return proposal, err
	}
	now, err := r.steps("")
	if err != nil {
		return proposal, err
	}
	if !reflect.DeepEqual(then.treatment(proposal.Edit.Table), now.treatment(proposal.Edit.Table)) {
		return proposal, api.Refuse(http.StatusConflict,
			fmt.Sprintf("the proposal was made for version %s, and version %s treats %s otherwise", proposal.Base, r.log.Head().Version, proposal.Edit.Table),
			"reject its review, or roll back to that version")
	}
	fresh, err := r.propose(ctx, proposal.Edit)
	proposal.Base, proposal.Spec = fresh.Base, fresh.Spec
	return proposal, err
}

// treatment returns the steps that a version has for a table, and what its streams give them.
func (p Pipeline) treatment(table cdc.TableName) []any {
	all := []any{p.written.Field("source").Field("streams").Written}
	if program, err := p.program(); err == nil && program.Steps != nil {
		for _, step := range program.Steps(table) {
			all = append(all, step)
		}
	}
	return all
}

func decodeProposal(details json.RawMessage) (proposal Proposal, _ error) {
	if err := json.Unmarshal(details, &proposal); err != nil || proposal.Format != proposalFormat {
		return proposal, &cdc.Problem{Cause: "the review's proposal is stored in a format that this release of Weir does not read", Remedy: "upgrade Weir, or reject the review", Permanent: true, Err: err}
	}
	return proposal, nil
}
