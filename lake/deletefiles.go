package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

// The columns of a position delete file, as the Iceberg specification numbers them.
const (
	idDeletePath     = 2147483546
	idDeletePosition = 2147483545
)

// read returns what a delete file holds, which the caller must not change.
func (v *inventory) read(ctx context.Context, file deleteFile) (all positions, err error) {
	if all, found := v.known.Get(snapshot.Identity(file)); found {
		return all, nil
	}
	switch {
	case file.isVector():
		all, err = v.lake.readVector(file)
	case file.target != "":
		all, err = v.lake.readOwnDeletes(ctx, file)
	default:
		all, err = v.lake.readSharedDeletes(ctx, file.FilePath())
	}
	if err == nil {
		v.known.Put(snapshot.Identity(file), all, all.bytes())
	}
	return all, err
}

var errNoDeletes = errors.New("it holds no position deletes")

// readOwnDeletes leaves out the column of paths, which are all the same and most of the work.
func (l *Lake) readOwnDeletes(ctx context.Context, file deleteFile) (positions, error) {
	all := positions{}
	return all, l.readColumns(ctx, file.FilePath(), []int{idDeletePosition}, func(_ int, columns []arrow.Array) error {
		places, ok := columns[0].(*array.Int64)
		if !ok {
			return store.Unreadable(file.FilePath(), errNoDeletes)
		}
		rows := make([]uint32, places.Len())
		for i, place := range places.Int64Values() {
			rows[i] = uint32(place)
		}
		all.of(file.target).AddMany(rows)
		return nil
	})
}

func (l *Lake) readSharedDeletes(ctx context.Context, location string) (positions, error) {
	all := positions{}
	return all, l.readColumns(ctx, location, []int{idDeletePath, idDeletePosition}, func(rows int, columns []arrow.Array) error {
		targets, ok1 := columns[0].(*array.String)
		places, ok2 := columns[1].(*array.Int64)
		if !ok1 || !ok2 {
			return store.Unreadable(location, errNoDeletes)
		}
		var from *roaring.Bitmap
		for row := range rows {
			if row == 0 || targets.Value(row) != targets.Value(row-1) {
				from = all.of(strings.Clone(targets.Value(row)))
			}
			from.Add(uint32(places.Value(row)))
		}
		return nil
	})
}

func (l *Lake) readVector(file deleteFile) (positions, error) {
	location, offset, size := file.FilePath(), file.ContentOffset(), file.ContentSizeInBytes()
	if file.target == "" || offset == nil || size == nil || *offset < 0 || *size < 0 || *size > file.FileSizeBytes() {
		return nil, store.Unreadable(location, errors.New("its manifest does not say where its deletion vector is"))
	}
	source, err := l.store.Open(location)
	if err != nil {
		return nil, store.Damaged(location, err)
	}
	defer source.Close()
	content := make([]byte, *size)
	if n, err := source.ReadAt(content, *offset); n < len(content) && errors.Is(err, io.EOF) {
		return nil, store.Unreadable(location, err)
	} else if n < len(content) {
		return nil, store.Damaged(location, err)
	}
	vector, err := dv.DeserializeDV(content, file.Count())
	if err != nil {
		return nil, store.Unreadable(location, err)
	}
	rows := roaring.New()
	for position := range vector.Positions() {
		rows.Add(uint32(position))
	}
	return positions{file.target: rows}, nil
}

// describeDeletes gives a delete file the partition and the spec of a data file that it deletes from.
func describeDeletes(metadata table.Metadata, like iceberg.DataFile, location string, format iceberg.FileFormat, rows, size int64) (*iceberg.DataFileBuilder, error) {
	spec := metadata.PartitionSpecByID(int(like.SpecID()))
	if spec == nil {
		return nil, fmt.Errorf("the table has no partition spec %d", like.SpecID())
	}
	return iceberg.NewDataFileBuilder(*spec, iceberg.EntryContentPosDeletes, location, format, like.Partition(), nil, nil, rows, size)
}

