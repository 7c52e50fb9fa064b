package ruleset

import (
	"slices"

	"github.com/weir/weir/cdc"
)

// Applying returns the places of the rules that match a lake table's name, or a source table that
// goes into it. It goes by the rules alone: a pattern's own text stands for the tables that it matches.
func (s *Set) Applying(lake cdc.TableName) (places []int) {
	names := []cdc.TableName{lake}
	for _, r := range s.rules {
		written, _ := cdc.ParseTableName(r.match.Text)
		for _, source := range []cdc.TableName{written, {Namespace: written.Namespace, Name: lake.Name}} {
			if s.Route(source).Table == lake {
				names = append(names, source)
			}
		}
	}
	for i, r := range s.rules {
		if slices.ContainsFunc(names, r.match.Match) {
			places = append(places, i)
		}
	}
	return places
}

// NamesColumns reports whether any rule keeps, excludes or masks columns.
func (s *Set) NamesColumns() bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool { return len(r.kept)+len(r.excluded)+len(r.null)+len(r.hashed) > 0 })
}

// Conceals reports whether any rule, of whichever table, hides a column of this name.
func (s *Set) Conceals(column string) bool {
	all := Concealment(s.rules)
	return all.Named(column) != Plain || all.Omits(column)
}
