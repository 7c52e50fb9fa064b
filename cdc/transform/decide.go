package transform

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
)

// decide takes the source's next decision.
func (m *machine) decide(d cdc.Decision) {
	f := m.Feeds[d.Table]
	switch d.Kind {
	case cdc.TableCreated, cdc.TableTruncated, cdc.ReadBegan, cdc.TableAltered, cdc.TableStale, cdc.ReadBlocked, cdc.TableHeld:
		f = m.follow(d.Table)
	case cdc.Drifted, cdc.DriftEnded:
		// Like its dead letters it is about the table before the steps, however many those fill.
		m.decisions = append(m.decisions, d)
		return
	default:
	}
	if f == nil {
		if m.routers[d.Table] == nil {
			m.decisions = append(m.decisions, d)
		}
		return
	}
	switch removes := d.Kind == cdc.TableCreated || d.Kind == cdc.TableTruncated || d.Kind == cdc.ReadBegan; {
	case d.Shard != "" && (removes || d.Kind == cdc.TableDropped):
		m.resetShard(f, d)
	case removes:
		m.reset(f, d)
	case d.Kind == cdc.TableAltered:
		m.alter(f, d)
	case d.Kind == cdc.TableDropped || d.Kind == cdc.TableUnfollowed:
		m.drop(f, d)
	default:
		m.note(f, d)
	}
}

// follow returns a table's feed. One that is new, and has the name of a table that steps fill, has to wait for it.
func (m *machine) follow(table cdc.TableName) *feed {
	f := m.Feeds[table]
	if f == nil {
		f = &feed{name: table}
		if m.Feeds[table], m.encoded = f, nil; m.routers[table] != nil {
			f.Shape = &shape{Tables: []cdc.TableName{}}
			m.decisions = append(m.decisions, cdc.Decision{
				Kind: cdc.ChangeIgnored, Table: table, Remedy: "give one of the two another name, with `into`",
				Cause: "the source has a table of this name too, which is left out while the steps of " + m.routers[table].name.String() + " fill it",
			})
		}
	}
	f.gone = false
	return f
}

func (m *machine) alter(f *feed, d cdc.Decision) {
	old := f.lakeShape()
	if f.Schema, m.encoded = cmp.Or(d.Schema, f.Schema), nil; f.Schema != nil {
		m.evolve(f, old, d, true)
		m.announce(f)
	}
}

func (m *machine) resetShard(f *feed, d cdc.Decision) {
	if d.Schema != nil && !d.Schema.Equal(f.Schema) {
		m.alter(f, cdc.Decision{Kind: cdc.TableAltered, Cause: d.Cause, Schema: d.Schema})
	}
	m.settle(f)
	if f.input.ResetShards = union(f.input.ResetShards, []string{d.Shard}); f.maker != nil && d.Schema != nil {
		d.Schema = f.Shape.Schema
	}
	if f.Shape == nil || f.maker != nil {
		m.emit(d, f.tables())
	}
}

// reset takes a decision after which the source supplies all of a feed's rows, so that any shape will do.
func (m *machine) reset(f *feed, d cdc.Decision) {
	old, had := f.Shape, f.tables()
	f.Schema, f.asked, m.encoded = cmp.Or(d.Schema, f.Schema), false, nil
	f.input.Reset, f.input.ResetShards = true, nil
	if before := f.Halt; d.Kind == cdc.ReadBegan {
		f.Halt, f.Told = halt{Kind: cdc.TableStale, Cause: cmp.Or(before.Cause, d.Cause, "it is being read")}, halt{}
	} else {
		f.Halt = halt{}
	}
	if old == nil && m.plain(f) || f.Schema == nil {
		f.settled = f.Schema != nil
		m.emit(d, had)
		return
	}
	if !m.restart(f) {
		if d.Kind == cdc.ReadBegan {
			m.emit(f.Halt.decision(), f.tables())
		}
		m.announce(f)
		return
	}
	d.Schema = f.lakeShape().Schema
	m.retable(f, had, d)
}

