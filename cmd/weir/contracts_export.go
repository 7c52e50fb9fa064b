package main

import (
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const exportHelp = `Print a table's contract in the Open Data Contract Standard 3.1.

It has the table's columns, and the rules that the configuration file declares for it. A rule that
the standard has no words for is a custom check, which "weir contracts import" reads back. The
pipeline has to have run, and no node is needed.`

func (a *app) contractsExportCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:     "export TABLE",
		Short:   "Print a table's declared contract as ODCS",
		Long:    exportHelp,
		Example: "  weir contracts export shop.orders > orders.odcs.yaml",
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
			document, err := coordinator.ExportContract(command.Context(), config, pipeline, table)
			if err != nil {
				return err
			}
			var tree any
			if err := yaml.Unmarshal(document, &tree); err != nil {
				return err
			}
			return a.print(tree, string(document))
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}
