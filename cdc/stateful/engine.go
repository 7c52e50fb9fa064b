package stateful

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/mirror"
)

// A cut is due when this much waits in memory for it.
const (
	dueBytes = 32 << 20
	dueRows  = 1 << 17
)

// Output takes what an engine makes. A [cdc.Sink] is one. The decision that gives a derived table its
// schema comes before the table's changes in the same cut. Dead letters come as batches of [cdc.DeadLetters].
type Output interface {
	Decide(cdc.Decision)
	Append(ctx context.Context, changes *cdc.Batch) error
}

// Engine runs the derives of one version of a pipeline. One goroutine at a time uses it, and it ignores
// the tables that it does not read. After an error, or if a cut that has Changed is not committed, it is spent.
type Engine struct {
	state cdc.State
	out   Output
	now   func() time.Time
	// budget is how much of what has waited one cut deals with, in rows, beyond as much as it brought.
	budget int

	marks *marks
	// stored is marks as the state has it, and chores are the writes that make the state this version's.
	stored []byte
	chores []func() error
	runs   []*run
	// copies is not changed after New, and lookups has its keys in order.
	copies  map[cdc.TableName]*mirror.Table
	lookups []cdc.TableName

	// clock is zero until the open cut needs it. replay is set if that cut is replayed.
	clock  time.Time
	replay *Record
}

// New returns an engine that goes on from the state of some checkpoint, whichever version wrote that. The state
// that [Compare] does not call Kept is dropped at the first cut. now is the wall clock.
func New(derives []Derive, state cdc.State, out Output, now func() time.Time) (*Engine, error) {
	if err := Validate(derives); err != nil {
		return nil, err
	}
	e := &Engine{state: state, out: out, now: now, budget: dueRows, copies: map[cdc.TableName]*mirror.Table{}, lookups: lookupTables(derives)}
	if err := e.load(); err != nil {
		return nil, err
	}
	e.adoptCopies(derives)
	e.adoptDerives(derives)
	return e, nil
}

// Reserve tells of the schema that the lake has for a derived table, which may be later than the state. Columns keep
// the ids that they have there, and new ones get ids above those. It comes before all else.
func (e *Engine) Reserve(table cdc.TableName, schema *cdc.Schema) {
	for _, r := range e.runs {
		if r.into == table && schema != nil {
			r.reserve(schema)
		}
	}
}

// Decide takes the next decision about a table of the lake.
func (e *Engine) Decide(d cdc.Decision) {
	if copied := e.copies[d.Table]; copied != nil {
		copied.Decide(d)
	}
	for _, r := range e.runs {
		if r.from == d.Table && d.Schema != nil {
			r.setInput(d.Schema)
		}
	}
}

