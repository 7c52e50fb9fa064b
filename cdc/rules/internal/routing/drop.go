package routing

import (
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

func (m *Machine) drop(f *feed, d cdc.Decision) {
	t := f.target
	if f.Lingers {
		return
	}
	whole := f.Shaped && f.Void == "" && !f.Halt.stops() && !t.Reset
	m.bury(f)
	switch policy := f.route.Policy; {
	case d.Kind == cdc.TableUnfollowed && len(t.live()) == 0:
		m.unfollow(t, d.Cause)
	case d.Kind == cdc.TableUnfollowed || policy == ruleset.Evolve || !t.Settled || !f.Written:
		m.removeRows(f, cdc.Decision{Kind: cdc.TableDropped, Cause: d.Cause})
	default:
		// Half a read is no state of the source, and cannot be kept.
		if !whole && (t.Merged || t.Logged) {
			m.removeRows(f, cdc.Decision{Kind: cdc.TableDropped, Cause: d.Cause})
		} else if !whole {
			t.Reset = true
		}
		if policy == ruleset.Review {
			f.Lingers, f.Shaped = true, whole && t.Merged
			m.hold(t, t.shown)
		} else {
			m.emit(t, cdc.Decision{Kind: cdc.ChangeIgnored, Cause: fmt.Sprintf("table %s is dropped", f.Name)})
		}
	}
	m.settle(t, "")
}

func (m *Machine) bury(f *feed) {
	m.revive(f)
	f.Gone = 1
	if len(m.gone) > 0 {
		f.Gone += m.gone[len(m.gone)-1].Gone
	}
	m.gone = append(m.gone, f)
	f.Shaped, f.Halt, f.Void, f.asked, f.progress = false, halt{}, "", false, cdc.ReadProgress{}
}

// removeRows removes the rows of a feed that is no longer among the live ones.
func (m *Machine) removeRows(f *feed, d cdc.Decision) {
	t, last := f.target, len(f.target.live()) == 0
	switch {
	case t.Logged:
		if f.Written {
			m.mark(f, reshape.OpTruncate)
		}
	case t.Merged && !t.Reset:
		d.Shard = f.shard()
		m.emit(t, d)
	case last:
		m.emit(t, d)
		t.Followed, t.sent, t.Told, t.Reset, t.Settled = false, nil, halt{}, true, false
		t.shown = follow(t.shown, t.shown, t.union)
	}
	f.Written = false
}
