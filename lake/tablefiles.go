package lake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// maxPartitions bounds the files that one segment becomes.
const maxPartitions = 10_000

// dataLocation is the same for every writer of main, so that they agree on the index.
func dataLocation(t *catalog.Table, staged File) string {
	name := path.Base(staged.Path)
	// A segment may be published again after a restore, and its abandoned copy is bound to expire.
	if restored := t.Metadata.Properties()[propertyRestored]; restored != "" {
		name = "r" + restored + "-" + name
	}
	if attempt := t.Metadata.Properties()[propertyBranchAttempt]; attempt != "" {
		name = "held-" + attempt + "-" + name
	}
	return t.Metadata.Location() + "/data/" + name
}

// placement says where the rows of a segment are in the table.
type placement struct {
	locations []string
	// keys has a file's place among the locations in the high half of each row.
	keys keys.Run
}

// placer gives a table its own copy of each file of after images, so that the journal's
// retention and the table's are independent. One that spans partitions is split.
type placer struct {
	lake  *Lake
	table *catalog.Table
	shape *shape
	// attempt is part of the names of split files.
	attempt string
	// again says that the attempt was committed, so that its files are there.
	again bool
	// runs takes the keys of split segments. It is nil where no index needs them.
	runs *keys.Spiller

	data, split []iceberg.DataFile
}

func (p *placer) placeAll(ctx context.Context, segments []Segment) (placements []placement, err error) {
	placements = make([]placement, len(segments))
	for i := 0; i < len(segments) && err == nil; i++ {
		placements[i], err = p.place(ctx, segments[i])
	}
	return placements, err
}

func (p *placer) place(ctx context.Context, segment Segment) (placement, error) {
	whole := placement{keys: p.lake.runOf(segment)}
	if segment.After == (File{}) {
		return whole, nil
	}
	whole.locations = []string{dataLocation(p.table, segment.After)}
	spec := p.shape.PartitionSpec()
	if p.again && spec.NumFields() == 0 {
		return whole, nil
	}
	content, err := p.lake.Get(segment.After)
	if err != nil {
		return whole, err
	}
	staged := p.lake.store.Location(segment.After.Path)
	parts, err := p.divide(ctx, staged, content)
	switch {
	case err != nil || p.again && len(parts) == 1:
		return whole, err
	case len(parts) > 1:
		return p.splitSegment(ctx, segment, content, parts)
	}
	known, err := parquetfile.Describe(content, p.shape.columns)
	if err != nil {
		return whole, store.Unreadable(staged, err)
	}
	file, err := describeData(spec, parts[0].partition, whole.locations[0], known, int64(len(content)))
	if err != nil {
		return whole, err
	}
	p.data = append(p.data, file.Build())
	return whole, store.Damaged(staged, p.lake.store.Copy(staged, whole.locations[0]))
}

// part is the rows of a segment that fall in one partition.
type part struct {
	partition map[int]any
	rows      []int32
}

func (p *placer) divide(ctx context.Context, staged string, content []byte) (parts []part, err error) {
	spec := p.shape.PartitionSpec()
	if spec.NumFields() == 0 {
		return make([]part, 1), nil
	}
	sources := slices.DeleteFunc(slices.Clone(p.shape.columns), func(c cdc.Column) bool { return len(spec.FieldsBySourceID(c.ID)) == 0 })
	columns, err := readStaged(ctx, staged, content, sources)
	if err != nil {
		return nil, err
	}
	fields, places := layout.PartitionFields(spec, idsOf(sources)), map[string]int{}
	partitions := fields.Keys(columns[0].Len(), columns)
	for row := range partitions.Len() {
		place, seen := places[partitions.ValueString(row)]
		if !seen {
			if place = len(parts); place == maxPartitions {
				return nil, badLayout(fmt.Sprintf("one batch of %s falls in more than %d partitions", p.table.Name, maxPartitions), "give partition_by a coarser transform, such as month or bucket")
			}
			places[partitions.ValueString(row)], parts = place, append(parts, part{partition: fields.Partition(columns, row)})
		}
		parts[place].rows = append(parts[place].rows, int32(row))
	}
	return parts, nil
}

