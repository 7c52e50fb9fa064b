package sample

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weir/weir/cdc"
)

const maxParquetCells = 30_000_000

func parseParquet(ctx context.Context, content []byte) (s *Sample, err error) {
	defer func() {
		// The reader panics on some damage.
		if recover() != nil || err != nil && ctx.Err() == nil && !errors.As(err, new(*cdc.Problem)) {
			s, err = nil, &cdc.Problem{Cause: "it is Parquet, but damaged or cut short", Remedy: "write or copy it again", Permanent: true, Err: err}
		}
	}()
	source, err := file.NewParquetReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if source.NumRows() == 0 {
		return nil, &cdc.Problem{Cause: "it has no rows", Remedy: "give a file with some", Permanent: true}
	}
	rows := min(source.NumRows(), MaxRows, int64(maxParquetCells/max(source.MetaData().Schema.NumColumns(), 1)))
	reader, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: rows}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	records, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	if !records.Next() {
		return nil, errors.Join(io.ErrUnexpectedEOF, records.Err())
	}
	record := records.RecordBatch()
	s = &Sample{Batch: &cdc.Batch{Schema: &cdc.Schema{AppendOnly: true}}}
	s.After.Origins = []cdc.Origin{{Rows: int(record.NumRows())}}
	if record.NumRows() < source.NumRows() {
		s.Notes = append(s.Notes, fmt.Sprintf("only the first %d rows are read", record.NumRows()))
	}
	for i, values := range record.Columns() {
		s.add(ctx, record.ColumnName(i), values)
	}
	return s, nil
}

func (s *Sample) add(ctx context.Context, name string, values arrow.Array) {
	switch v := values.(type) {
	case *array.Struct:
		for i, field := range v.DataType().(*arrow.StructType).Fields() {
			s.add(ctx, name+"."+field.Name, v.Field(i))
		}
		return
	case *array.Dictionary:
		if plain, err := compute.TakeArray(ctx, v.Dictionary(), v.Indices()); err == nil {
			values = plain
		}
	}
	of := typeOf(values.DataType())
	cast, err := compute.CastArray(ctx, values, compute.UnsafeCastOptions(of.Arrow()))
	if err != nil || of.Kind == cdc.String && values.DataType().ID() != arrow.STRING {
		of, cast = cdc.Type{Kind: cdc.String}, spelled(values)
	}
	s.Schema.Columns = append(s.Schema.Columns, cdc.Column{ID: cdc.FirstColumnID + len(s.Schema.Columns), Name: name, Type: of})
	s.After.Columns = append(s.After.Columns, cast)
}

func typeOf(from arrow.DataType) cdc.Type {
	kind := cdc.String
	switch id := from.ID(); {
	case id == arrow.DECIMAL128:
		decimal := from.(*arrow.Decimal128Type)
		return cdc.Type{Kind: cdc.Decimal, Precision: int(decimal.Precision), Scale: int(decimal.Scale)}
	case id == arrow.BOOL:
		kind = cdc.Boolean
	case arrow.IsFloating(id), arrow.IsDecimal(id), id == arrow.UINT64:
		kind = cdc.Double
	case arrow.IsInteger(id), id == arrow.DURATION:
		kind = cdc.Long
	case id == arrow.DATE32, id == arrow.DATE64:
		kind = cdc.Date
	case id == arrow.TIMESTAMP:
		kind = cdc.TimestampTZ
	case id == arrow.BINARY, id == arrow.LARGE_BINARY, id == arrow.FIXED_SIZE_BINARY:
		kind = cdc.Binary
	}
	return cdc.Type{Kind: kind}
}

func spelled(values arrow.Array) arrow.Array {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for row := range values.Len() {
		if values.IsNull(row) || values.DataType().ID() == arrow.NULL {
			builder.AppendNull()
		} else {
			builder.Append(values.ValueStr(row))
		}
	}
	return builder.NewArray()
}
