// Package routing is the state machine between a source's tables and the
// lake's: decisions and requests in, decisions and requests out. It does no I/O
// and is not safe for concurrent use.
//
// A feed is a source table, and a target is a lake table with its feeds. Three
// shapes lead from one to the other:
//
//   - a feed's columns, each with a form that says how it is concealed;
//   - the target's union of those, which follows every change and binds each
//     source column to an id of the lake;
//   - the shape that is shown, which is the union less the changes that were ignored.
//
// Whenever the lake cannot be kept right from a feed's changes, the feed is
// void: its changes and chunks are left out until the source starts the table
// afresh, and the source is asked to as soon as nothing blocks the target.
package routing

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// maxGoneFeeds bounds the dropped tables whose columns are remembered in case they come back.
const maxGoneFeeds = 256

// Machine holds the tables of one run.
type Machine struct {
	rules   *ruleset.Set
	feeds   map[cdc.TableName]*feed
	targets map[cdc.TableName]*target
	// sequence is the last number that a history's row was given.
	sequence int64
	gone     []*feed

	// trigger is the source's decision that is being carried out, if any.
	trigger   cdc.Decision
	decisions []cdc.Decision
	asking
	refusal error
	// unchecked are the feeds of records whose rules name columns that the source has yet to give them.
	unchecked []*feed

	// These describe the open cut.
	changed, appended map[*target]bool
	markers           []marker
	covered           map[cdc.TableName]int64

	// These describe the last cut.
	encoded []byte
	pins    map[cdc.TableName]Pin
}

// halt is why a table is not live. Its kind is TableStale or ReadBlocked, or none if it is.
type halt struct {
	Kind   cdc.DecisionKind `json:"kind"`
	Cause  string           `json:"cause,omitempty"`
	Remedy string           `json:"remedy,omitempty"`
	Review string           `json:"review,omitempty"`
}

func blocked(cause, remedy string) halt {
	return halt{Kind: cdc.ReadBlocked, Cause: cause, Remedy: remedy}
}

func (h halt) stops() bool { return h.Kind != "" }

type feed struct {
	Name   cdc.TableName `json:"name"`
	Schema *cdc.Schema   `json:"schema,omitempty"`
	// Forms has the concealed columns, and Bound the lake's id of each column or 0.
	Forms map[int]form `json:"forms,omitempty"`
	Bound []int        `json:"bound,omitempty"`
	// Vacated has the lake's columns in which its rows hold values that it no longer supplies.
	Vacated []int   `json:"vacated,omitempty"`
	Secrets secrets `json:"secrets,omitzero"`
	// Shaped says that Schema is current, and so part of the target's union.
	Shaped bool `json:"shaped,omitempty"`
	// Gone orders the feeds that were dropped. One that Lingers waits for a review.
	Gone    int64 `json:"gone,omitempty"`
	Lingers bool  `json:"lingers,omitempty"`
	// Halt is the source's word on the table, and Void the cause of ours.
	Halt halt   `json:"halt,omitzero"`
	Void string `json:"void,omitempty"`
	// Swapped says that another table has taken its name, and Schema is not that table's.
	Swapped bool `json:"swapped,omitempty"`
	// Written says that the target may hold rows of it.
	Written      bool  `json:"written,omitempty"`
	ReadSequence int64 `json:"read_sequence,omitempty"`

	target *target
	route  ruleset.Route
	fault  halt
	// added has the columns that the decision at hand adds, which no row has a value for.
	added map[int]bool
	// wasBound has its bindings from before it was last altered.
	wasBound map[int]int
	asked    bool
	progress cdc.ReadProgress
}

