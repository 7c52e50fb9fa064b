package main

import "github.com/spf13/cobra"

const dlqHelp = `See the records that a step failed on.

They are committed with their checkpoint, and kept in the table weir.dead_letters_<pipeline>, which
any engine can query. No node needs to be running.`

func (a *app) dlqCommand() *cobra.Command {
	command := &cobra.Command{Use: "dlq", Short: "See the dead letters", Long: dlqHelp}
	command.AddCommand(a.dlqListCommand(), a.dlqShowCommand())
	return command
}
