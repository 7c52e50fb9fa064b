package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const silenceHelp = `Keep an incident, or all of a table's, from being announced for a time.

One that is still open afterwards is announced then. Whoever was told of it is still told of its end.
--for 0s ends a silence.`

func (a *app) incidentSilenceCommand() *cobra.Command {
	var pipeline, table string
	var length time.Duration
	command := &cobra.Command{
		Use:     "silence {ID | --table TABLE} --for DURATION",
		Short:   "Send no alert about an incident or a table for a time",
		Long:    silenceHelp,
		Example: "  weir incident silence 3fa9c2d1 --for 30m\n  weir incident silence --table shop.orders --for 2h",
		Args:    optionalArgument,
	}
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		if (len(args) == 0) == (table == "") {
			return usageError{errors.New("give either an incident's id or --table")}
		}
		if !command.Flags().Changed("for") || length < 0 {
			return usageError{errors.New("say for how long, as in --for 2h")}
		}
		config, err := a.loadConfigForReading()
		if err != nil {
			return err
		}
		until := time.Now().Add(length).UTC()
		if table != "" {
			return a.silenceTable(ctx, config, pipeline, table, until)
		}
		incident, err := coordinator.SilenceIncident(ctx, config, pipeline, args[0], until)
		if err != nil {
			return err
		}
		return a.printIncident(incident)
	})
	command.Flags().StringVar(&table, "table", "", "silence this `table`'s incidents, also those to come")
	command.Flags().DurationVar(&length, "for", 0, "the `duration`, such as 30m or 48h")
	pipelineFlag(command, &pipeline)
	return command
}

func (a *app) silenceTable(ctx context.Context, config *coordinator.Config, pipeline, name string, until time.Time) error {
	table, err := cdc.ParseTableName(name)
	if err != nil {
		return usageError{err}
	}
	if pipeline, err = coordinator.SilenceTable(ctx, config, pipeline, table, until); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(map[string]any{"pipeline": pipeline, "table": table, "silenced_until": until})
	}
	_, err = fmt.Fprintf(a.stdout, "The incidents of %s are silenced until %s.\n", printable(table.String()), inUTC(until))
	return err
}
