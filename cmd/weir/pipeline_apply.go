package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const applyHelp = `Have the pipeline, as the file has it, take over from the version that runs.

It checks the steps against the tables, takes a savepoint, and switches at one checkpoint. During
its trial the version is rolled back unasked if it stops committing, pauses a table or makes too many
dead letters. The trial counts only the time in which a node runs it. No node needs to be running.

With --node the pipeline is sent as it is written. It may hold no secret, and only the variables and
files that the nodes offer. A pipeline that has never run needs a node, which creates it.`

const applyExamples = `  weir pipeline apply --preview
  weir pipeline apply -m "prices in euros" --wait
  weir pipeline apply -c shop.yaml --node https://weir-1:7420 --base 3fa9
  weir pipeline apply shop --reprocess --trial 1h --max-dead-letters 0.1%`

func (a *app) pipelineApplyCommand() *cobra.Command {
	options := coordinator.ApplyOptions{MaxDeadLetters: 0.01}
	var wait, preview bool
	var events int
	command := &cobra.Command{
		Use:     "apply [NAME]",
		Short:   "Switch to the file's version of a pipeline",
		Long:    applyHelp,
		Example: applyExamples,
		Args:    optionalArgument,
	}
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		options.Pipeline = pipelineArgument(args)
		remote, err := a.namedNode()
		switch {
		case err != nil:
			return err
		case command.Flags().Changed("base") && options.Base == "":
			return usageError{errors.New("--base is empty")}
		case preview && remote != nil:
			return usageError{errors.New("--preview reads the lake, and cannot go through --node or WEIR_NODE")}
		case options.Trial < 0:
			return usageError{errors.New("--trial cannot be negative")}
		case events < 1:
			return usageError{errors.New("--events must be at least 1")}
		case preview:
			return a.preview(ctx, options, events)
		case command.Flags().Changed("events"):
			return usageError{errors.New("--events needs --preview")}
		}
		return a.apply(ctx, remote, options, wait)
	})
	flags := command.Flags()
	flags.StringVarP(&options.Message, "message", "m", "", "the `reason`, for the history")
	flags.StringVar(&options.Base, "base", "", "refuse unless this `version`, or one that starts so, is the one that runs")
	flags.BoolVar(&options.Reprocess, "reprocess", false, "also make again the rows that earlier steps made")
	flags.BoolVar(&options.DropState, "drop-state", false, "let the version lose state of stateful steps, such as open windows")
	flags.DurationVar(&options.Trial, "trial", 10*time.Minute, "how `long` the version may be rolled back unasked; 0 for no trial")
	flags.Var((*percentage)(&options.MaxDeadLetters), "max-dead-letters", "the `share` of rows that may fail during the trial")
	flags.BoolVar(&wait, "wait", false, "return once the trial is over, and fail if the version was rolled back")
	flags.BoolVar(&preview, "preview", false, "change nothing, and show what the version would make of recent events")
	flags.IntVar(&events, "events", 1000, "the `number` of each table's events that a preview takes")
	return command
}

// startApply goes by the lake if remote is nil.
func (a *app) startApply(ctx context.Context, remote *coordinator.Remote, options coordinator.ApplyOptions) (done coordinator.Switch, _ pipelineAccess, _ error) {
	if remote != nil {
		draft, err := coordinator.ReadDraft(a.configPath, options.Pipeline)
		if err == nil {
			done, err = remote.Apply(ctx, draft, options)
		}
		return done, remote, err
	}
	config, err := a.loadConfig()
	if err == nil {
		done, err = coordinator.Apply(ctx, config, options)
	}
	return done, byLake{config}, err
}

func (a *app) apply(ctx context.Context, remote *coordinator.Remote, options coordinator.ApplyOptions, wait bool) error {
	done, access, err := a.startApply(ctx, remote, options)
	if err != nil || !wait || !done.OnTrial {
		return a.printSwitch(done, "Savepoint %s keeps what was before; `weir pipeline rollback` returns to it.", err)
	}
	waiting := "Waiting for the trial to end."
	if !done.Running {
		waiting = "Waiting for a node to run the version until its trial ends."
	}
	fmt.Fprintf(a.stderr, "Version %s is on trial. %s\n", done.To, waiting)
	if err := access.AwaitTrial(ctx, done); err != nil {
		return err
	}
	done.OnTrial, done.Running = false, true
	return a.printSwitch(done, "It has passed its trial. Savepoint %s keeps what was before.", nil)
}

// percentage is a share from 0 to 1. It needs its % sign, since "1" could mean either.
type percentage float64

func (p *percentage) String() string { return strconv.FormatFloat(float64(*p)*100, 'g', 10, 64) + "%" }

func (*percentage) Type() string { return "percentage" }

func (p *percentage) Set(text string) error {
	digits, signed := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(digits, 64)
	if inRange := percent >= 0 && percent <= 100; err != nil || !inRange || !signed && percent != 0 {
		return errors.New("use a percentage from 0% to 100%, such as 0.5%")
	}
	*p = percentage(percent / 100)
	return nil
}
