package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
)

// noField is the id of no column in any file.
const noField = -2

// Snapshot is one state of a table.
type Snapshot struct {
	// ID is the Iceberg snapshot's.
	ID int64
	// Log and Checkpoint say what made these rows, whatever has rewritten their files
	// since. They are zero if another writer did.
	Log        string
	Checkpoint uint64
	// Position is the text of the source's position at that checkpoint.
	Position string
}

// Snapshot returns a table's current snapshot. The error is ErrNoTable without
// such a table, and cdc.ErrUnavailable if it has no snapshot.
func (l *Lake) Snapshot(ctx context.Context, name cdc.TableName) (Snapshot, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return Snapshot{}, err
	}
	current := t.Metadata.CurrentSnapshot()
	if current == nil {
		return Snapshot{}, fmt.Errorf("%w: %s has no snapshot", cdc.ErrUnavailable, name)
	}
	shown := describeSnapshot(t.Metadata, current)
	if shown.Checkpoint != markOf(t, shown.Log) {
		return Snapshot{ID: shown.ID}, nil // Another writer rolled it back.
	}
	return shown, nil
}

// SnapshotByID returns any snapshot of a table, or cdc.ErrUnavailable if it is gone.
func (l *Lake) SnapshotByID(ctx context.Context, name cdc.TableName, id int64) (Snapshot, error) {
	metadata, found, err := l.findSnapshot(ctx, name, id)
	if err != nil {
		return Snapshot{}, err
	}
	return describeSnapshot(metadata, found), nil
}

func (l *Lake) findSnapshot(ctx context.Context, name cdc.TableName, id int64) (table.Metadata, *table.Snapshot, error) {
	t, err := l.catalog.Load(ctx, name)
	if errors.Is(err, ErrNoTable) {
		return nil, nil, fmt.Errorf("%w: %w", cdc.ErrUnavailable, err)
	} else if err != nil {
		return nil, nil, err
	}
	found := t.Metadata.SnapshotByID(id)
	if found == nil {
		return nil, nil, fmt.Errorf("%w: %s has no snapshot %d", cdc.ErrUnavailable, name, id)
	}
	return t.Metadata, found, nil
}

func describeSnapshot(metadata table.Metadata, s *table.Snapshot) Snapshot {
	var made iceberg.Properties
	switch origin, expired := beforeRewrites(metadata, s); {
	case !expired && origin.Summary != nil:
		made = origin.Summary.Properties
	case expired && metadata.CurrentSnapshot() != nil && s.SnapshotID == metadata.CurrentSnapshot().SnapshotID:
		made = metadata.Properties()
	}
	checkpoint, _ := strconv.ParseUint(made[summaryMark], 10, 64)
	return Snapshot{ID: s.SnapshotID, Log: made[summaryLog], Checkpoint: checkpoint, Position: made[summaryPosition]}
}

// beforeRewrites returns the snapshot that gave s its rows, or Weir's compaction of those, unless that has expired.
func beforeRewrites(metadata table.Metadata, s *table.Snapshot) (origin *table.Snapshot, expired bool) {
	for s != nil && s.Summary != nil && s.Summary.Operation == table.OpReplace && s.Summary.Properties[summaryMark] == "" {
		// Some engines clear the parent's id when they expire it.
		if s.ParentSnapshotID == nil {
			return nil, true
		}
		if s = metadata.SnapshotByID(*s.ParentSnapshotID); s == nil {
			return nil, true
		}
	}
	return s, false
}

// Rows visits exactly the rows of a snapshot, as after images with their origins,
// in batches of at most 16 MiB or one row. A batch may be kept, and may mix shards.
//
// The schema's columns are found by id: one that the snapshot lacks has its default, and
// one that it has narrower is widened. The error is cdc.ErrUnavailable if the
// snapshot is gone or cannot be read so, and then also ErrDamaged or ErrDiverged if that is why.
func (l *Lake) Rows(ctx context.Context, name cdc.TableName, snapshotID int64, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	var visitErr error
	batches := columnar.Batcher{MaxBytes: batchBytes, Emit: func(columns []arrow.Array) error {
		visitErr = visit(&cdc.Batch{Table: name, Schema: schema, After: imagesOf(columns)})
		return visitErr
	}}
	err := l.readSnapshot(ctx, name, snapshotID, imageLayout(schema), batches.Add)
	if err == nil {
		err = batches.Flush()
	}
	if visitErr == nil && isLasting(err) {
		return fmt.Errorf("%w: %w", cdc.ErrUnavailable, err)
	}
	return err
}

// isLasting reports whether the files that gave an error will never read better.
func isLasting(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrDiverged) }

func (l *Lake) readSnapshot(ctx context.Context, name cdc.TableName, id int64, wanted []cdc.Column, visit func([]arrow.Array) error) error {
	metadata, found, err := l.findSnapshot(ctx, name, id)
	if err != nil {
		return err
	}
	// Old files still hold the columns that were dropped.
	ids, had := idsOf(wanted), schemaOf(metadata, found)
	for i, id := range ids {
		if field, ok := had.FindFieldByID(id); !ok || isRetained(cdc.Column{Name: field.Name}) {
			ids[i] = noField
		} else {
			wanted[i].Default, wanted[i].Type = defaultOf(field), withoutDropped(wanted[i].Type, had)
		}
	}
	files, err := l.liveFiles(ctx, name, found)
	for i := 0; i < len(files) && err == nil; i++ {
		err = l.readLive(ctx, files[i], ids, func(rows int, read []arrow.Array) error {
			columns, err := conform(rows, read, wanted)
			if err != nil {
				return err
			}
			return visit(columns)
		})
	}
	return err
}

func schemaOf(metadata table.Metadata, s *table.Snapshot) *iceberg.Schema {
	for _, schema := range metadata.Schemas() {
		if s.SchemaID != nil && schema.ID == *s.SchemaID {
			return schema
		}
	}
	return metadata.CurrentSchema()
}
