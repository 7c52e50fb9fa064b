package coordinator

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/worker"
)

type approveRequest struct {
	reasonRequest
	Fix *FixOptions `json:"fix,omitempty" doc:"Mend the held rows instead of accepting them. An empty object takes the proposed fix"`
}

func (r *record) reviews(ctx context.Context) ([]Review, error) {
	status, err := worker.Observe(ctx, r.lake, r.inFile.Name)
	if err != nil {
		return nil, err
	}
	return openReviews(r.lake, []PipelineStatus{status})
}

func (s service) getReviews(request *http.Request, _ api.None) ([]Review, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) ([]Review, error) { return r.reviews(ctx) })
}

func servingReview[Out any](s service, request *http.Request, serve func(context.Context, *record, Review) (Out, error)) (Out, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) (none Out, _ error) {
		reviews, err := r.reviews(ctx)
		if err != nil {
			return none, err
		}
		review, err := pickReview(reviews, request.PathValue("review"))
		if err != nil {
			return none, api.WithStatus(http.StatusNotFound, err)
		}
		return serve(ctx, r, review)
	})
}

func (s service) getReview(request *http.Request, in FixOptions) (ReviewCase, error) {
	return servingReview(s, request, func(ctx context.Context, r *record, review Review) (ReviewCase, error) {
		return r.showReview(ctx, review, in)
	})
}

func (s service) postApprove(request *http.Request, in approveRequest) (Answered, error) {
	return servingReview(s, request, func(ctx context.Context, r *record, review Review) (Answered, error) {
		return r.answerReview(ctx, review, Answer{Kind: cdc.Approve, Fix: in.Fix, Message: in.Message})
	})
}

func (s service) postReject(request *http.Request, in reasonRequest) (Answered, error) {
	return servingReview(s, request, func(ctx context.Context, r *record, review Review) (Answered, error) {
		return r.answerReview(ctx, review, Answer{Kind: cdc.Reject, Message: in.Message})
	})
}

// Reviews is as the function of that name.
func (r *Remote) Reviews(ctx context.Context, pipeline string) ([]Review, error) {
	if pipeline != "" {
		return callPipeline[[]Review](ctx, r, http.MethodGet, pipeline, "/reviews", nil)
	}
	pipelines, err := r.ListPipelines(ctx)
	all := []Review{}
	for i := 0; i < len(pipelines) && err == nil; i++ {
		var some []Review
		if some, err = r.Reviews(ctx, pipelines[i].Name); api.StatusOf(err) == http.StatusNotFound {
			err = nil // It has never run.
		}
		all = append(all, some...)
	}
	slices.SortStableFunc(all, func(a, b Review) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return all, err
}

func callReview[Out any](ctx context.Context, r *Remote, method, pipeline, id, rest string, in any) (none Out, _ error) {
	reviews, err := r.Reviews(ctx, pipeline)
	if err != nil {
		return none, err
	}
	review, err := pickReview(reviews, id)
	if err != nil {
		return none, err
	}
	return callPipeline[Out](ctx, r, method, review.Pipeline, "/reviews/"+url.PathEscape(id)+rest, in)
}

// ShowReview is as the function of that name.
func (r *Remote) ShowReview(ctx context.Context, pipeline, id string, own FixOptions) (ReviewCase, error) {
	return callReview[ReviewCase](ctx, r, http.MethodGet, pipeline, id, "?"+url.Values{"steps": {own.Steps}, "from": {own.From}}.Encode(), nil)
}

// AnswerReview is as the function of that name.
func (r *Remote) AnswerReview(ctx context.Context, pipeline, id string, answer Answer) (Answered, error) {
	return callReview[Answered](ctx, r, http.MethodPost, pipeline, id, "/"+url.PathEscape(string(answer.Kind)), approveRequest{reasonRequest{answer.Message}, answer.Fix})
}
