package transform

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// Rebuild has tables made again by a program, between two runs of the source: from a savepoint or
// from nothing, with events out of the journal, or else by a re-read in the next run.
// It also tries a program out, since it touches nothing but its own copy of the state.
type Rebuild struct{ machine *machine }

// Table is one table as it comes in.
type Table struct {
	Name   cdc.TableName
	Schema *cdc.Schema
	// Into are the lake's tables that it fills, and Made is their schema, which is nil if its steps have never fitted.
	Into []cdc.TableName
	Made *cdc.Schema
	// Live says that the source has given all its rows and changes.
	Live bool
	// Outdated says that some of the lake's rows were not made by the program's steps.
	Outdated bool
	// Shape differs between two states if the table's steps changed between them.
	Shape int
}

// NewRebuild starts from the Steps of a bookmark.
func NewRebuild(program Program, state []byte) (*Rebuild, error) {
	m, err := newMachine(program, state)
	return &Rebuild{m}, err
}

// Tables returns those that have a schema, sorted.
func (r *Rebuild) Tables() (tables []Table) {
	for _, f := range r.machine.sorted() {
		if held := f.lakeShape(); f.Schema != nil {
			outdated := held.Mixed || f.Void != "" || held.Steps != r.machine.program.fingerprint(f.name)
			tables = append(tables, Table{f.name, f.Schema, held.Tables, held.Schema, f.live(), outdated, held.Number})
		}
	}
	return tables
}

// Resume goes on with a table's rows as they are, under a schema that may be new. It returns why
// those rows would have to be made again instead, or the [cdc.Problem] of steps that do not fit.
func (r *Rebuild) Resume(table cdc.TableName, schema *cdc.Schema) (obstacle string, err error) {
	m := r.machine
	if known := m.Feeds[table]; known == nil || known.Schema == nil {
		return "", r.Restart(table, schema)
	}
	f := m.Feeds[table]
	if m.alter(f, cdc.Decision{Kind: cdc.TableAltered, Table: table, Schema: schema}); f.fault != nil {
		return "", f.fault
	}
	return f.Void, nil
}

// Restart begins a table afresh, without rows. The error is the [cdc.Problem] of steps that do not fit.
func (r *Rebuild) Restart(table cdc.TableName, schema *cdc.Schema) error {
	m := r.machine
	m.decide(cdc.Decision{Kind: cdc.TableCreated, Table: table, Schema: schema, Cause: "it is made again from the journal"})
	if fault := m.Feeds[table].fault; fault != nil {
		return fault
	}
	return nil
}

// Rewind takes a table back to what it was in an earlier state, under today's schema. It reports
// false, and changes nothing, unless the rows of that time can be built on.
func (r *Rebuild) Rewind(table cdc.TableName, earlier *Rebuild) bool {
	m := r.machine
	f, saved := m.Feeds[table], earlier.machine.Feeds[table]
	if f == nil || saved == nil || saved.Schema == nil || !f.live() || !saved.live() || saved.Void != "" || !slices.Equal(saved.Schema.Key, f.Schema.Key) {
		return false
	}
	if len(saved.Heirs) != len(f.Heirs) {
		return false // Those rows have a field under its old type.
	}
	old, had := saved.lakeShape(), f.tables()
	var made *maker
	if saved.Shape != nil || !m.plain(f) {
		if made, _ = m.bind(f, old); made == nil {
			return false
		}
		if !m.rereadable(f) {
			made.shape.Tables = union(made.shape.Tables, old.Tables)
		}
		if obstacle(old, made.shape) != "" {
			return false
		}
		made.shape.carryOn(old)
	}
	if f.settled, f.maker, f.fault, f.Void, f.Told = true, made, nil, "", (halt{}); made == nil {
		m.setShape(f, nil)
	} else {
		m.setShape(f, made.shape)
	}
	m.retable(f, had, cdc.Decision{Kind: cdc.TableReplayed, Schema: f.lakeShape().Schema})
	return true
}

// RecallNames has steps that return go on following the columns which the source has renamed since an earlier state.
func (r *Rebuild) RecallNames(earlier *Rebuild) {
	for name, f := range r.machine.Feeds {
		if saved := earlier.machine.Feeds[name]; saved != nil && saved.Shape != nil && saved.Shape.Steps != f.lakeShape().Steps {
			f.Recalled, r.machine.encoded = &shape{Steps: saved.Shape.Steps, Names: saved.Shape.Names}, nil
		}
	}
}

// Reread leaves a table to be read again in the next run. It reports false if the source cannot do that.
func (r *Rebuild) Reread(table cdc.TableName, cause string) bool {
	m := r.machine
	f := m.Feeds[table]
	if !m.rereadable(f) {
		return false
	}
	m.setShape(f, f.lakeShape())
	f.Void, f.maker = cause, nil
	m.announce(f)
	return true
}

// Make returns what becomes of a table's next events, which have its schema: changes of the lake's tables, and dead letters.
func (r *Rebuild) Make(ctx context.Context, events *cdc.Batch) ([]*cdc.Batch, []cdc.DeadLetter, error) {
	way := r.machine.passageOf(events.Table)
	if way.shape == nil {
		return []*cdc.Batch{events}, nil, nil
	}
	made, err := way.make(ctx, events, false)
	r.machine.count(events.Table, made.counts)
	return made.Rows, made.letters, err
}

// Recalls reports whether the lake has each of a table's rows once, under its name, with some columns as they came in.
func (r *Rebuild) Recalls(table cdc.TableName, columns *cdc.Schema) bool {
	return r.machine.recalls(table, columns)
}

// Trace returns the ids of the lake's columns that stand in place of one of a table of [Rebuild.Tables], and whether a step names it.
func (r *Rebuild) Trace(table cdc.TableName, column int) (made []int, named bool) {
	held := r.machine.Feeds[table].lakeShape()
	for id, from := range held.From {
		if from == column {
			made = append(made, id)
		}
	}
	return made, slices.Contains(slices.Collect(maps.Values(held.Names)), column)
}

// Finish returns the Steps of the next bookmark, and the decisions for its checkpoint.
func (r *Rebuild) Finish() (state []byte, decisions []cdc.Decision, err error) {
	state, err = r.machine.encode()
	return state, r.machine.decisions, err
}
