package transform

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// machine turns decisions about the tables that come in into decisions about the lake's. It does no I/O.
type machine struct {
	*state
	program Program
	// screener is the sink's, or else the program's once that is needed.
	screener Screener
	// routers has the feed of each table that steps fill.
	routers map[cdc.TableName]*feed

	decisions []cdc.Decision
	requests  []cdc.Request
	// replays has the steps' own letters of each request that the source has yet to serve.
	replays map[string]cdc.Letters
	// encoded is the state, unless that has changed.
	encoded []byte
}

func newMachine(program Program, encoded []byte) (*machine, error) {
	s, err := decodeState(encoded)
	if err != nil {
		return nil, err
	}
	m := &machine{state: s, program: program, routers: map[cdc.TableName]*feed{}, replays: map[string]cdc.Letters{}}
	for _, f := range s.Feeds {
		m.setShape(f, f.Shape)
	}
	return m, nil
}

func (m *machine) encode() (_ []byte, err error) {
	if m.encoded == nil {
		m.encoded, err = json.Marshal(m.state)
	}
	return m.encoded, err
}

func (m *machine) sorted() []*feed {
	return slices.SortedFunc(maps.Values(m.Feeds), func(a, b *feed) int { return a.name.Compare(b.name) })
}

func (m *machine) setShape(f *feed, next *shape) {
	for _, table := range f.tables() {
		if m.routers[table] == f {
			delete(m.routers, table)
		}
	}
	if f.Recalled != nil && (next == nil || next.Steps == f.Recalled.Steps) {
		f.Recalled = nil
	}
	if f.Shape, m.encoded = next, nil; next != nil {
		for _, table := range next.Tables {
			m.routers[table] = f
		}
	}
}

func (m *machine) emit(d cdc.Decision, tables []cdc.TableName) {
	for _, d.Table = range tables {
		m.decisions = append(m.decisions, d)
	}
}

func fingerprintOf(list []steps.Step) string {
	if len(list) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(list) // They are strings.
	digest := sha256.Sum256(encoded)
	return hex.EncodeToString(digest[:8])
}

// bind fits the program's steps to a feed's schema. It changes nothing but the next id and the moves that are remembered.
func (m *machine) bind(f *feed, old *shape) (*maker, *cdc.Problem) {
	list := m.program.of(f.name)
	fingerprint := m.program.fingerprint(f.name)
	var names map[string]int
	if sameSteps(fingerprint, old.Steps) {
		names = old.Names
	} else if f.Recalled != nil && sameSteps(fingerprint, f.Recalled.Steps) {
		names = f.Recalled.Names
	}
	if m.program.Streams(f.Schema) {
		names = successors(names, f.Schema)
	}
	plan, err := steps.Bind(list, f.Schema, names)
	if err == nil {
		err = m.checkPlan(f, list, plan)
	}
	if err != nil {
		fault, ok := errors.AsType[*steps.Fault](err)
		if !ok {
			fault = &steps.Fault{Cause: err.Error()}
		}
		if fingerprint == old.Steps && old.Schema != nil && fault.Key != "route" {
			fault.Remedy = "the source has changed the table: apply steps that fit it now, or undo that change"
		}
		return nil, m.program.explain(f.name, fault)
	}
	next, columns := m.reshape(f, old, fingerprint, plan)
	next.Schema.Sifted = m.program.Several && next.Schema.Sparse && !m.program.Streams(f.Schema)
	m.rememberMoves(f, list)
	return newMaker(f, plan.Refusing(m.takenBack(f), steps.Moves(list), f.Schema), next, columns), nil
}

func (m *machine) checkPlan(f *feed, list []steps.Step, plan *steps.Plan) error {
	if plan.Explodes && f.Schema.Index(cdc.DeletedColumn) >= 0 {
		step := slices.IndexFunc(list, func(s steps.Step) bool { return s.Explode != "" })
		return &steps.Fault{Step: step, Key: "explode", Cause: "a soft-delete table keeps one row for each key", Remedy: "use mode mirror or history"}
	}
	tables := plan.Routes
	if tables == nil {
		tables = []cdc.TableName{f.name}
	}
	for _, table := range tables {
		other := cmp.Or(m.routers[table], m.Feeds[table])
		switch {
		case table.Namespace == cdc.DeadLetterTable().Namespace:
			return &steps.Fault{Step: len(list) - 1, Key: "route", Cause: "the namespace weir is for Weir's own tables", Remedy: "route to another"}
		case other != nil && other != f && !other.gone && (other.Shape == nil || m.routers[table] == other):
			return &steps.Fault{
				Step: max(len(list)-1, 0), Key: "route", Cause: fmt.Sprintf("%s fills %s already", other.name, table),
				Remedy: "route to another table, or merge the two with `into` before their steps",
			}
		}
	}
	return nil
}

