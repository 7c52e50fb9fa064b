package worker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// The conditions that a status shows.
const (
	conditionLive   = "live"
	conditionStale  = "stale"
	conditionPaused = "paused"
)

// tables is the state machine of a pipeline's tables: decisions in, the tables'
// part of a checkpoint out. It does no I/O.
type tables struct {
	schemas map[cdc.TableName]*cdc.Schema
	states  map[cdc.TableName]lineage.TableState
	// schemasChanged says that schemas differs from the head's file.
	schemasChanged bool
}

func newTables(schemas map[cdc.TableName]*cdc.Schema, states map[cdc.TableName]lineage.TableState) *tables {
	t := &tables{schemas: map[cdc.TableName]*cdc.Schema{}, states: map[cdc.TableName]lineage.TableState{}}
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

// apply carries out a decision, and adds to changes what it does to the table's rows.
func (t *tables) apply(decision cdc.Decision, changes map[cdc.TableName]lineage.Change) {
	table, reason := decision.Table, lineage.Reason{Cause: decision.Cause, Remedy: decision.Remedy}
	if decision.Schema != nil && !decision.Schema.Equal(t.schemas[table]) {
		t.schemas[table], t.schemasChanged = decision.Schema, true
	}
	t.update(table, func(state *lineage.TableState) {
		switch decision.Kind {
		case cdc.TableCreated, cdc.TableTruncated:
			state.Stale, state.Reread = lineage.Reason{}, lineage.Reason{}
			changes[table] = lineage.Change{Reset: true}
		case cdc.ReadBegan:
			state.Stale.Remedy, state.Reread = "", lineage.Reason{}
			changes[table] = lineage.Change{Reset: true}
		case cdc.TableAltered:
			touch(changes, table)
		case cdc.ReadEnded:
			state.Stale = lineage.Reason{}
			touch(changes, table)
		case cdc.TableStale, cdc.ReadBlocked:
			state.Stale = reason
		case cdc.TableDropped:
			state.Stale, state.Reread = lineage.Reason{}, lineage.Reason{}
			if schema := t.forget(table); schema != nil {
				changes[table] = lineage.Change{Reset: true, LastSchema: schema}
			}
		case cdc.TableUnfollowed:
			*state = lineage.TableState{}
			t.forget(table)
			delete(changes, table)
		case cdc.TablePaused:
			state.Paused = reason
		case cdc.TableResumed:
			state.Paused = lineage.Reason{}
		case cdc.RereadRequested:
			state.Reread, state.Paused = reason, lineage.Reason{}
		default: // Not about a table.
		}
	})
}

func (t *tables) forget(table cdc.TableName) *cdc.Schema {
	schema := t.schemas[table]
	delete(t.schemas, table)
	t.schemasChanged = t.schemasChanged || schema != nil
	return schema
}

// record gives each changed table a cursor, and writes the states into the checkpoint.
func (t *tables) record(checkpoint *lineage.Checkpoint) {
	for table, change := range checkpoint.Changes {
		t.update(table, func(state *lineage.TableState) {
			if state.Cursor == 0 || change.Reset {
				state.Cursor = checkpoint.Number
			}
		})
	}
	checkpoint.Tables = maps.Clone(t.states)
	for _, state := range t.states {
		if state.Cursor != 0 {
			checkpoint.Unpublished = min(cmp.Or(checkpoint.Unpublished, state.Cursor), state.Cursor)
		}
	}
}

// publishable returns the cursors of the tables whose journal ends at a state of the source.
func (t *tables) publishable() map[cdc.TableName]uint64 {
	cursors := map[cdc.TableName]uint64{}
	for table, state := range t.states {
		if state.Cursor != 0 && state.Stale == (lineage.Reason{}) && state.Reread == (lineage.Reason{}) {
			cursors[table] = state.Cursor
		}
	}
	return cursors
}

func (t *tables) statuses() []TableStatus {
	names := slices.AppendSeq(slices.Collect(maps.Keys(t.schemas)), maps.Keys(t.states))
	slices.SortFunc(names, cdc.TableName.Compare)
	statuses := []TableStatus{}
	for _, name := range slices.Compact(names) {
		state := t.states[name]
		condition, reason := conditionLive, lineage.Reason{}
		switch stale := cmp.Or(state.Stale, state.Reread); {
		case stale.Remedy != "":
			condition, reason = conditionPaused, stale
		case stale.Cause != "":
			condition, reason = conditionStale, stale
		case state.Paused.Cause != "":
			condition, reason = conditionPaused, state.Paused
		case t.schemas[name] == nil:
			continue // Dropped.
		}
		statuses = append(statuses, TableStatus{Name: name, Condition: condition, Cause: reason.Cause, Remedy: reason.Remedy})
	}
	return statuses
}

// touch makes sure that a table gets a snapshot, even if no row changes.
func touch(changes map[cdc.TableName]lineage.Change, table cdc.TableName) {
	if _, changed := changes[table]; !changed {
		changes[table] = lineage.Change{}
	}
}
