package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lineage"
)

func (a *app) pipelineListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the pipelines, and whether the file has the version that runs",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			access, err := a.pipelines(a.loadConfigForReading)
			if err != nil {
				return err
			}
			pipelines, err := access.ListPipelines(command.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(pipelines)
			}
			_, err = io.WriteString(a.stdout, formatPipelines(pipelines))
			return err
		},
	}
}

func formatPipelines(pipelines []coordinator.PipelineSummary) string {
	if len(pipelines) == 0 {
		return "There is no pipeline.\n"
	}
	rows := [][]string{{"PIPELINE", "STATE", "VERSION", "IN THE FILE", "CHECKPOINT", "TABLES", "DEAD LETTERS", "TRIAL"}}
	for _, p := range pipelines {
		state, inFile, trial := "stopped", cmp.Or(p.InFile, "no"), "-"
		switch {
		case p.Removed:
			state = "removed"
		case p.Paused:
			state = "paused"
		case p.Running:
			state = "running"
		case p.Version == "":
			state = "never run"
		}
		if p.InFile == p.Version && p.InFile != "" {
			inFile = "the same"
		}
		if p.Trial != nil {
			trial = trialLeft(p.Trial) + " left"
		}
		rows = append(rows, []string{p.Name, state, cmp.Or(p.Version, "-"), inFile, fmt.Sprint(p.Checkpoint), fmt.Sprint(p.Tables), humanize.Comma(p.DeadLetters), trial})
	}
	return alignColumns(rows)
}

func trialLeft(trial *lineage.Trial) string {
	return (time.Duration(trial.LeftMillis) * time.Millisecond).Round(time.Second).String()
}
