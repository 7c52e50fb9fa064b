package coordinator

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/lineage"
)

// pipelineState is a pipeline at the head of its log.
type pipelineState struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Base    uint64 `json:"base" doc:"The checkpoint at which the version took over, on which an apply is based"`
	By      string `json:"by,omitempty" doc:"Who had the version take over"`
	Cause   string `json:"cause" doc:"Why the version took over"`

	Checkpoint uint64         `json:"checkpoint" doc:"The last one"`
	Paused     bool           `json:"paused"`
	Removed    bool           `json:"removed"`
	Pause      *lineage.Pause `json:"pause,omitempty"`
	Trial      *lineage.Trial `json:"trial,omitempty"`
}

func (r *record) state() pipelineState {
	head, version := r.log.Head(), r.current()
	return pipelineState{
		Name: r.inFile.Name, Version: head.Version, Base: version.Checkpoint, By: version.By, Cause: version.Cause,
		Checkpoint: head.Number, Paused: head.Pause != nil, Removed: isRemoved(head), Pause: head.Pause, Trial: head.Trial,
	}
}

// anyRecord reads the log of the pipeline in a request's path, which may be empty. It needs no closing.
func (s service) anyRecord(request *http.Request) (*record, error) {
	name := request.PathValue("pipeline")
	if !pipelineName.MatchString(name) {
		return nil, api.Refuse(http.StatusBadRequest, "this cannot be a pipeline's name", nameRule)
	}
	r := &record{config: s.config, lake: s.lake}
	r.inFile, _ = s.config.own(name)
	return r, r.reload(request.Context())
}

// withRecord serves a request about a pipeline that has run.
func withRecord[Out any](s service, request *http.Request, serve func(context.Context, *record) (Out, error)) (out Out, err error) {
	r, err := s.anyRecord(request)
	if err != nil {
		return out, err
	}
	if r.log.Head().Number == 0 {
		return out, api.Refuse(http.StatusNotFound, fmt.Sprintf("no pipeline %s has run", r.inFile.Name), "`weir pipeline list` shows them, and `weir pipeline apply` creates one")
	}
	return serve(request.Context(), r)
}

func (s service) getPipelines(request *http.Request, _ api.None) ([]PipelineSummary, error) {
	names := s.pipelineNames()
	for _, pipeline := range s.config.Pipelines {
		names = append(names, pipeline.Name)
	}
	return s.config.summarize(request.Context(), s.lake, slices.Compact(slices.Sorted(slices.Values(names))))
}

func (s service) getPipeline(request *http.Request, _ api.None) (pipelineState, error) {
	return withRecord(s, request, func(_ context.Context, r *record) (pipelineState, error) { return r.state(), nil })
}

func (s service) getHistory(request *http.Request, _ api.None) ([]Reign, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) ([]Reign, error) { return r.history(ctx) })
}

func (s service) getSpec(request *http.Request, in specRequest) (Spec, error) {
	return withRecord(s, request, func(_ context.Context, r *record) (Spec, error) { return r.show(in.Version) })
}

func (s service) postPause(request *http.Request, in reasonRequest) (Steering, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) (Steering, error) {
		return r.steer(ctx, cdc.Pause, in.Message, nil)
	})
}

func (s service) postResume(request *http.Request, in reasonRequest) (Steering, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) (Steering, error) {
		return r.steer(ctx, cdc.Resume, in.Message, nil)
	})
}

func (s service) postSeek(request *http.Request, in seekRequest) (Steering, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) (Steering, error) {
		return r.seek(ctx, in.Message, stream.Seek{To: in.To, Topic: in.Topic, Partitions: in.Partitions, Gaps: in.Gaps, Source: in.Source})
	})
}

func (s service) postRollBack(request *http.Request, in rollBackRequest) (Switch, error) {
	return withRecord(s, request, func(ctx context.Context, r *record) (Switch, error) {
		if in.Base != 0 && in.Base != r.current().Checkpoint {
			return Switch{}, r.state().stale()
		}
		return r.rollBack(ctx, RollBackOptions{Message: in.Message, Unmask: in.Unmask, DropState: in.DropState})
	})
}

