package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const waitHelp = `Wait until the named tables, or all of a pipeline's, show a set of transactions.

It reads only the lake. It waits out a table that is being read again, and fails at once, with the
cause, if one is paused or held. Transactions that touch no followed table can take 10 seconds, or
commit_interval if that is longer, to show.`

const waitExamples = `  weir table wait --gtid "$(mysql -Nre 'SELECT @@gtid_executed')" shop.orders && run-report
  weir table wait --gtid 0-1-4711 --timeout 30s`

func (a *app) tableWaitCommand() *cobra.Command {
	var options coordinator.WaitOptions
	command := &cobra.Command{
		Use:     "wait --gtid SET [TABLE...]",
		Short:   "Wait until tables show a given write",
		Long:    waitHelp,
		Example: waitExamples,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case strings.TrimSpace(options.GTIDs) == "":
				return usageError{errors.New("--gtid needs a set, such as MySQL's @@gtid_executed or MariaDB's @@gtid_binlog_pos")}
			case options.Timeout < 0:
				return usageError{errors.New("--timeout cannot be negative")}
			}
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
			reached, err := coordinator.Wait(command.Context(), config, options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(reached)
			}
			_, err = fmt.Fprintf(a.stdout, "Published: pipeline %s is at checkpoint %d.\n", reached.Pipeline, reached.Checkpoint)
			return err
		},
	}
	command.Flags().StringVar(&options.GTIDs, "gtid", "", "the `set` of GTIDs to wait for")
	command.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Minute, "fail after this `long`; 0 waits for ever")
	pipelineFlag(command, &options.Pipeline)
	return command
}
