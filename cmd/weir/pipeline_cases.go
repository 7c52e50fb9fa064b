package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const casesHelp = `Run the file's steps against sample input, and compare the tables with the expected rows.

It needs no lake, no source and no secret, and exits with 3 if a case fails. A test file looks like this:

  cases:
    - name: a cancelled order leaves the table
      table: shop.orders
      columns: {id: long, cents: long, status: string}
      key: [id]
      rows:                       # or a CSV or JSON Lines file
        - {id: 1, cents: 1250, status: paid}
        - {id: 2, cents: 300, status: paid}
      events:
        - {op: update, id: 2, status: cancelled}
      expect:
        shop.orders:
          - {id: 1, total: 12.50, status: paid}`

// shownMismatches bounds each kind of line about one case. JSON has them all.
const shownMismatches = 20

// This is `weir pipeline test`. Go would take a file of that name for tests.
func (a *app) pipelineTestCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:     "test FILE...",
		Short:   "Check the steps against sample input and expected output",
		Long:    casesHelp,
		Example: "  weir pipeline test tests/*.yaml",
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usageError{errors.New("the test file is missing")}
			}
			results, err := coordinator.RunCases(command.Context(), a.configPath, pipeline, paths)
			if err != nil {
				return err
			}
			text, failed := formatCases(results)
			if a.json {
				err = a.printJSON(results)
			} else {
				_, err = io.WriteString(a.stdout, text)
			}
			if err == nil && failed > 0 {
				return verdictError{fmt.Errorf("%d of %s failed", failed, english.Plural(len(results), "case", ""))}
			}
			return err
		},
	}
	command.Flags().StringVar(&pipeline, "pipeline", "", "the `name` of the pipeline, for test files that give none")
	return command
}

func formatCases(results []coordinator.CaseResult) (_ string, failed int) {
	var text report
	for _, result := range results {
		if result.Passed {
			text.line("ok    %s", result.Name)
			continue
		}
		failed++
		text.line("FAIL  %s (%s)", result.Name, result.At)
		var table cdc.TableName
		for _, row := range result.Rows[:min(len(result.Rows), shownMismatches)] {
			if row.Table != table {
				table = row.Table
				text.line("      %s", table)
			}
			switch {
			case row.Got == nil:
				text.line("        missing     %s (%s)", shortened(row.Expected), row.At)
			case row.Expected == nil:
				text.line("        unexpected  %s", shortened(row.Got))
			default:
				text.line("        differs     %s (%s)", shortened(row.Expected), row.At)
			}
			for _, value := range row.Values {
				text.line("                      %s: expected %s, got %s", value.Column, shortened(value.Old), shortened(value.New))
			}
		}
		for _, problem := range result.Problems[:min(len(result.Problems), shownMismatches)] {
			text.line("      %s", problem)
		}
		if more := max(len(result.Rows)-shownMismatches, 0) + max(len(result.Problems)-shownMismatches, 0); more > 0 {
			text.line("      and %d more, which --json lists", more)
		}
	}
	if failed == 0 {
		text.line("%s passed.", english.Plural(len(results), "case", ""))
	}
	return text.String(), failed
}
