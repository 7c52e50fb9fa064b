package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) pipelineHistoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history [NAME]",
		Short: "List each time that a version took over, oldest first",
		Args:  optionalArgument,
		RunE: func(command *cobra.Command, args []string) error {
			access, err := a.pipelines(a.loadConfigForReading)
			if err != nil {
				return err
			}
			history, err := access.History(command.Context(), pipelineArgument(args))
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(history)
			}
			_, err = io.WriteString(a.stdout, formatHistory(history))
			return err
		},
	}
}

func formatHistory(history []coordinator.Reign) string {
	rows := [][]string{{"VERSION", "CHECKPOINT", "TIME", "HOW", "BY", "SAVEPOINT", "TRIAL", "WHY"}}
	for _, r := range history {
		how := "applied"
		if r.Returned {
			how = "returned to"
		}
		rows = append(rows, []string{r.Version, fmt.Sprint(r.Checkpoint), inUTC(r.Time), how, cmp.Or(r.By, "-"), cmp.Or(r.Savepoint, "-"), cmp.Or(r.Trial, "-"), r.Cause})
	}
	return alignColumns(rows)
}
