package lake

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// Segment is one batch in the warehouse. It serves twice: as the journal's
// record of those changes, and as what is published, so each row is encoded once.
type Segment struct {
	// After holds the after images, as a data file of the table. It is zero without any.
	After File `json:"after,omitzero"`
	// Before holds the before images with their retractions. It is zero without any, and in a derived segment.
	Before File `json:"before,omitzero"`
	// Rest holds the columns of the after images that After lacks or has changed. See [Lake.StagePair].
	Rest File `json:"rest,omitzero"`
	// Keys holds the key of each image, sorted. It is zero for an append-only table.
	Keys File `json:"keys,omitzero"`
	// Shard is the batch's.
	Shard string `json:"shard,omitempty"`

	Inserts int64 `json:"inserts,omitempty"`
	Updates int64 `json:"updates,omitempty"`
	Deletes int64 `json:"deletes,omitempty"`
	// NulledDates counts the zero or impossible dates that became null.
	NulledDates int64 `json:"nulled_dates,omitempty"`
}

// Files returns the files that the segment consists of.
func (s Segment) Files() []File {
	var files []File
	for _, file := range []File{s.After, s.Before, s.Rest, s.Keys} {
		if file != (File{}) {
			files = append(files, file)
		}
	}
	return files
}

// Staging says where a batch is stored and what its rows are stamped with.
type Staging struct {
	// Path is the files' path without an extension. Its last element is unique in the lake.
	Path       string
	Checkpoint uint64
	Version    string
	// Derived says that the batch is the output of steps, which is published and never
	// replayed. Of its before images only the keys are stored.
	Derived bool
}

// Stage durably stores a batch. After an error it has left nothing, where it could delete.
func (l *Lake) Stage(batch *cdc.Batch, at Staging) (Segment, error) {
	return l.stage(batch, imageColumns(batch.Schema, batch.After, at), nil, at)
}

// StagePair stores a batch for the journal, and what steps made of it for the table. They share
// files, so a column that both hold as one array under one id is encoded once.
//
// made has the rows of events one to one, with their origins and the values of their keys. Both have
// a key that is not grouped, or both are append-only. The before images of made, and at.Derived, are not used.
func (l *Lake) StagePair(events, made *cdc.Batch, at Staging) (journal, output Segment, err error) {
	from, to := events.Schema, made.Schema
	alike := from.AppendOnly && to.AppendOnly || !from.AppendOnly && !to.AppendOnly && len(from.Key) > 0 && len(from.Key) == len(to.Key) && !from.Grouped && !to.Grouped
	if !alike || events.After.Len() != made.After.Len() {
		return journal, output, fmt.Errorf("the rows for %s are not those of %s one to one, under a key", made.Table, events.Table)
	}
	at.Derived = false
	journal, err = l.stage(events, imageColumns(to, made.After, at), unshared(events, made), at)
	output = journal
	output.Before, output.Rest = File{}, File{}
	return journal, output, err
}

// unshared returns the columns of the events' after images that made does not hold as they are.
func unshared(events, made *cdc.Batch) (rest []parquetfile.Column) {
	if events.After.Len() == 0 {
		return nil
	}
	for i, column := range events.Schema.Columns {
		values, j := events.After.Columns[i], made.Schema.Index(column.ID)
		if j < 0 || made.After.Columns[j] != values || made.Schema.Columns[j].Type != column.Type {
			rest = append(rest, parquetfile.Column{Column: column, Values: values, Seldom: true})
		}
	}
	return rest
}

// stage stores a batch whose after images are given as the columns of two files.
func (l *Lake) stage(batch *cdc.Batch, after, rest []parquetfile.Column, at Staging) (Segment, error) {
	if batch.Schema.AppendOnly && batch.Before.Len() > 0 {
		return Segment{}, fmt.Errorf("a batch removes rows from %s, which is append-only", batch.Table)
	}
	segment := Segment{Shard: batch.Shard, NulledDates: batch.NulledDates}
	for _, retraction := range batch.Retractions {
		if retraction.Update {
			segment.Updates++
		}
	}
	segment.Inserts, segment.Deletes = int64(batch.After.Len())-segment.Updates, int64(batch.Before.Len())-segment.Updates
	if err := l.stageFiles(&segment, batch, after, rest, at); err != nil {
		for _, file := range segment.Files() {
			_ = l.Remove(file) // A file left behind only takes room.
		}
		return Segment{}, err
	}
	return segment, nil
}

func (l *Lake) stageFiles(segment *Segment, batch *cdc.Batch, after, rest []parquetfile.Column, at Staging) (err error) {
	if len(after) > 0 {
		if segment.After, err = l.writeParquet(at.Path+".parquet", after); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		if segment.Rest, err = l.writeParquet(at.Path+".rest.parquet", rest); err != nil {
			return err
		}
	}
	if batch.Before.Len() > 0 && !at.Derived {
		columns := append(imageColumns(batch.Schema, batch.Before, at), retractionColumns(batch.Retractions)...)
		if segment.Before, err = l.writeParquet(at.Path+".before.parquet", columns); err != nil {
			return err
		}
	}
	if !batch.Schema.AppendOnly {
		segment.Keys, err = l.writeKeys(at.Path, batch)
	}
	return err
}

func (l *Lake) writeKeys(path string, batch *cdc.Batch) (File, error) {
	var sorter keys.Sorter
	if err := sorter.AddBatch(batch); err != nil {
		return File{}, err
	}
	return l.write(path+".keys", sorter.WriteRun)
}

func (l *Lake) writeParquet(path string, columns []parquetfile.Column) (File, error) {
	return l.write(path, func(to io.Writer) error { return parquetfile.Write(to, columns) })
}

// imageColumns returns nil if there are no images.
func imageColumns(schema *cdc.Schema, images cdc.Images, at Staging) []parquetfile.Column {
	if images.Len() == 0 {
		return nil
	}
	var columns []parquetfile.Column
	for i, column := range schema.Columns {
		columns = append(columns, parquetfile.Column{Column: column, Values: images.Columns[i]})
	}
	runs := len(images.Origins)
	positions, times, repeats := make([]string, runs), make([]int64, runs), make([]int, runs)
	for i, origin := range images.Origins {
		positions[i], times[i], repeats[i] = origin.Position, origin.UnixMicros, origin.Rows
	}
	origin, all := originColumns(), []int{images.Len()}
	return append(columns,
		parquetfile.Column{Column: origin[0], Values: parquetfile.Strings(positions...), Repeats: repeats},
		parquetfile.Column{Column: origin[1], Values: parquetfile.Longs(times...), Repeats: repeats},
		parquetfile.Column{Column: origin[2], Values: parquetfile.Longs(int64(at.Checkpoint)), Repeats: all},
		parquetfile.Column{Column: origin[3], Values: parquetfile.Strings(at.Version), Repeats: all})
}

func retractionColumns(retractions []cdc.Retraction) []parquetfile.Column {
	places, updates := make([]int64, len(retractions)), array.NewBooleanBuilder(memory.NewGoAllocator())
	for i, retraction := range retractions {
		places[i] = int64(retraction.At)
		updates.Append(retraction.Update)
	}
	return []parquetfile.Column{
		{Column: cdc.Column{ID: idRetractionAt, Name: cdc.ReservedPrefix + "at", Type: cdc.Type{Kind: cdc.Long}}, Values: parquetfile.Longs(places...)},
		{Column: cdc.Column{ID: idRetractionUpdate, Name: cdc.ReservedPrefix + "update", Type: cdc.Type{Kind: cdc.Boolean}}, Values: updates.NewArray()},
	}
}