func readStaged(ctx context.Context, staged string, content []byte, wanted []cdc.Column) ([]arrow.Array, error) {
	rows, columns, err := parquetfile.ReadAll(ctx, bytes.NewReader(content), idsOf(wanted))
	if err != nil {
		return nil, cmp.Or(ctx.Err(), store.Unreadable(staged, err))
	}
	return conform(rows, columns, wanted)
}

func (p *placer) splitSegment(ctx context.Context, segment Segment, content []byte, parts []part) (placed placement, err error) {
	var rows int
	for i, part := range parts {
		rows += len(part.rows)
		placed.locations = append(placed.locations, fmt.Sprintf("%s-%s-%d.parquet", strings.TrimSuffix(dataLocation(p.table, segment.After), ".parquet"), p.attempt, i))
	}
	if !p.again {
		err = p.writeParts(ctx, p.lake.store.Location(segment.After.Path), content, parts, placed.locations)
	}
	if err != nil || p.runs == nil {
		return placed, err
	}
	went := make([]uint64, rows)
	for i, part := range parts {
		for position, row := range part.rows {
			went[row] = uint64(i)<<32 | uint64(position)
		}
	}
	placed.keys, err = p.runs.Rewrite([]keys.Run{p.lake.runOf(segment)}, func(entry *keys.Entry) {
		if !entry.Remove {
			entry.Row = went[entry.Row]
		}
	})
	if errors.Is(err, keys.ErrCorrupt) {
		err = damagedKeys(p.table.Name)
	}
	return placed, err
}

func (p *placer) writeParts(ctx context.Context, staged string, content []byte, parts []part, locations []string) error {
	columns, err := readStaged(ctx, staged, content, p.shape.columns)
	if err != nil {
		return err
	}
	files := make([]iceberg.DataFile, len(parts))
	writers, going := errgroup.WithContext(ctx)
	writers.SetLimit(fileWriters)
	for i, part := range parts {
		writers.Go(func() (err error) {
			if err = going.Err(); err == nil {
				files[i], err = p.writePart(ctx, columns, part, locations[i])
			}
			return err
		})
	}
	err = writers.Wait()
	files = slices.DeleteFunc(files, func(file iceberg.DataFile) bool { return file == nil })
	p.data, p.split = append(p.data, files...), append(p.split, files...)
	return err
}

func (p *placer) writePart(ctx context.Context, all []arrow.Array, part part, location string) (iceberg.DataFile, error) {
	values, err := columnar.Take(ctx, all, part.rows)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	writer := parquetfile.NewWriter(&content)
	if err := writer.Append(withValues(p.shape.columns, values)); err != nil {
		return nil, err
	}
	known, err := writer.Close(p.shape.columns)
	if err != nil {
		return nil, err
	}
	file, err := describeData(p.shape.PartitionSpec(), part.partition, location, known, int64(content.Len()))
	if err != nil {
		return nil, err
	}
	return file.Build(), p.lake.store.WriteFile(location, content.Bytes())
}

func withValues(columns []cdc.Column, values []arrow.Array) []parquetfile.Column {
	filled := make([]parquetfile.Column, len(columns))
	for i, column := range columns {
		filled[i] = parquetfile.Column{Column: column, Values: values[i]}
	}
	return filled
}

// describeDataFile describes a file of an unpartitioned table.
func describeDataFile(columns []cdc.Column, location string, content []byte) (iceberg.DataFile, error) {
	known, err := parquetfile.Describe(content, columns)
	if err != nil {
		return nil, err
	}
	file, err := describeData(*iceberg.UnpartitionedSpec, nil, location, known, int64(len(content)))
	if err != nil {
		return nil, err
	}
	return file.Build(), nil
}

func describeData(spec iceberg.PartitionSpec, partition map[int]any, location string, known *parquetfile.Statistics, size int64) (*iceberg.DataFileBuilder, error) {
	file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, location, iceberg.ParquetFile, partition, nil, nil, known.Rows, size)
	if err != nil {
		return nil, err
	}
	return file.ColumnSizes(known.Sizes).ValueCounts(known.Values).NullValueCounts(known.Nulls).
		LowerBoundValues(known.Lower).UpperBoundValues(known.Upper).SplitOffsets(known.Splits), nil
}