type target struct {
	Name   cdc.TableName `json:"name"`
	Feeds  []*feed       `json:"feeds,omitempty"`
	Mode   ruleset.Mode  `json:"mode"`
	Merged bool          `json:"merged,omitempty"`
	// NextID is above every id that the table has had.
	NextID int `json:"next_id"`
	// Followed says that the sink has a schema for it, and Logged that it exists as a history.
	Followed bool `json:"followed,omitempty"`
	Logged   bool `json:"logged,omitempty"`
	// Strays says that it may hold rows of feeds that it no longer has.
	Strays bool `json:"strays,omitempty"`
	// Reset says that all its rows have to go before any feed's are taken.
	Reset bool `json:"reset,omitempty"`
	// Settled says that it has been live, so that there is a shape for a policy to defend.
	Settled bool `json:"settled,omitempty"`
	// Trusted says that a person made the next change of the union, so that no policy applies.
	Trusted bool    `json:"trusted,omitempty"`
	Told    halt    `json:"told,omitzero"`
	Review  *review `json:"review,omitempty"`
	Reviews int     `json:"reviews,omitempty"`
	// Doubted is the review in Told, if that is not the source's.
	Doubted string `json:"doubted,omitempty"`

	union, shown shape
	block        halt
	sent         *cdc.Schema
	plans        map[*feed]*reshape.Plan
	encoded      []byte
}

func (m *Machine) feed(name cdc.TableName) *feed {
	f := m.feeds[name]
	if f == nil {
		f = &feed{Name: name, route: m.rules.Route(name)}
		m.feeds[name] = f
		m.join(f)
	}
	return f
}

func (m *Machine) join(f *feed) {
	t := m.targets[f.route.Table]
	if t == nil {
		t = &target{Name: f.route.Table, Mode: f.route.Mode, Merged: f.route.Merged, Reset: true}
		m.targets[t.Name] = t
	}
	place, _ := slices.BinarySearchFunc(t.Feeds, f, func(a, b *feed) int { return a.Name.Compare(b.Name) })
	f.target, t.Feeds = t, slices.Insert(t.Feeds, place, f)
	m.touch(t)
}

func (m *Machine) part(f *feed) {
	f.target.Feeds = slices.DeleteFunc(f.target.Feeds, func(other *feed) bool { return other == f })
	f.target.Strays = f.target.Strays || f.Written
	m.touch(f.target)
}

// touch comes before any change to a target or its feeds.
func (m *Machine) touch(t *target) {
	t.plans, t.encoded, m.changed[t] = nil, nil, true
}

func (t *target) where(keep func(*feed) bool) (feeds []*feed) {
	for _, f := range t.Feeds {
		if keep(f) {
			feeds = append(feeds, f)
		}
	}
	return feeds
}

func (t *target) live() []*feed    { return t.where(func(f *feed) bool { return f.Gone == 0 }) }
func (t *target) members() []*feed { return t.where(func(f *feed) bool { return f.Shaped }) }

func (t *target) plainMirror() bool { return !t.Merged && t.Mode == ruleset.Mirror }

func (f *feed) shard() string {
	if f.target.Merged {
		return f.Name.String()
	}
	return ""
}

func (f *feed) makeVoid(cause string) {
	if f.Shaped && f.Gone == 0 && !f.ofRecords() {
		f.Void = cmp.Or(f.Void, cause)
	}
}

// restart has all of a target's rows replaced.
func (t *target) restart(cause string) {
	t.Reset = true
	for _, f := range t.Feeds {
		f.makeVoid(cause)
	}
}

func (m *Machine) emit(t *target, decision cdc.Decision) {
	decision.Table, decision.Position = t.Name, m.trigger.Position
	m.decisions = append(m.decisions, decision)
}

// Decisions returns, once, what the sink has to be told.
func (m *Machine) Decisions() (decisions []cdc.Decision) {
	decisions, m.decisions = m.decisions, nil
	return decisions
}

// LakeName returns the lake table of a source table, known or not.
func (m *Machine) LakeName(table cdc.TableName) cdc.TableName {
	if f := m.feeds[table]; f != nil {
		return f.target.Name
	} else if table == (cdc.TableName{}) {
		return table
	}
	return m.rules.Route(table).Table
}
