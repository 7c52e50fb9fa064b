package dryrun

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
)

const (
	examplesOfAKind = 3
	// sliceRows are spelled out at a time.
	sliceRows = 1000
)

// Differences counts rows by how the next version treats them, beside the old. Each is counted once.
type Differences struct {
	Rows           int `json:"rows"`
	Same           int `json:"same"`
	Changed        int `json:"changed"`
	NewlyFiltered  int `json:"newly_filtered"`
	NewlyPassing   int `json:"newly_passing"`
	NewDeadLetters int `json:"new_dead_letters"`
	Moved          int `json:"moved"`
	// Columns counts the changed and moved rows by the columns whose values differ.
	Columns  map[string]int `json:"columns,omitempty"`
	Examples []Example      `json:"examples,omitempty"`
}

// Example is one row that is not the same.
type Example struct {
	// Kind is the key of its count in [Differences].
	Kind string `json:"kind"`
	// Row is its key as it came in, or all of it without one.
	Row json.RawMessage `json:"row"`
	Old Fate            `json:"old"`
	New Fate            `json:"new"`
	// Values are those that differ, where both versions let it through.
	Values []ValueChange `json:"values,omitempty"`
}

// Fate is what one version makes of a row. The zero value says that it is filtered out.
type Fate struct {
	Into cdc.TableName `json:"into,omitzero"`
	Rows int           `json:"rows,omitempty"`
	// DeadLetter is the failure.
	DeadLetter string `json:"dead_letter,omitempty"`

	cells  [][]string
	tables []cdc.TableName
}

// ValueChange is a column's value under each version that has the column.
type ValueChange struct {
	Column string          `json:"column"`
	Old    json.RawMessage `json:"old,omitempty"`
	New    json.RawMessage `json:"new,omitempty"`
}

// Comparison runs two versions over the same rows of one table.
type Comparison struct {
	Differences
	old, next *transform.Rebuild
	pairs     []pair
}

// Compare takes two rebuilds that have been through [Start], with the schemas that they make.
func Compare(old, next *transform.Rebuild, oldMade, nextMade *cdc.Schema) *Comparison {
	return &Comparison{old: old, next: next, pairs: pairUp(oldMade, nextMade, true), Differences: Differences{Columns: map[string]int{}}}
}

// Add takes a batch's after images, from the last backwards, until a number of rows have been compared in all.
func (c *Comparison) Add(ctx context.Context, batch *cdc.Batch, limit int) error {
	for end := batch.After.Len(); end > 0 && c.Rows < limit; {
		start := end - min(end, sliceRows, limit-c.Rows)
		slice := &cdc.Batch{Table: batch.Table, Schema: batch.Schema, Shard: batch.Shard}
		for _, column := range batch.After.Columns {
			slice.After.Columns = append(slice.After.Columns, array.NewSlice(column, int64(start), int64(end)))
		}
		// An origin follows its row through any steps, so here it holds the row's place.
		for row := range end - start {
			slice.After.Origins = append(slice.After.Origins, cdc.Origin{Rows: 1, UnixMicros: int64(row)})
		}
		old, err := fatesOf(ctx, c.old, slice)
		if err != nil {
			return err
		}
		next, err := fatesOf(ctx, c.next, slice)
		if err != nil {
			return err
		}
		for row, cells := range slices.Backward(Rows(slice.After)) {
			c.count(Example{Row: Object(batch.Schema, cells, KeyPlaces(batch.Schema)), Old: old[row], New: next[row]})
		}
		end = start
	}
	return nil
}

func fatesOf(ctx context.Context, rebuild *transform.Rebuild, events *cdc.Batch) ([]Fate, error) {
	made, letters, err := rebuild.Make(ctx, events)
	fates := make([]Fate, events.After.Len())
	for _, letter := range letters {
		fates[letter.UnixMicros].DeadLetter = Describe(letter)
	}
	for _, batch := range made {
		rows := Rows(batch.After)
		for _, origin := range batch.After.Origins {
			fate := &fates[origin.UnixMicros]
			fate.cells, rows = append(fate.cells, rows[:origin.Rows]...), rows[origin.Rows:]
			fate.tables = append(fate.tables, slices.Repeat([]cdc.TableName{batch.Table}, origin.Rows)...)
			fate.Into, fate.Rows = fate.tables[0], len(fate.cells)
		}
	}
	return fates, err
}

// Describe says where and why a step failed.
func Describe(letter cdc.DeadLetter) string {
	if letter.Column == "" {
		return letter.Stage + ": " + letter.Reason
	}
	return letter.Stage + ", column " + letter.Column + ": " + letter.Reason
}

func (c *Comparison) count(e Example) {
	e.Values = c.valuesOf(e.Old, e.New)
	var counter *int
	switch {
	case e.New.DeadLetter != "" && e.Old.DeadLetter == "":
		e.Kind, counter = "new_dead_letters", &c.NewDeadLetters
	case e.New.Rows == 0 && e.New.DeadLetter == "" && (e.Old.Rows > 0 || e.Old.DeadLetter != ""):
		e.Kind, counter = "newly_filtered", &c.NewlyFiltered
	case e.New.Rows > 0 && e.Old.Rows == 0:
		e.Kind, counter = "newly_passing", &c.NewlyPassing
	case !slices.Equal(slices.Compact(e.Old.tables), slices.Compact(e.New.tables)):
		e.Kind, counter = "moved", &c.Moved
	case len(e.Values) > 0 || e.Old.Rows != e.New.Rows:
		e.Kind, counter = "changed", &c.Changed
	default:
		counter = &c.Same
	}
	c.Rows++
	*counter++
	for _, value := range e.Values {
		c.Columns[value.Column]++
	}
	if e.Kind != "" && *counter <= examplesOfAKind {
		c.Examples = append(c.Examples, e)
		slices.SortStableFunc(c.Examples, func(a, b Example) int { return strings.Compare(a.Kind, b.Kind) })
	}
}

// valuesOf gives each column's first difference. A column that a version lacks counts as null there.
func (c *Comparison) valuesOf(old, next Fate) (changes []ValueChange) {
	cell := func(row []string, place int) (string, json.RawMessage) {
		if place < 0 {
			return Null, nil
		}
		return row[place], json.RawMessage(row[place])
	}
	for _, p := range c.pairs {
		for row := range min(old.Rows, next.Rows) {
			was, wasShown := cell(old.cells[row], p.old)
			if now, nowShown := cell(next.cells[row], p.next); now != was {
				changes = append(changes, ValueChange{p.name, wasShown, nowShown})
				break
			}
		}
	}
	return changes
}
