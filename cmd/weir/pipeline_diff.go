package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const diffHelp = `Show how two versions of a pipeline differ: by default, the one that runs and the file's.

A version is its id, the first few characters of that, or "file". Comments, layout and the order of
keys make no difference. It reads only the lake.`

func (a *app) pipelineDiffCommand() *cobra.Command {
	var from, to string
	command := &cobra.Command{
		Use:     "diff [NAME]",
		Short:   "Show how two versions of a pipeline differ",
		Long:    diffHelp,
		Example: "  weir pipeline diff\n  weir pipeline diff shop --from 3fa9 --to 81c0",
		Args:    optionalArgument,
		RunE: func(command *cobra.Command, args []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			diff, err := coordinator.DiffSpecs(command.Context(), config, pipelineArgument(args), from, to)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(diff)
			}
			_, err = io.WriteString(a.stdout, formatSpecDiff(diff))
			return err
		},
	}
	command.Flags().StringVar(&from, "from", "", "the older `version` (default the one that runs)")
	command.Flags().StringVar(&to, "to", coordinator.InFile, "the newer `version`")
	return command
}

func formatSpecDiff(diff coordinator.SpecDiff) string {
	if diff.Diff == "" {
		return fmt.Sprintf("No difference: both are version %s of pipeline %s.\n", diff.From, diff.Pipeline)
	}
	return printableLines(diff.Diff)
}
