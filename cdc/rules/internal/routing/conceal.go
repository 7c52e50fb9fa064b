package routing

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// reshapeFeed gives a feed its next schema. A column keeps its id in the lake if it keeps the source's.
func (m *Machine) reshapeFeed(f *feed, next *cdc.Schema, kind cdc.DecisionKind) {
	m.followSecrets(f, next, kind)
	bound := make([]int, len(next.Columns))
	f.added = map[int]bool{}
	for i, c := range next.Columns {
		place := -1
		if f.Schema != nil {
			place = f.Schema.Index(c.ID)
		}
		if place < 0 {
			f.added[c.ID] = kind == cdc.TableAltered && f.Shaped
		} else if kind != cdc.TableCreated || strings.EqualFold(f.Schema.Columns[place].Name, c.Name) {
			bound[i] = f.Bound[place]
		}
	}
	f.Schema, f.Shaped = next, true
	f.rebind(bound)
	m.conceal(f)
}

// rebind returns the lake's columns that the feed has ceased to fill.
func (f *feed) rebind(bound []int) (left []int) {
	for place, id := range f.Bound {
		if id != 0 && (place >= len(bound) || bound[place] != id) && !slices.Contains(bound, id) {
			left = append(left, id)
		}
	}
	f.Bound, f.Vacated = bound, union(f.Vacated, left...)
	return left
}

// conceal applies the rules to a feed's columns, and reports whether a form has changed.
func (m *Machine) conceal(f *feed) (changed bool) {
	d, forms := m.door(f), map[int]form{}
	for _, c := range f.Schema.Columns {
		switch d.treatment(c.Name) {
		case ruleset.Hashed:
			forms[c.ID] = hashedWith + form(m.rules.Fingerprint)
		case ruleset.Nulled:
			forms[c.ID] = nulled
		case ruleset.Excluded:
			forms[c.ID] = excluded
		case ruleset.Plain:
		}
	}
	changed, f.Forms = !maps.Equal(forms, f.Forms), forms
	typo := m.typo(f)
	if f.ofRecords() && m.trigger.Kind == "" && typo.stops() {
		// The version that brings the rule may also declare the field, or rename another to it.
		typo, m.unchecked = halt{}, append(m.unchecked, f)
	}
	for _, fault := range []halt{typo, f.bareness(), d.doubt(f)} {
		if f.fault = fault; fault.stops() {
			break
		}
	}
	return changed
}

func (m *Machine) typo(f *feed) (fault halt) {
	var matched []string
	for _, expected := range m.rules.Concealment(f.Name).Expected() {
		found := slices.Contains(f.Secrets.Matched, expected.Text) || slices.ContainsFunc(f.Schema.Columns, func(c cdc.Column) bool {
			name := subject(c.Name)
			return expected.Match(name) || slices.ContainsFunc(f.Secrets.Former[name], func(former formerName) bool { return expected.Match(former.Name) })
		})
		if found {
			matched = union(matched, expected.Text)
		} else if !fault.stops() {
			fault = blocked(fmt.Sprintf("a rule for %s names %q, which matches none of its columns", f.Name, expected.Text),
				"correct the name in the pipeline's tables, or remove it")
		}
	}
	f.Secrets.Matched = matched
	return fault
}

// bareness blocks a feed that is left without what identifies its rows.
func (f *feed) bareness() halt {
	shown := 0
	for _, c := range f.Schema.Columns {
		form := f.Forms[c.ID]
		if (form == excluded || form == nulled) && slices.Contains(f.Schema.Key, c.ID) {
			return blocked(fmt.Sprintf("column %s is in the key of %s, and a rule excludes it or makes it null", ruleset.Subject(c.Name), f.Name),
				"keep the column, with the mask hash if its values are secret")
		}
		if form != excluded {
			shown++
		}
	}
	if shown == 0 {
		return blocked(fmt.Sprintf("the rules exclude every column of %s", f.Name), "keep a column, or leave the table out of source.tables")
	}
	return halt{}
}

// Conceals answers for [cdc.Door], also about a table or a column that is yet to be decided.
func (m *Machine) Conceals(table cdc.TableName, column cdc.Column) bool {
	f := m.feeds[table]
	if f == nil {
		f = &feed{Name: table}
	}
	if f.fault.stops() || f.Forms[column.ID] != plain || m.door(f).treatment(column.Name) != ruleset.Plain {
		return true
	}
	return !f.Shaped && slices.ContainsFunc(m.bases(table), func(base cdc.TableName) bool {
		return m.feeds[base] != nil && m.door(m.feeds[base]).treatment(column.Name) != ruleset.Plain
	})
}

// KeepsDeleted answers for [cdc.Door].
func (m *Machine) KeepsDeleted(table cdc.TableName) bool {
	if f := m.feeds[table]; f != nil {
		return f.route.Mode != ruleset.Mirror
	}
	return m.rules.Route(table).Mode != ruleset.Mirror
}