// deletePipeline may be repeated, so that a withdrawal that failed is made up for.
func (s service) deletePipeline(request *http.Request, in reasonRequest) (Steering, error) {
	if r, err := s.anyRecord(request); err == nil && r.log.Head().Number == 0 && slices.Contains(s.pipelineNames(), r.inFile.Name) {
		// No node could begin it, so it has no log to tell, unless one does just now.
		if err = s.withdraw(request.Context(), r.inFile.Name, api.Asker(request.Context())); err == nil {
			err = r.reload(request.Context())
		}
		if err != nil || r.log.Head().Number == 0 {
			return Steering{Pipeline: r.inFile.Name, Decisions: []cdc.Decision{}}, err
		}
	}
	return withRecord(s, request, func(ctx context.Context, r *record) (Steering, error) {
		done, err := r.steer(ctx, cdc.Remove, in.Message, nil)
		if err == nil {
			err = s.withdraw(ctx, r.inFile.Name, api.Asker(ctx))
		}
		return done, err
	})
}

func (s service) putPipeline(request *http.Request, in applyRequest) (Switch, error) {
	ctx := request.Context()
	draft, err := parseSent(in.YAML)
	if err != nil {
		return Switch{}, err
	}
	r, err := s.anyRecord(request)
	if err != nil {
		return Switch{}, err
	}
	if r.inFile, err = s.config.sentVersion(r.inFile.Name, draft.spec); err != nil {
		return Switch{}, api.WithStatus(http.StatusBadRequest, err)
	}
	switch now := r.state(); {
	case *in.Base != now.Base && (*in.Base != 0 || !now.Removed):
		return Switch{}, now.stale()
	case now.Checkpoint == 0:
		return s.create(ctx, r, in.Message)
	}
	removed := isRemoved(r.log.Head())
	options := ApplyOptions{Message: in.Message, Reprocess: in.Reprocess, DropState: in.DropState, Trial: time.Duration(in.TrialMillis) * time.Millisecond, MaxDeadLetters: in.MaxDeadLetters}
	done, err := r.apply(ctx, options, "")
	if err == nil && (removed || !done.Running && !slices.Contains(s.pipelineNames(), r.inFile.Name)) {
		err = s.declare(ctx, r.inFile.Name, r.inFile.spec, api.Asker(ctx), "")
		done.Running = err == nil
	}
	return done, err
}

// create returns once a worker has begun the pipeline's log.
func (s service) create(ctx context.Context, r *record, message string) (Switch, error) {
	if _, err := r.inFile.logicWithoutSource(); err != nil {
		return Switch{}, api.WithStatus(http.StatusBadRequest, err)
	}
	if err := s.declare(ctx, r.inFile.Name, r.inFile.spec, api.Asker(ctx), message); err != nil {
		return Switch{}, err
	}
	for deadline := time.Now().Add(beginPatience); len(r.register.Versions) == 0; {
		if !pause(ctx, waitPoll) || time.Now().After(deadline) {
			return Switch{}, &cdc.Problem{Cause: fmt.Sprintf("the cluster has pipeline %s, but no node has begun it yet", r.inFile.Name), Remedy: "see `weir status` and `weir cluster status`"}
		}
		if err := r.reload(ctx); err != nil {
			return Switch{}, err
		}
	}
	first := r.register.Versions[0]
	if first.ID != versionOf(r.inFile.spec) {
		return Switch{}, r.state().stale()
	}
	return Switch{Pipeline: r.inFile.Name, To: first.ID, Checkpoint: first.Checkpoint, Running: true}, nil
}

const beginPatience = time.Minute

// stale refuses a request that was based on another version.
func (p pipelineState) stale() error {
	if p.Checkpoint == 0 {
		return api.Refuse(http.StatusConflict, fmt.Sprintf("pipeline %s has never run, so there is no version to be based on", p.Name), "create it without a base")
	}
	return api.Refuse(http.StatusConflict,
		fmt.Sprintf("pipeline %s is at version %s since checkpoint %d, and the request is not based on that", p.Name, p.Version, p.Base),
		"look at `weir pipeline history` and `weir pipeline diff`, and ask again")
}
