package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

// maxShownCharacters bounds a record's own bytes on a screen. --json has them all.
const maxShownCharacters = 4000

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
	// The bytes are what a producer has to mend, and all there is of a record that could not be decoded.
	if l.Key != nil {
		fmt.Fprintf(record, "\n\nOriginal key:   %.*s", maxShownCharacters, printable(string(l.Key)))
	}
	if l.Value != nil {
		fmt.Fprintf(record, "\n\nOriginal value (%s): %.*s", counted(int64(len(l.Value)), "byte"), maxShownCharacters, printable(string(l.Value)))
	}
	return alignColumns([][]string{
		{"Dead letter:", l.ID}, {"State:", cmp.Or(string(l.Outcome), "open")}, {"Table:", cmp.Or(l.Table, "-")}, {"Pipeline:", l.Pipeline}, {"Version:", l.Version}, {"Checkpoint:", fmt.Sprint(l.Checkpoint)},
		{"Position:", cmp.Or(l.Position, "-")}, {"Source time:", inUTC(l.SourceTime)}, {"Stage:", l.Stage}, {"Column:", cmp.Or(l.Column, "-")}, {"Reason:", l.Reason},
	}) + "\n" + printableLines(strings.TrimPrefix(record.String(), "null\n\n"))
}
