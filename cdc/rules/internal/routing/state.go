package routing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// record is a target as it is stored. A missing Shown is the shape of its one
// feed, and a missing Union is Shown, so that most tables are stored once.
type record struct {
	target
	Union *shape `json:"union,omitempty"`
	Shown *shape `json:"shown,omitempty"`
}

func (t *target) impliedShape() shape {
	if len(t.Feeds) == 1 && t.Feeds[0].Schema != nil {
		return t.Feeds[0].shape()
	}
	return shape{}
}

// checkpoint returns the state as one line of JSON, and encodes only the targets that have changed.
func (m *Machine) checkpoint() (_ []byte, err error) {
	if len(m.changed) == 0 && m.encoded != nil {
		return m.encoded, nil
	}
	for t := range m.changed {
		r := record{target: *t}
		if !t.shown.equal(t.impliedShape()) {
			r.Shown = &t.shown
		}
		if !t.union.equal(t.shown) {
			r.Union = &t.union
		}
		if t.encoded, err = json.Marshal(r); err != nil {
			return nil, err
		}
		m.notePins(t)
	}
	clear(m.changed)
	encoded := append(make([]byte, 0, len(m.encoded)+1024), '[')
	for i, t := range m.sortedTargets() {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		encoded = append(encoded, t.encoded...)
	}
	encoded = append(encoded, ']')
	m.encoded = encoded
	return m.encoded, nil
}

func (m *Machine) sortedTargets() []*target {
	return slices.SortedFunc(maps.Values(m.targets), func(a, b *target) int { return a.Name.Compare(b.Name) })
}

// Open takes up the state of a cut, which may be empty, under rules that may
// have changed since. run sets its requests apart from those of earlier runs.
func Open(rules *ruleset.Set, state []byte, sequence int64, run int) (*Machine, error) {
	m, err := load(rules, state, sequence, run)
	if err == nil {
		m.applyRules()
	}
	return m, err
}

func load(rules *ruleset.Set, state []byte, sequence int64, run int) (*Machine, error) {
	m := &Machine{
		rules: rules, sequence: sequence, feeds: map[cdc.TableName]*feed{}, targets: map[cdc.TableName]*target{},
		changed: map[*target]bool{}, appended: map[*target]bool{}, covered: map[cdc.TableName]int64{}, pins: map[cdc.TableName]Pin{},
		asking: asking{prefix: fmt.Sprintf("rules/%d/", run), unserved: map[string]*job{}},
	}
	var records []record
	if len(state) > 0 {
		if err := json.Unmarshal(state, &records); err != nil {
			return nil, err
		}
	}
	for _, r := range records {
		if err := m.restore(r); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(m.gone, func(a, b *feed) int { return cmp.Compare(a.Gone, b.Gone) })
	return m, nil
}

func (m *Machine) restore(r record) error {
	t := &r.target
	if t.Name == (cdc.TableName{}) || m.targets[t.Name] != nil {
		return errors.New("a table's record has no name of its own")
	}
	for _, f := range t.Feeds {
		if f == nil || f.Name == (cdc.TableName{}) || m.feeds[f.Name] != nil || !f.sound() {
			return errors.New("a table's record contradicts itself")
		}
		if m.feeds[f.Name], f.target = f, t; f.Gone != 0 {
			m.gone = append(m.gone, f)
		}
	}
	if t.shown = t.impliedShape(); r.Shown != nil {
		t.shown = *r.Shown
	}
	if t.union = t.shown; r.Union != nil {
		t.union = *r.Union
	}
	if t.Followed {
		t.sent = t.schema()
	}
	m.targets[t.Name] = t
	m.touch(t)
	m.notePins(t)
	return nil
}

func (f *feed) sound() bool {
	if f.Schema == nil {
		return !f.Shaped && len(f.Bound) == 0
	}
	return len(f.Bound) == len(f.Schema.Columns) && !slices.ContainsFunc(f.Schema.Key, func(id int) bool { return f.Schema.Index(id) < 0 })
}

// applyRules compares what the rules make of each table with what earlier rules
// made of it, so that a change which does not show disturbs nothing.
func (m *Machine) applyRules() {
	var moved []*feed
	for _, t := range m.sortedTargets() {
		for _, f := range slices.Clone(t.Feeds) {
			if f.route = m.rules.Route(f.Name); f.route.Table != t.Name {
				moved = append(moved, f)
				m.part(f)
			}
		}
	}
	for _, f := range moved {
		m.leave(f)
	}
	existed := map[*feed]bool{}
	for _, f := range moved {
		existed[f] = m.targets[f.route.Table] != nil && m.targets[f.route.Table].NextID > 0
		m.join(f)
		clear(f.Bound)
		f.Vacated, f.Written, f.Lingers, f.Shaped, f.target.Trusted = nil, false, false, f.Shaped && f.Gone == 0, true
		f.makeVoid(causeRules)
	}
	for _, t := range m.sortedTargets() {
		for _, f := range t.members() {
			if m.conceal(f) {
				t.Trusted = true
				f.makeVoid(causeRules)
			}
		}
		if t.Review != nil && len(t.Feeds) > 0 && t.Feeds[0].route.Policy == ruleset.Evolve {
			m.approve(t, "on_schema_change is now evolve")
		}
		m.settle(t, "")
		m.finish(t, false)
	}
	for _, f := range moved {
		if f.ofRecords() {
			m.startAfresh(f, existed[f])
		}
	}
}

// leave takes leave of the target that a feed has parted from.
func (m *Machine) leave(f *feed) {
	switch t := f.target; {
	case len(t.live()) > 0:
		if t.Trusted = true; f.Written {
			m.removeRows(f, cdc.Decision{Kind: cdc.TableDropped, Cause: fmt.Sprintf("%s now goes to %s", f.Name, f.route.Table)})
		}
	case t.Followed || t.Told.stops():
		m.unfollow(t, "no table is routed to it any more")
	}
}
