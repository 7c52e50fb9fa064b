package lake

import (
	"bytes"
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// Replay returns the batch that was staged as a segment, with the columns of schema.
// They are found by id: one that it lacks has its default, and one that it has narrower is widened.
// A derived segment gives its after images alone.
func (l *Lake) Replay(ctx context.Context, table cdc.TableName, schema *cdc.Schema, segment Segment) (*cdc.Batch, error) {
	batch := &cdc.Batch{Table: table, Schema: schema, Shard: segment.Shard, NulledDates: segment.NulledDates}
	var err error
	if batch.After, _, err = l.readImages(ctx, schema, segment.Rest, segment.After); err != nil {
		return nil, err
	}
	if batch.Before, batch.Retractions, err = l.readImages(ctx, schema, segment.Before); err != nil {
		return nil, err
	}
	return batch, nil
}

// readImages takes each column from the first of the files that has it.
func (l *Lake) readImages(ctx context.Context, schema *cdc.Schema, files ...File) (images cdc.Images, retractions []cdc.Retraction, err error) {
	wanted := imageLayout(schema)
	ids := append(idsOf(wanted), idRetractionAt, idRetractionUpdate)
	rows, columns := 0, make([]arrow.Array, len(ids))
	for _, file := range files {
		if file == (File{}) {
			continue
		}
		if rows, err = l.fillColumns(ctx, file, ids, columns); err != nil {
			return images, nil, err
		}
	}
	if rows == 0 {
		return images, nil, nil
	}
	places, ok1 := columns[len(wanted)].(*array.Int64)
	updates, ok2 := columns[len(wanted)+1].(*array.Boolean)
	for row := 0; ok1 && ok2 && row < rows; row++ {
		retractions = append(retractions, cdc.Retraction{At: int32(places.Value(row)), Update: updates.Value(row)})
	}
	if columns, err = conform(rows, columns, wanted); err != nil {
		return images, nil, err
	}
	return imagesOf(columns), retractions, nil
}

// fillColumns reads those of the columns that are still nil, where a file has them.
func (l *Lake) fillColumns(ctx context.Context, file File, ids []int, columns []arrow.Array) (rows int, err error) {
	content, err := l.Get(file)
	if err != nil {
		return 0, err
	}
	var lacking, places []int
	for i, id := range ids {
		if columns[i] == nil {
			lacking, places = append(lacking, id), append(places, i)
		}
	}
	rows, read, err := parquetfile.ReadAll(ctx, bytes.NewReader(content), lacking)
	if err != nil {
		return 0, cmp.Or(ctx.Err(), store.Unreadable(l.store.Location(file.Path), err))
	}
	for i, place := range places {
		columns[place] = read[i]
	}
	return rows, nil
}

// Image is one row image of a segment.
type Image struct {
	// Before says that Row is among the before images.
	Before bool
	Row    int
}

// FindKey returns, in source order, the images in a segment that have a key,
// without opening its rows. An update that keeps the key shows as its after
// image alone. key holds an array of one value for each column of schema.Key, or,
// where that is empty, for every column by ascending id.
func (l *Lake) FindKey(schema *cdc.Schema, segment Segment, key []arrow.Array) ([]Image, error) {
	if segment.Keys == (File{}) {
		return nil, nil
	}
	encoder, err := keys.NewEncoder(schema, key)
	if err != nil {
		return nil, err
	}
	content, err := l.Get(segment.Keys)
	if err != nil {
		return nil, err
	}
	run, err := keys.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	entries, err := run.Find(encoder.Append(nil, 0))
	images := make([]Image, len(entries))
	for i, entry := range entries {
		images[i] = Image{Before: entry.Remove, Row: int(entry.Row)}
	}
	return images, err
}
