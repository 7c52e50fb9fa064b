package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lake"
)

const checkHelp = `Test what the configuration file needs: MySQL's grants, binlog settings, keys and column
types, Kafka's login, topics and group, the table rules, the catalog and warehouse, and the node's
tokens, certificates and peers. Whatever is wrong comes with its fix.

It reads no row of MySQL and takes no lock. It exits with 1 if a check fails, but not for a warning.`

type checkReport struct {
	OK       bool           `json:"ok"`
	Findings []checkFinding `json:"findings"`
}

type checkFinding struct {
	// Pipeline is empty for a finding about the lake or the node.
	Pipeline string `json:"pipeline,omitempty"`
	cdc.Finding
	ofNode bool
}

func (f checkFinding) heading() string {
	switch {
	case f.ofNode:
		return "Node"
	case f.Pipeline == "":
		return "Lake"
	}
	return "Pipeline " + f.Pipeline
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Test the sources and the lake before a run",
		Long:  checkHelp,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			var findings []checkFinding
			for _, pipeline := range config.Pipelines {
				for _, finding := range pipeline.Check(command.Context()) {
					findings = append(findings, checkFinding{Pipeline: pipeline.Name, Finding: finding})
				}
			}
			for _, finding := range lake.Check(command.Context(), config.Lake) {
				findings = append(findings, checkFinding{Finding: finding})
			}
			for _, finding := range coordinator.CheckNode(command.Context(), config) {
				findings = append(findings, checkFinding{Finding: finding, ofNode: true})
			}
			return a.reportFindings(findings)
		},
	}
}

func (a *app) reportFindings(findings []checkFinding) (err error) {
	failures := 0
	for _, finding := range findings {
		if finding.Verdict == cdc.Failed {
			failures++
		}
	}
	if a.json {
		err = a.printJSON(checkReport{OK: failures == 0, Findings: findings})
	} else if _, err = io.WriteString(a.stdout, formatFindings(findings)); err == nil && failures == 0 {
		_, err = fmt.Fprintf(a.stdout, "\nReady. Start with: %s\n", a.commandLine("run"))
	}
	if err == nil && failures > 0 {
		return &cdc.Problem{Cause: english.Plural(failures, "check", "") + " failed", Remedy: "apply the fixes shown, then check again"}
	}
	return err
}

func formatFindings(findings []checkFinding) string {
	width := 0
	for _, finding := range findings {
		width = max(width, len(finding.Check))
	}
	var text strings.Builder
	for i, finding := range findings {
		if i == 0 || finding.heading() != findings[i-1].heading() {
			text.WriteString("\n" + finding.heading() + "\n")
		}
		verdict := string(finding.Verdict)
		if finding.Verdict == cdc.Failed {
			verdict = strings.ToUpper(verdict)
		}
		fmt.Fprintf(&text, "  %-7s  %-*s  %s\n", verdict, width, finding.Check, printable(finding.Detail))
		if finding.Remedy != "" {
			fmt.Fprintf(&text, "  %-7s  %-*s  → %s\n", "", width, "", printable(finding.Remedy))
		}
	}
	return strings.TrimPrefix(text.String(), "\n")
}

// commandLine spells a command on this run's configuration file, for a person to paste.
func (a *app) commandLine(subcommand string) string {
	if a.configPath == "weir.yaml" {
		return "weir " + subcommand
	}
	return "weir " + subcommand + " -c " + shellWord(a.configPath)
}

func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}