// restart gives a feed the shape of the program's steps, for rows that are all to come. It reports whether they fit.
func (m *machine) restart(f *feed) bool {
	old := f.Shape
	if old == nil {
		old = &shape{Tables: f.tables()}
	}
	if f.settled, f.maker, f.fault, f.Void = true, nil, nil, ""; m.plain(f) {
		m.setShape(f, nil)
	} else if f.maker, f.fault = m.bind(f, old); f.fault == nil {
		m.setShape(f, f.maker.shape)
	} else {
		if m.setShape(f, old); m.rereadable(f) {
			f.Void = "its steps did not fit it for a time"
		}
		return false
	}
	f.Told = halt{}
	return true
}

// retable emits a decision that replaces the rows of a feed's tables, and leaves those that it no longer fills.
func (m *machine) retable(f *feed, had []cdc.TableName, d cdc.Decision) {
	for _, table := range f.tables() {
		own, known := d, slices.Contains(had, table)
		if !known && own.Kind == cdc.TableTruncated {
			own.Kind = cdc.TableCreated
		}
		if m.emit(own, []cdc.TableName{table}); !known && f.Hold != (halt{}) {
			m.emit(f.Hold.decision(), []cdc.TableName{table})
		}
	}
	left := slices.DeleteFunc(slices.Clone(had), func(table cdc.TableName) bool { return slices.Contains(f.tables(), table) })
	m.emit(cdc.Decision{Kind: cdc.TableUnfollowed, Cause: "no step routes to it any more"}, left)
}

func (m *machine) drop(f *feed, d cdc.Decision) {
	if f.Shape != nil {
		d.Schema = nil
	}
	m.emit(d, f.tables())
	f.gone, f.Halt, f.Hold, f.Told, m.encoded = true, halt{}, halt{}, halt{}, nil
	f.input.Reset = f.input.Reset || d.Kind == cdc.TableDropped
}

// note takes a decision that changes no row.
func (m *machine) note(f *feed, d cdc.Decision) {
	before := *f
	switch given := (halt{d.Kind, d.Cause, d.Remedy, d.Review}); d.Kind {
	case cdc.TableStale, cdc.ReadBlocked:
		f.Halt, f.Told = given, halt{}
	case cdc.TableHeld:
		f.Hold = given
	case cdc.ReviewApproved, cdc.ReviewRejected:
		if f.Hold.Review == d.Review {
			f.Hold = halt{}
		}
	case cdc.ReadEnded:
		m.settle(f)
		f.Halt, f.asked = halt{}, false
	default:
	}
	if f.Halt != before.Halt || f.Hold != before.Hold || f.Told != before.Told {
		m.encoded = nil
	}
	if f.Shape != nil {
		d.Schema = nil
	}
	if d.Kind != cdc.ReadEnded || m.condition(f) == (halt{}) {
		m.emit(d, f.tables())
	}
	if f.settled {
		m.announce(f)
	}
}

// cut closes a cut of the source.
func (m *machine) cut(cut cdc.Cut) (_ cdc.Cut, err error) {
	covered := cut.Covered
	cut.Covered = nil
	for table, events := range covered {
		if f := m.Feeds[table]; f != nil && len(f.tables()) > 0 {
			table = f.tables()[0]
		}
		if cut.Covered == nil {
			cut.Covered = map[cdc.TableName]int64{}
		}
		cut.Covered[table] += events
	}
	var gone []*feed
	for _, f := range m.Feeds {
		if f.gone {
			gone = append(gone, f)
		} else {
			m.settle(f)
		}
		if f.Shape != nil && f.Schema != nil {
			if cut.Inputs == nil {
				cut.Inputs = map[cdc.TableName]cdc.Input{}
			}
			f.input.Schema, f.input.Tables = f.Schema, f.Shape.Tables
			cut.Inputs[f.name] = f.input
		}
		f.earlier, f.input, cut.CaughtUp = nil, cdc.Input{}, cut.CaughtUp && !m.awaitsRead(f)
	}
	for _, f := range gone {
		m.forget(f)
	}
	cut.Bookmark.Steps, err = m.encode()
	return cut, err
}

func (m *machine) forget(f *feed) {
	m.setShape(f, nil)
	delete(m.Feeds, f.name)
}
