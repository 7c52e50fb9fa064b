package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lineage"
)

const verifyHelp = `Compare the named tables, or all, with MySQL by value, and name the keys that differ.

Writes can go on, and no node needs to run. Each table is read once, within the limits of the
source's "reread", and sorted under data_dir. Keys that are written meanwhile are counted as
changing, and are not compared.

The exit code is 0 only if every table is equal, or was found equal after its repair.`

const verifyExamples = `  weir table verify
  weir table verify shop.orders --repair`

func (a *app) tableVerifyCommand() *cobra.Command {
	var options coordinator.VerifyOptions
	command := &cobra.Command{
		Use:     "verify [TABLE...]",
		Short:   "Compare tables with MySQL, and repair them",
		Long:    verifyHelp,
		Example: verifyExamples,
		RunE: func(command *cobra.Command, args []string) (err error) {
			tables := make([]cdc.TableName, len(args))
			for i, arg := range args {
				if tables[i], err = cdc.ParseTableName(arg); err != nil {
					return usageError{err}
				}
				if tables[i].Namespace == lineage.Namespace {
					return &cdc.Problem{Cause: arg + " is Weir's own, and has no source to be compared with", Remedy: "name a table that comes from the source", Permanent: true}
				}
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			clearProgress := a.watchVerification(&options)
			all, faults := []coordinator.Verification{}, []error{}
			err = coordinator.Verify(command.Context(), config, tables, options, func(v coordinator.Verification) (err error) {
				clearProgress()
				if all, faults = append(all, v), append(faults, faultOf(v)); !a.json {
					_, err = io.WriteString(a.stdout, formatVerification(v))
				}
				return err
			})
			if clearProgress(); a.json && len(all) > 0 {
				err = errors.Join(err, a.printJSON(all))
			}
			return errors.Join(append(faults, err)...)
		},
	}
	command.Flags().BoolVar(&options.Repair, "repair", false, "have the rows that differ read again")
	pipelineFlag(command, &options.Pipeline)
	return command
}

// watchVerification sends the log to standard error, and on a terminal the progress too.
func (a *app) watchVerification(options *coordinator.VerifyOptions) (clearProgress func()) {
	screen := &screen{out: a.stderr}
	if options.Logger = slog.New(newReadableHandler(screen)); !canRedraw(a.stderr) {
		return func() {}
	}
	options.Progress = func(table cdc.TableName, read cdc.ReadProgress) {
		screen.setBottom(printable(fmt.Sprintf("Reading %s: %s", table, describeRead(read))))
	}
	return func() { screen.setBottom("") }
}

// faultOf returns nil if the table has ended up equal.
func faultOf(v coordinator.Verification) error {
	last, differs := v.Last(), fmt.Sprintf("%s differs from its source", v.Table)
	switch {
	case last.Outcome == "equal":
		return nil
	case last.Outcome == "inconclusive":
		return inconclusive(last)
	case v.Afterwards != nil:
		return &cdc.Problem{Cause: differs + " even after its repair", Remedy: fmt.Sprintf("look for writes that bypass the binlog, and run `weir table resync %s`", v.Table)}
	case v.Repair != nil && v.Repair.Running:
		return &cdc.Problem{Cause: differs, Remedy: "follow its repair with `weir status`"}
	case v.Repair != nil:
		return &cdc.Problem{Cause: differs, Remedy: "no node runs pipeline " + v.Pipeline + ", so the next `weir run` repairs it"}
	}
	return &cdc.Problem{Cause: differs, Remedy: fmt.Sprintf("run `weir table verify %s --repair`", v.Table)}
}

func inconclusive(c coordinator.Comparison) error {
	return &cdc.Problem{Cause: fmt.Sprintf("%s could not be compared: %s", c.Table, c.Cause), Remedy: c.Remedy}
}

func formatVerification(v coordinator.Verification) string {
	text := formatComparison(v.Comparison)
	if v.Repair != nil && v.Repair.Kind == cdc.Repair {
		text += "A repair of those keys was requested.\n"
	} else if v.Repair != nil {
		text += "A re-read of the whole table was requested.\n"
	}
	if v.Afterwards != nil {
		text += "After the repair, " + formatComparison(*v.Afterwards)
	}
	return text
}

func formatComparison(c coordinator.Comparison) string {
	lines, unnamed := []string{fmt.Sprintf("%s is %s", c.Table, c.Summary)}, c.Missing+c.Extra+c.Changed
	for _, difference := range c.Differences {
		var cells []string
		for _, cell := range difference.Key {
			cells = append(cells, cell.Column+" = "+cell.Value)
		}
		line := fmt.Sprintf("  %-7s  %s", difference.Kind, strings.Join(cells, ", "))
		if len(difference.Columns) > 0 {
			line += "  (in " + strings.Join(difference.Columns, ", ") + ")"
		} else if difference.Rows > 1 {
			line += fmt.Sprintf("  (%s times)", humanize.Comma(difference.Rows))
		}
		lines, unnamed = append(lines, line), unnamed-difference.Rows
	}
	if unnamed > 0 {
		lines = append(lines, fmt.Sprintf("  and %s more", humanize.Comma(unnamed)))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(printable(line) + "\n")
	}
	return text.String()
}
