package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

const pipelineShowHelp = `Print a version of a pipeline, by default the one that runs, as YAML for a configuration file.

Variables stay as they were written. A password or a mask key that was written out is not kept, and
has to be put back. It reads only the lake.`

func (a *app) pipelineShowCommand() *cobra.Command {
	var version string
	command := &cobra.Command{
		Use:   "show [NAME]",
		Short: "Print a version of a pipeline as YAML",
		Long:  pipelineShowHelp,
		Args:  optionalArgument,
		RunE: func(command *cobra.Command, args []string) error {
			access, err := a.pipelines(a.loadConfigForReading)
			if err != nil {
				return err
			}
			spec, err := access.ShowSpec(command.Context(), pipelineArgument(args), version)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(spec)
			}
			_, err = io.WriteString(a.stdout, fmt.Sprintf("# Version %s\n", spec.Version)+printableLines(spec.YAML))
			return err
		},
	}
	command.Flags().StringVar(&version, "version", "", "the `version`, or its first few characters")
	return command
}

func printableLines(text string) string {
	var safe report
	for line := range strings.Lines(text) {
		safe.line("%s", strings.TrimSuffix(line, "\n"))
	}
	return safe.String()
}
