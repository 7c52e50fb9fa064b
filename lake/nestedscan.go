package lake

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/memo"
)

// nestedScanColumns returns the named columns if one is nested, and if the files need
// nothing that only iceberg-go's reader knows, as another tool's may.
func nestedScanColumns(source *table.Table, schema *iceberg.Schema, names []string, tasks []table.FileScanTask) []cdc.Column {
	columns := slices.DeleteFunc(columnsOf(schema), func(c cdc.Column) bool { return !slices.Contains(names, c.Name) })
	unusual := func(task table.FileScanTask) bool {
		return len(task.EqualityDeleteFiles) > 0 || task.File.FileFormat() != iceberg.ParquetFile
	}
	mapped := source.Properties()[table.DefaultNameMappingKey] != "" && source.Properties()[propertyPipeline] == ""
	if !slices.ContainsFunc(columns, func(c cdc.Column) bool { return c.Type.Nested() }) ||
		slices.ContainsFunc(columns, func(c cdc.Column) bool { return c.Type.Kind == "" }) || mapped || slices.ContainsFunc(tasks, unusual) {
		return nil
	}
	return columns
}

var errScanStopped = errors.New("the scan's reader wants no more rows")

// readNested does without iceberg-go's reader, which fails on a file from before a nested column changed.
func (l *Lake) readNested(ctx context.Context, wanted []cdc.Column, tasks []table.FileScanTask) (*arrow.Schema, batchSeq) {
	fields := make([]arrow.Field, len(wanted))
	for i, column := range wanted {
		fields[i] = arrow.Field{Name: column.Name, Type: column.Type.Arrow(), Nullable: true}
	}
	schema := arrow.NewSchema(fields, nil)
	tasks = slices.CompactFunc(tasks, func(a, b table.FileScanTask) bool { return a.File.FilePath() == b.File.FilePath() })
	return schema, func(yield func(arrow.RecordBatch, error) bool) {
		visit := func(rows int, read []arrow.Array) error {
			columns, err := conform(rows, read, wanted)
			if err == nil && !yield(array.NewRecordBatch(schema, columns, int64(rows)), nil) {
				return errScanStopped
			}
			return err
		}
		cursor := &scanCursor{files: &inventory{lake: l, known: &memo.Cache[positions]{}}, tasks: tasks}
		for _, task := range tasks {
			err := cursor.nextFile(ctx)
			if err == nil {
				err = l.readLive(ctx, liveFile{location: task.File.FilePath(), deleted: cursor.deleted}, idsOf(wanted), visit)
			}
			if err != nil {
				if !errors.Is(err, errScanStopped) {
					yield(nil, err)
				}
				return
			}
		}
	}
}
