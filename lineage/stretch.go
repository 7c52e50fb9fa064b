package lineage

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// Stretch is what one checkpoint has of one table's events, before any step.
type Stretch struct {
	Table      cdc.TableName
	Checkpoint uint64
	// Version is the one that processed it.
	Version string
	// Schema is what [lake.Lake.Replay] reads its segments with.
	Schema *cdc.Schema
	Input
	// Repeats is the last checkpoint that has any of its events too, or 0.
	Repeats uint64
}

// Stretches yields the journal from a checkpoint to the head, in order. The error is ErrExpired
// if it no longer goes back that far.
func (j *Journal) Stretches(ctx context.Context, first uint64) iter.Seq2[Stretch, error] {
	return func(yield func(Stretch, error) bool) {
		if kept := j.log.head.Kept.Journal; max(first, 1) < kept {
			yield(Stretch{}, expired(first, kept))
			return
		}
		for checkpoint, err := range j.log.From(ctx, first) {
			var stretches []Stretch
			if err == nil {
				if stretches, err = j.StretchesOf(checkpoint); err != nil {
					err = j.Explain(ctx, checkpoint.Number, err)
				}
			}
			if err != nil {
				yield(Stretch{}, err)
				return
			}
			for _, stretch := range stretches {
				if !yield(stretch, nil) {
					return
				}
			}
		}
	}
}

// StretchesOf returns one checkpoint's part of the journal, sorted by table.
func (j *Journal) StretchesOf(at *Checkpoint) (stretches []Stretch, err error) {
	if len(at.Changes)+len(at.Inputs) == 0 {
		return nil, nil
	}
	schemas, err := j.Schemas(at)
	if err != nil {
		return nil, err
	}
	inputSchemas, err := j.InputSchemas(at)
	if err != nil {
		return nil, err
	}
	inputs := map[cdc.TableName]Input{}
	for table, change := range at.Changes {
		if !change.Derived && table.Namespace != Namespace {
			inputs[table] = Input{Reset: change.Reset, ResetShards: change.ResetShards, Read: len(change.Chunks) > 0, Segments: change.Segments}
		}
	}
	maps.Copy(inputs, at.Inputs)
	for _, table := range slices.SortedFunc(maps.Keys(inputs), cdc.TableName.Compare) {
		schema := cmp.Or(at.Changes[table].LastSchema, schemas[table])
		if _, stepped := at.Inputs[table]; stepped {
			schema = inputSchemas[table]
		}
		if schema == nil {
			return nil, broken(at.Number, "has no schema for "+table.String())
		}
		stretches = append(stretches, Stretch{table, at.Number, at.Version, schema, inputs[table], at.Repeats[table]})
	}
	return stretches, nil
}

// At returns one checkpoint, which the log has.
func (g *Log) At(ctx context.Context, number uint64) (*Checkpoint, error) {
	for checkpoint, err := range g.From(ctx, number) {
		return checkpoint, err
	}
	return nil, broken(number, "is missing")
}
