package lineage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// Journal reads tables' changes back from a log. It is for the log's goroutine.
type Journal struct {
	log            *Log
	tables, inputs schemaFile
}

// schemaFile is the last one that was read; consecutive checkpoints nearly always share it.
type schemaFile struct {
	file    lake.File
	schemas map[cdc.TableName]*cdc.Schema
}

// NewJournal returns the journal of a log. It follows the log's head.
func NewJournal(log *Log) *Journal { return &Journal{log: log} }

// Schemas returns the tables' schemas at a checkpoint. The map must not be changed.
func (j *Journal) Schemas(at *Checkpoint) (map[cdc.TableName]*cdc.Schema, error) {
	return j.tables.read(j.log.lake, at, at.Schemas)
}

// InputSchemas is Schemas for the tables whose rows pass through steps, as they come in.
func (j *Journal) InputSchemas(at *Checkpoint) (map[cdc.TableName]*cdc.Schema, error) {
	return j.inputs.read(j.log.lake, at, at.InputSchemas)
}

func (last *schemaFile) read(from *lake.Lake, at *Checkpoint, file lake.File) (map[cdc.TableName]*cdc.Schema, error) {
	if file == last.file {
		return last.schemas, nil
	}
	var schemas map[cdc.TableName]*cdc.Schema
	if file != (lake.File{}) {
		content, err := from.Get(file)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(content, &schemas); err != nil {
			return nil, fmt.Errorf("reading the schemas of checkpoint %d: %w", at.Number, err)
		}
	}
	last.file, last.schemas = file, schemas
	return schemas, nil
}

// Changes returns each table's changes from its cursor to the head, in one pass over the log.
// The error is ErrExpired if the journal no longer goes back that far.
func (j *Journal) Changes(ctx context.Context, cursors map[cdc.TableName]uint64) (map[cdc.TableName][]lake.Change, error) {
	changes := map[cdc.TableName][]lake.Change{}
	if len(cursors) == 0 {
		return changes, nil
	}
	first := slices.Min(slices.Collect(maps.Values(cursors)))
	if kept := j.log.head.Kept.Journal; max(first, 1) < kept {
		return nil, expired(first, kept)
	}
	for checkpoint, err := range j.log.From(ctx, first) {
		if err != nil {
			return nil, err
		}
		for table, change := range checkpoint.Changes {
			if cursor, wanted := cursors[table]; !wanted || checkpoint.Number < cursor {
				continue
			}
			schemas, err := j.Schemas(checkpoint)
			if err != nil {
				return nil, j.Explain(ctx, checkpoint.Number, err)
			}
			schema := change.LastSchema
			if schema == nil {
				if schema = schemas[table]; schema == nil {
					return nil, broken(checkpoint.Number, "has no schema for "+table.String())
				}
			}
			changes[table] = append(changes[table], lake.Change{
				Checkpoint: checkpoint.Number, Position: checkpoint.Position, Schema: schema,
				Reset: change.Reset, ResetShards: change.ResetShards, Chunks: change.Chunks, Segments: change.Segments,
				Restore: change.Restore, DeadLetters: change.DeadLetters,
			})
		}
	}
	return changes, nil
}

// Event is one row image in the journal.
type Event struct {
	Checkpoint uint64
	// Image says where in Batch it is.
	Image lake.Image
	Batch *cdc.Batch
}

// Search returns a key's events since the head's Kept.Journal, as [lake.Lake.FindKey] finds them. key
// gives the key's values under each schema that the table has had, or nil to
// pass that schema over. Only the segments that hold the key are read.
func (j *Journal) Search(ctx context.Context, table cdc.TableName, key func(*cdc.Schema) []arrow.Array) ([]Event, error) {
	var events []Event
	for change, err := range j.Stretches(ctx, j.log.head.Kept.Journal) {
		if err != nil {
			return nil, err
		}
		if change.Table != table {
			continue
		}
		values := key(change.Schema)
		if values == nil {
			continue
		}
		for _, segment := range change.Segments {
			images, err := j.log.lake.FindKey(change.Schema, segment, values)
			if err != nil {
				return nil, j.Explain(ctx, change.Checkpoint, err)
			}
			if len(images) == 0 {
				continue
			}
			batch, err := j.log.lake.Replay(ctx, table, change.Schema, segment)
			if err != nil {
				return nil, j.Explain(ctx, change.Checkpoint, err)
			}
			for _, image := range images {
				events = append(events, Event{change.Checkpoint, image, batch})
			}
		}
	}
	return events, nil
}