// writePositionDeletes writes one file for some data files of one partition.
func (v *inventory) writePositionDeletes(metadata table.Metadata, doomed positions) (iceberg.DataFile, error) {
	targets := slices.Sorted(maps.Keys(doomed))
	places, repeats := make([]int64, 0, doomed.count()), make([]int, len(targets))
	for i, target := range targets {
		repeats[i] = int(doomed[target].GetCardinality())
		for position := range roaring.Values(doomed[target]) {
			places = append(places, int64(position))
		}
	}
	var content bytes.Buffer
	err := parquetfile.Write(&content, []parquetfile.Column{
		{Column: cdc.Column{ID: idDeletePath, Name: "file_path", Type: cdc.Type{Kind: cdc.String}}, Required: true, Values: parquetfile.Strings(targets...), Repeats: repeats},
		{Column: cdc.Column{ID: idDeletePosition, Name: "pos", Type: cdc.Type{Kind: cdc.Long}}, Required: true, Values: parquetfile.Longs(places...)},
	})
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/data/deletes-%s.parquet", metadata.Location(), uuid.New())
	file, err := describeDeletes(metadata, v.byPath[targets[0]], location, iceberg.ParquetFile, int64(len(places)), int64(content.Len()))
	if err != nil {
		return nil, err
	}
	if len(targets) > 1 {
		v.known.Put(location, doomed, doomed.bytes())
	}
	// Readers go by the whole path in the bounds, since iceberg-go's v2 manifests have no referenced_data_file.
	file.LowerBoundValues(map[int][]byte{idDeletePath: []byte(targets[0])}).UpperBoundValues(map[int][]byte{idDeletePath: []byte(targets[len(targets)-1])})
	return file.Build(), v.lake.store.WriteFile(location, content.Bytes())
}

// writeVectors writes one Puffin file, with a deletion vector for each data file.
func (v *inventory) writeVectors(metadata table.Metadata, doomed positions) ([]iceberg.DataFile, error) {
	targets := slices.Sorted(maps.Keys(doomed))
	content, blobs, err := encodeVectors(targets, doomed)
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/data/deletes-%s.puffin", metadata.Location(), uuid.New())
	files := make([]iceberg.DataFile, len(targets))
	for i, target := range targets {
		vector := positions{target: doomed[target]}
		file, err := describeDeletes(metadata, v.byPath[target], location, iceberg.PuffinFile, vector.count(), int64(len(content)))
		if err != nil {
			return nil, err
		}
		files[i] = file.ReferencedDataFile(target).ContentOffset(blobs[i].Offset).ContentSizeInBytes(blobs[i].Length).Build()
		v.known.Put(snapshot.Identity(files[i]), vector, vector.bytes())
	}
	return files, v.lake.store.WriteFile(location, content)
}

func encodeVectors(targets []string, doomed positions) ([]byte, []puffin.BlobMetadata, error) {
	var content bytes.Buffer
	writer, err := puffin.NewWriter(&content)
	if err != nil {
		return nil, nil, err
	}
	blobs := make([]puffin.BlobMetadata, len(targets))
	for i, target := range targets {
		vector := dv.NewRoaringPositionBitmap()
		for position := range roaring.Values(doomed[target]) {
			vector.Set(uint64(position))
		}
		blob, err := dv.SerializeDV(vector)
		if err != nil {
			return nil, nil, err
		}
		const inherited = -1
		blobs[i], err = writer.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: inherited, SequenceNumber: inherited, Fields: []int32{},
			Properties: map[string]string{"referenced-data-file": target, "cardinality": strconv.FormatInt(vector.Cardinality(), 10)},
		}, blob)
		if err != nil {
			return nil, nil, err
		}
	}
	err = writer.Finish()
	return content.Bytes(), blobs, err
}
