package mapping

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// stepCautions names each place where steps may lose data, or rest on a constant that the model chose.
func stepCautions(all []steps.Step) (cautions []string) {
	for i, step := range all {
		note := func(format string, names ...string) {
			for _, name := range names {
				cautions = append(cautions, fmt.Sprintf("step %d "+format, i+1, name))
			}
		}
		note("discards %q", step.Drop...)
		note("multiplies %q by a factor that the model chose", sortedKeys(step.Scale)...)
		note("computes %q by an expression that the model wrote", sortedKeys(step.Compute)...)
		note("keeps only the fields of %q that the model listed", sortedKeys(step.ParseJSON)...)
		for _, name := range sortedKeys(step.Cast) {
			if to, _ := steps.ParseType(step.Cast[name]); to.Nested() { // It has been validated.
				note("may leave out fields of %q, or add empty ones", name)
			}
		}
		for _, name := range sortedKeys(step.ParseTime) {
			if spelled := step.ParseTime[name]; spelled.Zone != "" || spelled.Format != "" && spelled.Format != "iso8601" {
				note("reads %q in a format or a zone that the model chose", name)
			}
		}
	}
	return cautions
}

// resultCautions names the columns of which the trial shows too little, and a key whose values change.
// guessed says that the steps have a caution already.
func (t *trial) resultCautions(plan *steps.Plan, places []int, mapped *cdc.Batch, guessed bool) (cautions []string) {
	rows := shownRows(mapped)
	for i, c := range t.Expected.Columns {
		made, values := plan.Columns[places[i]], rows[i]
		from := t.Waiting.Schema.Index(made.From)
		renamed := from >= 0 && t.Waiting.Schema.Columns[from].Name != c.Name
		if renamed && !made.Same && !guessed {
			// Cents pass for dollars in this way, and a weight for an address.
			cautions = append(cautions, fmt.Sprintf("%q is cast from a column of another name, which may mean something else", c.Name))
		}
		switch {
		case made.Same && !renamed:
		case values.NullN() == values.Len():
			cautions = append(cautions, fmt.Sprintf("%q is null in every waiting record", c.Name))
		case !made.Same && constant(values):
			cautions = append(cautions, fmt.Sprintf("%q is the same in every waiting record that has it", c.Name))
		}
		if !made.Same && slices.Contains(t.Expected.Key, c.ID) {
			cautions = append(cautions, fmt.Sprintf("%q is in the key, so rows that differed may become one", c.Name))
		}
	}
	return cautions
}

func constant(values arrow.Array) bool {
	first, cell := "", cellPrinter(values)
	for row := range values.Len() {
		switch {
		case values.IsNull(row):
		case first == "":
			first = cell(row)
		case cell(row) != first:
			return false
		}
	}
	return true
}

// shownRows returns the after images, or the before images of a batch of deletes.
func shownRows(batch *cdc.Batch) []arrow.Array {
	if batch.After.Len() > 0 {
		return whole(batch.After, batch.Schema)
	}
	return whole(batch.Before, batch.Schema)
}
