package transform

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// successor returns the id of the column that may have taken a stream's column's place, or 0. When price gets a
// type that its old values cannot be given, their column becomes price_long, or price_long_2, and is null from then on.
func successor(held cdc.Column, beside []cdc.Column) int {
	end := strings.LastIndex(held.Name, "_"+string(held.Type.Kind))
	if i := slices.IndexFunc(beside, func(c cdc.Column) bool { return end > 0 && c.Name == held.Name[:end] }); i >= 0 {
		return beside[i].ID
	}
	return 0
}

// successors keeps steps from following a stream's column into retirement.
func successors(names map[string]int, input *cdc.Schema) map[string]int {
	next := maps.Clone(names)
	for name, id := range names {
		if place := input.Index(id); place >= 0 && !strings.EqualFold(input.Columns[place].Name, name) {
			if heir := successor(input.Columns[place], input.Columns); heir != 0 {
				next[name] = heir
			}
		}
	}
	return next
}

// replacedSince returns the ids of the columns that took another's place, or have such a field inside.
func replacedSince(then, now []cdc.Column) (ids []int) {
	for _, held := range now {
		i := slices.IndexFunc(then, func(c cdc.Column) bool { return c.ID == held.ID })
		if i < 0 {
			continue
		}
		if heir := successor(held, now); heir != 0 && then[i].Name != held.Name {
			ids = append(ids, heir)
		} else if len(replacedSince(then[i].Type.Fields.All(), held.Type.Fields.All())) > 0 {
			ids = append(ids, held.ID)
		}
	}
	return ids
}

// Misreads reports whether a table's steps would find null, in its events of an earlier schema, for a field that has had another type since.
func (r *Rebuild) Misreads(table Table, then *cdc.Schema) bool {
	m := r.machine
	replaced := replacedSince(then.Columns, table.Schema.Columns)
	if !m.program.Streams(table.Schema) || len(replaced) == 0 {
		return false
	}
	plan, err := steps.Bind(m.program.of(table.Name), table.Schema, nil)
	return err != nil || slices.ContainsFunc(slices.Collect(maps.Values(plan.Names)), func(id int) bool { return slices.Contains(replaced, id) })
}
