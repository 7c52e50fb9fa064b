package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const reviewHelp = `See and answer the questions that Weir has for a person.

A review is about rows that break a table's "contract", a version that would "mend" a table, its
first "baseline", "changes" that wait under "on_schema_change: review", or a "read" such as one
above review_above_rows. No node needs to be running.`

// maxStepsBytes is far more than any fix needs, and fits in a request's URL.
const maxStepsBytes = 8 << 10

func (a *app) reviewCommand() *cobra.Command {
	command := &cobra.Command{Use: "review", Short: "See and answer what waits for a person", Long: reviewHelp}
	command.AddCommand(a.withNodeFlags(a.reviewApproveCommand(), a.reviewListCommand(), a.reviewRejectCommand(), a.reviewShowCommand())...)
	return command
}

// reviewAccess is what can be done both through a node and by the lake.
type reviewAccess interface {
	Reviews(ctx context.Context, pipeline string) ([]coordinator.Review, error)
	ShowReview(ctx context.Context, pipeline, id string, own coordinator.FixOptions) (coordinator.ReviewCase, error)
	AnswerReview(ctx context.Context, pipeline, id string, answer coordinator.Answer) (coordinator.Answered, error)
}

func (a *app) reviews() (reviewAccess, error) {
	if remote, err := a.namedNode(); remote != nil || err != nil {
		return remote, err
	}
	config, err := a.loadConfigForReading()
	return byLake{config}, err
}

func (l byLake) Reviews(ctx context.Context, pipeline string) ([]coordinator.Review, error) {
	return coordinator.Reviews(ctx, l.config, pipeline)
}

func (l byLake) ShowReview(ctx context.Context, pipeline, id string, own coordinator.FixOptions) (coordinator.ReviewCase, error) {
	return coordinator.ShowReview(ctx, l.config, pipeline, id, own)
}

func (l byLake) AnswerReview(ctx context.Context, pipeline, id string, answer coordinator.Answer) (coordinator.Answered, error) {
	return coordinator.AnswerReview(ctx, l.config, pipeline, id, answer)
}

// fixFlags are a person's own choices for a fix.
type fixFlags struct{ stepsFile, from string }

func (f *fixFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.stepsFile, "steps", "", "a YAML `file` with a list of steps, in place of the proposed ones")
	command.Flags().StringVar(&f.from, "from", "", "`where` the fix begins: a held transaction's position, a time, held (the first held change) or all (every row)")
}

func (f *fixFlags) options() (options coordinator.FixOptions, _ error) {
	if options.From = f.from; f.stepsFile == "" {
		return options, nil
	}
	file, err := os.Open(f.stepsFile)
	if err != nil {
		return options, err
	}
	defer file.Close()
	steps, err := io.ReadAll(io.LimitReader(file, maxStepsBytes+1))
	if err == nil && (len(steps) == 0 || len(steps) > maxStepsBytes) {
		err = usageError{fmt.Errorf("%s is empty, or larger than %d KiB", f.stepsFile, maxStepsBytes>>10)}
	}
	options.Steps = string(steps)
	return options, err
}
