package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const resyncHelp = `Have a table read again from its source, whatever its size.

The table keeps its rows until the read has ended, and then shows the result in one commit. The
request waits in the warehouse: a running node takes it within seconds, and otherwise the next
"weir run" does.`

func (a *app) tableResyncCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:     "resync TABLE",
		Short:   "Read a table again from its source",
		Long:    resyncHelp,
		Example: "  weir table resync shop.orders",
		Args:    oneArgument("table"),
		RunE: func(command *cobra.Command, args []string) error {
			table, err := cdc.ParseTableName(args[0])
			if err != nil {
				return usageError{err}
			}
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			receipt, err := coordinator.Resync(command.Context(), config, pipeline, table)
			if err != nil {
				return err
			}
			return a.printReceipt(receipt, fmt.Sprintf("%s will be read again.", table))
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}
