package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const restoreHelp = `Return to a savepoint's version and tables, and go forward again from the journal.

The tables end as that version alone would have made them. A table that the journal does not cover
is read again from its source. To see a table as it was and change nothing, query the savepoint's tag.`

func (a *app) savepointRestoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore NAME", Short: "Return to a savepoint, and go forward again from the journal", Long: restoreHelp}
	var options coordinator.RollBackOptions
	rollBackFlags(command, &options)
	return a.onSavepoint(command, func(ctx context.Context, config *coordinator.Config, pipeline, name string) error {
		options.Pipeline = pipeline
		done, err := coordinator.RestoreSavepoint(ctx, config, name, options)
		return a.printSwitch(done, "It started from savepoint %s.", err)
	})
}
