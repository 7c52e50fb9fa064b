package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) reviewShowCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a review, and what each answer does",
		Args:  oneArgument("review's id"),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			review, err := coordinator.FindReview(command.Context(), config, pipeline, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(review)
			}
			_, err = io.WriteString(a.stdout, formatReview(review))
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}

func formatReview(r coordinator.Review) string {
	approve, reject := "publishes the change, and all that has waited in the journal since", "keeps the change out of the table, which may have to be read again"
	if r.Subject == "read" {
		approve, reject = "lets Weir read the table from its source", "leaves the table paused, with the rows that it has"
	}
	rows := [][]string{
		{"Review:", r.ID}, {"Table:", r.Table.String()}, {"Pipeline:", r.Pipeline},
		{"Opened:", r.OpenedAt.UTC().Format(time.DateTime) + " UTC"},
	}
	if r.Position != "" {
		rows = append(rows, []string{"Transaction:", r.Position})
	}
	rows = append(rows, []string{"Cause:", r.Cause}, []string{"Remedy:", r.Remedy}, []string{"Approving:", approve}, []string{"Rejecting:", reject})
	if r.Answer != "" {
		rows = append(rows, []string{"Answer:", string(r.Answer) + ", which waits for the pipeline to take it"})
	}
	return alignColumns(rows)
}
