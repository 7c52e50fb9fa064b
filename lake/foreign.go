package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/columnar"
)

// foreignBatchRows is small because nothing is known of the rows' width.
const foreignBatchRows = 1024

// ForeignRows visits the current rows of a table that another tool made, as
// [Lake.Rows] does, and returns the id of the snapshot read, or 0 if it has none.
//
// The schema's columns are found by name and converted where that changes no
// value. Weir's own are null, except that no row is deleted and that a shard
// column has to be there. A table that [Lake.Adopt] would refuse is refused here.
func (l *Lake) ForeignRows(ctx context.Context, name cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) (snapshotID int64, err error) {
	t, err := l.loadForeign(ctx, name)
	if err != nil {
		return 0, err
	}
	if err := checkAdoptable(t); err != nil {
		return 0, err
	}
	batches := columnar.Batcher{MaxBytes: batchBytes, Emit: func(columns []arrow.Array) error {
		return visit(&cdc.Batch{Table: name, Schema: schema, After: imagesOf(columns)})
	}}
	if err := l.readForeign(ctx, t, imageLayout(schema), batches.Add); err != nil {
		return 0, err
	}
	return currentID(t), batches.Flush()
}

func (l *Lake) loadForeign(ctx context.Context, name cdc.TableName) (*catalog.Table, error) {
	t, err := l.catalog.Load(ctx, name)
	if errors.Is(err, ErrNoTable) {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("the lake has no table %s to adopt", name), Remedy: "register it in the lake's catalog under that name", Permanent: true, Err: err}
	}
	return t, err
}

func currentID(t *catalog.Table) int64 {
	if current := t.Metadata.CurrentSnapshot(); current != nil {
		return current.SnapshotID
	}
	return 0
}

// readForeign goes through iceberg-go's scanner, which knows equality deletes and name mappings.
func (l *Lake) readForeign(ctx context.Context, t *catalog.Table, wanted []cdc.Column, visit func([]arrow.Array) error) error {
	fields, names, err := matchByName(t, wanted)
	if err != nil {
		return err
	}
	read, batches, err := l.scannable(t).Scan(selectFields(names), table.WithArrowBatchSize(foreignBatchRows), table.WithMaxConcurrency(1)).ToArrowRecords(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), unreadableTable(err))
	}
	convert := func(rows int, source func(place int) arrow.Array) (columns []arrow.Array, err error) {
		columns = make([]arrow.Array, len(wanted))
		for i, column := range wanted {
			switch {
			case fields[i] != nil:
				if columns[i], err = columnar.Cast(source(read.FieldIndices(fields[i].Name)[0]), column.Type); err != nil {
					return nil, unadoptable(t, fmt.Sprintf("has the column %s as %s, which cannot become %s: %v", fields[i].Name, fields[i].Type, column.Type, err), readAfresh)
				}
			case column.ID == cdc.DeletedColumn:
				columns[i] = columnar.Booleans(rows, func(int) bool { return false })
			default:
				columns[i] = columnar.Nulls(column.Type, rows)
			}
		}
		return columns, nil
	}
	for batch, err := range batches {
		if err != nil {
			return cmp.Or(ctx.Err(), unreadableTable(err))
		}
		columns, err := convert(int(batch.NumRows()), batch.Column)
		if err == nil {
			err = visit(columns)
		}
		if err != nil {
			return err
		}
	}
	// A table without rows has the same types to answer for.
	_, err = convert(0, func(place int) arrow.Array {
		return array.MakeArrayOfNull(memory.NewGoAllocator(), read.Field(place).Type, 0)
	})
	// The scanner ends in silence when it is cancelled.
	return cmp.Or(ctx.Err(), err)
}

// matchByName returns each column's field, or nil for Weir's own, and the names to read.
// It falls back on a name in another case, since some catalogs keep only lower case.
func matchByName(t *catalog.Table, wanted []cdc.Column) (fields []*iceberg.NestedField, names []string, err error) {
	fields = make([]*iceberg.NestedField, len(wanted))
	had := t.Metadata.CurrentSchema().Fields()
	for i, column := range wanted {
		if strings.HasPrefix(column.Name, cdc.ReservedPrefix) && column.ID != cdc.ShardColumn {
			continue
		}
		for _, field := range had {
			if field.Name == column.Name || fields[i] == nil && strings.EqualFold(field.Name, column.Name) {
				fields[i] = &field
			}
		}
		if fields[i] == nil {
			return nil, nil, unadoptable(t, "has no column "+column.Name, "rename its column to that, or exclude the source's, or "+readAfresh)
		}
		names = append(names, fields[i].Name)
	}
	return fields, names, nil
}
