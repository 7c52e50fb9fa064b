package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lake"
)

const listHelp = `List the tables with their rows, files, share of deleted rows and freshness.

With --checkpoint it gives each table's snapshot for one checkpoint. Those that match it exactly
show the source at the same transaction, so a join of them is consistent. "latest" is the last
checkpoint that every live table has reached. It reads only the lake.`

const listExamples = `  weir table list
  weir table list --checkpoint latest --json`

func (a *app) tableListCommand() *cobra.Command {
	var pipeline, checkpoint string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the tables, now or at a checkpoint",
		Long:    listHelp,
		Example: listExamples,
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			moment := coordinator.Now
			if number, err := strconv.ParseInt(checkpoint, 10, 64); err == nil && number > 0 {
				moment = coordinator.Moment(number)
			} else if checkpoint == "latest" {
				moment = coordinator.Latest
			} else if command.Flags().Changed("checkpoint") {
				return usageError{errors.New(`--checkpoint takes a number from 1, or "latest"`)}
			}
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			views, err := coordinator.ListTables(command.Context(), config, pipeline, moment)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(views)
			}
			text := formatTables(views, time.Now())
			if moment != coordinator.Now {
				text = formatViews(views)
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	command.Flags().StringVar(&checkpoint, "checkpoint", "", "show each table's snapshot for the checkpoint with this `number`, or for \"latest\"")
	pipelineFlag(command, &pipeline)
	return command
}

func formatTables(views []coordinator.View, now time.Time) string {
	ago := func(then time.Time) string {
		if then.IsZero() {
			return "-"
		}
		return humanize.RelTime(then, now, "ago", "from now")
	}
	rows := [][]string{{"TABLE", "PIPELINE", "CONDITION", "ROWS", "FILES", "SIZE", "DELETED", "COMMITTED", "COMPLETE TO"}}
	for _, view := range views {
		for _, t := range view.Tables {
			rows = append(rows, []string{
				t.Name.String(), view.Pipeline, t.Condition, humanize.Comma(t.Rows), humanize.Comma(t.DataFiles + t.DeleteFiles),
				humanize.IBytes(uint64(t.Bytes)), shareDeleted(t.Statistics), ago(t.CommittedAt), ago(t.CompleteTo),
			})
		}
	}
	if len(rows) == 1 {
		return "No table is followed yet.\n"
	}
	return alignColumns(rows)
}

func shareDeleted(s lake.Statistics) string {
	return fmt.Sprintf("%.1f%%", 100*float64(s.DeletedRows)/float64(max(s.Rows+s.DeletedRows, 1)))
}

func formatViews(views []coordinator.View) string {
	var sections []string
	for _, view := range views {
		rows := [][]string{{"TABLE", "CONDITION", "MATCH", "SNAPSHOT", "ROWS", "COMPLETE TO"}}
		for _, t := range view.Tables {
			snapshot, count, complete := "-", "-", "-"
			if t.Snapshot != 0 {
				snapshot, count = fmt.Sprint(t.Snapshot), humanize.Comma(t.Rows)
			}
			if !t.CompleteTo.IsZero() {
				complete = t.CompleteTo.UTC().Format(time.RFC3339)
			}
			rows = append(rows, []string{t.Name.String(), t.Condition, t.Match, snapshot, count, complete})
		}
		sections = append(sections, fmt.Sprintf("Pipeline %s at checkpoint %d\n%s", view.Pipeline, view.Checkpoint, alignColumns(rows)))
	}
	return strings.Join(sections, "\n")
}
