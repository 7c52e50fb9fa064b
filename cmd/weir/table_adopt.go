package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const adoptHelp = `Take over an Iceberg table that another tool has kept, once it is found equal to MySQL.

Stop that tool, give a new pipeline its last GTID set as start_gtid, and run the pipeline once.
It pauses the table and keeps its changes. Adopting compares the table with MySQL, apart from the
keys written since, and rewrites its rows in one snapshot. The node then publishes the changes.

If any row differs, the keys are named and nothing is changed.`

func (a *app) tableAdoptCommand() *cobra.Command {
	var options coordinator.VerifyOptions
	command := &cobra.Command{
		Use:     "adopt TABLE",
		Short:   "Take over another tool's table",
		Long:    adoptHelp,
		Example: "  weir table adopt shop.orders",
		Args:    oneArgument("table"),
		RunE: func(command *cobra.Command, args []string) error {
			table, err := cdc.ParseTableName(args[0])
			if err != nil {
				return usageError{err}
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			clearProgress := a.watchVerification(&options)
			result, err := coordinator.Adopt(command.Context(), config, table, options)
			if clearProgress(); err != nil {
				return err
			}
			return a.printAdoption(result)
		},
	}
	pipelineFlag(command, &options.Pipeline)
	return command
}

func (a *app) printAdoption(result coordinator.Comparison) (err error) {
	text, refusal := formatComparison(result), error(nil)
	switch result.Outcome {
	case "equal":
		text += fmt.Sprintf("It now belongs to pipeline %s. A running node resumes it within a minute, or else the next `weir run`.\n", result.Pipeline)
	case "different":
		refusal = &cdc.Problem{
			Cause:  fmt.Sprintf("%s differs from its source, and was not adopted", result.Table),
			Remedy: "check that start_gtid is where the other tool stopped, and correct those rows; or rename or drop the table, and run `weir table resync` on it",
		}
	default:
		refusal = inconclusive(result)
	}
	if a.json {
		err = a.printJSON(struct {
			coordinator.Comparison
			Adopted bool `json:"adopted"`
		}{result, refusal == nil})
	} else {
		_, err = io.WriteString(a.stdout, text)
	}
	return errors.Join(refusal, err)
}
