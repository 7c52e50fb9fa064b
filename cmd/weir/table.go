package main

import "github.com/spf13/cobra"

func (a *app) tableCommand() *cobra.Command {
	command := &cobra.Command{Use: "table", Short: "Read the lake's tables"}
	command.AddCommand(a.tableScanCommand())
	return command
}
