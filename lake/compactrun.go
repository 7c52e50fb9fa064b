package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// sortBytes is the size of the rows that are sorted in memory at once.
const sortBytes = 16 << 20

// lineageColumns keep a row's id and the commit that last changed it through a rewrite, as format v3 demands.
func lineageColumns() []cdc.Column {
	long := cdc.Type{Kind: cdc.Long}
	return []cdc.Column{
		{ID: iceberg.RowIDFieldID, Name: iceberg.RowIDColumnName, Type: long},
		{ID: iceberg.LastUpdatedSequenceNumberFieldID, Name: iceberg.LastUpdatedSequenceNumberColumnName, Type: long},
	}
}

// stored returns the columns of the new files.
func (c *Compaction) stored() []cdc.Column {
	if c.hasVectors() {
		return slices.Concat(c.columns, lineageColumns())
	}
	return c.columns
}

func (c *Compaction) partitioning() layout.Fields {
	return layout.PartitionFields(c.base.Metadata.PartitionSpec(), idsOf(c.columns))
}

func (c *Compaction) sorting() layout.Fields {
	return layout.SortFields(c.base.Metadata.SortOrder(), idsOf(c.columns))
}

// Run writes the new files from the snapshot that was planned on, while the table is
// published to. pace, which may be nil, is told of the bytes read and written, and may
// wait or fail. After an error the compaction is discarded. It is called once.
func (c *Compaction) Run(ctx context.Context, pace func(bytes int64) error) error {
	if pace == nil {
		pace = func(int64) error { return nil }
	}
	err := c.run(ctx, pace)
	if c.ran = err == nil; c.ran {
		return nil
	}
	c.Discard()
	// An input is only damaged if the table still has it, and has not let it expire.
	if errors.Is(err, ErrDamaged) {
		if _, _, outdated := c.reload(ctx); errors.Is(outdated, ErrOutdated) {
			return outdated
		}
	}
	return err
}

func (c *Compaction) run(ctx context.Context, pace func(int64) error) error {
	scratch, remove, err := c.lake.scratchFolder()
	if err != nil {
		return err
	}
	c.removeScratch, c.moves = remove, newMoves(scratch, c.identity, c.columns)
	defer c.moves.close()
	if c.deleted, err = c.files.deleted(ctx, func(location string) bool { return c.inputs[location] }); err != nil {
		return err
	}
	for _, group := range c.groups {
		if err := c.rewriteGroup(ctx, group, scratch, pace); err != nil {
			return store.Explain(err, scratch)
		}
	}
	if err := c.moves.finish(); err != nil || c.hasVectors() {
		return store.Explain(err, scratch) // Vectors change with every commit, and are seen to by Commit.
	}
	for location := range c.inputs {
		delete(c.files.byPath, location)
	}
	edit := c.files.edit(c.base.Metadata)
	for _, file := range c.merged {
		if err := edit.dissolve(ctx, file); err != nil {
			return err
		}
		if err := pace(2 * file.FileSizeBytes()); err != nil {
			return err
		}
	}
	err = edit.write(ctx)
	c.deletes = edit.added
	return err
}

// rewriteGroup sorts the rows of an earlier spec by partition, so that one file is open at a time.
func (c *Compaction) rewriteGroup(ctx context.Context, group []dataFile, scratch string, pace func(int64) error) error {
	out := c.newOutput(pace)
	defer out.abort()
	order := c.sorting()
	if int(group[0].SpecID()) == c.base.Metadata.DefaultPartitionSpec() {
		out.partition = group[0].Partition()
	} else {
		out.divider = c.partitioning()
		order = slices.Concat(out.divider, order)
	}
	add, sorter := out.add, columnar.NewSorter(ctx, scratch, sortBytes)
	if len(order) > 0 {
		add = func(columns []arrow.Array) error {
			return sorter.Add(append(columns, order.Keys(columns[0].Len(), columns)))
		}
	}
	for _, file := range group {
		if err := c.readInput(ctx, file, pace, add); err != nil {
			return err
		}
	}
	if err := sorter.Drain(ctx, func(columns []arrow.Array) error { return out.add(columns[:len(columns)-1]) }); err != nil {
		return err
	}
	return out.finish()
}

// readInput visits the stored columns of a file's live rows, followed by where each row was.
func (c *Compaction) readInput(ctx context.Context, file dataFile, pace func(int64) error, visit func([]arrow.Array) error) error {
	deleted, stored := c.deleted.of(file.FilePath()), c.stored()
	if int64(deleted.GetCardinality()) >= file.Count() {
		return nil
	}
	source, next := c.moves.addSource(file.FilePath()), int64(0)
	return c.lake.readColumns(ctx, file.FilePath(), idsOf(stored), func(rows int, read []arrow.Array) error {
		first := next
		next += int64(rows)
		if err := pace(file.FileSizeBytes() * int64(rows) / file.Count()); err != nil {
			return err
		}
		columns, err := conform(rows, read, stored)
		if err != nil {
			return fmt.Errorf("compacting %s: %w", c.base.Name, err)
		}
		if firstID := file.FirstRowID(); c.hasVectors() && firstID != nil {
			at := len(c.columns)
			columns[at], columns[at+1] = inherit(columns[at], *firstID+first, 1), inherit(columns[at+1], file.sequence, 0)
		}
		places := make([]int64, rows)
		for row := range places {
			places[row] = source + first + int64(row)
		}
		rows, columns, err = columnar.Filter(ctx, rows, append(columns, parquetfile.Longs(places...)), func(row int) bool { return !deleted.Contains(uint32(places[row])) })
		if err != nil || rows == 0 {
			return err
		}
		return visit(columns)
	})
}

// inherit gives each null of a lineage column the value that a reader would.
func inherit(column arrow.Array, first, step int64) arrow.Array {
	values, _ := column.(*array.Int64)
	filled := array.NewInt64Builder(memory.NewGoAllocator())
	filled.Reserve(values.Len())
	for row := range values.Len() {
		if values.IsNull(row) {
			filled.UnsafeAppend(first + step*int64(row))
		} else {
			filled.UnsafeAppend(values.Value(row))
		}
	}
	return filled.NewArray()
}
