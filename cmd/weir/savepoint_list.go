package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) savepointListCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   "list",
		Short: "List the savepoints, oldest first",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			savepoints, err := coordinator.Savepoints(command.Context(), config, pipeline)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(savepoints)
			}
			_, err = io.WriteString(a.stdout, formatSavepoints(savepoints))
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}

func formatSavepoints(savepoints []coordinator.Savepoint) string {
	if len(savepoints) == 0 {
		return "There is no savepoint.\n"
	}
	rows := [][]string{{"NAME", "CHECKPOINT", "VERSION", "TAKEN", "BY", "RESTORED FROM"}}
	for _, s := range savepoints {
		from := "the source"
		if s.Replayable {
			from = "the journal"
		}
		rows = append(rows, []string{s.Name, fmt.Sprint(s.Checkpoint), s.Version, inUTC(s.Time), cmp.Or(s.By, "-"), from})
	}
	return alignColumns(rows)
}

// inUTC spells a time as flags take it.
func inUTC(moment time.Time) string {
	if moment.IsZero() {
		return "-"
	}
	return moment.UTC().Format(time.RFC3339)
}
