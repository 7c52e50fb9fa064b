package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator"
)

// shownRunes is where a value is cut off in a report. JSON has it whole.
const shownRunes = 200

func (a *app) preview(ctx context.Context, options coordinator.ApplyOptions, events int) error {
	config, err := a.loadConfigForReading()
	if err != nil {
		return err
	}
	preview, err := coordinator.PreviewApply(ctx, config, options.Pipeline, events)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(preview)
	}
	_, err = io.WriteString(a.stdout, formatPreview(preview, options.Reprocess))
	return err
}

func formatPreview(preview coordinator.Preview, reprocess bool) string {
	var text report
	if text.WriteString(formatSpecDiff(preview.SpecDiff)); preview.Diff == "" {
		return text.String()
	}
	for _, table := range preview.Tables {
		text.line("")
		text.line("%s", table.Table)
		text.previewSchema(table)
		switch {
		case reprocess:
			text.line("  Its rows would be made again: from the journal if that has them all, or else from its source.")
		case table.Reread != "":
			text.line("  It would be read again from its source: %s.", table.Reread)
		case table.Rows != nil:
			text.line("  It would not be read again. Its rows stay as they are until they change, unless you --reprocess.")
		}
		if table.Rows == nil {
			text.line("  No rows were compared: %s.", table.Note)
		} else {
			text.previewRows(*table.Rows, table.Sample)
		}
	}
	text.previewState(preview.State, reprocess)
	if text.line(""); len(preview.Tables) == 0 {
		text.line("No table that is followed now would get other rules or steps.")
	}
	text.line("Nothing was changed. Leave out --preview to apply version %s.", preview.To)
	return text.String()
}

func (r *report) previewState(carries []stateful.Carry, reprocess bool) {
	if len(carries) == 0 {
		return
	}
	r.line("")
	r.line("The state of the stateful steps")
	for _, carry := range carries {
		r.line("  %s", carry)
	}
	if reprocess {
		r.line("  That holds only if the journal lacks some of the derived tables' events. Otherwise they and their state are made again.")
	} else if slices.ContainsFunc(carries, func(carry stateful.Carry) bool { return carry.Fate == stateful.Lost }) {
		r.line("  State would be lost, so the apply needs --reprocess or --drop-state.")
	}
}

func (r *report) previewSchema(table coordinator.TablePreview) {
	for _, c := range table.Columns {
		switch c.Change {
		case "added":
			r.line("  + %s %s", c.Column, c.Type)
		case "dropped":
			r.line("  - %s %s", c.Column, c.Type)
		case "renamed":
			r.line("  ~ %s is renamed to %s", c.Was, c.Column)
		default:
			r.line("  ~ %s goes from %s to %s", c.Column, c.Was, c.Type)
		}
	}
	if table.WasInto != nil {
		r.line("  It would fill %s, and now fills %s.", tableSeries(table.Into), tableSeries(table.WasInto))
	} else if table.Into != nil {
		r.line("  It would fill %s.", tableSeries(table.Into))
	}
}

func tableSeries(tables []cdc.TableName) string {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.String()
	}
	return english.WordSeries(names, "and")
}

func (r *report) previewRows(rows coordinator.RowDifferences, sample string) {
	if count := humanize.Comma(int64(rows.Rows)); sample == "journal" {
		r.line("  Of the latest inserts and updates in the journal (%s):", count)
	} else {
		r.line("  The journal has no recent events of it. Of %s of its rows in the lake:", count)
	}
	var columns []string
	for _, name := range slices.Sorted(maps.Keys(rows.Columns)) {
		columns = append(columns, fmt.Sprintf("%s (%s)", name, humanize.Comma(int64(rows.Columns[name]))))
	}
	width := len(humanize.Comma(int64(rows.Rows)))
	for _, kind := range []struct {
		key, label string
		count      int
	}{
		{"same", "the same", rows.Same},
		{"changed", "changed", rows.Changed},
		{"moved", "moved to another table", rows.Moved},
		{"newly_filtered", "newly filtered out", rows.NewlyFiltered},
		{"newly_passing", "newly passing", rows.NewlyPassing},
		{"new_dead_letters", english.PluralWord(rows.NewDeadLetters, "new dead letter", ""), rows.NewDeadLetters},
	} {
		if kind.count > 0 || kind.key == "same" {
			r.line("    %*s %s", width, humanize.Comma(int64(kind.count)), kind.label)
		}
		for _, example := range rows.Examples {
			if example.Kind == kind.key {
				r.previewExample(strings.Repeat(" ", width+7), example)
			}
		}
	}
	if len(columns) > 0 {
		r.line("  Rows differ in %s.", english.WordSeries(columns, "and"))
	}
}

func (r *report) previewExample(indent string, example coordinator.RowExample) {
	if old, next := describeFate(example.Old), describeFate(example.New); old == next {
		r.line("%s%s", indent, shortened(example.Row))
	} else {
		r.line("%s%s  %s → %s", indent, shortened(example.Row), old, next)
	}
	for _, value := range example.Values {
		r.line("%s  %s: %s → %s", indent, value.Column, shortened(value.Old), shortened(value.New))
	}
}

func describeFate(fate coordinator.RowFate) string {
	switch {
	case fate.DeadLetter != "":
		return "dead letter (" + fate.DeadLetter + ")"
	case fate.Rows == 0:
		return "filtered out"
	case fate.Rows > 1:
		return fmt.Sprintf("%d rows in %s", fate.Rows, fate.Into)
	}
	return fate.Into.String()
}

func shortened(value []byte) string {
	switch runes := []rune(string(value)); {
	case len(runes) == 0:
		return "(no column)"
	case len(runes) > shownRunes:
		return string(runes[:shownRunes]) + "…"
	}
	return string(value)
}
