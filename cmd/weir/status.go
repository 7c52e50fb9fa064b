package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const statusHelp = `Show each pipeline's state and last checkpoint, and the condition of its tables.

The answer comes from the node at the file's listen address, or from the lake if no node of this
warehouse answers there. The source's password is not needed. With --node, no file is either.`

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the state of the pipelines and their tables",
		Long:  statusHelp,
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			status, access, err := a.readStatus(command.Context())
			if err != nil {
				return err
			}
			full := a.completeStatus(command.Context(), access, status)
			if a.json {
				return a.printJSON(full)
			}
			_, err = io.WriteString(a.stdout, formatStatus(status, time.Now())+formatVersions(full.Pipelines))
			return err
		},
	}
}

func (a *app) readStatus(ctx context.Context) (status coordinator.Status, _ pipelineAccess, _ error) {
	remote, err := a.namedNode()
	if err != nil {
		return status, nil, err
	}
	if remote != nil {
		status, err = remote.Status(ctx)
		return status, remote, err
	}
	config, err := a.loadConfigForReading()
	if err == nil {
		status, err = coordinator.ReadStatus(ctx, config)
	}
	return status, byLake{config}, err
}

func formatStatus(status coordinator.Status, now time.Time) string {
	ago := func(then time.Time) string {
		if then.IsZero() {
			return "-"
		}
		return humanize.RelTime(then, now, "ago", "from now")
	}
	node := "none answered, so this is read from the lake"
	if status.Node != nil {
		node = status.Node.Address + ", started " + ago(status.Node.StartedAt)
	} else if status.Refused {
		node = "it wants one of the tokens under api, so this is read from the lake"
	}
	sections := []string{alignColumns([][]string{{"Warehouse:", status.Warehouse}, {"Node:", node}})}

	pipelines := [][]string{{"PIPELINE", "STATE", "VERSION", "CHECKPOINT", "COMMITTED", "SOURCE TIME", "POSITION"}}
	tables := [][]string{{"TABLE", "PIPELINE", "CONDITION", "READ", "VERIFIED"}}
	var problems strings.Builder
	for _, p := range status.Pipelines {
		pipelines = append(pipelines, []string{
			taskName(p), string(p.State), cmp.Or(p.Version, "-"), fmt.Sprint(p.Checkpoint), ago(p.CommittedAt), ago(p.SourceTime), cmp.Or(p.Position, "-"),
		})
		if p.Problem != "" {
			fmt.Fprintln(&problems, printable(fmt.Sprintf("Pipeline %s: %s", taskName(p), p.Problem)))
		}
		problems.WriteString(formatTasks(p) + formatDerived(p) + formatFailing(p) + formatOutputs(p) + formatTroubles(p, now))
		for _, table := range p.Tables {
			if p.Task > 0 || isOwnTable(table) && table.Cause == "" {
				continue
			}
			read := "-"
			if table.Read != nil {
				read = describeRead(*table.Read)
			}
			verified := "-"
			if last := table.Verified; last != nil {
				if verified = last.Outcome + ", " + ago(last.Time); last.Outcome != "equal" {
					fmt.Fprintln(&problems, printable(fmt.Sprintf("Table %s was last verified as %s", table.Name, last)))
				}
			}
			tables = append(tables, []string{table.Name.String(), p.Name, table.Condition, read, verified})
			if table.Cause != "" {
				problem := &cdc.Problem{Cause: table.Cause, Remedy: table.Remedy}
				fmt.Fprintln(&problems, printable(fmt.Sprintf("Table %s is %s: %s", table.Name, table.Condition, problem)))
			}
			if table.Branch != nil {
				fmt.Fprintln(&problems, printable(fmt.Sprintf("Table %s: %s", table.Name, table.Branch)))
			}
		}
	}
	for _, rows := range [][][]string{pipelines, tables} {
		if len(rows) > 1 {
			sections = append(sections, alignColumns(rows))
		}
	}
	if problems.Len() > 0 {
		sections = append(sections, problems.String())
	}
	return strings.Join(sections, "\n")
}

func alignColumns(rows [][]string) string {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // A buffer takes everything.
	return text.String()
}
