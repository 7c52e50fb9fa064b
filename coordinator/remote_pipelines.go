package coordinator

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/api"
)

// remotePoll is the pause between two looks of a client that waits.
const remotePoll = 250 * time.Millisecond

// ListPipelines returns the cluster's, by name. InFile is about the node's file.
func (r *Remote) ListPipelines(ctx context.Context) ([]PipelineSummary, error) {
	return call[[]PipelineSummary](ctx, r, http.MethodGet, "/v1/pipelines", nil)
}

// choose takes "" for the node's only pipeline.
func (r *Remote) choose(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	all, err := r.ListPipelines(ctx)
	switch all = slices.DeleteFunc(all, func(p PipelineSummary) bool { return p.Removed }); {
	case err != nil:
		return "", err
	case len(all) == 0:
		return "", &cdc.Problem{Cause: "the node has no pipeline", Remedy: "create one with `weir pipeline apply`", Permanent: true}
	case len(all) > 1:
		return "", &cdc.Problem{Cause: "the node has several pipelines", Remedy: "name one, such as " + all[0].Name, Permanent: true}
	}
	return all[0].Name, nil
}

func callPipeline[Out any](ctx context.Context, r *Remote, method, name, rest string, in any) (out Out, err error) {
	if name, err = r.choose(ctx, name); err != nil {
		return out, err
	}
	return call[Out](ctx, r, method, "/v1/pipelines/"+url.PathEscape(name)+rest, in)
}

// History is as the function of that name. Here and below, a pipeline may be "" if the node has only one.
func (r *Remote) History(ctx context.Context, pipeline string) ([]Reign, error) {
	return callPipeline[[]Reign](ctx, r, http.MethodGet, pipeline, "/history", nil)
}

// ShowSpec is as the function of that name. [InFile] is the node's file.
func (r *Remote) ShowSpec(ctx context.Context, pipeline, version string) (Spec, error) {
	return callPipeline[Spec](ctx, r, http.MethodGet, pipeline, "/spec?version="+url.QueryEscape(version), nil)
}

// DiffSpecs is as the function of that name. [InFile] is the draft, which is otherwise used only for its name.
func (r *Remote) DiffSpecs(ctx context.Context, draft Draft, from, to string) (SpecDiff, error) {
	running, err := r.ShowSpec(ctx, draft.Name, "")
	if err != nil {
		return SpecDiff{}, err
	}
	return diffSpecs(from, to, running.Version, draft.path, func(version string) (Spec, error) {
		switch version {
		case "":
			return running, nil
		case InFile:
			return draft.show()
		}
		return r.ShowSpec(ctx, running.Pipeline, version)
	})
}

// Apply sends a draft, whatever options.Pipeline says. It creates a pipeline that has never run.
func (r *Remote) Apply(ctx context.Context, draft Draft, options ApplyOptions) (Switch, error) {
	spec, err := draft.show()
	if err := cmp.Or(draft.secret, err); err != nil {
		return Switch{}, err
	}
	now, err := callPipeline[pipelineState](ctx, r, http.MethodGet, draft.Name, "", nil)
	if api.StatusOf(err) == http.StatusNotFound {
		now = pipelineState{Name: draft.Name}
	} else if err != nil {
		return Switch{}, err
	}
	if err := now.checkBase(options.Base); err != nil {
		return Switch{}, err
	}
	return callPipeline[Switch](ctx, r, http.MethodPut, draft.Name, "", applyRequest{
		reasonRequest: reasonRequest{options.Message}, YAML: spec.YAML, Base: &now.Base,
		Reprocess: options.Reprocess, DropState: options.DropState, TrialMillis: options.Trial.Milliseconds(), MaxDeadLetters: options.MaxDeadLetters,
	})
}

// AwaitTrial is as the function of that name.
func (r *Remote) AwaitTrial(ctx context.Context, of Switch) error {
	return awaitTrial(ctx, of, remotePoll, func() (pipelineState, error) {
		return callPipeline[pipelineState](ctx, r, http.MethodGet, of.Pipeline, "", nil)
	})
}

// RollBack is as the function of that name.
func (r *Remote) RollBack(ctx context.Context, options RollBackOptions) (Switch, error) {
	return callPipeline[Switch](ctx, r, http.MethodPost, options.Pipeline, "/rollback", rollBackRequest{reasonRequest: reasonRequest{options.Message}, Unmask: options.Unmask, DropState: options.DropState})
}

// Pause is as the function of that name.
func (r *Remote) Pause(ctx context.Context, pipeline, message string) (Steering, error) {
	return callPipeline[Steering](ctx, r, http.MethodPost, pipeline, "/pause", reasonRequest{message})
}

// Resume is as the function of that name.
func (r *Remote) Resume(ctx context.Context, pipeline, message string) (Steering, error) {
	return callPipeline[Steering](ctx, r, http.MethodPost, pipeline, "/resume", reasonRequest{message})
}

// Seek is as the function of that name. It is the node that asks the brokers.
func (r *Remote) Seek(ctx context.Context, pipeline, message string, to stream.Seek) (Steering, error) {
	return callPipeline[Steering](ctx, r, http.MethodPost, pipeline, "/seek", seekRequest{reasonRequest{message}, to.To, to.Topic, to.Partitions, to.Gaps, to.Source})
}

// Remove is as the function of that name.
func (r *Remote) Remove(ctx context.Context, pipeline, message string) (Steering, error) {
	return callPipeline[Steering](ctx, r, http.MethodDelete, pipeline, "?message="+url.QueryEscape(message), nil)
}
