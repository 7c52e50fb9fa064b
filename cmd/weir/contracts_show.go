package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const contractsShowHelp = `List each table's contracts or, for one table, show its declared rules, what is usual for its
columns, and the open findings with their evidence.

It reads the lake, so no node needs to be running. A node saves what it has learned every ten
minutes, and within seconds of a finding.`

func (a *app) contractsShowCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:     "show [TABLE]",
		Short:   "Show what a table is judged by, and what has been found",
		Long:    contractsShowHelp,
		Example: "  weir contracts show\n  weir contracts show shop.orders",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError{fmt.Errorf("it takes one table at most, and not also %q", args[1])}
			}
			shown, err := a.readContracts(command, pipeline, args)
			switch {
			case err != nil:
			case a.json && len(args) == 1:
				err = a.printJSON(shown[0])
			case a.json:
				err = a.printJSON(shown)
			case len(args) == 1:
				_, err = io.WriteString(a.stdout, formatContract(shown[0]))
			default:
				_, err = io.WriteString(a.stdout, formatContracts(shown))
			}
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}

func (a *app) readContracts(command *cobra.Command, pipeline string, args []string) (_ []coordinator.TableContracts, err error) {
	var table cdc.TableName
	if len(args) > 0 {
		if table, err = cdc.ParseTableName(args[0]); err != nil {
			return nil, usageError{err}
		}
	}
	config, err := a.loadConfigForReading()
	if err != nil {
		return nil, err
	}
	return coordinator.ShowContracts(command.Context(), config, pipeline, table)
}

func formatContracts(all []coordinator.TableContracts) string {
	if len(all) == 0 {
		return "The pipeline has no table yet.\n"
	}
	rows := [][]string{{"TABLE", "RULES", "BASELINE", "ENFORCED", "OPEN"}}
	for _, c := range all {
		enforced := "no"
		if c.Enforced {
			enforced = "yes"
		}
		rows = append(rows, []string{c.Table.String(), fmt.Sprint(len(c.Rules)), baselineState(c), enforced, fmt.Sprint(len(c.Incidents))})
	}
	return alignColumns(rows)
}

func baselineState(c coordinator.TableContracts) string {
	b := c.Baseline
	switch {
	case !c.Learns:
		return "off"
	case b == nil:
		return "warming up"
	case b.WarmupRows > 0:
		return fmt.Sprintf("warming up, for %d more rows", b.WarmupRows)
	case len(b.Versions) == 0:
		return b.State
	}
	return fmt.Sprintf("%s, version %d", b.State, b.Versions[len(b.Versions)-1].Number)
}

func formatContract(c coordinator.TableContracts) string {
	var out strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s\n", title)
		}
		for _, line := range lines {
			fmt.Fprintf(&out, "  %s\n", printable(line))
		}
	}
	effect := "Its findings only warn."
	if c.Enforced {
		effect = "A critical finding holds the table."
	}
	if fmt.Fprintf(&out, "%s\nLearned contract: %s.", printable(c.Table.String()), baselineState(c)); c.Learns {
		out.WriteString(" " + effect)
	}
	out.WriteString("\n")
	var rules, incidents, findings []string
	for _, rule := range c.Rules {
		written, _ := json.Marshal(rule) // It is text.
		rules = append(rules, string(written))
	}
	for _, incident := range c.Incidents {
		incidents = append(incidents, incident.Cause, "  "+incident.Remedy)
	}
	section("Open", incidents)
	section("Declared rules", rules)
	if b := c.Baseline; b != nil {
		for _, f := range b.Findings {
			if findings = append(findings, fmt.Sprintf("%-8s  %s", f.Severity, f.Message)); f.Fix != nil {
				findings = append(findings, "          Proposed fix: "+f.Fix.Text)
			}
		}
		section("In the latest window", findings)
		var columns [][]string
		for _, column := range b.Columns {
			columns = append(columns, []string{column.Column, column.Words})
		}
		if len(columns) > 0 {
			section(fmt.Sprintf("What is usual, from %d rows", b.Rows), strings.Split(strings.TrimSuffix(alignColumns(columns), "\n"), "\n"))
		}
		section("Relations", b.Relations)
	}
	return out.String()
}
