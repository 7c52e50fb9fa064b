package main

import "github.com/spf13/cobra"

func (a *app) pipelineCommand() *cobra.Command {
	command := &cobra.Command{Use: "pipeline", Short: "Change, pause or move a pipeline"}
	command.AddCommand(a.withNodeFlags(
		a.pipelineApplyCommand(), a.pipelineDiffCommand(), a.pipelineHistoryCommand(), a.pipelineListCommand(), a.pipelineRollbackCommand(),
		a.pipelineShowCommand(), a.pipelinePauseCommand(), a.pipelineResumeCommand(), a.pipelineSeekCommand(), a.pipelineRemoveCommand(),
	)...)
	command.AddCommand(a.pipelineTestCommand())
	return command
}

// optionalArgument is cobra.MaximumNArgs(1), which does not say what is too much.
func optionalArgument(command *cobra.Command, args []string) error {
	return noArguments(command, args[min(len(args), 1):])
}

// pipelineArgument returns the name that was given, or "" for a file's only pipeline.
func pipelineArgument(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
