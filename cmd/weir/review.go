package main

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
)

const reviewHelp = `See and answer the questions that Weir has for a person.

A review is about a table's changes, which a change of schema holds in the journal under
"on_schema_change: review", or about a read of the table, such as one above review_above_rows.
No node needs to be running: an answer waits in the warehouse.`

func (a *app) reviewCommand() *cobra.Command {
	command := &cobra.Command{Use: "review", Short: "See and answer what waits for a person", Long: reviewHelp}
	command.AddCommand(
		a.reviewAnswerCommand(cdc.Approve, "approved", "Let what waits for a review go ahead"),
		a.reviewListCommand(),
		a.reviewAnswerCommand(cdc.Reject, "rejected", "Refuse what waits for a review"),
		a.reviewShowCommand(),
	)
	return command
}
