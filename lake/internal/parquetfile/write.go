// Package parquetfile writes and reads Parquet files whose fields, at every depth, carry Iceberg field ids.
package parquetfile

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/cdc"
)

// Column is a column to write.
type Column struct {
	cdc.Column
	Required bool
	Values   arrow.Array
	// Repeats, if set, says for how many rows each of Values stands. Such values are not null.
	Repeats []int
	// Seldom says that the column is unlikely ever to be read. It then takes more room, and less time to write.
	Seldom bool
}

// Write writes a file of one row group. The columns have equally many rows.
func Write(to io.Writer, columns []Column) error {
	w := NewWriter(to)
	if err := w.Append(columns); err != nil {
		return err
	}
	_, err := w.Close(nil)
	return err
}

// Writer writes a file a row group at a time, and holds none of them.
type Writer struct {
	to         io.Writer
	file       *file.Writer
	properties parquet.WriterProperties
}

// NewWriter starts a file, which needs at least one row group.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to} }

// Append writes a row group, of the same columns as any before.
func (w *Writer) Append(columns []Column) (err error) {
	defer recoverInto(&err)
	leaves, err := leavesOf(columns)
	if err != nil {
		return err
	}
	// The library looks at these anew for each row group.
	w.properties = *propertiesFor(leaves)
	if w.file == nil {
		if err := w.begin(columns); err != nil {
			return err
		}
	}
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for _, column := range leaves {
		chunk, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := writeColumn(chunk, column); err != nil {
			return fmt.Errorf("column %s: %w", column.path, err)
		}
	}
	return group.Close()
}

func (w *Writer) begin(columns []Column) (err error) {
	fields := make(schema.FieldList, len(columns))
	for i, column := range columns {
		if fields[i], err = node(column); err != nil {
			return err
		}
	}
	root, err := schema.NewGroupNode("table", parquet.Repetitions.Required, fields, -1)
	if err == nil {
		// The library closes what it writes to, if it can.
		w.file = file.NewParquetWriter(struct{ io.Writer }{w.to}, root, file.WithWriterProps(&w.properties))
	}
	return err
}

// Close ends the file, and returns the statistics of some of its columns.
func (w *Writer) Close(columns []cdc.Column) (_ *Statistics, err error) {
	defer recoverInto(&err)
	if err := w.file.Close(); err != nil || columns == nil {
		return nil, err
	}
	footer, err := w.file.FileMetadata()
	if err != nil {
		return nil, err
	}
	return describe(footer, columns), nil
}

func propertiesFor(columns []leaf) *parquet.WriterProperties {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1),
		parquet.WithDictionaryDefault(false), parquet.WithBatchSize(pageCheckRows(columns)), parquet.WithCreatedBy("weir"),
	}
	for _, column := range columns {
		if column.Seldom {
			options = append(options, parquet.WithCompressionPath(column.path, compress.Codecs.Snappy), parquet.WithStatsPath(column.path, false))
			continue
		}
		options = append(options, parquet.WithDictionaryPath(column.path, suitsDictionary(column.Column)),
			parquet.WithStatsPath(column.path, fitsStatistics(column.Column)))
	}
	return parquet.NewWriterProperties(options...)
}

// fitsStatistics is false if a value is too long to be a bound. The library would
// keep the other bound, and its readers take the missing one for an empty string.
func fitsStatistics(column Column) bool {
	values, ok := column.Values.(interface{ ValueOffsets() []int32 })
	if !ok || column.Values.Len() == 0 {
		return true
	}
	offsets := values.ValueOffsets()
	for i, end := range offsets[1:] {
		if int64(end-offsets[i]) > parquet.DefaultMaxStatsSize {
			return false
		}
	}
	return true
}

// pageCheckRows is how often the library looks whether a page is full. A reader
// holds a page of each column, so wide values must not pile up in one.
func pageCheckRows(columns []leaf) int64 {
	widest := 1
	for _, column := range columns {
		if values, ok := column.Values.(array.BinaryLike); ok && values.Len() > 0 {
			widest = max(widest, len(values.ValueBytes())/values.Len())
		}
	}
	return min(max(parquet.DefaultDataPageSize/int64(widest), 1), blockRows)
}

// node maps a type as the Parquet appendix of the Iceberg specification does.
func node(column Column) (schema.Node, error) {
	repetition := parquet.Repetitions.Optional
	if column.Required {
		repetition = parquet.Repetitions.Required
	}
	types := parquet.Types
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical, length := types.Int64, -1
	switch t := column.Type; t.Kind {
	case cdc.Boolean:
		physical = types.Boolean
	case cdc.Int:
		physical = types.Int32
	case cdc.Long:
	case cdc.Float:
		physical = types.Float
	case cdc.Double:
		physical = types.Double
	case cdc.Date:
		physical, logical = types.Int32, schema.DateLogicalType{}
	case cdc.Timestamp, cdc.TimestampTZ:
		logical = schema.NewTimestampLogicalType(t.Kind == cdc.TimestampTZ, schema.TimeUnitMicros)
	case cdc.String:
		physical, logical = types.ByteArray, schema.StringLogicalType{}
	case cdc.Binary:
		physical = types.ByteArray
	case cdc.Decimal:
		logical = schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		if t.Precision <= 9 {
			physical = types.Int32
		} else if t.Precision > 18 {
			physical, length = types.FixedLenByteArray, decimalBytes(t.Precision)
		}
	case cdc.Struct, cdc.List, cdc.Map:
		return groupNode(column, repetition)
	default:
		return nil, fmt.Errorf("column %s has the unknown type %s", column.Name, t)
	}
	return schema.NewPrimitiveNodeLogical(column.Name, repetition, logical, physical, length, int32(column.ID))
}

// recoverInto returns the library's panics, which is how it reports some failed
// writes and damaged files.
func recoverInto(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}
