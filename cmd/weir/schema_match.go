package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/contracts"
)

const matchHelp = `Say which columns of the sample NEW are columns of the sample OLD under another name, and why.
A sample is CSV, JSON Lines or Parquet. The two need not hold the same rows.

Columns are compared by their names, their values, and how they relate to the columns that stayed.
With --model an embedding model also compares what the names mean. Nothing is downloaded without it.`

const matchExamples = `  weir schema match monday.csv tuesday.csv
  weir schema match old.jsonl new.jsonl --model sentence-transformers/all-MiniLM-L6-v2 --json`

func (a *app) schemaMatchCommand() *cobra.Command {
	options := contracts.MatchOptions{Downloading: func(file string) { fmt.Fprintf(a.stderr, "Downloading the model's %s\n", file) }}
	command := &cobra.Command{
		Use:     "match OLD NEW",
		Short:   "Find the renamed columns between two samples",
		Long:    matchHelp,
		Example: matchExamples,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("give two sample files, the old and the new")
			}
			return noArguments(command, args[2:])
		},
		RunE: func(command *cobra.Command, args []string) error {
			matching, err := contracts.MatchSamples(command.Context(), args[0], args[1], options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(matching)
			}
			_, err = io.WriteString(a.stdout, formatMatching(matching))
			return err
		},
	}
	command.Flags().StringVar(&options.Model, "model", "", "the embedding `model`: a folder, or a name on Hugging Face, which is downloaded once")
	return command
}

func formatMatching(m *contracts.Matching) string {
	var text strings.Builder
	for _, rename := range m.Renames {
		verdict := "to review"
		if rename.Auto {
			verdict = "sure"
		}
		fmt.Fprintf(&text, "renamed  %s -> %s  (%s, %.2f)\n", printable(rename.From), printable(rename.To), verdict, rename.Confidence)
		for _, evidence := range rename.Evidence {
			fmt.Fprintf(&text, "  - %s\n", printable(evidence))
		}
	}
	for _, name := range m.Added {
		fmt.Fprintf(&text, "added    %s\n", printable(name))
	}
	for _, name := range m.Dropped {
		fmt.Fprintf(&text, "dropped  %s\n", printable(name))
	}
	if text.Len() == 0 {
		text.WriteString("No column was renamed, added or dropped.\n")
	}
	for _, note := range m.Notes {
		fmt.Fprintf(&text, "Note: %s.\n", printable(note))
	}
	return text.String()
}
