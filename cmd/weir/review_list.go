package main

import (
	"cmp"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) reviewListCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   "list",
		Short: "List the open reviews, oldest first",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			access, err := a.reviews()
			if err != nil {
				return err
			}
			reviews, err := access.Reviews(command.Context(), pipeline)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(reviews)
			}
			_, err = io.WriteString(a.stdout, formatReviews(reviews))
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}

func formatReviews(reviews []coordinator.Review) string {
	if len(reviews) == 0 {
		return "No review is open.\n"
	}
	rows := [][]string{{"ID", "TABLE", "PIPELINE", "WAITING", "OPENED", "ANSWER", "CAUSE"}}
	for _, r := range reviews {
		rows = append(rows, []string{r.ID, r.Table.String(), r.Pipeline, r.Subject, humanize.Time(r.OpenedAt), cmp.Or(string(r.Answer), "-"), r.Cause})
	}
	return alignColumns(rows)
}
