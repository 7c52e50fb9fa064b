package lake

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// The columns of a position delete file, as the Iceberg specification numbers them.
const (
	idDeletePath     = 2147483546
	idDeletePosition = 2147483545
)

const (
	// deleteWriters overlaps the fsyncs of small files.
	deleteWriters           = 4
	ownDeleteFileRows       = 1000
	sharedDeleteFileTargets = 1000
)

// dataLocation is the same for every writer, so that they agree on the index.
func dataLocation(t *catalog.Table, staged File) string {
	return t.Metadata.Location() + "/data/" + path.Base(staged.Path)
}

// addDataFiles gives the table its own copy of each file of after images, so
// that the journal's retention and the table's are independent.
func (l *Lake) addDataFiles(t *catalog.Table, schema *cdc.Schema, segments []Segment) ([]iceberg.DataFile, error) {
	var files []iceberg.DataFile
	columns := tableColumns(schema)
	for _, segment := range segments {
		if segment.After == (File{}) {
			continue
		}
		content, err := l.Get(segment.After)
		if err != nil {
			return nil, err
		}
		staged, location := l.store.Location(segment.After.Path), dataLocation(t, segment.After)
		file, err := describeDataFile(columns, location, content)
		if err != nil {
			return nil, store.Unreadable(staged, err)
		}
		if err := l.store.Copy(staged, location); err != nil {
			return nil, store.Damaged(staged, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func describeDataFile(columns []cdc.Column, location string, content []byte) (iceberg.DataFile, error) {
	known, err := parquetfile.Describe(content, columns)
	if err != nil {
		return nil, err
	}
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, location, iceberg.ParquetFile,
		nil, nil, nil, known.Rows, int64(len(content)))
	if err != nil {
		return nil, err
	}
	return file.ColumnSizes(known.Sizes).ValueCounts(known.Values).NullValueCounts(known.Nulls).
		LowerBoundValues(known.Lower).UpperBoundValues(known.Upper).Build(), nil
}

// addDeleteFiles gives a data file that loses many rows a delete file of its own, so
// that a reader opens only the deletes that it needs. The others share one, or else
// scattered updates would leave a file for each commit and each commit before it.
func (l *Lake) addDeleteFiles(t *catalog.Table, resolved *keyindex.Update, checkpoint uint64) ([]iceberg.DataFile, error) {
	superseded, err := resolved.Superseded()
	if err != nil {
		return nil, err
	}
	var groups [][]string
	var shared []string
	for _, target := range slices.Sorted(maps.Keys(superseded)) {
		if superseded[target].GetCardinality() >= ownDeleteFileRows {
			groups = append(groups, []string{target})
		} else {
			shared = append(shared, target)
		}
	}
	groups = slices.AppendSeq(groups, slices.Chunk(shared, sharedDeleteFileTargets))
	files := make([]iceberg.DataFile, len(groups))
	var writers errgroup.Group
	writers.SetLimit(deleteWriters)
	for i, targets := range groups {
		location := fmt.Sprintf("%s/data/deletes-%d-%s.parquet", t.Metadata.Location(), checkpoint, uuid.New())
		writers.Go(func() (err error) {
			files[i], err = l.writeDeleteFile(location, targets, superseded)
			return err
		})
	}
	return files, writers.Wait()
}

// writeDeleteFile takes sorted targets.
func (l *Lake) writeDeleteFile(location string, targets []string, rows map[string]*roaring.Bitmap) (iceberg.DataFile, error) {
	var positions []int64
	repeats := make([]int, len(targets))
	for i, target := range targets {
		repeats[i] = int(rows[target].GetCardinality())
		for position := range roaring.Values(rows[target]) {
			positions = append(positions, int64(position))
		}
	}
	var content bytes.Buffer
	err := parquetfile.Write(&content, []parquetfile.Column{
		{Column: cdc.Column{ID: idDeletePath, Name: "file_path", Type: cdc.Type{Kind: cdc.String}}, Required: true, Values: parquetfile.Strings(targets...), Repeats: repeats},
		{Column: cdc.Column{ID: idDeletePosition, Name: "pos", Type: cdc.Type{Kind: cdc.Long}}, Required: true, Values: parquetfile.Longs(positions...)},
	})
	if err != nil {
		return nil, err
	}
	if err := l.store.WriteFile(location, content.Bytes()); err != nil {
		return nil, err
	}
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentPosDeletes, location, iceberg.ParquetFile,
		nil, nil, nil, int64(len(positions)), int64(content.Len()))
	if err != nil {
		return nil, err
	}
	// Readers go by the whole path in the bounds, since iceberg-go's v2 manifests have no referenced_data_file.
	bound := func(target string) map[int][]byte { return map[int][]byte{idDeletePath: []byte(target)} }
	return file.LowerBoundValues(bound(targets[0])).UpperBoundValues(bound(targets[len(targets)-1])).Build(), nil
}
