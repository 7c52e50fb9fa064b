package lake

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// errNoKey says that some rows lack a column of the key.
var errNoKey = errors.New("the rows have no key")

// carrier copies the rows that a step's resets would remove, marked as deleted.
// Each copy then acts as an upsert, ahead of the step's own.
type carrier struct {
	*rewrite
	step *step
}

// carry fills the rewrite, or leaves it empty if the rows have no distinct key under the step's.
func (c carrier) carry(ctx context.Context, log, scratch string) error {
	err := c.carryTable(ctx, log, scratch)
	for i := 0; i < len(c.step.voided) && err == nil; i++ {
		err = c.carrySegment(ctx, c.step.voided[i])
	}
	switch {
	case err == nil:
		return c.thin(ctx, c.step.segments, scratch)
	case errors.Is(err, errNoKey):
		slog.WarnContext(ctx, "deleted rows have no distinct key under the table's new one, and stay only in its history", "table", c.table.Name)
		c.close()
		return nil
	}
	return err
}

func (c carrier) carryTable(ctx context.Context, log, scratch string) error {
	metadata := c.table.Metadata
	if metadata.CurrentSnapshot() == nil || !c.step.reset() && len(c.step.shards) == 0 {
		return nil
	}
	ids, sameLog := idsOf(tableColumns(c.schema)), metadata.Properties()[summaryLog] == log
	had, renumbered := columnsOf(metadata.CurrentSchema()), map[int]cdc.Type{}
	if c.step.restores(c.table) {
		had = columnsOf(schemaOf(metadata, metadata.CurrentSnapshot()))
	}
	for i, column := range c.schema.Columns {
		// Another log gave out other ids.
		at := slices.IndexFunc(had, func(old cdc.Column) bool {
			return sameLog && old.ID == column.ID || !sameLog && old.Name == column.Name
		})
		switch {
		case at >= 0:
			if ids[i] = had[at].ID; !sameLog && had[at].Type.Nested() {
				renumbered[i] = had[at].Type
			}
		case slices.Contains(c.schema.Key, column.ID):
			return errNoKey
		default:
			ids[i] = noField
		}
	}
	files, err := c.lake.liveFiles(ctx, c.table.Name, metadata.CurrentSnapshot())
	if err != nil {
		return c.excuse(ctx, err)
	}
	for _, file := range files {
		if !c.step.reset() && !slices.ContainsFunc(c.step.shards, file.mayHoldShard) {
			continue
		}
		if err := c.carryFile(ctx, file, ids, renumbered); err != nil {
			return err
		}
	}
	if !c.step.reset() || sameLog && metadata.Properties()[propertyKey] == keys.Signature(c.schema) {
		return nil
	}
	repeated, err := c.repeatsKey(scratch)
	if repeated {
		return errNoKey
	}
	return err
}

func (c carrier) carrySegment(ctx context.Context, voided placed) error {
	if voided.After == (File{}) {
		return nil
	}
	if slices.ContainsFunc(c.schema.Key, func(id int) bool { return voided.schema.Index(id) < 0 }) {
		return errNoKey
	}
	if _, err := c.lake.Get(voided.After); err != nil {
		return c.excuse(ctx, err)
	}
	return c.carryFile(ctx, liveFile{location: c.lake.store.Location(voided.After.Path), deleted: roaring.New()}, idsOf(tableColumns(c.schema)), nil)
}

// carryFile takes, by place, the table's types of the nested columns whose fields have other ids now.
func (c carrier) carryFile(ctx context.Context, file liveFile, ids []int, renumbered map[int]cdc.Type) error {
	wanted := tableColumns(c.schema)
	return c.excuse(ctx, c.lake.readLive(ctx, file, ids, func(rows int, columns []arrow.Array) (err error) {
		for i, column := range wanted {
			if old, ok := renumbered[i]; ok && columns[i] != nil {
				columns[i] = columnar.Widen(columns[i], old) // That leaves names alone to go by.
			}
			if columns[i] == nil {
				if columns[i], err = columnar.Missing(column, rows); err != nil {
					return err
				}
			} else if columns[i] = columnar.Widen(columns[i], column.Type); columns[i] == nil {
				if slices.Contains(c.schema.Key, column.ID) {
					return errNoKey
				}
				columns[i] = columnar.Nulls(column.Type, rows)
			}
		}
		if !c.step.reset() {
			shards, _ := columns[c.schema.Index(cdc.ShardColumn)].(*array.String)
			rows, columns, err = columnar.Filter(ctx, rows, columns, func(row int) bool { return slices.Contains(c.step.shards, shards.Value(row)) })
		}
		if err != nil || rows == 0 {
			return err
		}
		c.markDeleted(rows, columns, slices.Index(idsOf(wanted), idCheckpoint))
		return c.rows.Add(columns)
	}))
}

// markDeleted also gives the reset's checkpoint to the rows that it changes, so
// that a reader who polls by checkpoint sees them go.
func (c carrier) markDeleted(rows int, columns []arrow.Array, checkpointAt int) {
	deletedAt := c.schema.Index(cdc.DeletedColumn)
	deleted, _ := columns[deletedAt].(*array.Boolean)
	before, _ := columns[checkpointAt].(*array.Int64)
	checkpoints := slices.Clone(before.Values())
	for row := range checkpoints {
		if deleted.IsNull(row) || !deleted.Value(row) || before.IsNull(row) {
			checkpoints[row] = int64(c.step.resetAt)
		}
	}
	columns[deletedAt], columns[checkpointAt] = columnar.Booleans(rows, func(int) bool { return true }), parquetfile.Longs(checkpoints...)
}

// excuse goes on without rows that cannot be read, when the whole table is reset:
// that is the remedy for damage, and must not fail for it.
func (c carrier) excuse(ctx context.Context, err error) error {
	if !c.step.reset() || !isLasting(err) {
		return err
	}
	slog.WarnContext(ctx, "some rows cannot be kept as deleted", "table", c.table.Name, "cause", err)
	return nil
}
