package routing

import (
	"cmp"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// reset takes a decision after which the source supplies all of a table's rows.
func (m *Machine) reset(f *feed, d cdc.Decision) {
	t := f.target
	m.revive(f)
	before, busy := f.Halt, m.appended[t] && (t.Merged || t.Reset)
	if f.Halt, f.asked = (halt{}), false; d.Kind == cdc.ReadBegan {
		f.Halt = halt{Kind: cdc.TableStale, Cause: cmp.Or(before.Cause, d.Cause, causeRead)}
		if before.stops() && t.Told == before {
			t.Told = f.Halt
		}
	}
	if schema := cmp.Or(d.Schema, f.Schema); schema != nil {
		f.Swapped = false
		m.reshapeFeed(f, schema, d.Kind)
	}
	m.settle(t, "")
	if !f.Shaped || t.block.stops() {
		return
	}
	// Other tables' rows in this cut would outlive a reset of the whole.
	if busy && t.Reset && !t.Logged {
		f.makeVoid("the lake's table is being replaced")
		return
	}
	awaited := f.Void != "" || t.Reset
	f.Void, f.Vacated, f.progress = "", nil, cdc.ReadProgress{}
	switch {
	case t.Mode == ruleset.History:
		m.resetHistory(f, d)
	case t.Merged:
		m.resetShard(f, d)
	default:
		m.resetPlain(t, d, awaited)
	}
	f.Written = true
}

func (m *Machine) resetPlain(t *target, d cdc.Decision, awaited bool) {
	if t.Reset = false; d.Kind == cdc.ReadBegan {
		m.announce(t, false)
	}
	if schema := t.schema(); d.Schema != nil || awaited || !schema.Equal(t.sent) {
		if d.Schema, t.sent = schema, schema; d.Kind == cdc.TableTruncated && awaited {
			d.Kind = cdc.TableCreated
		}
	}
	m.replace(t, d)
}

// replace emits a decision that removes all of a target's rows.
func (m *Machine) replace(t *target, d cdc.Decision) {
	if d.Kind != cdc.ReadBegan {
		t.Told = halt{}
	}
	t.Followed, t.Reset, d.From = true, false, m.LakeName(d.From)
	m.emit(t, d)
}

func (m *Machine) resetShard(f *feed, d cdc.Decision) {
	t := f.target
	if t.Reset {
		whole := cdc.Decision{Kind: cdc.TableCreated, Cause: d.Cause, Schema: t.schema()}
		if t.Followed && t.Told.Kind == cdc.TableStale {
			whole.Kind = cdc.ReadBegan
		}
		t.sent = whole.Schema
		m.replace(t, whole)
	}
	if d.Kind == cdc.ReadBegan {
		m.announce(t, false)
	}
	m.sync(t, false)
	m.emit(t, cdc.Decision{Kind: d.Kind, Cause: d.Cause, Shard: f.shard(), Schema: t.sent})
}

func (m *Machine) resetHistory(f *feed, d cdc.Decision) {
	t, op := f.target, reshape.OpTruncate
	if d.Kind == cdc.ReadBegan {
		op = reshape.OpReread
	}
	if !t.Logged {
		t.Logged, t.Strays, t.sent = true, false, t.schema()
		m.replace(t, cdc.Decision{Kind: cdc.TableCreated, Cause: d.Cause, Schema: t.sent})
		for _, other := range t.Feeds {
			other.Written = false
		}
	} else if f.Written || t.Strays || !t.Merged {
		m.mark(f, op)
	}
	if t.Followed, t.Reset = true, false; d.Kind == cdc.ReadBegan {
		m.announce(t, false)
		m.sequence++
		f.ReadSequence = m.sequence
	}
}
