package routing

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// firstOwnID starts the ids that the rules give the columns of a table of records. Those
// below are left to the source, whose nested fields keep theirs.
const firstOwnID = 500_000

// ofRecords reports whether a feed is made of records, which only such a feed's schema says. It cannot be read
// again, so it is never void: its old rows stay as they are, and what cannot be done that way ends the run.
func (f *feed) ofRecords() bool { return f.Schema != nil && (f.Schema.AppendOnly || f.Schema.Sparse) }

func (t *target) ofRecords() bool { return slices.ContainsFunc(t.Feeds, (*feed).ofRecords) }

// Refusal returns why the run has to end before anything more is delivered or cut, or nil.
func (m *Machine) Refusal() error { return m.refusal }

func (m *Machine) refuse(cause, remedy string) {
	if m.refusal == nil {
		m.refusal = &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
	}
}

func (m *Machine) refuseFor(block halt) {
	m.refuse(block.Cause, block.Remedy+"; a field that has not come yet is declared under its stream's columns")
}

// checkNames comes before a run's first change or cut, by when its source has said what the version makes of each table.
func (m *Machine) checkNames() {
	for _, f := range m.unchecked {
		if typo := m.typo(f); typo.stops() {
			m.refuseFor(typo)
		}
	}
	m.unchecked = nil
}

// checkRecords follows settle, and is told the key that the target had before.
func (m *Machine) checkRecords(t *target, key []int) {
	const anew = "take that change back, or send the records into a new table"
	nested := func(c column) bool { return c.Type.Nested() }
	replaced := m.trigger.Kind == cdc.TableCreated || m.trigger.Kind == cdc.ReadBegan || m.trigger.Kind == cdc.TableTruncated
	switch {
	case !t.ofRecords():
	case t.block.stops():
		m.refuseFor(t.block)
	case t.Merged && slices.ContainsFunc(t.union.Columns, nested):
		m.refuse(fmt.Sprintf("the rules merge tables with nested columns into %s", t.Name), "give their streams the same into instead")
	case t.Followed && t.Reset:
		m.refuse(fmt.Sprintf("%s would have to be read again for its new mode or key, and is made of records", t.Name), anew)
	case t.Followed && !replaced && !sameSet(key, t.shown.Key):
		m.refuse(fmt.Sprintf("the rules would change the key of %s, whose records cannot be read again", t.Name), anew)
	}
}

// startAfresh begins the table that a feed of records has been moved to. The one that it left keeps its rows.
func (m *Machine) startAfresh(f *feed, existed bool) {
	if existed && !f.target.Followed {
		m.refuse(fmt.Sprintf("%s would start afresh with the records of %s, and lose the rows that it has", f.target.Name, f.Name), "give the rule another into")
		return
	}
	m.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: f.Name, Cause: causeRules, Schema: f.Schema})
}

// Cover answers for [cdc.Screen].
func (m *Machine) Cover(table cdc.TableName, column string) cdc.Cover {
	f := m.feeds[table]
	if f == nil {
		f = &feed{Name: table}
	}
	d := m.door(f)
	switch treatment := d.treatment(column); {
	case slices.ContainsFunc(d.rules, func(rules ruleset.Concealment) bool {
		return rules.Omits(subject(column)) && rules.Named(subject(column)) == ruleset.Plain
	}):
		return cdc.Unlisted
	case treatment == ruleset.Plain:
		return cdc.Shown
	case treatment == ruleset.Hashed:
		return cdc.Hashed
	}
	return cdc.Hidden
}

// Misses answers for [cdc.Screen].
func (m *Machine) Misses(table cdc.TableName, columns []string) bool {
	rules := m.rules.Concealment(table)
	return slices.ContainsFunc(rules.Expected(), func(expected pattern.Column) bool {
		return rules.Named(expected.Text) != ruleset.Plain && !slices.ContainsFunc(columns, expected.Match)
	})
}

// KeyPlan returns how the lake has a key, or will have it once the source has decided its table or widened its key.
// It is nil if that is as the source has it.
func (m *Machine) KeyPlan(key *cdc.Batch) *reshape.Plan {
	if passage, _ := m.Stage(key); !passage.Skip {
		return passage.Plan
	}
	route := m.rules.Route(key.Table)
	f := &feed{Name: key.Table, target: &target{Name: route.Table, Mode: route.Mode, Merged: route.Merged}}
	inputs := map[int]reshape.Input{}
	for place, c := range key.Schema.Columns {
		input := reshape.Input{Place: place, Type: c.Type, Hashed: m.Cover(key.Table, c.Name) == cdc.Hashed}
		if inputs[c.ID] = input; input.Hashed {
			c.Type = cdc.Type{Kind: cdc.String}
		}
		f.target.shown.Columns = append(f.target.shown.Columns, column{Column: c})
	}
	f.target.shown.Key = key.Schema.Key
	f.target.sent = f.target.schema()
	plan := f.target.plan(f.shard())
	plan.Inputs, plan.MaskKey = inputs, m.rules.MaskKey
	return plan
}
