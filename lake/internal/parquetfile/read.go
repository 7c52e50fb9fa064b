package parquetfile

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Footer returns a file's metadata.
func Footer(from parquet.ReaderAtSeeker) (footer *metadata.FileMetaData, err error) {
	defer recoverInto(&err)
	reader, err := file.NewParquetReader(from)
	if err != nil {
		return nil, err
	}
	return reader.MetaData(), nil
}

// Read visits the columns with these field ids, up to batchRows rows at a time.
// A column that the file lacks is nil. The arrays may be kept.
func Read(ctx context.Context, from parquet.ReaderAtSeeker, ids []int, batchRows int64, visit func(rows int, columns []arrow.Array) error) (err error) {
	defer recoverInto(&err)
	reader, err := file.NewParquetReader(from)
	if err != nil {
		return err
	}
	var present []int
	for i := range reader.MetaData().Schema.NumColumns() {
		if slices.Contains(ids, fieldID(reader, i)) {
			present = append(present, i)
		}
	}
	if len(present) == 0 {
		return visit(int(reader.NumRows()), make([]arrow.Array, len(ids)))
	}
	properties := pqarrow.ArrowReadProperties{BatchSize: max(1, min(batchRows, reader.NumRows()))}
	arrowReader, err := pqarrow.NewFileReader(reader, properties, memory.NewGoAllocator())
	if err != nil {
		return err
	}
	batches, err := arrowReader.GetRecordReader(ctx, present, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		batch := batches.RecordBatch()
		batch.Retain()
		columns := make([]arrow.Array, len(ids))
		for i, column := range present {
			columns[slices.Index(ids, fieldID(reader, column))] = batch.Column(i)
		}
		if err := visit(int(batch.NumRows()), columns); err != nil {
			return err
		}
	}
	if err := batches.Err(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func fieldID(reader *file.Reader, column int) int {
	return int(reader.MetaData().Schema.Column(column).SchemaNode().FieldID())
}