// rereadable reports whether the source can give all of a feed's rows again.
func (m *machine) rereadable(f *feed) bool {
	return !m.program.Streams(f.Schema) && (f.Schema == nil || !f.Schema.AppendOnly)
}

// plain reports whether a feed without rows in the lake would need no shape.
func (m *machine) plain(f *feed) bool {
	return len(m.program.of(f.name))+len(m.takenBack(f)) == 0 && m.program.screens(f.name) == "" && (m.routers[f.name] == nil || m.routers[f.name] == f)
}

// settle binds this run's steps to a feed if that is due. It is put off until the feed is
// needed, since the rules that come with new steps may have its schema change first.
func (m *machine) settle(f *feed) {
	if !f.settled && f.Schema != nil {
		m.evolve(f, f.lakeShape(), cdc.Decision{Kind: cdc.TableAltered, Cause: "its steps have changed"}, false)
		m.announce(f)
	}
}

// evolve follows a change of steps or of schema under which the feed's rows stay. It emits
// altered if the lake's schema changes, or if always is set.
func (m *machine) evolve(f *feed, old *shape, altered cdc.Decision, always bool) {
	f.earlier = cmp.Or(f.earlier, old)
	if f.settled, f.maker, f.fault = true, nil, nil; f.Shape == nil && m.plain(f) {
		if always {
			m.emit(altered, f.tables())
		}
		return
	}
	made, fault := m.bind(f, old)
	if fault == nil && !m.rereadable(f) && old.Schema != nil && old.Schema.Grouped && !made.shape.Schema.Grouped {
		fault = &cdc.Problem{Cause: "its steps no longer explode its rows, and it cannot be read again", Remedy: "apply the version with --reprocess"}
	}
	switch {
	case fault != nil && m.rereadable(f):
		f.fault, f.Void = fault, cmp.Or(f.Void, "its steps did not fit it for a time")
	case fault != nil:
		f.fault = fault
	case m.rereadable(f):
		f.Void = cmp.Or(f.Void, obstacle(old, made.shape))
	default:
		// A table that is left out would keep rows that later changes remove.
		made.shape.Tables = union(made.shape.Tables, old.Tables)
	}
	if f.fault != nil || f.Void != "" {
		m.setShape(f, old)
		return
	}
	made.shape.carryOn(old)
	f.maker = made
	m.setShape(f, made.shape)
	altered.Schema = made.shape.Schema
	for _, table := range made.shape.Tables {
		if old.Schema == nil || !slices.Contains(old.Tables, table) {
			m.emit(cdc.Decision{Kind: cdc.TableCreated, Cause: altered.Cause, Schema: altered.Schema}, []cdc.TableName{table})
		} else if always || !altered.Schema.Equal(old.Schema) {
			m.emit(altered, []cdc.TableName{table})
		}
	}
}

// condition returns what the steps have to say of a feed whose source is not behind.
func (m *machine) condition(f *feed) halt {
	switch {
	case f.fault != nil && m.rereadable(f):
		return halt{Kind: cdc.ReadBlocked, Cause: f.fault.Cause, Remedy: f.fault.Remedy}
	case f.Void != "":
		return halt{Kind: cdc.TableStale, Cause: f.Void}
	}
	return halt{}
}

// announce brings the condition of a feed's tables up to date, and has the feed read if they wait for that.
func (m *machine) announce(f *feed) {
	if now := m.condition(f); f.Halt == (halt{}) && now != f.Told {
		m.emit(cmp.Or(now, halt{Kind: cdc.ReadEnded}).decision(), f.tables())
		f.Told, m.encoded = now, nil
	}
	if m.awaitsRead(f) && !f.asked {
		f.asked = true
		m.requests = append(m.requests, cdc.Request{Kind: cdc.Reread, Table: f.name, Cause: f.Void})
	}
}

func (m *machine) awaitsRead(f *feed) bool {
	return f.Void != "" && f.fault == nil && f.Halt.Kind != cdc.ReadBlocked && !f.gone
}