// Append takes the next changes to a table of the lake.
func (e *Engine) Append(ctx context.Context, changes *cdc.Batch) error {
	if copied := e.copies[changes.Table]; copied != nil {
		copied.Append(changes, false)
	}
	for _, r := range e.runs {
		if r.from != changes.Table {
			continue
		}
		if err := e.begin(); err != nil {
			return err
		}
		if err := r.append(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

// Copies reports whether the engine keeps a copy of a table, and so needs its chunks. It is safe for concurrent use.
func (e *Engine) Copies(table cdc.TableName) bool { return e.copies[table] != nil }

// Read takes the rows of a chunk that the coming cut lists, after that cut's decisions. Changes count for more than chunks, in whichever order they come.
func (e *Engine) Read(rows *cdc.Batch) error {
	if copied := e.copies[rows.Table]; copied != nil {
		copied.Append(rows, true)
	}
	return nil
}

// Load replaces the copy of a lookup table with the rows that read gives, and holds none of them in memory. The
// events that follow see the new copy, so it comes before all of a cut's events or after them.
func (e *Engine) Load(table cdc.TableName, schema *cdc.Schema, read func(take func(*cdc.Batch) error) error) error {
	copied := e.copies[table]
	if copied == nil {
		return nil
	}
	copied.Decide(cdc.Decision{Kind: cdc.ReadBegan, Schema: schema})
	if err := read(func(rows *cdc.Batch) error {
		copied.Append(rows, true)
		return copied.Flush()
	}); err != nil {
		return err
	}
	copied.Decide(cdc.Decision{Kind: cdc.ReadEnded})
	_, err := copied.Commit(func([]string) bool { return true })
	return err
}

// Replay has the coming cut go by the record that it once had, and by neither the clock nor what is given to Cut.
// It comes before all else of that cut. The watermark of a table that the record lacks stays where it is.
func (e *Engine) Replay(record Record) { e.replay, e.clock = &record, record.Clock }

func (e *Engine) wall() time.Time { return e.now().UTC().Truncate(time.Microsecond) }

func (e *Engine) begin() (err error) {
	if e.clock.IsZero() {
		e.clock = e.wall()
	}
	for _, chore := range e.chores {
		err = cmp.Or(err, chore())
	}
	e.chores = nil
	return err
}

// Cut closes a cut of the source, of which it reads Backlogs and CaughtUp.
func (e *Engine) Cut(ctx context.Context, cut cdc.Cut) (Record, error) {
	if err := e.begin(); err != nil {
		return Record{}, err
	}
	record := Record{Clock: e.clock, Closed: e.wall(), Tables: map[cdc.TableName]Progress{}}
	if e.replay != nil {
		record.Closed = cmp.Or(e.replay.Closed, e.clock)
	}
	// A derive that has yet to run its events can have the lookup tables as of this cut, which may be the first to have them whole.
	var waiting []*run
	for _, r := range e.runs {
		if r.marks.Parked.Rows > 0 || r.marks.Output == nil {
			waiting = append(waiting, r)
		} else if err := r.cut(ctx, cut, &record); err != nil {
			return record, err
		}
	}
	if err := e.commitCopies(cut, &record); err != nil {
		return record, err
	}
	for _, r := range waiting {
		if err := r.cut(ctx, cut, &record); err != nil {
			return record, err
		}
	}
	e.clock, e.replay = time.Time{}, nil
	changed, err := e.save()
	record.Changed = record.Changed || changed
	return record, err
}

func (e *Engine) commitCopies(cut cdc.Cut, record *Record) error {
	for _, name := range e.lookups {
		copied := e.copies[name]
		before := copied.Schema()
		changed, err := copied.Commit(func(streams []string) bool {
			if e.replay != nil {
				return len(streams) == 0 || slices.Contains(e.replay.Whole, name)
			}
			return cut.CaughtUp || !slices.ContainsFunc(streams, func(stream string) bool { return !atEnd(cut.Backlogs, stream) })
		})
		if err != nil {
			return err
		}
		if record.Changed = record.Changed || changed; before == nil && copied.Schema() != nil {
			record.Whole = append(record.Whole, name)
		}
	}
	return nil
}

func atEnd(backlogs []cdc.Backlog, stream string) (listed bool) {
	for _, backlog := range backlogs {
		if backlog.Stream == stream && backlog.Behind {
			return false
		}
		listed = listed || backlog.Stream == stream
	}
	return listed
}

// Due reports whether the engine wants a cut at the next boundary.
func (e *Engine) Due() bool {
	for _, copied := range e.copies {
		if copied.Pending() >= dueRows {
			return true
		}
	}
	return slices.ContainsFunc(e.runs, func(r *run) bool {
		// An old clock would take events for ones from the future.
		aged := r.counts.Events > 0 && e.replay == nil && e.now().Sub(e.clock) > r.Time.MaxAhead/2
		return aged || r.windows != nil && r.windows.Bytes() >= dueBytes
	})
}

// Awaits reports whether some lookup table has never been whole, as of the last cut. Events are then parked in the state.
func (e *Engine) Awaits() bool {
	return slices.ContainsFunc(e.lookups, func(name cdc.TableName) bool { return e.copies[name].Schema() == nil })
}

// Missing returns the lookup tables of which the engine has seen no beginning, as of the last cut. One that the lake already
// has must be read again by its source, or be given to [Engine.Load].
func (e *Engine) Missing() []cdc.TableName {
	return slices.DeleteFunc(slices.Clone(e.lookups), func(name cdc.TableName) bool { return e.copies[name].Begun() })
}
