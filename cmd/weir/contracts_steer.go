package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const contractsAcceptHelp = `Say that a table's findings are right. Their columns learn afresh from the rows that come next, and
are judged again after four windows. "weir contracts rollback" undoes it.

The rows of a table that is held are accepted by "weir review approve".`

const contractsRollbackHelp = `Go back to an earlier version of a table's baseline, and learn on from there. The pipeline goes on
running, its version stays the same, and no row is judged again.`

const contractsPinHelp = `Keep a table's baseline as it is, or as it was in a version, so that it does not follow slow change.
Rows are still judged by it.`

// contractsSteerCommands are those that change a baseline.
func (a *app) contractsSteerCommands() []*cobra.Command {
	return []*cobra.Command{
		a.onBaseline(&cobra.Command{Use: "accept TABLE", Short: "Take a table's findings for the new normal", Long: contractsAcceptHelp}, coordinator.BaselineOrder{Action: "accept"}, ""),
		a.onBaseline(&cobra.Command{Use: "rollback TABLE", Short: "Go back to an earlier baseline", Long: contractsRollbackHelp, Example: "  weir contracts rollback shop.orders --to 3"},
			coordinator.BaselineOrder{Action: "rollback"}, "the `version` to go back to, instead of the one before the latest"),
		a.onBaseline(&cobra.Command{Use: "pin TABLE", Short: "Keep a baseline from learning", Long: contractsPinHelp}, coordinator.BaselineOrder{Action: "pin"}, "go back to this `version` first"),
		a.onBaseline(&cobra.Command{Use: "unpin TABLE", Short: "Let a pinned baseline learn again"}, coordinator.BaselineOrder{Action: "unpin"}, ""),
		a.onBaseline(&cobra.Command{Use: "relearn TABLE", Short: "Have a baseline warm up again, on the rows that come next"}, coordinator.BaselineOrder{Action: "relearn"}, ""),
	}
}

// onBaseline completes a command. It takes a version if it has the help for that.
func (a *app) onBaseline(command *cobra.Command, order coordinator.BaselineOrder, versionHelp string) *cobra.Command {
	var pipeline, message string
	pipelineFlag(command, &pipeline)
	if command.Flags().StringVarP(&message, "message", "m", "", "say why, for the log"); versionHelp != "" {
		command.Flags().IntVar(&order.Version, "to", 0, versionHelp)
	}
	command.Args = oneArgument("table")
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		table, err := cdc.ParseTableName(args[0])
		if err != nil {
			return usageError{err}
		} else if command.Flags().Changed("to") && order.Version < 1 {
			return usageError{errors.New("--to takes a version that `weir contracts history` lists")}
		}
		config, err := a.loadConfigForReading()
		if err != nil {
			return err
		}
		decisions, err := coordinator.SteerBaseline(ctx, config, pipeline, table, order, message)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(map[string]any{"table": table, "decisions": decisions})
		}
		for _, decision := range decisions {
			if decision.Kind != cdc.ContractMet || len(decisions) == 1 {
				fmt.Fprintln(a.stdout, printable(table.String()+": "+decision.Cause))
			}
		}
		return nil
	})
	return command
}
