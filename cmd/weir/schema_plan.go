package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/coordinator"
)

const planHelp = `Say what a migration would do to the lake, and what it would cost. It reads the tables' present
definitions from MySQL, runs nothing, and does not check that MySQL would accept the SQL.

  none      The lake's table stays as it is.
  metadata  One commit, and no data file is written.
  rewrite   The table is rewritten within the lake. It is stale meanwhile.
  reread    The table is read from MySQL again. It is stale meanwhile.
  pause     The table stops until somebody acts.

The exit code is 3 if any cost is --fail-on or more, and 1 if no plan could be made.`

const planExamples = `  weir schema plan "ALTER TABLE shop.orders ADD note TEXT"
  weir schema plan --file migrations/0042.sql --database shop --fail-on rewrite`

const maxScriptBytes = 16 << 20

var costs = []mysql.Cost{mysql.CostNone, mysql.CostMetadata, mysql.CostRewrite, mysql.CostReread, mysql.CostPause}

type planReport struct {
	OK      bool                 `json:"ok"`
	Impacts []coordinator.Impact `json:"impacts"`
}

func (a *app) schemaCommand() *cobra.Command {
	command := &cobra.Command{Use: "schema", Short: "Plan and recognize changes of schema"}
	command.AddCommand(a.schemaMatchCommand(), a.schemaPlanCommand())
	return command
}

func (a *app) schemaPlanCommand() *cobra.Command {
	var options coordinator.PlanOptions
	var file, failOn string
	command := &cobra.Command{
		Use:     "plan [SQL...]",
		Short:   "Say what a migration would do to the lake",
		Long:    planHelp,
		Example: planExamples,
		RunE: func(command *cobra.Command, args []string) (err error) {
			limit := slices.Index(costs, mysql.Cost(failOn))
			switch {
			case limit < 1:
				return usageError{errors.New("--fail-on takes metadata, rewrite, reread or pause")}
			case (file == "") == (len(args) == 0):
				return usageError{errors.New("give the SQL either as arguments or with --file")}
			}
			if options.Script = strings.Join(args, "\n;"); file != "" {
				if options.Script, err = a.readScript(file); err != nil {
					return err
				}
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			impacts, err := coordinator.Plan(command.Context(), config, options)
			if err != nil {
				return err
			}
			return a.reportPlan(impacts, costs[limit:])
		},
	}
	command.Flags().StringVarP(&file, "file", "f", "", "read the SQL from this `file`, or with - from standard input")
	command.Flags().StringVar(&options.Database, "database", "", "the default database's `name`, if the pipeline follows several")
	command.Flags().StringVar(&failOn, "fail-on", string(mysql.CostReread), "the least `cost` that fails")
	pipelineFlag(command, &options.Pipeline)
	return command
}

func (a *app) readScript(path string) (string, error) {
	from := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "correct --file", Err: err}
		}
		defer file.Close()
		from = file
	}
	script, err := io.ReadAll(transform.NewReader(io.LimitReader(from, maxScriptBytes+1), unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return "", &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "correct --file", Err: err}
	case len(script) > maxScriptBytes:
		return "", &cdc.Problem{Cause: "the SQL is longer than " + humanize.IBytes(maxScriptBytes), Remedy: "leave its data out"}
	}
	return string(script), nil
}

func (a *app) reportPlan(impacts []coordinator.Impact, failing []mysql.Cost) (err error) {
	worst := slices.IndexFunc(impacts, func(i coordinator.Impact) bool { return slices.Contains(failing, i.Cost) })
	if a.json {
		err = a.printJSON(planReport{worst < 0, impacts})
	} else {
		_, err = io.WriteString(a.stdout, formatPlan(impacts))
	}
	if err != nil || worst < 0 {
		return err
	}
	return verdictError{&cdc.Problem{
		Cause:  fmt.Sprintf("the migration costs %s a %s", impacts[worst].Table, impacts[worst].Cost),
		Remedy: "change it, or accept that with a higher --fail-on",
	}}
}

func formatPlan(impacts []coordinator.Impact) string {
	if len(impacts) == 0 {
		return "It changes no table that is followed.\n"
	}
	var text strings.Builder
	for _, impact := range impacts {
		fmt.Fprintf(&text, "line %d  %s  %s", impact.Line, printable(impact.Table.String()), impact.Cost)
		if impact.Cost == mysql.CostRewrite || impact.Cost == mysql.CostReread {
			fmt.Fprintf(&text, " of about %s rows, %s", humanize.Comma(impact.Rows), humanize.IBytes(uint64(impact.Bytes)))
		}
		text.WriteString("\n")
		for _, change := range impact.Changes {
			fmt.Fprintf(&text, "  - %s\n", printable(change))
		}
		if impact.Cause != "" {
			fmt.Fprintf(&text, "  because %s\n", printable(impact.Cause))
		}
	}
	return text.String()
}
