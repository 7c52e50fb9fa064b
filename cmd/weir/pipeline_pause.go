package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const pauseHelp = `Stop reading the source, until "weir pipeline resume".

What has been read is committed and published first. The pause is in the pipeline's log, so it needs
no node and outlasts restarts. The source goes on dropping old binlogs or records meanwhile.`

const resumeHelp = `End a pause, whoever or whatever began it.

A pipeline that paused at a gap in Kafka pauses again, unless the gap is gone: see "weir pipeline seek".`

func (a *app) pipelinePauseCommand() *cobra.Command {
	return a.steeringCommand(&cobra.Command{
		Use: "pause [NAME]", Short: "Stop reading a pipeline's source", Long: pauseHelp, Example: `  weir pipeline pause -m "the producer is sending test data"`,
	}, a.loadConfigForReading, pipelineAccess.Pause)
}

func (a *app) pipelineResumeCommand() *cobra.Command {
	return a.steeringCommand(&cobra.Command{Use: "resume [NAME]", Short: "Carry on after a pause", Long: resumeHelp}, a.loadConfigForReading, pipelineAccess.Resume)
}

type steerFunc func(access pipelineAccess, ctx context.Context, pipeline, message string) (coordinator.Steering, error)

func (a *app) steeringCommand(command *cobra.Command, load func() (*coordinator.Config, error), steer steerFunc) *cobra.Command {
	message := command.Flags().StringP("message", "m", "", "the `reason`, for the log")
	command.Args = optionalArgument
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		access, err := a.pipelines(load)
		if err != nil {
			return err
		}
		done, err := steer(access, ctx, pipelineArgument(args), *message)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(done)
		}
		_, err = io.WriteString(a.stdout, formatSteering(done))
		return err
	})
	return command
}

func formatSteering(done coordinator.Steering) string {
	var text report
	for _, decision := range done.Decisions {
		if decision.Kind == cdc.SourceRepositioned {
			text.line("Checkpoint %d: %s.", done.Checkpoint, decision.Cause)
		}
	}
	switch {
	case done.Checkpoint == 0 || done.Pause != nil && done.Pause.Removed:
		text.line("Pipeline %s is removed. Its tables stay, and `weir pipeline apply` brings it back.", done.Pipeline)
	case done.Pause != nil:
		text.line("Pipeline %s is paused: %s.", done.Pipeline, &cdc.Problem{Cause: done.Pause.Cause, Remedy: done.Pause.Remedy})
	case len(done.Decisions) == 0:
		text.line("Pipeline %s was not paused.", done.Pipeline)
	case done.Running:
		text.line("Pipeline %s carries on.", done.Pipeline)
	default:
		text.line("No node runs pipeline %s, so it carries on at the next `weir run`.", done.Pipeline)
	}
	return text.String()
}
