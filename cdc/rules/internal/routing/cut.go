package routing

import (
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

// marker is a row that a history is owed. It waits for the cut, since a decision may still change the schema.
type marker struct {
	target              *target
	shard, op, position string
	sequence            int64
}

func (m *Machine) mark(f *feed, op string) {
	m.sequence++
	m.markers = append(m.markers, marker{f.target, f.shard(), op, m.trigger.Position, m.sequence})
}

// Closing is the end of a cut, in the order that the sink takes it.
type Closing struct {
	Decisions []cdc.Decision
	Rows      []*cdc.Batch
	// Cut has the source's bookmark and chunks still.
	Cut cdc.Cut
	// State is the same slice for as long as nothing changes.
	State    []byte
	Sequence int64
}

// Cut closes a cut of the source. Rows without a time of their own get at.
func (m *Machine) Cut(cut cdc.Cut, at time.Time) (closing Closing, err error) {
	if m.checkNames(); m.refusal != nil {
		return Closing{}, m.refusal
	}
	for _, marker := range m.markers {
		if t := marker.target; t.Logged && t.Followed {
			closing.Rows = append(closing.Rows, t.plan(marker.shard).Marker(marker.op, marker.sequence, marker.position, at.UnixMicro()))
		}
	}
	for table, events := range cut.Covered {
		m.covered[m.LakeName(table)] += events
	}
	if cut.Covered = nil; len(m.covered) > 0 {
		cut.Covered, m.covered = m.covered, map[cdc.TableName]int64{}
	}
	m.markers = nil
	appended := m.appended
	m.appended = map[*target]bool{}
	for t := range appended {
		m.askForVoid(t)
	}
	cut.Served = m.serve(cut.Served)
	cut.CaughtUp = cut.CaughtUp && len(m.unserved)+len(m.waiting) == 0
	m.forgetGone()
	if closing.State, err = m.checkpoint(); err != nil {
		return Closing{}, err
	}
	closing.Decisions, closing.Cut, closing.Sequence = m.Decisions(), cut, m.sequence
	waiting := m.waiting
	m.waiting = nil
	for _, request := range waiting {
		m.Request(request)
	}
	return closing, nil
}

// forgetGone keeps of a long gone table no more than its target's next id.
func (m *Machine) forgetGone() {
	excess := len(m.gone) - maxGoneFeeds
	m.gone = slices.DeleteFunc(m.gone, func(f *feed) bool {
		if excess--; excess < 0 || f.Lingers {
			return false
		}
		m.part(f)
		delete(m.feeds, f.Name)
		delete(m.pins, f.Name)
		if t := f.target; len(t.Feeds) == 0 && !t.Followed {
			t.union, t.shown = shape{}, shape{}
		}
		return true
	})
}
