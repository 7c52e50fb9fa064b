package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const compactHelp = `Rewrite the small files and the deleted rows of the named tables, or of all, and wait for it.

A running node compacts by itself within its budget. This has it do so now, thoroughly and at full
speed. With no node running the command does the work, and also expires snapshots and the journal
and removes orphans: run it now and then beside "weir run --until-caught-up".`

func (a *app) tableCompactCommand() *cobra.Command {
	var options coordinator.CompactOptions
	command := &cobra.Command{
		Use:     "compact [TABLE...]",
		Short:   "Compact tables now",
		Long:    compactHelp,
		Example: "  weir table compact shop.orders",
		RunE: func(command *cobra.Command, args []string) error {
			for _, arg := range args {
				table, err := cdc.ParseTableName(arg)
				if err != nil {
					return usageError{err}
				}
				options.Tables = append(options.Tables, table)
			}
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			results, err := coordinator.Compact(command.Context(), config, options)
			if len(results) == 0 && err != nil {
				return err
			}
			for _, result := range results {
				if result.Problem != "" {
					err = errors.Join(err, fmt.Errorf("%s was not compacted: %s", result.Table, result.Problem))
				}
			}
			if a.json {
				return errors.Join(err, a.printJSON(results))
			}
			_, printErr := io.WriteString(a.stdout, formatCompacted(results))
			return errors.Join(err, printErr)
		},
	}
	pipelineFlag(command, &options.Pipeline)
	return command
}

func formatCompacted(results []coordinator.Compacted) string {
	if len(results) == 0 {
		return "No table has been published yet.\n"
	}
	rows := [][]string{{"TABLE", "FILES", "SIZE", "DELETED"}}
	for _, r := range results {
		rows = append(rows, []string{
			r.Table.String(),
			humanize.Comma(r.Before.DataFiles+r.Before.DeleteFiles) + " -> " + humanize.Comma(r.After.DataFiles+r.After.DeleteFiles),
			humanize.IBytes(uint64(r.Before.Bytes)) + " -> " + humanize.IBytes(uint64(r.After.Bytes)),
			shareDeleted(r.Before) + " -> " + shareDeleted(r.After),
		})
	}
	return alignColumns(rows)
}
