package lake

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/memo"
)

type batchSeq = iter.Seq2[arrow.RecordBatch, error]

// readTasks applies position deletes itself, since in iceberg-go a single one makes
// a file half again as dear to read. It relies on the tasks being read in order.
func (l *Lake) readTasks(ctx context.Context, scan *table.Scan, tasks []table.FileScanTask) (*arrow.Schema, batchSeq, error) {
	if slices.ContainsFunc(tasks, func(task table.FileScanTask) bool { return len(task.EqualityDeleteFiles) > 0 }) {
		return scan.ReadTasks(ctx, tasks)
	}
	tasks = slices.CompactFunc(tasks, func(a, b table.FileScanTask) bool { return a.File.FilePath() == b.File.FilePath() })
	whole := slices.Clone(tasks)
	for i := range whole {
		task := &whole[i]
		task.Start, task.Length, task.DeleteFiles, task.DeletionVectorFiles = 0, task.File.FileSizeBytes(), nil, nil
	}
	schema, batches, err := scan.ReadTasks(ctx, whole)
	cursor := &scanCursor{files: &inventory{lake: l, known: &memo.Cache[positions]{}}, tasks: tasks}
	return schema, func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range batches {
			if err == nil && batch.NumRows() > 0 {
				batch, err = cursor.dropDeleted(ctx, batch)
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}, err
}

// scanCursor follows a scan through its files.
type scanCursor struct {
	files *inventory
	// tasks are those not yet begun.
	tasks          []table.FileScanTask
	position, rows int64
	deleted        *roaring.Bitmap
}

var errMiscounted = errors.New("a data file does not have the number of rows that its manifest says")

func (c *scanCursor) dropDeleted(ctx context.Context, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	for c.position == c.rows && len(c.tasks) > 0 {
		if err := c.nextFile(ctx); err != nil {
			return nil, err
		}
	}
	first := c.position
	if c.position += batch.NumRows(); c.position > c.rows {
		return nil, errMiscounted
	}
	if !c.deleted.IntersectsWithInterval(uint64(first), uint64(c.position)) {
		return batch, nil
	}
	rows, columns, err := columnar.Drop(ctx, int(batch.NumRows()), batch.Columns(), c.deleted, uint32(first))
	if err != nil || rows == 0 {
		return batch.NewSlice(0, 0), err
	}
	return array.NewRecordBatch(batch.Schema(), columns, int64(rows)), nil
}

func (c *scanCursor) nextFile(ctx context.Context) error {
	task := c.tasks[0]
	c.tasks, c.position, c.rows, c.deleted = c.tasks[1:], 0, task.File.Count(), roaring.New()
	for _, file := range slices.Concat(task.DeleteFiles, task.DeletionVectorFiles) {
		some, err := c.files.read(ctx, deleteFile{file, targetOf(file)})
		if err != nil {
			return err
		}
		if rows := some[task.File.FilePath()]; rows != nil {
			c.deleted.Or(rows)
		}
	}
	return nil
}
