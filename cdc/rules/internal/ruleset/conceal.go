package ruleset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

// Treatment is what happens to a column's values.
type Treatment int

// The treatments. Each shows less than the one before.
const (
	Plain Treatment = iota
	Hashed
	Nulled
	Excluded
)

// Concealment is the rules that hide columns of one table. It is empty if none does.
type Concealment []*rule

// Concealment returns the rules that hide columns of a table of this name.
func (s *Set) Concealment(table cdc.TableName) (c Concealment) {
	for _, r := range s.rules {
		if len(r.kept)+len(r.excluded)+len(r.null)+len(r.hashed) > 0 && r.match.Match(table) {
			c = append(c, r)
		}
	}
	return c
}

func matches(patterns []pattern.Column, name string) bool {
	return slices.ContainsFunc(patterns, func(p pattern.Column) bool { return p.Match(name) })
}

// Named returns what exclude_columns and mask say of a column.
func (c Concealment) Named(column string) (treatment Treatment) {
	for _, r := range c {
		switch {
		case matches(r.excluded, column):
			return Excluded
		case matches(r.null, column):
			treatment = Nulled
		case matches(r.hashed, column):
			treatment = Hashed
		}
	}
	return treatment
}

// Omits reports whether there are lists of columns to keep, and none has this one.
func (c Concealment) Omits(column string) (omitted bool) {
	for _, r := range c {
		if matches(r.kept, column) {
			return false
		}
		omitted = omitted || len(r.kept) > 0
	}
	return omitted
}

// Lists reports whether a list of columns to keep has this one without a wildcard.
func (c Concealment) Lists(column string) bool {
	return slices.ContainsFunc(c, func(r *rule) bool {
		return slices.ContainsFunc(r.kept, func(p pattern.Column) bool { return strings.EqualFold(p.Text, column) })
	})
}

// Expected returns the column patterns of the rules that name their table
// without a wildcard. One that matches nothing there is likely a typo.
func (c Concealment) Expected() (patterns []pattern.Column) {
	for _, r := range c {
		if pattern.Literal(r.match.Text) {
			patterns = slices.Concat(patterns, r.kept, r.excluded, r.null, r.hashed)
		}
	}
	return patterns
}

// Secret returns those of the expected patterns that conceal what they match.
func (c Concealment) Secret() (columns []string) {
	for _, expected := range c.Expected() {
		if c.Named(expected.Text) != Plain {
			columns = append(columns, expected.Text)
		}
	}
	return columns
}

// Subject returns the column that a companion describes, or else the column itself.
func Subject(column string) string {
	for _, role := range []string{"key_", "srid_"} {
		if subject, ok := strings.CutPrefix(column, cdc.ReservedPrefix+role); ok {
			return subject
		}
	}
	return column
}

// maxNameRunes is MySQL's limit, to which migration tools cut their tables' names.
const maxNameRunes = 64

var shadowSuffix = regexp.MustCompile(`(_gho|_new|_old|(_\d{14})?_del)$`)

// Bases returns the tables that a table would be a copy of, if gh-ost or
// pt-online-schema-change made it. The latter adds underscores until the name is free.
func Bases(table cdc.TableName) (bases []cdc.TableName) {
	if !strings.HasPrefix(table.Name, "_") || !shadowSuffix.MatchString(table.Name) {
		return nil
	}
	// What looks like gh-ost's timestamp may be the end of the table's own name.
	for _, stem := range slices.Compact([]string{shadowSuffix.ReplaceAllString(table.Name, ""), table.Name[:len(table.Name)-len("_del")]}) {
		for len(stem) > 1 && stem[0] == '_' {
			stem = stem[1:]
			bases = append(bases, cdc.TableName{Namespace: table.Namespace, Name: stem})
		}
	}
	return bases
}

// Truncated reports whether a table's name may be that of a shadow, cut to MySQL's limit.
func Truncated(table cdc.TableName) bool {
	return strings.HasPrefix(table.Name, "_") && len([]rune(table.Name)) == maxNameRunes
}

// TruncatedFrom reports whether a [Truncated] name can be that of a shadow of base.
func TruncatedFrom(table, base cdc.TableName) bool {
	stem := strings.TrimLeft(shadowSuffix.ReplaceAllString(table.Name, ""), "_")
	name := strings.TrimLeft(base.Name, "_")
	return table != base && table.Namespace == base.Namespace && (strings.HasPrefix(name+"_new", stem) || strings.HasPrefix(name+"_old", stem))
}
