package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/contracts"
)

const backtestHelp = `Replay a sample in order through a learned contract, and say what it finds. The first rows are
learned from, and the rest are judged a window at a time. A critical finding is one that only a
fault is likely to cause. Rows are counted from 0.

The sample is CSV, JSON Lines or Parquet. No configuration is needed, and nothing is written.
The exit code is 0 whatever is found.`

const backtestExamples = `  weir contracts backtest orders.csv
  weir contracts backtest orders.parquet --window-rows 1000 --warmup-rows 20000 --json
  weir contracts backtest rides.csv --time-column timestamp --count-column passengers`

func (a *app) contractsCommand() *cobra.Command {
	command := &cobra.Command{Use: "contracts", Short: "Judge data by what is usual for it"}
	command.AddCommand(a.contractsBacktestCommand(), a.contractsImportCommand(), a.contractsExportCommand())
	command.AddCommand(append(a.contractsSteerCommands(), a.contractsShowCommand(), a.contractsHistoryCommand())...)
	return command
}

func (a *app) contractsBacktestCommand() *cobra.Command {
	var options contracts.BacktestOptions
	command := &cobra.Command{
		Use:     "backtest FILE",
		Short:   "Say what a learned contract finds in a sample",
		Long:    backtestHelp,
		Example: backtestExamples,
		Args:    oneArgument("sample file"),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case options.WindowRows < contracts.FewestRows:
				return usageError{fmt.Errorf("--window-rows takes %d or more", contracts.FewestRows)}
			case options.WarmupRows < contracts.FewestWarmupRows:
				return usageError{fmt.Errorf("--warmup-rows takes %d or more", contracts.FewestWarmupRows)}
			case options.TimeColumn == "" && (options.CountColumn != "" || command.Flags().Changed("interval")):
				return usageError{errors.New("--count-column and --interval need --time-column")}
			}
			if _, err := contracts.NewRhythm(options.Interval); err != nil {
				return usageError{err}
			}
			report, err := contracts.Backtest(command.Context(), args[0], options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(report)
			}
			a.printBacktest(report)
			return nil
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.WindowRows, "window-rows", 250, "judge this many `rows` at a time")
	flags.IntVar(&options.WarmupRows, "warmup-rows", 2500, "first learn from this many `rows`")
	flags.StringVar(&options.TimeColumn, "time-column", "", "also judge how many rows there are over the times in this `column`")
	flags.StringVar(&options.CountColumn, "count-column", "", "judge only volume, each row standing for as many events as this `column` says")
	flags.DurationVar(&options.Interval, "interval", 30*time.Minute, "count rows by intervals of this `length`")
	return command
}

func (a *app) printBacktest(report *contracts.BacktestReport) {
	critical := 0
	findings := joinRepeats(report.Findings)
	for _, f := range findings {
		place := fmt.Sprintf("rows %d to %d", f.Row, f.Row+f.Rows-1)
		if f.Rows <= 1 {
			place = fmt.Sprintf("row %d", f.Row)
		}
		fmt.Fprintf(a.stdout, "%-8s  %s\n          %s\n", f.Severity, place, printable(f.Message))
		if f.Fix != nil {
			fmt.Fprintf(a.stdout, "          Proposed fix: %s\n", printable(f.Fix.Text))
		}
		if fmt.Fprintln(a.stdout); f.Severity == contracts.Critical {
			critical++
		}
	}
	for _, note := range report.Notes {
		fmt.Fprintf(a.stdout, "Note: %s.\n", printable(note))
	}
	fmt.Fprintf(a.stdout, "Rows read: %d. Windows judged: %d.", report.Rows, report.Windows)
	if report.Intervals > 0 {
		fmt.Fprintf(a.stdout, " Intervals judged: %d.", report.Intervals)
	}
	fmt.Fprintf(a.stdout, " Critical: %d. Warnings: %d.\n", critical, len(findings)-critical)
}

// joinRepeats makes one finding of a fault that goes on from window to window. It has the
// words of the second, which is the first that is faulty throughout.
func joinRepeats(all []contracts.BacktestFinding) (joined []contracts.BacktestFinding) {
	for _, f := range all {
		i := slices.IndexFunc(joined, func(earlier contracts.BacktestFinding) bool {
			return f.Severity == contracts.Critical && earlier.Severity == f.Severity && earlier.Row+earlier.Rows == f.Row &&
				earlier.Kind == f.Kind && slices.Equal(earlier.Columns, f.Columns)
		})
		if i < 0 {
			joined = append(joined, f)
			continue
		}
		if joined[i].Rows += f.Rows; f.Windows == 2 {
			joined[i].Finding = f.Finding
		}
	}
	return joined
}
