package transform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Expel returns the change that takes rejected rows out of a table of the lake again, and their letters.
// A letter's record has only the columns that the steps left as they came in, and always the key.
func (r *Rebuild) Expel(rows *cdc.Batch, rejections []Rejection) (*cdc.Batch, []cdc.DeadLetter, error) {
	f := r.machine.routers[rows.Table]
	if f == nil {
		return nil, nil, fmt.Errorf("rows of %s are rejected, which no steps fill", rows.Table)
	}
	rejections = slices.Clone(rejections)
	slices.SortStableFunc(rejections, func(a, b Rejection) int { return cmp.Compare(a.Row, b.Row) })
	rejections = slices.CompactFunc(rejections, func(a, b Rejection) bool { return a.Row == b.Row })
	var places []int32
	var failures []steps.Failure
	for _, rejection := range rejections {
		places = append(places, int32(rejection.Row))
		failures = append(failures, steps.Failure{Row: rejection.Row, Column: rejection.Column, Reason: rejection.Reason})
	}
	removal := &cdc.Batch{Table: rows.Table, Schema: rows.Schema, Retractions: make([]cdc.Retraction, len(places))}
	removal.Before.Origins = originsOf(rows.After.Origins, places)
	for _, column := range rows.After.Columns {
		removal.Before.Columns = append(removal.Before.Columns, take(column, places))
	}
	events := &cdc.Batch{Table: f.name, Schema: &cdc.Schema{}, After: cdc.Images{Origins: rows.After.Origins}}
	for _, column := range f.Schema.Columns {
		if place := rows.Schema.Index(column.ID); place >= 0 && !slices.Contains(f.Shape.Changed, column.ID) {
			events.Schema.Columns, events.After.Columns = append(events.Schema.Columns, column), append(events.After.Columns, rows.After.Columns[place])
		}
	}
	letters := lettersOf(events, failures)
	for i := range letters {
		letters[i].Stage = rejections[i].Stage
	}
	return removal, letters, nil
}
