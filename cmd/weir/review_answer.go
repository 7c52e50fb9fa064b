package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

func (a *app) reviewAnswerCommand(answer cdc.RequestKind, answered, short string) *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   string(answer) + " ID",
		Short: short,
		Args:  oneArgument("review's id"),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			receipt, err := coordinator.AnswerReview(command.Context(), config, pipeline, args[0], answer)
			if err != nil {
				return err
			}
			return a.printReceipt(receipt, fmt.Sprintf("Review %s of %s will be %s.", receipt.Review, receipt.Table, answered))
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}
