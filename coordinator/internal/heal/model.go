package heal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
)

// question is a case as a language model is shown it: in whole columns.
type question struct {
	Case
	// gone, kept and come are the names of those that only the old rows fill, that both do, and that only the new ones do.
	gone, kept, come []string
	unchecked        bool
}

// Askable reports whether a mapping could let the records in. None can make a key, or a part of a struct.
func (c Case) Askable() bool { return c.question() != nil }

func (c Case) question() *question {
	tops := func(rows *cdc.Batch) (names []string) {
		for _, name := range c.filled(rows).names() {
			top, _, _ := strings.Cut(name, ".")
			names = append(names, top)
		}
		return slices.Compact(names)
	}
	q, old, fresh := &question{Case: c}, tops(c.Old), tops(c.New)
	for _, path := range c.Lacking {
		top, _, _ := strings.Cut(path, ".")
		if slices.Contains(fresh, top) || !slices.Contains(old, top) || slices.Contains(c.Key, top) {
			return nil
		} else if !slices.Contains(q.gone, top) {
			q.gone = append(q.gone, top)
		}
	}
	for _, name := range fresh {
		if !slices.Contains(old, name) {
			q.come = append(q.come, name)
		} else if pick(c.Old, name).Schema.Columns[0].Type.String() == pick(c.New, name).Schema.Columns[0].Type.String() {
			q.kept = append(q.kept, name)
		}
	}
	if len(q.gone) == 0 || len(q.come) == 0 || slices.ContainsFunc(q.gone, q.declines) {
		return nil
	}
	return q
}

func (q *question) declines(gone string) bool {
	return slices.ContainsFunc(q.come, func(come string) bool { return q.Declined(steps.Move{Old: []string{gone}, New: []string{come}}) })
}

func pick(rows *cdc.Batch, names ...string) *cdc.Batch {
	var all leaves
	for i, column := range rows.Schema.Columns {
		if slices.Contains(names, column.Name) {
			all = append(all, leaf{column, rows.After.Columns[i]})
		}
	}
	return all.batch()
}

// Ask has a language model map a case that is askable. What was asked comes back also beside an error, or without a cure.
func (c Case) Ask(ctx context.Context, model *contracts.Proposer) (*Cure, contracts.MappingProposal, error) {
	q := c.question()
	old, waiting := pick(c.Old, slices.Concat(q.gone, q.kept)...), pick(c.New, slices.Concat(q.kept, q.come)...)
	answer, err := model.Propose(ctx, contracts.MappingRequest{
		Expected: old.Schema, Waiting: waiting,
		Check: func(_ context.Context, mapped *cdc.Batch) ([]string, error) { return q.unusual(old, mapped), nil },
	})
	if errors.Is(err, contracts.ErrNoMapping) || err == nil && !q.leavesAlone(answer.Steps, waiting.Schema) {
		return nil, answer, nil
	} else if err != nil {
		return nil, answer, err
	}
	cure := &Cure{
		Step:     steps.Step{Mapped: &steps.Mapping{From: q.come, Fields: q.gone, Steps: answer.Steps}},
		Summary:  fmt.Sprintf("make %s of %s", strings.Join(q.gone, ", "), strings.Join(q.come, ", ")),
		Evidence: []string{fmt.Sprintf("the language model %s wrote the steps, which give the old columns' types on every waiting record that was tried", answer.Record.Model)},
		Cautions: answer.Cautions,
	}
	if q.unchecked {
		cure.Cautions = append(cure.Cautions, "there are too few rows to tell whether the values are like the old ones")
	} else {
		cure.Evidence = append(cure.Evidence, "the values are like those of the old rows")
	}
	if !slices.ContainsFunc(answer.Steps, func(s steps.Step) bool { return len(s.Rename)+len(s.Cast)+len(s.Flatten) == 0 }) {
		cure.Cautions = append(cure.Cautions, "the steps only move fields, and their names and values do not make that sure")
	}
	if answer.Private != nil && len(cure.Cautions) == 0 && slices.ContainsFunc(answer.Steps, func(s steps.Step) bool { return len(s.Rename) > 0 }) {
		cure.Cautions = append(cure.Cautions, "the model has seen values, and the names in its steps may repeat them")
	}
	cure, err = c.tried(ctx, cure)
	return cure, answer, err
}

// leavesAlone reports whether steps keep the columns that have stayed, since a mapping takes only those that have gone.
func (q *question) leavesAlone(list []steps.Step, waiting *cdc.Schema) bool {
	plan, err := steps.Bind(list, waiting, nil)
	return err == nil && !slices.ContainsFunc(plan.Columns, func(made steps.Column) bool {
		return slices.Contains(q.kept, made.Name) && (!made.Same || waiting.Columns[waiting.Index(made.From)].Name != made.Name)
	})
}

// unusual returns the columns that have gone, and of which a baseline of the old rows would not expect the mapped values.
func (q *question) unusual(old, mapped *cdc.Batch) (columns []string) {
	if q.unchecked = old.After.Len() < contracts.FewestWarmupRows || mapped.After.Len() < contracts.FewestRows; q.unchecked {
		return nil
	}
	windowOf := func(rows *cdc.Batch, from, to int) *contracts.Window {
		window := contracts.NewWindow(old.Schema)
		window.Observe(cdc.Images{Columns: slice(rows.After.Columns, from, to), Origins: []cdc.Origin{{Rows: to - from}}})
		return window
	}
	size := old.After.Len() * contracts.FewestRows / contracts.FewestWarmupRows
	baseline := contracts.NewBaseline(int64(old.After.Len() / size * size))
	for from := 0; from+size <= old.After.Len(); from += size {
		baseline.Learn(windowOf(old, from, from+size))
	}
	for _, finding := range baseline.Judge(windowOf(mapped, 0, mapped.After.Len())) {
		if finding.Severity == contracts.Critical {
			columns = append(columns, slices.DeleteFunc(slices.Clone(finding.Columns), func(name string) bool {
				return !slices.ContainsFunc(q.gone, func(gone string) bool { return within(name, gone) })
			})...)
		}
	}
	return columns
}
