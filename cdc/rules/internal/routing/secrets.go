package routing

import (
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// secrets is what keeps a feed's columns concealed when names change. It holds
// names and no treatments, so that removing a rule shows the column again.
// Column names are in lower case.
type secrets struct {
	// Tables are earlier names of the table, whose rules still hold.
	Tables []cdc.TableName `json:"tables,omitempty"`
	// Former has, by a column's name, the earlier ones under which it was concealed.
	Former map[string][]formerName `json:"former,omitempty"`
	// Matched has the patterns that have matched a column, and so are no typos.
	Matched []string `json:"matched,omitempty"`
	// Vanished are concealed columns that went while the Appeared came, in a
	// change that does not tell a rename from a drop.
	Vanished []string `json:"vanished,omitempty"`
	Appeared []string `json:"appeared,omitempty"`
	// Expected are the concealed columns, and Seen all, of the table that the next schema comes from.
	Expected []string `json:"expected,omitempty"`
	Seen     []string `json:"seen,omitempty"`
}

type formerName struct {
	Name string `json:"name"`
	// Listed says that the new name was among the columns to keep already, so
	// that nobody put it there to show this column.
	Listed bool `json:"listed,omitempty"`
}

func subject(column string) string { return strings.ToLower(ruleset.Subject(column)) }

func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

func (s *secrets) remember(column string, names ...formerName) {
	if len(names) == 0 {
		return
	}
	if s.Former == nil {
		s.Former = map[string][]formerName{}
	}
	s.Former[column] = union(s.Former[column], names...)
}

// door judges one table's columns by name.
type door struct {
	rules  []ruleset.Concealment
	former map[string][]formerName
}

func (m *Machine) door(f *feed) door {
	d := door{former: f.Secrets.Former}
	for _, name := range slices.Concat([]cdc.TableName{f.Name}, m.bases(f.Name), f.Secrets.Tables) {
		if rules := m.rules.Concealment(name); len(rules) > 0 {
			d.rules = append(d.rules, rules)
		}
	}
	return d
}

func (m *Machine) bases(table cdc.TableName) []cdc.TableName {
	bases := ruleset.Bases(table)
	if ruleset.Truncated(table) {
		for name := range m.feeds {
			if ruleset.TruncatedFrom(table, name) {
				bases = union(bases, name)
			}
		}
		slices.SortFunc(bases, cdc.TableName.Compare)
	}
	return bases
}

func (d door) treatment(column string) (treatment ruleset.Treatment) {
	name := subject(column)
	for _, rules := range d.rules {
		if rules.Omits(name) {
			return ruleset.Excluded
		}
		treatment = max(treatment, rules.Named(name))
		for _, former := range d.former[name] {
			if rules.Omits(former.Name) && (former.Listed || !rules.Lists(name)) {
				return ruleset.Excluded
			}
			treatment = max(treatment, rules.Named(former.Name))
		}
	}
	return treatment
}

// inherit gives a feed the secrets of a table that its rows come from.
func (m *Machine) inherit(f *feed, name cdc.TableName) {
	from, s := m.feeds[name], &f.Secrets
	if from == nil {
		from = &feed{Name: name}
	}
	// A name that has matched nothing there is a typo, or else the table is yet to be seen.
	unmatched := slices.DeleteFunc(m.rules.Concealment(name).Secret(), func(text string) bool {
		return slices.Contains(from.Secrets.Matched, text) || from.Schema == nil && !pattern.Literal(text)
	})
	for _, text := range unmatched {
		s.Expected = union(s.Expected, strings.ToLower(text))
	}
	own := append(m.bases(f.Name), f.Name)
	for _, table := range slices.Concat([]cdc.TableName{name}, m.bases(name), from.Secrets.Tables) {
		ownShadow := slices.Contains(m.bases(table), f.Name)
		if !slices.Contains(own, table) && !ownShadow && len(m.rules.Concealment(table)) > 0 {
			s.Tables = union(s.Tables, table)
		}
	}
	for column, names := range from.Secrets.Former {
		s.remember(column, names...)
	}
	s.Vanished, s.Appeared = union(s.Vanished, from.Secrets.Vanished...), union(s.Appeared, from.Secrets.Appeared...)
	s.Expected, s.Seen = union(s.Expected, from.Secrets.Expected...), union(s.Seen, from.Secrets.Seen...)
	if concealed, all := from.columnNames(); len(concealed) > 0 && len(unmatched) == 0 {
		s.Expected, s.Seen = union(s.Expected, concealed...), union(s.Seen, all...)
	}
}

func (f *feed) columnNames() (concealed, all []string) {
	if f.Schema == nil {
		return nil, nil
	}
	for _, c := range f.Schema.Columns {
		if all = append(all, subject(c.Name)); f.Forms[c.ID] != plain {
			concealed = append(concealed, subject(c.Name))
		}
	}
	return concealed, all
}

// followSecrets carries a feed's secrets over to its next schema.
func (m *Machine) followSecrets(f *feed, next *cdc.Schema, kind cdc.DecisionKind) {
	s := &f.Secrets
	if !f.Shaped {
		for _, base := range m.bases(f.Name) {
			m.inherit(f, base)
		}
	}
	if f.route.Merged && kind != cdc.TableAltered {
		// A new or rebuilt shard has the names that the others' columns were given.
		for _, shard := range f.target.Feeds {
			for column, names := range shard.Secrets.Former {
				s.remember(column, names...)
			}
		}
	}
	renamed := map[string]string{}
	if f.Schema != nil && kind != cdc.TableCreated {
		renamed = m.followRenames(f, next, kind == cdc.TableAltered)
	}
	if kind != cdc.TableAltered || !f.Shaped {
		concealed, all := f.columnNames()
		s.suspect(next, concealed, all, renamed)
		s.suspect(next, s.Expected, s.Seen, nil)
		s.Expected, s.Seen = nil, nil
	}
}

// followRenames returns the new names by the old. Only an exact change frees a name of its past.
func (m *Machine) followRenames(f *feed, next *cdc.Schema, exact bool) map[string]string {
	s, d, renamed := &f.Secrets, m.door(f), map[string]string{}
	var moved secrets
	for _, old := range f.Schema.Columns {
		place, from := next.Index(old.ID), subject(old.Name)
		if place < 0 {
			continue
		}
		to, names := subject(next.Columns[place].Name), s.Former[from]
		if to != from {
			renamed[from] = to
			if f.Forms[old.ID] != plain {
				names = append(slices.Clone(names), formerName{Name: from})
			}
			listed := slices.ContainsFunc(d.rules, func(rules ruleset.Concealment) bool { return rules.Lists(to) })
			for _, former := range names {
				moved.remember(to, formerName{former.Name, listed})
			}
		} else {
			moved.remember(to, names...)
		}
	}
	if exact {
		s.Former = nil
	}
	for column, names := range moved.Former {
		s.remember(column, names...)
	}
	for _, name := range slices.Clone(s.Appeared) {
		if to, ok := renamed[name]; ok {
			s.Appeared = union(s.Appeared, to)
		}
	}
	return renamed
}
