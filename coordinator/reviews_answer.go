package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// The subjects of the reviews that contracts open.
const (
	SubjectContract = worker.SubjectContract
	SubjectMend     = worker.SubjectMend
	SubjectBaseline = worker.SubjectBaseline
)

// ReviewCase is a review with all that there is to know for an answer. It may hold rows' values.
type ReviewCase struct {
	Review
	// Findings and Held are those of a breach.
	Findings []contracts.Finding `json:"findings,omitempty"`
	Held     *Held               `json:"held,omitempty"`
	// Proposal is what approving a mend applies, or approving a breach with a fix.
	Proposal *Proposal `json:"proposal,omitempty"`
	Examples []Example `json:"examples,omitempty"`
	// Irrevocable says why a breach's rows cannot be rejected, if they cannot.
	Irrevocable string `json:"irrevocable,omitempty"`
	// Derived says that the table is, so its rows can be neither fixed nor rejected.
	Derived bool `json:"derived,omitempty"`
}

// Answer is what a person says to a review.
type Answer struct {
	// Kind is [cdc.Approve] or [cdc.Reject].
	Kind cdc.RequestKind
	// Fix, if set, has the approval of a breach mend the held rows instead of accepting them.
	Fix *FixOptions
	// Message says why, for the log.
	Message string
}

// Answered is what came of an answer.
type Answered struct {
	Receipt
	Subject string `json:"subject"`
	// Done says that the log has the answer. Otherwise it waits for the pipeline's worker.
	Done bool `json:"done"`
	// Proposal has taken over with Switch, if the answer made a version.
	Proposal *Proposal `json:"proposal,omitempty"`
	Switch   *Switch   `json:"switch,omitempty"`
}

// ShowReview returns an open review. pipeline may be empty unless several have the id. It only reads the lake.
func ShowReview(ctx context.Context, config *Config, pipeline, id string, own FixOptions) (ReviewCase, error) {
	return withReview(ctx, config, pipeline, id, func(r *record, review Review) (ReviewCase, error) { return r.showReview(ctx, review, own) })
}

// AnswerReview closes a review. It needs no node: an answer about contracts is carried out at once, and any other waits for one.
func AnswerReview(ctx context.Context, config *Config, pipeline, id string, answer Answer) (Answered, error) {
	return withReview(ctx, config, pipeline, id, func(r *record, review Review) (Answered, error) { return r.answerReview(ctx, review, answer) })
}

func withReview[Out any](ctx context.Context, config *Config, pipeline, id string, do func(*record, Review) (Out, error)) (none Out, _ error) {
	reviews, err := Reviews(ctx, config, pipeline)
	if err != nil {
		return none, err
	}
	review, err := pickReview(reviews, id)
	if err != nil {
		return none, err
	}
	r, err := openRecord(ctx, config, review.Pipeline)
	if err != nil {
		return none, err
	}
	defer r.close()
	return do(r, review)
}

func (r *record) showReview(ctx context.Context, review Review, own FixOptions) (ReviewCase, error) {
	shown := ReviewCase{Review: review}
	if review.Subject != SubjectContract {
		if own != (FixOptions{}) {
			return shown, notABreach(review)
		}
		var err error
		if review.Subject == SubjectMend {
			shown.Proposal, err = r.proposalOf(review)
		}
		return shown, err
	}
	held, err := r.openHeld(ctx, review.Table)
	if errors.Is(err, errDerived) && own == (FixOptions{}) {
		shown.Derived = true
		shown.Findings, err = r.findingsOf(review.Table)
		return shown, err
	} else if err != nil {
		return shown, err
	}
	shown.Held, shown.Irrevocable = &held.Held, cmp.Or(held.irrevocable, worker.WhyNotReread(held.input.Made, held.stream))
	if shown.Findings, err = r.findingsOf(review.Table); err != nil {
		return shown, err
	}
	if shown.Proposal, err = held.proposeFix(ctx, own); err == nil && shown.Proposal != nil {
		shown.Examples, err = held.examples(ctx, *shown.Proposal)
	}
	return shown, err
}

func notABreach(review Review) error {
	return api.Refuse(http.StatusBadRequest, fmt.Sprintf("review %s holds no rows that break a contract, so there is nothing to fix", review.ID),
		"leave out --fix, --steps and --from")
}

func (r *record) proposalOf(review Review) (*Proposal, error) {
	details, err := r.log.ReviewDetails()
	if err != nil {
		return nil, err
	}
	if details[review.ID] == nil {
		_, err = pickReview(nil, review.ID) // It has been closed meanwhile.
		return nil, err
	}
	proposal, err := decodeProposal(details[review.ID])
	return &proposal, err
}

func (r *record) answerReview(ctx context.Context, review Review, answer Answer) (done Answered, err error) {
	request := lineage.Request{Kind: answer.Kind, Table: review.Table, Review: review.ID, Cause: answer.Message}
	request.By, request.Time = cmp.Or(api.Asker(ctx), mailbox.WhoAmI()), time.Now().UTC()
	done = Answered{Receipt: Receipt{Request: request, Pipeline: review.Pipeline}, Subject: review.Subject}
	switch {
	case answer.Kind != cdc.Approve && (answer.Kind != cdc.Reject || answer.Fix != nil):
		return done, fmt.Errorf("%q is no such answer to a review", answer.Kind)
	case answer.Fix != nil && review.Subject != SubjectContract:
		return done, notABreach(review)
	case answer.Fix != nil:
		if done.Proposal, err = r.proposeFix(ctx, review.Table, *answer.Fix); err == nil && done.Proposal == nil {
			err = api.Refuse(http.StatusBadRequest, "no fix is known for review "+review.ID, "give your own with --steps FILE")
		}
	case review.Subject == SubjectMend && answer.Kind == cdc.Approve:
		done.Proposal, err = r.proposalOf(review)
	case review.Subject != SubjectContract && review.Subject != SubjectMend && review.Subject != SubjectBaseline:
		done.Receipt, err = r.leaveAnswer(ctx, review, answer)
		return done, err
	}
	if err != nil {
		return done, err
	}
	if done.Proposal == nil {
		at, err := r.ask(ctx, answer.Kind, answer.Message, mailbox.Order{Table: review.Table, Review: review.ID})
		if done.Done = err == nil; done.Done {
			done.Running, err = at.OwnerRuns(r.lake)
		}
		return done, err
	}
	proposal := *done.Proposal
	if answer.Message != "" {
		proposal.Summary += ": " + answer.Message
	}
	switched, err := r.mend(ctx, proposal, review.Table, review.ID)
	done.Switch, done.Done, done.Running = &switched, switched.Checkpoint != 0, switched.Running
	return done, err
}

// leaveAnswer is for the reviews that a source closes.
func (r *record) leaveAnswer(ctx context.Context, review Review, answer Answer) (Receipt, error) {
	if review.Answer != "" && review.Answer != answer.Kind {
		return Receipt{}, api.Refuse(http.StatusConflict, fmt.Sprintf("review %s has the answer %q already", review.ID, review.Answer), "the first answer counts, once `weir run` has taken it")
	}
	owner, err := worker.Observe(ctx, r.lake, review.Pipeline)
	if err != nil {
		return Receipt{}, err
	}
	return submit(r.lake, owner, cdc.Request{Kind: answer.Kind, Table: review.Table, Review: review.ID, Cause: cmp.Or(answer.Message, "a person said so")})
}
