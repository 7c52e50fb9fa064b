package worker

import (
	"context"
	"maps"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

var _ cdc.Journal = (*sink)(nil)

func (s *sink) Keep(ctx context.Context, made cdc.Made) error {
	if err := s.keep(ctx, made); err != nil {
		return err
	}
	return s.deriver.take(ctx, made.Rows...)
}

// keep has the journal and the table share their files where steps only changed columns.
func (s *sink) keep(ctx context.Context, made cdc.Made) error {
	events := &staged{table: made.Events.Table, input: true}
	if made.Paired && !s.worker.hasOutputs() {
		return s.enqueue(ctx, made.Events, func(at lake.Staging, into []*staged) (err error) {
			into[0].segment, into[1].segment, err = s.worker.Lake.StagePair(made.Events, made.Rows[0], at)
			return err
		}, events, &staged{table: made.Rows[0].Table, rows: made.Rows[0]})
	}
	err := s.enqueue(ctx, made.Events, func(at lake.Staging, into []*staged) (err error) {
		into[0].segment, err = s.worker.Lake.Stage(made.Events, at)
		return err
	}, events)
	for i := 0; i < len(made.Rows) && err == nil; i++ {
		err = s.enqueue(ctx, made.Rows[i], s.derived(made.Rows[i]), &staged{table: made.Rows[i].Table, rows: made.Rows[i]})
	}
	return err
}

// derived stores rows that are no part of the journal. Only an output needs their before images.
func (s *sink) derived(rows *cdc.Batch) storing {
	return func(at lake.Staging, into []*staged) (err error) {
		if at.Derived = !s.worker.hasOutputs(); !at.Derived {
			rows = withWholeRemovals(rows)
		}
		into[0].segment, err = s.worker.Lake.Stage(rows, at)
		return err
	}
}

func eventful(input cdc.Input) bool {
	return input.Reset || input.Read || len(input.ResetShards) > 0 || input.Counts != cdc.Counts{}
}

func anyInput(inputs map[cdc.TableName]cdc.Input) bool {
	for _, input := range inputs {
		if eventful(input) {
			return true
		}
	}
	return false
}

// recordInputs writes the journal of the tables with steps into a checkpoint that has its changes.
func (t *tables) recordInputs(s stretch, next *lineage.Checkpoint) {
	if !s.fromSource {
		return
	}
	schemas := map[cdc.TableName]*cdc.Schema{}
	next.Inputs = map[cdc.TableName]lineage.Input{}
	for table, input := range s.Inputs {
		if schemas[table] = input.Schema; eventful(input) {
			next.Inputs[table] = lineage.Input{Reset: input.Reset, ResetShards: input.ResetShards, Read: input.Read, Counts: input.Counts}
		}
		for _, filled := range input.Tables {
			if _, changed := next.Changes[filled]; changed {
				edit(next, filled, func(change *lineage.Change) { change.Derived, change.DeadLetters = true, input.DeadLetters })
			}
		}
	}
	for _, events := range s.segments {
		if events.input {
			input := next.Inputs[events.table]
			input.Segments = append(input.Segments, events.segment)
			next.Inputs[events.table] = input
		}
	}
	if !maps.EqualFunc(schemas, t.inputs, func(a, b *cdc.Schema) bool { return a == b || a.Equal(b) }) {
		t.inputsChanged = true
	}
	t.inputs = schemas
}

// admitDeadLetters creates their table with the first of them.
func (t *tables) admitDeadLetters(table cdc.TableName, next *lineage.Checkpoint) {
	if _, some := next.Changes[table]; !some || cdc.DeadLetterSchema().Equal(t.schemas[table]) {
		return
	}
	decision := cdc.Decision{Kind: cdc.TableAltered, Table: table, Cause: "it holds the dead letters", Schema: cdc.DeadLetterSchema()}
	if t.schemas[table] == nil {
		decision.Kind = cdc.TableCreated
	}
	if t.apply(decision, next); table != t.uncollected {
		next.Decisions = append(next.Decisions, decision)
	}
}

func (t *tables) recordReplayed(s stretch, next *lineage.Checkpoint) {
	for table, snapshot := range s.replayed {
		edit(next, table, func(change *lineage.Change) {
			change.Derived, change.Restore, change.Reset = true, snapshot, snapshot == 0
			change.Replays, change.Backdated = s.replays[table], s.backdated
		})
	}
}
