package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) savepointShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show NAME", Short: "Show what a savepoint keeps"}
	return a.onSavepoint(command, func(ctx context.Context, config *coordinator.Config, pipeline, name string) error {
		saved, err := coordinator.FindSavepoint(ctx, config, pipeline, name)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(saved)
		}
		_, err = io.WriteString(a.stdout, formatSavepoint(saved))
		return err
	})
}

func formatSavepoint(s coordinator.Savepoint) string {
	kept, restoring := "until it is deleted", "reads the tables again, since the journal no longer reaches back to it"
	if s.Automatic {
		kept = "for a while, since an apply took it"
	}
	if s.Replayable {
		restoring = "goes forward from the journal"
	}
	text := alignColumns([][]string{
		{"Savepoint:", s.Name}, {"Pipeline:", s.Pipeline}, {"Version:", s.Version}, {"Checkpoint:", fmt.Sprint(s.Checkpoint)},
		{"Position:", cmp.Or(s.Position, "-")}, {"Taken:", inUTC(s.Time)}, {"By:", cmp.Or(s.By, "-")}, {"Kept:", kept}, {"Tag:", s.Tag}, {"Restoring:", restoring},
	})
	if len(s.Tables) == 0 {
		return text
	}
	tables := [][]string{{"TABLE", "SNAPSHOT"}}
	for _, table := range s.Tables {
		snapshot := "none: it was not live and published"
		if table.Snapshot != 0 {
			snapshot = fmt.Sprint(table.Snapshot)
		}
		if table.Lacks != 0 {
			snapshot += fmt.Sprintf("; its contract held the changes from checkpoint %d on", table.Lacks)
		}
		tables = append(tables, []string{table.Name.String(), snapshot})
	}
	return text + "\n" + alignColumns(tables)
}
