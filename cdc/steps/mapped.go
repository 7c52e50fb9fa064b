package steps

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// Mapping gives the records of a new shape their old one, and leaves all others alone.
type Mapping struct {
	// From are the new columns. A row that has any, and lacks one of Fields, is of the new shape. They are dropped.
	From []string `yaml:"from" json:"from"`
	// Fields are the columns that such a row lacks, and that Steps make.
	Fields []string `yaml:"fields" json:"fields"`
	// Steps see all columns but Fields, and keep each row one row.
	Steps []Step `yaml:"steps" json:"steps"`
}

func (m *Mapping) validate() *Fault {
	names := slices.Concat(m.From, m.Fields)
	if len(m.From) == 0 || len(m.Fields) == 0 || len(m.Steps) == 0 || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return faultf("", "list the new columns under from, the old ones under fields, and the steps between them", "a mapping lacks a part, or names a column twice")
	}
	for _, name := range names {
		if fault := checkName(name); fault != nil {
			return fault
		}
	}
	for _, s := range m.Steps {
		if s.Filter+s.Explode != "" || len(s.Route)+len(s.Moved) > 0 || s.Mapped != nil {
			return faultf("", "put it after the mapping", "a mapping cannot hold the step %s", s.keys()[0])
		}
	}
	if fault, found := errors.AsType[*Fault](Validate(m.Steps)); found {
		return faultf("", fault.Remedy, "in its step %d, %s", fault.Step+1, fault.Cause)
	}
	return nil
}

// mapRows does nothing until the table has one of the new columns. Steps that do not fit fail only the rows that they are for.
func (b *binder) mapRows(m *Mapping) *Fault {
	from := b.locateAll(m.From)
	if !slices.ContainsFunc(from, nestedField.exists) {
		return nil
	}
	old := b.locateAll(m.Fields)
	seen, places := &cdc.Schema{}, []int(nil)
	for place, s := range b.slots {
		if !slices.Contains(m.Fields, s.Name) {
			seen.Columns, places = append(seen.Columns, cdc.Column{ID: place + 1, Name: s.Name, Type: s.Type}), append(places, place)
		}
	}
	plan, misfit := Bind(m.Steps, seen, nil)
	var writes []func(f *frame, rows []int32, made []arrow.Array)
	for i := 0; misfit == nil && i < len(m.Fields); i++ {
		place := slices.IndexFunc(plan.Columns, func(c Column) bool { return c.Name == m.Fields[i] })
		if place < 0 {
			return faultf("", "make it, or take it out of fields", "the mapping's steps do not make %q", m.Fields[i])
		}
		fill, fault := b.filler(m.Fields[i], plan.Columns[place].Type)
		if fault != nil {
			return fault
		}
		writes = append(writes, func(f *frame, rows []int32, made []arrow.Array) { fill(f, lacking(f, old[i:i+1], rows), made[place]) })
	}
	var removals []func(*frame, arrow.Array)
	for i, name := range m.From {
		if from[i].exists() {
			removals = append(removals, b.replace(name, cdc.Type{}))
		}
	}
	b.add(func(f *frame) {
		if rows := lacking(f, old, rowsWithAny(f, from)); misfit != nil {
			failAll(rows, f.failer(m.Fields[0]), fmt.Errorf("the mapping does not fit it: %w", misfit))
		} else {
			made := applyTo(f, plan, places, rows)
			for _, write := range writes {
				write(f, rows, made)
			}
		}
		for _, remove := range removals {
			remove(f, nil)
		}
	})
	return nil
}

// lacking returns those of some rows in which any of the fields is null, since a mapping overwrites no value.
func lacking(f *frame, fields []nestedField, rows []int32) []int32 {
	values := valuesOf(f, fields)
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool {
		return !slices.ContainsFunc(values, func(a arrow.Array) bool { return a.IsNull(int(row)) })
	})
}

// applyTo passes some of a frame's rows through a plan. The result is as long as the frame, and null in all other rows.
func applyTo(f *frame, plan *Plan, places []int, rows []int32) []arrow.Array {
	input := make([]arrow.Array, len(places))
	for i, place := range places {
		input[i] = column.Take(f.columns[place], rows)
	}
	result, err := plan.Apply(f.ctx, input)
	for _, failure := range result.Failures {
		f.failer(failure.Column)(int(rows[failure.Row]), errors.New(failure.Reason))
	}
	back := slices.Repeat([]int32{-1}, f.length)
	made := make([]arrow.Array, len(plan.Columns))
	for i := 0; err == nil && i < len(rows)-len(result.Failures); i++ {
		if result.Rows == nil {
			back[rows[i]] = int32(i)
		} else {
			back[rows[result.Rows[i]]] = int32(i)
		}
	}
	for i, c := range plan.Columns {
		if err != nil { // The context has ended, which the outer plan reports.
			made[i] = column.Nulls(c.Type.Arrow(), f.length)
		} else {
			made[i] = column.Take(result.Columns[i], back)
		}
	}
	return made
}

func failAll(rows []int32, fail column.Fail, reason error) {
	for _, row := range rows {
		fail(int(row), reason)
	}
}
