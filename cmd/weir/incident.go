package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lineage"
)

const incidentHelp = `See what is wrong, say that you are seeing to it, or keep it quiet for a time.

An incident opens and resolves by itself with the pipeline's log. No node needs to be running.`

func (a *app) incidentCommand() *cobra.Command {
	command := &cobra.Command{Use: "incident", Short: "List, acknowledge and silence incidents", Long: incidentHelp}
	command.AddCommand(a.incidentAckCommand(), a.incidentListCommand(), a.incidentSilenceCommand())
	return command
}

func (a *app) incidentListCommand() *cobra.Command {
	var pipeline string
	var all bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List the open incidents, newest first",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			incidents, err := coordinator.Incidents(command.Context(), config, pipeline, all)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(incidents)
			}
			_, err = io.WriteString(a.stdout, formatIncidents(incidents, time.Now()))
			return err
		},
	}
	command.Flags().BoolVar(&all, "all", false, "list the latest resolved ones too")
	pipelineFlag(command, &pipeline)
	return command
}

func incidentState(incident lineage.Incident, now time.Time) string {
	state := "open"
	switch {
	case !incident.Open():
		return "resolved"
	case !incident.AcknowledgedAt.IsZero():
		state = "acknowledged"
	}
	if incident.SilencedUntil.After(now) {
		state += ", silenced until " + inUTC(incident.SilencedUntil)
	}
	return state
}

func tableOrDash(table cdc.TableName) string {
	if table == (cdc.TableName{}) {
		return "-"
	}
	return table.String()
}

func formatIncidents(incidents []coordinator.Incident, now time.Time) string {
	if len(incidents) == 0 {
		return "No incident is open.\n"
	}
	rows := [][]string{{"ID", "OPENED", "SEVERITY", "KIND", "PIPELINE", "TABLE", "DEAD LETTERS", "STATE"}}
	var details report
	for _, i := range incidents {
		rows = append(rows, []string{
			i.ID, inUTC(i.OpenedAt), string(i.Severity), string(i.Kind), i.Pipeline, tableOrDash(i.Table), humanize.Comma(i.Letters), incidentState(i.Incident, now),
		})
		details.line("")
		details.line("%s: %s", i.ID, i.Cause)
		if !i.Open() {
			details.line("  Resolved at %s: %s", inUTC(i.ResolvedAt), i.Resolution)
			continue
		}
		if i.Ended {
			details.line("  The drift has ended, and its dead letters are left.")
		}
		details.line("  Remedy:  %s", cmp.Or(i.Remedy, "-"))
		details.line("  Runbook: %s", i.Runbook)
	}
	return alignColumns(rows) + details.String()
}

// formatTroubles returns the lines of a status about a pipeline's incidents.
func formatTroubles(p coordinator.PipelineStatus, now time.Time) string {
	const mostShown = 10
	var text report
	for _, i := range p.Incidents[:min(len(p.Incidents), mostShown)] {
		where := "pipeline " + p.Name
		if i.Table != (cdc.TableName{}) {
			where = i.Table.String()
		}
		text.line("Incident %s (%s, %s): %s in %s; see `weir incident list`", i.ID, i.Severity, incidentState(i, now), i.Kind, where)
	}
	if more := len(p.Incidents) - mostShown; more > 0 {
		text.line("Pipeline %s has %s", p.Name, counted(int64(more), "more incident"))
	}
	if p.UndeliveredAlerts > 0 {
		text.line("Pipeline %s has %s; the node's log says why", p.Name, counted(int64(p.UndeliveredAlerts), "undelivered alert"))
	}
	return text.String()
}

func (a *app) printIncident(incident coordinator.Incident) error {
	if a.json {
		return a.printJSON(incident)
	}
	_, err := fmt.Fprintf(a.stdout, "Incident %s is %s.\n", incident.ID, incidentState(incident.Incident, time.Now()))
	return err
}
