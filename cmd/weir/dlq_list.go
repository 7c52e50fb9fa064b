package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

// maxListedLetters bounds the memory that a list takes.
const maxListedLetters = 100_000

func (a *app) dlqListCommand() *cobra.Command {
	var options coordinator.DeadLetterOptions
	var table, since string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the open dead letters, newest first",
		Example: "  weir dlq list --table shop.orders --since 1h",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Limit < 1 || options.Limit > maxListedLetters {
				return usageError{fmt.Errorf("--limit must be from 1 to %d; `weir table scan` prints any number", maxListedLetters)}
			}
			if table != "" {
				if options.Table, err = cdc.ParseTableName(table); err != nil {
					return usageError{err}
				}
			}
			if since != "" {
				if options.Since, err = parseAsOf(since, time.Now()); err != nil {
					return usageError{errors.New("--since takes a duration like 15m or 48h, or a time like 2024-12-31T23:59:59Z")}
				}
			}
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			letters, total, err := coordinator.DeadLetters(command.Context(), config, options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(letters)
			}
			_, err = io.WriteString(a.stdout, formatLetters(letters, total, table+since+options.Version != "", options.Settled))
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&table, "table", "", "list only those of this `table`, by its name before the steps")
	flags.StringVar(&options.Version, "version", "", "list only those that this `version` made")
	flags.StringVar(&since, "since", "", "list only those committed since a `time`, or a duration ago such as 15m")
	flags.BoolVar(&options.Settled, "all", false, "list those that were replayed or discarded too")
	flags.IntVar(&options.Limit, "limit", 50, "list at most this `number`")
	pipelineFlag(command, &options.Pipeline)
	return command
}

func formatLetters(letters []coordinator.DeadLetter, total int64, narrowed, settled bool) string {
	switch {
	case total == 0 && narrowed:
		return "No dead letter matches.\n"
	case total == 0 && !settled:
		return "There is no open dead letter.\n"
	case total == 0:
		return "There is no dead letter.\n"
	}
	rows := [][]string{{"ID", "SOURCE TIME", "TABLE", "VERSION", "STAGE", "COLUMN", "REASON"}}
	for _, l := range letters {
		rows = append(rows, []string{l.ID, inUTC(l.SourceTime), cmp.Or(l.Table, "-"), l.Version, l.Stage, cmp.Or(l.Column, "-"), l.Reason})
	}
	insert := func(place int, title string, cell func(coordinator.DeadLetter) string) {
		rows[0] = slices.Insert(rows[0], place, title)
		for i, l := range letters {
			rows[i+1] = slices.Insert(rows[i+1], place, cmp.Or(cell(l), "-"))
		}
	}
	// Without a table, only its position says where a letter is from.
	if slices.ContainsFunc(letters, func(l coordinator.DeadLetter) bool { return l.Table == "" }) {
		insert(3, "POSITION", func(l coordinator.DeadLetter) string { return l.Position })
	}
	if slices.ContainsFunc(letters, func(l coordinator.DeadLetter) bool { return l.Pipeline != letters[0].Pipeline }) {
		insert(2, "PIPELINE", func(l coordinator.DeadLetter) string { return l.Pipeline })
	}
	if settled {
		insert(1, "STATE", func(l coordinator.DeadLetter) string { return cmp.Or(string(l.Outcome), "open") })
	}
	if total > int64(len(letters)) {
		return alignColumns(rows) + fmt.Sprintf("(the newest %s of %s; --limit lists more)\n", humanize.Comma(int64(len(letters))), humanize.Comma(total))
	}
	return alignColumns(rows)
}
