package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const rollbackHelp = `Undo the last apply that still stands.

The tables go back to that apply's savepoint, and forward again from the journal under the version
before. The source is not needed, nor is a node. The file is left alone, and does not undo the
rollback for as long as it is unchanged.`

func (a *app) pipelineRollbackCommand() *cobra.Command {
	var options coordinator.RollBackOptions
	command := &cobra.Command{
		Use:     "rollback [NAME]",
		Short:   "Return to the version before, and to the rows that it would have made",
		Long:    rollbackHelp,
		Example: `  weir pipeline rollback -m "the totals are off by 100"`,
		Args:    optionalArgument,
		RunE: interruptible(func(ctx context.Context, args []string) error {
			access, err := a.pipelines(a.loadConfigForReading)
			if err != nil {
				return err
			}
			options.Pipeline = pipelineArgument(args)
			done, err := access.RollBack(ctx, options)
			return a.printSwitch(done, "It started from savepoint %s.", err)
		}),
	}
	rollBackFlags(command, &options)
	return command
}

func rollBackFlags(command *cobra.Command, options *coordinator.RollBackOptions) {
	command.Flags().StringVarP(&options.Message, "message", "m", "", "the `reason`, for the history")
	command.Flags().BoolVar(&options.Unmask, "unmask", false, "go back even to a version that conceals less")
	command.Flags().BoolVar(&options.DropState, "drop-state", false, "go back even if that loses state of stateful steps")
}
