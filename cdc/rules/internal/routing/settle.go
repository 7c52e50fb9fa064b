package routing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// settle works out a target's shape from its feeds, and which of them are void.
// It changes nothing the second time. A policy, if given, stands in for the rules'.
func (m *Machine) settle(t *target, policy ruleset.Policy) {
	defer m.checkRecords(t, t.shown.Key)
	live := t.live()
	if t.block = t.obstacle(live); !t.block.stops() && len(live) > 0 {
		route := live[0].route
		if route.Mode != t.Mode || route.Merged != t.Merged {
			t.Logged, t.Trusted = t.Logged && route.Mode == t.Mode, true
			t.Mode, t.Merged = route.Mode, route.Merged
			t.restart(causeRules)
		}
		if members := t.members(); len(members) > 0 {
			t.block = m.reshape(t, members, cmp.Or(policy, route.Policy))
		}
	}
	if t.block.stops() {
		t.restart("it was blocked while " + t.block.Cause)
	}
	for _, f := range t.Feeds {
		f.added = nil
	}
}

func (t *target) obstacle(live []*feed) halt {
	for i, f := range live {
		switch first := live[0]; {
		case i > 0 && (!f.route.Merged || !first.route.Merged):
			problem := ruleset.Collision(first.Name, f.Name, t.Name)
			return blocked(problem.Cause, problem.Remedy)
		case f.route != first.route:
			return blocked(fmt.Sprintf("the shards %s and %s differ in mode or on_schema_change", first.Name, f.Name), "give all shards the same")
		case f.Shaped && f.fault.stops():
			return f.fault
		}
	}
	return halt{}
}

func (m *Machine) reshape(t *target, members []*feed, policy ruleset.Policy) halt {
	union, bound, fault := unite(t, members)
	if fault.stops() {
		return fault
	}
	for _, c := range union.Columns {
		t.NextID = max(t.NextID, c.ID+1)
	}
	before := t.shown
	fault = m.show(t, union, policy)
	if t.Merged && !slices.Equal(before.Key, t.shown.Key) {
		t.restart("the key of its shards has changed")
	}
	was, is := before.byID(), t.shown.byID()
	for i, f := range members {
		f.refill(bound[i], was, is)
	}
	return fault
}

// refill binds a feed anew, and makes it void if its rows in the lake are not what it would now write.
func (f *feed) refill(bound []int, was, is map[int]column) {
	for place, id := range bound {
		_, wasShown := was[id]
		c, isShown := is[id]
		same, empty := wasShown && f.Bound[place] == id, f.added[f.Schema.Columns[place].ID] && !slices.Contains(f.Vacated, id)
		if isShown && !same && !empty {
			f.makeVoid(fmt.Sprintf("the lake lacks its values of column %s", c.Name))
		}
	}
	for _, id := range f.rebind(bound) {
		// Its values moved to another column, and the old one must not repeat them.
		if c, isShown := is[id]; isShown {
			f.makeVoid(fmt.Sprintf("it no longer fills column %s", c.Name))
		}
	}
	f.Vacated = slices.DeleteFunc(f.Vacated, func(id int) bool { _, shown := is[id]; return !shown })
	if t := f.target; len(f.Vacated) > 0 && t.plainMirror() && len(t.shown.Key) == 0 {
		f.makeVoid("its rows are known by all their values, and a column has become null")
	}
}

// finish tells the sink and the source what follows from a target's state.
func (m *Machine) finish(t *target, repeat bool) {
	live := t.live()
	if len(live) == 0 && t.Reset && t.Review == nil {
		if t.Logged {
			t.Reset = false
		} else if t.Followed || t.Told.stops() {
			m.unfollow(t, "its source is gone, and had not been read to the end")
		}
	}
	m.sync(t, false)
	m.announce(t, repeat)
	t.Settled = t.Settled || t.Followed && !t.Told.stops()
	m.askForVoid(t)
}

// sync sends the target's schema, unless a reset is to bring it.
func (m *Machine) sync(t *target, repeat bool) {
	awaited := t.Reset || !t.Merged && slices.ContainsFunc(t.Feeds, func(f *feed) bool { return f.Void != "" })
	if !t.Followed || awaited && !t.Logged {
		return
	}
	if schema := t.schema(); repeat || !schema.Equal(t.sent) {
		altered := cdc.Decision{Kind: cdc.TableAltered, Schema: schema}
		if m.trigger.Kind == cdc.TableAltered {
			altered.Cause = m.trigger.Cause
		}
		t.sent = schema
		m.emit(t, altered)
	}
}

func (t *target) condition() (condition halt) {
	if t.block.stops() {
		return t.block
	}
	for _, f := range t.Feeds {
		own := f.Halt
		if !own.stops() && f.Void != "" {
			own = halt{Kind: cdc.TableStale, Cause: f.Void}
		}
		if own.Kind == cdc.ReadBlocked || own.stops() && !condition.stops() {
			if condition = own; t.Merged {
				condition.Cause = f.Name.String() + ": " + own.Cause
			}
		}
		if own.Kind == cdc.ReadBlocked {
			return condition
		}
	}
	if !condition.stops() && t.Reset && t.Followed {
		condition = halt{Kind: cdc.TableStale, Cause: "it has not been read to the end"}
	}
	// A thousand shards are not a thousand decisions.
	if t.Merged && condition.Kind == cdc.TableStale && t.Told.Kind == cdc.TableStale {
		return t.Told
	}
	return condition
}

// announce tells the sink the target's condition if it has changed, or to repeat what the source said.
func (m *Machine) announce(t *target, repeat bool) {
	now := t.condition()
	decision := cdc.Decision{Kind: cmp.Or(now.Kind, cdc.ReadEnded), Cause: now.Cause, Remedy: now.Remedy, Review: now.Review}
	echo := decision.Kind == m.trigger.Kind && !t.Merged && !t.block.stops()
	if now == t.Told && (!repeat || !echo) {
		return
	}
	if told := t.Told.Review; told != "" && told != now.Review && told == t.Doubted {
		m.emit(t, cdc.Decision{Kind: cdc.ReviewRejected, Review: told, Cause: "the question no longer arises"})
	}
	if t.Doubted = t.block.Review; echo {
		decision.Cause, decision.From = m.trigger.Cause, m.LakeName(m.trigger.From)
	}
	t.Told = now
	m.emit(t, decision)
}

func (m *Machine) unfollow(t *target, cause string) {
	if t.Review != nil {
		t.revert()
		m.closeReview(t, cdc.ReviewRejected, "the table is no longer followed")
	}
	m.emit(t, cdc.Decision{Kind: cdc.TableUnfollowed, Cause: cause})
	t.Followed, t.sent, t.Told, t.Reset = false, nil, halt{}, true
}
