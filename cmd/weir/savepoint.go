package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const savepointHelp = `Keep a pipeline's position, version, state and tables as they are at one checkpoint.

What a savepoint keeps does not expire until it is deleted. It is in the warehouse, so no node needs
to be running, and a new cluster can use it. Each apply takes one by itself.`

func (a *app) savepointCommand() *cobra.Command {
	command := &cobra.Command{Use: "savepoint", Short: "Keep a pipeline's state, and return to it", Long: savepointHelp}
	command.AddCommand(a.savepointCreateCommand(), a.savepointDeleteCommand(), a.savepointListCommand(), a.savepointRestoreCommand(), a.savepointShowCommand())
	return command
}

// onSavepoint completes a command whose argument is a savepoint's name.
func (a *app) onSavepoint(command *cobra.Command, run func(ctx context.Context, config *coordinator.Config, pipeline, name string) error) *cobra.Command {
	var pipeline string
	pipelineFlag(command, &pipeline)
	command.Args = oneArgument("savepoint's name")
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		config, err := a.loadConfigForReading()
		if err != nil {
			return err
		}
		return run(ctx, config, pipeline, args[0])
	})
	return command
}
