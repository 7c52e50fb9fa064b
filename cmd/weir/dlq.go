package main

import "github.com/spf13/cobra"

const dlqHelp = `See, replay and discard the records that could not be made rows.

They are committed with their checkpoint, and kept in the table weir.dead_letters_<pipeline>, which
any engine can query. Only a replay needs a node.`

func (a *app) dlqCommand() *cobra.Command {
	command := &cobra.Command{Use: "dlq", Short: "See, replay and discard dead letters", Long: dlqHelp}
	command.AddCommand(a.dlqDiscardCommand(), a.dlqListCommand(), a.dlqReplayCommand(), a.dlqShowCommand())
	return command
}
