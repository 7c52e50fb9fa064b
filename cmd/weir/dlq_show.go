package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) dlqShowCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a dead letter with its record",
		Args:  oneArgument("dead letter's id"),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			letter, err := coordinator.FindDeadLetter(command.Context(), config, pipeline, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(letter)
			}
			_, err = io.WriteString(a.stdout, formatLetter(letter))
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}

func formatLetter(l coordinator.DeadLetter) string {
	record := new(bytes.Buffer)
	if json.Indent(record, l.Record, "", "  ") != nil {
		record = bytes.NewBuffer(l.Record)
	}
	return alignColumns([][]string{
		{"Dead letter:", l.ID}, {"Table:", l.Table}, {"Pipeline:", l.Pipeline}, {"Version:", l.Version}, {"Checkpoint:", fmt.Sprint(l.Checkpoint)},
		{"Transaction:", cmp.Or(l.Position, "-")}, {"Source time:", inUTC(l.SourceTime)}, {"Stage:", l.Stage}, {"Column:", cmp.Or(l.Column, "-")}, {"Reason:", l.Reason},
	}) + "\n" + printableLines(record.String())
}
