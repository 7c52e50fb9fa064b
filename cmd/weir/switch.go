package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/weir/weir/coordinator"
)

// printSwitch says what an apply, a rollback or a restore did, even if something failed after it.
// aboutSavepoint is a sentence with a %s for the savepoint's name.
func (a *app) printSwitch(done coordinator.Switch, aboutSavepoint string, failed error) error {
	if failed != nil && done.Checkpoint == 0 {
		return failed
	}
	if a.json {
		return cmp.Or(failed, a.printJSON(done))
	}
	_, err := io.WriteString(a.stdout, formatSwitch(done, aboutSavepoint))
	return cmp.Or(failed, err)
}

func formatSwitch(done coordinator.Switch, aboutSavepoint string) string {
	var text report
	switch {
	case done.Checkpoint == 0 && done.Revived:
		text.line("Pipeline %s is back, at version %s.", done.Pipeline, done.To)
	case done.Checkpoint == 0:
		text.line("Pipeline %s is at version %s already.", done.Pipeline, done.To)
		return text.String()
	case done.From == "":
		text.line("Pipeline %s is created at version %s.", done.Pipeline, done.To)
	case done.From == done.To:
		text.line("Pipeline %s starts again with version %s at checkpoint %d.", done.Pipeline, done.To, done.Checkpoint)
	default:
		text.line("Pipeline %s went from version %s to %s at checkpoint %d.", done.Pipeline, done.From, done.To, done.Checkpoint)
	}
	if done.Savepoint != "" {
		text.line(aboutSavepoint, done.Savepoint)
	}
	for _, table := range done.Replayed {
		text.line("  %s is made again from the journal", table)
	}
	for _, table := range done.Reread {
		text.line("  %s is read again from its source: %s", table.Table, table.Cause)
	}
	for _, table := range done.Kept {
		text.line("  %s keeps its rows: %s", table.Table, table.Cause)
	}
	for _, table := range done.Held {
		text.line("  %s is held, and `weir review list` has its review: %s", table.Table, table.Cause)
	}
	for _, piece := range done.State {
		text.line("  State of %s, %s", piece.Table, piece.Cause)
	}
	if done.OnTrial {
		text.line("The version is on trial, and is rolled back if it does badly. Follow it with `weir status`.")
	}
	if done.Conceals {
		text.line("The version has no trial, since it conceals columns that a rollback would show again.")
	}
	if !done.Running {
		text.line("No node runs the pipeline, so it carries on at the next `weir run`.")
	}
	return text.String()
}

// report gathers lines that may hold users' text.
type report struct{ strings.Builder }

func (r *report) line(format string, values ...any) {
	r.WriteString(printable(fmt.Sprintf(format, values...)) + "\n")
}
