package main

import "github.com/spf13/cobra"

func (a *app) tableCommand() *cobra.Command {
	command := &cobra.Command{Use: "table", Short: "Read and look after the lake's tables"}
	command.AddCommand(a.tableAdoptCommand(), a.tableResyncCommand(), a.tableScanCommand(), a.tableVerifyCommand(), a.tableWaitCommand())
	command.AddCommand(a.tableCompactCommand(), a.tableListCommand(), a.tableReplayCommand())
	return command
}
