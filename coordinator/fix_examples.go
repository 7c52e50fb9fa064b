package coordinator

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/lineage"
)

// Examples are so many, and from among so many rows.
const (
	maxExamples    = 5
	maxExampleRows = 10_000
)

// Example is what a fix does to one held row. Its values are JSON.
type Example struct {
	Position string `json:"position"`
	// Key, Before and After are by column. The last two have only those that differ.
	Key    map[string]string `json:"key,omitempty"`
	Before map[string]string `json:"before,omitempty"`
	After  map[string]string `json:"after,omitempty"`
	// Fate is set if the row does not reach the table.
	Fate string `json:"fate,omitempty"`
}

// examples returns the first rows that a proposal for a breach changes.
func (h *heldRows) examples(ctx context.Context, proposal Proposal) (all []Example, _ error) {
	plan, unfit := steps.Bind(proposal.Edit.Steps, h.input.Made, nil)
	if unfit != nil || proposal.From == nil && h.obstacle != "" {
		return nil, nil //nolint:nilerr // The steps were checked where they will stand, and only cannot be shown.
	}
	from, seen := Onset{}, 0
	if proposal.From != nil {
		from = *proposal.From
	}
	later := slices.DeleteFunc(slices.Clone(h.waiting), func(s lineage.Stretch) bool { return s.Checkpoint < from.Checkpoint })
	for batch, err := range h.batches(ctx, later) {
		if err != nil {
			return nil, err
		}
		rows := batch.rows
		if batch.checkpoint == from.Checkpoint && from.Position != "" {
			if _, rows = transform.SplitAt(rows, from.Position); rows == nil {
				continue
			}
			from.Position = ""
		}
		if rows.After.Len() == 0 {
			continue
		}
		result, err := plan.Apply(ctx, rows.After.Columns)
		if err != nil {
			return nil, err
		}
		if all, seen = appendExamples(all, rows, plan, result), seen+rows.After.Len(); len(all) == maxExamples || seen >= maxExampleRows {
			break
		}
	}
	return all, nil
}

func appendExamples(all []Example, rows *cdc.Batch, plan *steps.Plan, result steps.Result) []Example {
	row := 0
	for _, origin := range rows.After.Origins {
		for end := row + origin.Rows; row < end && row < maxExampleRows && len(all) < maxExamples; row++ {
			example := Example{Position: origin.Position, Key: map[string]string{}, Before: map[string]string{}, After: map[string]string{}}
			for i, column := range rows.Schema.Columns {
				if example.Before[column.Name] = dryrun.Cells(rows.After.Columns[i])(row); slices.Contains(rows.Schema.Key, column.ID) {
					example.Key[column.Name] = example.Before[column.Name]
				}
			}
			if example.fill(plan, result, row); example.Fate != "" || len(example.Before)+len(example.After) > 0 {
				all = append(all, example)
			}
		}
	}
	return all
}

// fill takes an example that has all of a row as its Before.
func (e *Example) fill(plan *steps.Plan, result steps.Result, row int) {
	made, passed := row, true
	if result.Rows != nil {
		made, passed = slices.BinarySearch(result.Rows, int32(row))
	}
	if !passed {
		e.Before, e.Fate = nil, "is filtered out"
		if i := slices.IndexFunc(result.Failures, func(f steps.Failure) bool { return f.Row == row }); i >= 0 {
			e.Fate = "becomes a dead letter: " + result.Failures[i].Reason
		}
		return
	}
	for i, column := range plan.Columns {
		if value := dryrun.Cells(result.Columns[i])(made); e.Before[column.Name] == value {
			delete(e.Before, column.Name)
		} else {
			e.After[column.Name] = value
		}
	}
}
