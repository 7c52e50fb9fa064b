package routing

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
)

const (
	causeRules = "its rules have changed"
	causeRead  = "it is being read"
)

// Decide takes the source's next decision.
func (m *Machine) Decide(d cdc.Decision) {
	m.trigger = d
	defer func() { m.trigger = cdc.Decision{} }()
	var carryOut func(*feed, cdc.Decision)
	switch d.Kind {
	case cdc.TableStale, cdc.ReadBlocked:
		carryOut = m.halt
	case cdc.ReadEnded:
		carryOut = func(f *feed, _ cdc.Decision) { f.Halt = halt{} }
	case cdc.TableCreated, cdc.ReadBegan, cdc.TableTruncated:
		carryOut = m.reset
	case cdc.TableAltered:
		carryOut = m.alter
	case cdc.TableDropped, cdc.TableUnfollowed:
		carryOut = m.drop
	default:
	}
	if carryOut == nil || d.Table == (cdc.TableName{}) {
		d.Table, d.From, d.Schema = m.LakeName(d.Table), m.LakeName(d.From), nil
		m.decisions = append(m.decisions, d)
		return
	}
	f := m.feed(d.Table)
	m.touch(f.target)
	carryOut(f, d)
	m.finish(f.target, true)
}

func (m *Machine) revive(f *feed) {
	if f.Gone != 0 {
		m.gone = slices.DeleteFunc(m.gone, func(other *feed) bool { return other == f })
		f.Gone, f.Lingers, f.Shaped = 0, false, false
	}
}

func (m *Machine) halt(f *feed, d cdc.Decision) {
	m.revive(f)
	f.Halt = halt{d.Kind, cmp.Or(d.Cause, causeRead), d.Remedy, d.Review}
	if d.From != (cdc.TableName{}) {
		m.inherit(f, d.From)
		// Events that precede the next schema are the other table's, and may be its secrets.
		f.Swapped = f.Shaped && len(m.door(f).rules) > 0
	}
	if !f.Shaped {
		m.settle(f.target, "")
	}
}

func (m *Machine) alter(f *feed, d cdc.Decision) {
	if d.Schema == nil {
		return
	}
	t := f.target
	m.revive(f)
	unknown, same := !f.Shaped, d.Schema.Equal(f.Schema)
	f.wasBound = f.bindings()
	m.reshapeFeed(f, d.Schema, d.Kind)
	m.settle(t, "")
	switch {
	case unknown && !t.block.stops() && t.plainMirror() && len(f.Forms) == 0 && t.schema().Equal(d.Schema):
		// The source vouches for rows that the lake's table has from elsewhere.
		t.Followed, t.Reset, f.Void, f.Written = true, false, "", true
	case unknown:
		f.makeVoid("the lake lacks its rows")
	}
	m.sync(t, same && f.Void == "")
}
