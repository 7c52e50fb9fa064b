package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const replayHelp = `Pass a stretch of a table's journal through a version's steps, into a scratch table.

The version is by default the file's, applied or not. The scratch table gets the rows that the stretch
inserted or updated, as they were at its end, in place of any that an earlier replay left there. With a
route, each destination gets its own, named after --into. No other table is ever overwritten, and
neither a node nor the source is needed.

A point is a checkpoint's number, an RFC 3339 time or a savepoint's name.`

const replayExamples = `  weir table replay shop.orders --into scratch.orders
  weir table replay shop.orders --from before-sale --to 2024-12-31T23:00:00Z --version 3fa9 --into scratch.orders`

func (a *app) tableReplayCommand() *cobra.Command {
	var options coordinator.ReplayOptions
	var into string
	command := &cobra.Command{
		Use:     "replay TABLE --into NAMESPACE.TABLE",
		Short:   "Replay the journal through any version, into a scratch table",
		Long:    replayHelp,
		Example: replayExamples,
		Args:    oneArgument("table"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			if into == "" {
				return usageError{errors.New("--into needs a scratch table, such as scratch.orders")}
			}
			var tableErr, intoErr error
			options.Table, tableErr = cdc.ParseTableName(args[0])
			options.Into, intoErr = cdc.ParseTableName(into)
			if err := cmp.Or(tableErr, intoErr); err != nil {
				return usageError{err}
			}
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			done, err := coordinator.ReplayTable(ctx, config, options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(done)
			}
			_, err = io.WriteString(a.stdout, formatReplay(done))
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.From, "from", "", "the `point` to start at (default the journal's start)")
	flags.StringVar(&options.To, "to", "", "the `point` to end at (default the last checkpoint)")
	flags.StringVar(&into, "into", "", "the scratch `table`")
	flags.StringVar(&options.Version, "version", coordinator.InFile, "the `version` whose steps to run")
	pipelineFlag(command, &options.Pipeline)
	return command
}

func formatReplay(done coordinator.Replayed) string {
	var text report
	text.line("Replayed %s of %s, from checkpoint %d to %d, through version %s.", counted(done.Events, "event"), done.Table, done.From, done.To, done.Version)
	for _, table := range done.Tables {
		if table.For == done.Table {
			text.line("  %s has %s", table.Name, counted(table.Rows, "row"))
		} else {
			text.line("  %s has %s for %s", table.Name, counted(table.Rows, "row"), table.For)
		}
	}
	if done.DeadLetters > 0 {
		text.line("The version would make %s:", counted(done.DeadLetters, "dead letter"))
	}
	for _, reason := range slices.Sorted(maps.Keys(done.Reasons)) {
		text.line("  %s at %s", humanize.Comma(done.Reasons[reason]), reason)
	}
	for _, gap := range done.Gaps {
		text.line("The stretch has a gap: %s.", gap)
	}
	return text.String()
}

func counted(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(min(count, 2)), noun, "")
}
