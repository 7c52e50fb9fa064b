package dryrun

import (
	"slices"

	"github.com/weir/weir/cdc"
)

// ColumnChange is a column that is "added", "dropped", "renamed" or "retyped". One may be both of the last two.
type ColumnChange struct {
	Change string `json:"change"`
	Column string `json:"column"`
	Type   string `json:"type"`
	// Was is the name or the type that it had.
	Was string `json:"was,omitempty"`
}

// pair has a column's places in two schemas, with -1 where it is not there.
type pair struct {
	name      string
	old, next int
}

// pairUp finds columns by their ids, if those are of one series, and then by their names.
func pairUp(old, next *cdc.Schema, byID bool) (pairs []pair) {
	taken := map[int]bool{}
	for i, column := range next.Columns {
		if pairs = append(pairs, pair{column.Name, -1, i}); byID {
			pairs[i].old = old.Index(column.ID)
			taken[pairs[i].old] = true
		}
	}
	for i, p := range pairs {
		if namesake := slices.IndexFunc(old.Columns, func(c cdc.Column) bool { return c.Name == p.name }); p.old < 0 && !taken[namesake] {
			pairs[i].old, taken[namesake] = namesake, true
		}
	}
	for place, column := range old.Columns {
		if !taken[place] {
			pairs = append(pairs, pair{column.Name, place, -1})
		}
	}
	return pairs
}

// CompareColumns returns what turns one schema into the next. Unless byID is set, it sees no rename.
func CompareColumns(old, next *cdc.Schema, byID bool) (changes []ColumnChange) {
	for _, p := range pairUp(old, next, byID) {
		switch {
		case p.old < 0:
			changes = append(changes, ColumnChange{Change: "added", Column: p.name, Type: next.Columns[p.next].Type.String()})
		case p.next < 0:
			changes = append(changes, ColumnChange{Change: "dropped", Column: p.name, Type: old.Columns[p.old].Type.String()})
		default:
			was, now := old.Columns[p.old], next.Columns[p.next].Type.String()
			if was.Name != p.name {
				changes = append(changes, ColumnChange{"renamed", p.name, now, was.Name})
			}
			if was.Type.String() != now {
				changes = append(changes, ColumnChange{"retyped", p.name, now, was.Type.String()})
			}
		}
	}
	return changes
}
