package heal

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// leaf is a column, or a field within its structs under a dotted name.
type leaf struct {
	cdc.Column
	values arrow.Array
}

type leaves []leaf

// filled returns the leaves that have any value, but for those that are concealed or Weir's own.
func (c Case) filled(rows *cdc.Batch) (all leaves) {
	for i, column := range rows.Schema.Columns {
		if !strings.HasPrefix(column.Name, cdc.ReservedPrefix) && !c.Conceals(column.Name) {
			all = all.add(leaf{column, rows.After.Columns[i]})
		}
	}
	return all
}

func (all leaves) add(l leaf) leaves {
	switch parent, nested := l.values.(*array.Struct); {
	case l.values.NullN() == l.values.Len():
	case nested:
		for i, field := range l.Type.Fields.All() {
			field.Name = l.Name + "." + field.Name
			all = all.add(leaf{field, parent.Field(i)})
		}
	default:
		all = append(all, l)
	}
	return all
}

func (all leaves) names() (names []string) {
	for _, l := range all {
		names = append(names, l.Name)
	}
	return names
}

func (all leaves) lacks(name string) bool {
	return !slices.ContainsFunc(all, func(l leaf) bool { return l.Name == name })
}

func (all leaves) without(drop func(name string) bool) leaves {
	return slices.DeleteFunc(slices.Clone(all), func(l leaf) bool { return drop(l.Name) })
}

// batch is for at least one leaf.
func (all leaves) batch() *cdc.Batch {
	rows := &cdc.Batch{Schema: &cdc.Schema{AppendOnly: true}}
	for i, l := range all {
		rows.Schema.Columns = append(rows.Schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: l.Name, Type: l.Type})
		rows.After.Columns = append(rows.After.Columns, l.values)
	}
	rows.After.Origins = []cdc.Origin{{Rows: all[0].values.Len()}}
	return rows
}

// twins finds the fields that a producer sent under both names for a time. It gives the one that has gone by the one that stays.
func (all leaves) twins(later leaves) map[string]string {
	found := map[string]string{}
	for _, gone := range all.without(func(name string) bool { return !later.lacks(name) }) {
		for _, stays := range all.without(later.lacks) {
			if stays.ID > gone.ID && repeats(stays.values, gone.values) {
				found[stays.Name] = gone.Name
			}
		}
	}
	return found
}

// repeats reports whether a column has another's values wherever it has any, and not just one.
func repeats(echo, of arrow.Array) bool {
	distinct := map[string]bool{}
	for row := range echo.Len() {
		if echo.IsValid(row) {
			if of.IsNull(row) || echo.ValueStr(row) != of.ValueStr(row) {
				return false
			}
			distinct[echo.ValueStr(row)] = true
		}
	}
	return len(distinct) > 2
}

// Apply returns what some steps make of rows. Its error is a [steps.Fault], or the context's.
func Apply(ctx context.Context, list []steps.Step, rows *cdc.Batch) (*cdc.Batch, []steps.Failure, error) {
	plan, err := steps.Bind(list, &cdc.Schema{Columns: rows.Schema.Columns}, nil)
	if err != nil {
		return nil, nil, err
	}
	result, err := plan.Apply(ctx, rows.After.Columns)
	if err != nil {
		return nil, nil, err
	}
	made := &cdc.Batch{Table: rows.Table, Schema: &cdc.Schema{AppendOnly: true}}
	for i, column := range plan.Columns {
		made.Schema.Columns = append(made.Schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: column.Name, Type: column.Type})
	}
	made.After = cdc.Images{Columns: result.Columns, Origins: []cdc.Origin{{Rows: result.Columns[0].Len()}}}
	return made, result.Failures, nil
}

// gather copies some runs of rows into one batch, which is nil if there are none.
func gather(schema *cdc.Schema, runs [][]arrow.Array) (*cdc.Batch, error) {
	if len(runs) == 0 {
		return nil, nil
	}
	rows := &cdc.Batch{Schema: schema}
	for place := range schema.Columns {
		parts := make([]arrow.Array, len(runs))
		for i, run := range runs {
			parts[i] = run[place]
		}
		whole, err := array.Concatenate(parts, memory.NewGoAllocator())
		if err != nil {
			return nil, err
		}
		rows.After.Columns = append(rows.After.Columns, whole)
	}
	rows.After.Origins = []cdc.Origin{{Rows: rows.After.Columns[0].Len()}}
	return rows, nil
}

func slice(columns []arrow.Array, from, to int) (part []arrow.Array) {
	for _, column := range columns {
		part = append(part, array.NewSlice(column, int64(from), int64(to)))
	}
	return part
}

// where returns the rows that meet a test, or nil.
func where(rows *cdc.Batch, test func(row int) bool) (*cdc.Batch, error) {
	var runs [][]arrow.Array
	for from := 0; from < rows.After.Len(); {
		to := from
		for to < rows.After.Len() && test(to) {
			to++
		}
		if to > from {
			runs = append(runs, slice(rows.After.Columns, from, to))
		}
		from = to + 1
	}
	return gather(rows.Schema, runs)
}
