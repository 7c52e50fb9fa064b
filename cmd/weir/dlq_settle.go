package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lineage"
)

const dlqReplayHelp = `Have the running version take dead letters again.

Each is settled in the checkpoint that has its row, so it is replayed once. None overwrites a newer row
or brings a deleted one back. For MySQL, their keys are read from the source again.

While no node runs the pipeline, or it is paused, the replay waits for it. The exit code is 1 if
some of the letters stay open.`

const dlqDiscardHelp = `Give dead letters up.

They stay in their table, and ` + "`weir dlq list --all`" + ` shows them, but they can no longer be replayed.
No node needs to be running.`

func (a *app) dlqReplayCommand() *cobra.Command {
	command := &cobra.Command{Use: "replay", Short: "Take dead letters again", Long: dlqReplayHelp, Example: "  weir dlq replay --table shop.orders"}
	return a.onLetters(command, func(ctx context.Context, config *coordinator.Config, choice coordinator.LetterChoice) (coordinator.Settlement, error) {
		return coordinator.ReplayDeadLetters(ctx, config, choice, func(sofar lineage.Settlement) {
			fmt.Fprintln(a.stderr, "So far:", describeFates(sofar.Fates))
		})
	})
}

func (a *app) dlqDiscardCommand() *cobra.Command {
	command := &cobra.Command{Use: "discard", Short: "Give dead letters up", Long: dlqDiscardHelp, Example: "  weir dlq discard 3fa9c2d1 77b0e41c"}
	return a.onLetters(command, coordinator.DiscardDeadLetters)
}

// onLetters completes a command that settles a choice of letters.
func (a *app) onLetters(command *cobra.Command, settle func(context.Context, *coordinator.Config, coordinator.LetterChoice) (coordinator.Settlement, error)) *cobra.Command {
	var choice coordinator.LetterChoice
	var table string
	var all bool
	command.Use, command.Args = command.Use+" {ID... | --table TABLE | --all}", cobra.ArbitraryArgs
	command.Flags().BoolVar(&all, "all", false, "take every open letter")
	command.Flags().StringVar(&table, "table", "", "take the open letters of this `table`, by its name before the steps")
	pipelineFlag(command, &choice.Pipeline)
	command.RunE = interruptible(func(ctx context.Context, args []string) (err error) {
		if ways := slices.DeleteFunc([]bool{len(args) > 0, table != "", all}, func(given bool) bool { return !given }); len(ways) != 1 {
			return usageError{errors.New("give either the letters' ids, --table or --all")}
		}
		if choice.IDs = args; table != "" {
			if choice.Table, err = cdc.ParseTableName(table); err != nil {
				return usageError{err}
			}
		}
		config, err := a.loadConfigForReading()
		if err != nil {
			return err
		}
		if choice.Pipeline == "" && len(config.Pipelines) > 1 {
			if choice.Pipeline, err = pipelineOfLetters(ctx, config, choice); err != nil {
				return err
			}
		}
		done, err := settle(ctx, config, choice)
		if err != nil {
			return err
		}
		if a.json {
			err = a.printJSON(done)
		} else {
			_, err = io.WriteString(a.stdout, formatSettlement(done))
		}
		if open := done.Fates[cdc.FailedAgain] + done.Fates[cdc.Left]; err == nil && open > 0 && done.Waiting == "" {
			return &cdc.Problem{Cause: counted(open, "letter") + " could not be replayed", Remedy: "mend the cause and replay again, or give up with `weir dlq discard`"}
		}
		return err
	})
	return command
}

// pipelineOfLetters finds the one among several that a letter's id or a table belongs to.
// Pipelines that read the same records give their letters the same ids.
func pipelineOfLetters(ctx context.Context, config *coordinator.Config, choice coordinator.LetterChoice) (string, error) {
	wanted, what := coordinator.DeadLetterOptions{Table: choice.Table, Settled: true, Limit: 1}, "of "+choice.Table.String()
	if len(choice.IDs) > 0 {
		wanted.ID, what = choice.IDs[0], choice.IDs[0]
	} else if choice.Table == (cdc.TableName{}) {
		return "", usageError{errors.New("the file has several pipelines, so --all needs --pipeline")}
	}
	var holders []string
	for _, pipeline := range config.Pipelines {
		wanted.Pipeline = pipeline.Name
		if _, total, err := coordinator.DeadLetters(ctx, config, wanted); err != nil {
			return "", err
		} else if total > 0 {
			holders = append(holders, pipeline.Name)
		}
	}
	switch len(holders) {
	case 0:
		return "", &cdc.Problem{Cause: "no pipeline has a dead letter " + what, Remedy: "`weir dlq list` shows those that are open"}
	case 1:
		return holders[0], nil
	}
	return "", &cdc.Problem{Cause: "the pipelines " + strings.Join(holders, " and ") + " each have a dead letter " + what, Remedy: "choose one with --pipeline"}
}

func describeFates(fates map[cdc.Fate]int64) string {
	words := map[cdc.Fate]string{
		cdc.Superseded: "superseded by a later change", cdc.Ignored: "ignored by this version", cdc.FailedAgain: "failed again",
		cdc.Left: "left open", cdc.Repaired: "read from the source again",
	}
	var parts []string
	for _, fate := range slices.Sorted(maps.Keys(fates)) {
		parts = append(parts, humanize.Comma(fates[fate])+" "+cmp.Or(words[fate], string(fate)))
	}
	return strings.Join(parts, ", ")
}

func formatSettlement(done coordinator.Settlement) string {
	var text report
	switch {
	case len(done.Fates) > 0:
		text.line("Dead letters: %s.", describeFates(done.Fates))
	case done.Waiting == "":
		text.line("None of those dead letters is open.")
	}
	for _, reason := range slices.Sorted(maps.Keys(done.Reasons)) {
		text.line("  %s: %s", humanize.Comma(done.Reasons[reason]), reason)
	}
	if done.Waiting != "" {
		text.line("The request is stored: %s.", done.Waiting)
	} else {
		text.line("Pipeline %s now has %s.", done.Pipeline, counted(done.Open, "open dead letter"))
	}
	return text.String()
}
