package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) incidentAckCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   "ack ID",
		Short: "Say that you are seeing to an incident, also to PagerDuty",
		Args:  oneArgument("incident's id"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			incident, err := coordinator.AcknowledgeIncident(ctx, config, pipeline, args[0])
			if err != nil {
				return err
			}
			return a.printIncident(incident)
		}),
	}
	pipelineFlag(command, &pipeline)
	return command
}
