package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator"
)

// pipelineAccess is what can be done both through a node and by the lake.
type pipelineAccess interface {
	ListPipelines(ctx context.Context) ([]coordinator.PipelineSummary, error)
	History(ctx context.Context, pipeline string) ([]coordinator.Reign, error)
	ShowSpec(ctx context.Context, pipeline, version string) (coordinator.Spec, error)
	AwaitTrial(ctx context.Context, of coordinator.Switch) error
	RollBack(ctx context.Context, options coordinator.RollBackOptions) (coordinator.Switch, error)
	Pause(ctx context.Context, pipeline, message string) (coordinator.Steering, error)
	Resume(ctx context.Context, pipeline, message string) (coordinator.Steering, error)
	Remove(ctx context.Context, pipeline, message string) (coordinator.Steering, error)
	Seek(ctx context.Context, pipeline, message string, to stream.Seek) (coordinator.Steering, error)
}

// pipelines loads the file only if no node is named.
func (a *app) pipelines(load func() (*coordinator.Config, error)) (pipelineAccess, error) {
	if remote, err := a.namedNode(); remote != nil || err != nil {
		return remote, err
	}
	config, err := load()
	return byLake{config}, err
}

// reachBeyondFile has the commands that are about a pipeline's record find one that is only in the lake.
func (a *app) reachBeyondFile(command *cobra.Command, args []string) {
	var name string
	switch group := command.Parent(); {
	case group == nil || group == command.Root() || group.Name() == "cluster":
		return
	case group.Name() == "pipeline" && slices.Contains([]string{"apply", "list", "test"}, command.Name()):
		return
	case group.Name() == "pipeline":
		name = pipelineArgument(args)
	default:
		name, _ = command.Flags().GetString("pipeline") // Without that flag, none is named.
	}
	a.widen = func(config *coordinator.Config) (*coordinator.Config, error) {
		return coordinator.Reach(command.Context(), config, name)
	}
}

type byLake struct{ config *coordinator.Config }

func (l byLake) ListPipelines(ctx context.Context) ([]coordinator.PipelineSummary, error) {
	return coordinator.ListPipelines(ctx, l.config)
}

func (l byLake) History(ctx context.Context, pipeline string) ([]coordinator.Reign, error) {
	return coordinator.History(ctx, l.config, pipeline)
}

func (l byLake) ShowSpec(ctx context.Context, pipeline, version string) (coordinator.Spec, error) {
	return coordinator.ShowSpec(ctx, l.config, pipeline, version)
}

func (l byLake) AwaitTrial(ctx context.Context, of coordinator.Switch) error {
	return coordinator.AwaitTrial(ctx, l.config, of)
}

func (l byLake) RollBack(ctx context.Context, options coordinator.RollBackOptions) (coordinator.Switch, error) {
	return coordinator.RollBack(ctx, l.config, options)
}

func (l byLake) Pause(ctx context.Context, pipeline, message string) (coordinator.Steering, error) {
	return coordinator.Pause(ctx, l.config, pipeline, message)
}

func (l byLake) Resume(ctx context.Context, pipeline, message string) (coordinator.Steering, error) {
	return coordinator.Resume(ctx, l.config, pipeline, message)
}

func (l byLake) Remove(ctx context.Context, pipeline, message string) (coordinator.Steering, error) {
	return coordinator.Remove(ctx, l.config, pipeline, message)
}

func (l byLake) Seek(ctx context.Context, pipeline, message string, to stream.Seek) (coordinator.Steering, error) {
	return coordinator.Seek(ctx, l.config, pipeline, message, to)
}
