package lake

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// Replay returns the batch that was staged as a segment, under the schema that it had.
func (l *Lake) Replay(ctx context.Context, table cdc.TableName, schema *cdc.Schema, segment Segment) (*cdc.Batch, error) {
	batch := &cdc.Batch{Table: table, Schema: schema, NulledDates: segment.NulledDates}
	var err error
	if batch.After, _, err = l.readImages(ctx, schema, segment.After); err != nil {
		return nil, err
	}
	if batch.Before, batch.Retractions, err = l.readImages(ctx, schema, segment.Before); err != nil {
		return nil, err
	}
	return batch, nil
}

func (l *Lake) readImages(ctx context.Context, schema *cdc.Schema, file File) (images cdc.Images, retractions []cdc.Retraction, err error) {
	if file == (File{}) {
		return images, nil, nil
	}
	content, err := l.Get(file)
	if err != nil {
		return images, nil, err
	}
	ids := []int{idPosition, idSourceTime, idRetractionAt, idRetractionUpdate}
	for _, column := range schema.Columns {
		ids = append(ids, column.ID)
	}
	err = parquetfile.Read(ctx, bytes.NewReader(content), ids, math.MaxInt32, func(rows int, columns []arrow.Array) error {
		positions, ok1 := columns[0].(*array.String)
		times, ok2 := columns[1].(*array.Timestamp)
		if !ok1 || !ok2 {
			return errors.New("its rows have no origin")
		}
		images = cdc.Images{Columns: columns[4:], Origins: readOrigins(positions, times)}
		places, ok1 := columns[2].(*array.Int64)
		updates, ok2 := columns[3].(*array.Boolean)
		for row := 0; ok1 && ok2 && row < rows; row++ {
			retractions = append(retractions, cdc.Retraction{At: int32(places.Value(row)), Update: updates.Value(row)})
		}
		return nil
	})
	if err != nil {
		return images, nil, store.Unreadable(l.store.Location(file.Path), err)
	}
	return images, retractions, nil
}

func readOrigins(positions *array.String, times *array.Timestamp) []cdc.Origin {
	var origins []cdc.Origin
	for row := range positions.Len() {
		position, micros := positions.Value(row), int64(times.Value(row))
		if last := len(origins) - 1; last >= 0 && origins[last].Position == position && origins[last].UnixMicros == micros {
			origins[last].Rows++
		} else {
			origins = append(origins, cdc.Origin{Rows: 1, Position: position, UnixMicros: micros})
		}
	}
	return origins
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
