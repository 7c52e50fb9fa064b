package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// tables is the state machine of a pipeline's tables: decisions in, the tables'
// part of a checkpoint out. It does no I/O.
type tables struct {
	schemas map[cdc.TableName]*cdc.Schema
	states  map[cdc.TableName]lineage.TableState
	// schemasChanged says that schemas differs from the head's file.
	schemasChanged bool
	// inputs holds the schemas of the events that pass through steps. The map is never changed.
	inputs        map[cdc.TableName]*cdc.Schema
	inputsChanged bool
	// uncollected is a guest's table of dead letters, which is never published.
	uncollected cdc.TableName
	// details has those of the reviews by their ids, and detailsChanged says that they differ from the head's file.
	details        map[string]json.RawMessage
	detailsChanged bool
}

func newTables(schemas map[cdc.TableName]*cdc.Schema, states map[cdc.TableName]lineage.TableState) *tables {
	t := &tables{schemas: map[cdc.TableName]*cdc.Schema{}, states: map[cdc.TableName]lineage.TableState{}, details: map[string]json.RawMessage{}}
	maps.Copy(t.schemas, schemas)
	maps.Copy(t.states, states)
	return t
}

func (t *tables) update(table cdc.TableName, change func(*lineage.TableState)) {
	state := t.states[table]
	change(&state)
	if t.states[table] = state; state == (lineage.TableState{}) {
		delete(t.states, table)
	}
}

// record gives each changed table a cursor, and writes the states into the checkpoint.
func (t *tables) record(next *lineage.Checkpoint) error {
	for table, change := range next.Changes {
		schema := cmp.Or(t.schemas[table], change.LastSchema)
		if t.schemas[table] != nil {
			change.LastSchema = nil
			next.Changes[table] = change
		} else if schema == nil {
			// In the log, this would stop every later run.
			return &cdc.Problem{Cause: fmt.Sprintf("the source gave rows of %s before its schema", table), Remedy: "report this fault of Weir's", Permanent: true}
		}
		t.update(table, func(state *lineage.TableState) {
			// A table that keeps deleted rows also needs those that it has not been shown yet.
			if state.Cursor == 0 || change.Restore != 0 || change.Reset && schema.Index(cdc.DeletedColumn) < 0 {
				state.Cursor = next.Number
			}
		})
	}
	for table := range t.states {
		t.update(table, func(state *lineage.TableState) {
			// Only a whole cut lifts the barrier: a read that ends in one that also
			// makes the table stale again leaves no state of the source before it.
			if state.Barrier = cmp.Or(state.Barrier, next.Number); !withheld(*state) {
				state.Barrier = 0
			}
			if state.Cursor != 0 {
				next.Unpublished = min(cmp.Or(next.Unpublished, state.Cursor), state.Cursor)
			}
		})
	}
	t.forgetClosedReviews(next.Decisions)
	next.Tables = maps.Clone(t.states)
	return nil
}

func withheld(state lineage.TableState) bool { return state.Stale.Cause != "" || state.Hold.ID != "" }

// publishable returns the cursors of the tables that lack a change which may be published.
func (t *tables) publishable() map[cdc.TableName]uint64 {
	cursors := map[cdc.TableName]uint64{}
	for table, state := range t.states {
		if state.Cursor != 0 && state.Reread.Cause == "" && (state.Limit() == 0 || state.Cursor < state.Limit()) && table != t.uncollected {
			cursors[table] = state.Cursor
		}
	}
	return cursors
}

// edit changes what a checkpoint does to a table. Even an empty change gives the table a snapshot.
func edit(next *lineage.Checkpoint, table cdc.TableName, how func(*lineage.Change)) {
	change := next.Changes[table]
	how(&change)
	next.Changes[table] = change
}
