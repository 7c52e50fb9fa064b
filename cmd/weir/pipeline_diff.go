package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const diffHelp = `Show how two versions of a pipeline differ: by default, the one that runs and the file's.

A version is its id, the first few characters of that, or "file". Comments, layout and the order of
keys make no difference. It reads only the lake.

With --patch it prints a patch that has your file say what the running version does, or the one in
--to, such as a fix that Weir has made. Comments, layout and secrets stay.`

func (a *app) pipelineDiffCommand() *cobra.Command {
	var from, to string
	var patch bool
	command := &cobra.Command{
		Use:     "diff [NAME]",
		Short:   "Show how two versions of a pipeline differ",
		Long:    diffHelp,
		Example: "  weir pipeline diff\n  weir pipeline diff shop --from 3fa9 --to 81c0\n  weir pipeline diff --patch | patch -p1",
		Args:    optionalArgument,
		RunE: func(command *cobra.Command, args []string) error {
			if patch {
				return a.printPatch(a.patch(command.Context(), pipelineArgument(args), to))
			}
			diff, err := a.diff(command.Context(), pipelineArgument(args), from, to)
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
	command.Flags().BoolVar(&patch, "patch", false, "print a patch that brings the file to the running version")
	command.MarkFlagsMutuallyExclusive("patch", "from")
	return command
}

func (a *app) patch(ctx context.Context, name, to string) (string, error) {
	if to == coordinator.InFile {
		to = ""
	}
	access, err := a.pipelines(a.loadConfigForReading)
	if err != nil {
		return "", err
	}
	spec, err := access.ShowSpec(ctx, name, to)
	if err != nil {
		return "", err
	}
	return coordinator.PatchFile(a.configPath, spec)
}

func (a *app) diff(ctx context.Context, name, from, to string) (none coordinator.SpecDiff, _ error) {
	remote, err := a.namedNode()
	if err != nil {
		return none, err
	}
	if remote == nil {
		config, err := a.loadConfigForReading()
		if err != nil {
			return none, err
		}
		return coordinator.DiffSpecs(ctx, config, name, from, to)
	}
	draft := coordinator.Draft{Name: name}
	if from == coordinator.InFile || to == coordinator.InFile {
		if draft, err = coordinator.ReadDraft(a.configPath, name); err != nil {
			return none, err
		}
	}
	return remote.DiffSpecs(ctx, draft, from, to)
}

func formatSpecDiff(diff coordinator.SpecDiff) string {
	if diff.Diff == "" {
		return fmt.Sprintf("No difference: both are version %s of pipeline %s.\n", diff.From, diff.Pipeline)
	}
	return printableLines(diff.Diff)
}
