package parquetfile

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weir/weir/lake/internal/columnar"
)

// A footer does not tell how wide a dictionary's rows are, so a read starts with
// few and takes more as long as they prove narrow.
const (
	firstReadRows = 16
	readGrowth    = 8
	maxReadRows   = 8192
	readBytes     = 4 << 20
)

func readFooter(from parquet.ReaderAtSeeker) (*metadata.FileMetaData, error) {
	reader, err := file.NewParquetReader(from)
	if err != nil {
		return nil, err
	}
	return reader.MetaData(), nil
}

// Read visits the columns with these field ids, a few MiB at a time. A column
// that the file lacks is nil, and a nested one is as the file has it, with its ids. The arrays may be kept.
func Read(ctx context.Context, from parquet.ReaderAtSeeker, ids []int, visit func(rows int, columns []arrow.Array) error) error {
	r, err := newReader(ctx, from, ids)
	if err != nil {
		return err
	}
	for rows := firstReadRows; r.left > 0; {
		rows = min(rows, max(readBytes/r.storedRowBytes, 1), r.left)
		columns, err := r.next(rows)
		if err != nil {
			return err
		}
		if err := visit(rows, columns); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		rowBytes := 1 + columnar.Bytes(columns, 0, rows)/rows
		rows = min(rows*readGrowth, maxReadRows, max(readBytes/rowBytes, 1))
	}
	return nil
}

// ReadAll is [Read] in one piece.
func ReadAll(ctx context.Context, from parquet.ReaderAtSeeker, ids []int) (rows int, columns []arrow.Array, err error) {
	r, err := newReader(ctx, from, ids)
	if err != nil {
		return 0, nil, err
	}
	rows = r.left
	columns, err = r.next(rows)
	return rows, columns, err
}

type reader struct {
	// columns has nil for those that the file lacks.
	columns        []*pqarrow.ColumnReader
	left           int
	storedRowBytes int
}

func newReader(ctx context.Context, from parquet.ReaderAtSeeker, ids []int) (_ *reader, err error) {
	defer recoverInto(&err)
	properties := parquet.NewReaderProperties(memory.NewGoAllocator())
	properties.BufferedStreamEnabled = true // Or else it holds a row group's whole columns.
	source, err := file.NewParquetReader(from, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	footer := source.MetaData()
	// Another writer's Arrow schema would change the types that values come in.
	footer.FileMetaData.KeyValueMetadata = nil
	arrays, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: firstReadRows}, memory.NewGoAllocator())
	if err != nil {
		return nil, err
	}
	leaves, groups := map[int][]int{}, make([]int, source.NumRowGroups())
	for i := range footer.Schema.NumColumns() {
		id := int(footer.Schema.ColumnRoot(i).FieldID())
		leaves[id] = append(leaves[id], i)
	}
	for i := range groups {
		groups[i] = i
	}
	r := &reader{columns: make([]*pqarrow.ColumnReader, len(ids)), left: int(source.NumRows())}
	var storedBytes int64
	for i, id := range ids {
		places, present := leaves[id]
		if !present || r.left == 0 {
			continue
		}
		one, _, err := arrays.GetFieldReaders(ctx, places, groups)
		if err != nil {
			return nil, err
		}
		r.columns[i] = one[0]
		for _, group := range groups {
			for _, place := range places {
				storedBytes += footer.RowGroups[group].Columns[place].MetaData.TotalUncompressedSize
			}
		}
	}
	r.storedRowBytes = 1 + int(max(storedBytes, 0))/max(r.left, 1)
	return r, nil
}

func (r *reader) next(rows int) (columns []arrow.Array, err error) {
	defer recoverInto(&err)
	columns = make([]arrow.Array, len(r.columns))
	for i, column := range r.columns {
		if column == nil {
			continue
		}
		read, err := column.NextBatch(int64(rows))
		if err != nil {
			return nil, err
		}
		if read.Len() != rows {
			return nil, fmt.Errorf("column %s ends before the file's last row", column.Field().Name)
		}
		if columns[i] = read.Chunk(0); len(read.Chunks()) > 1 {
			if columns[i], err = array.Concatenate(read.Chunks(), memory.NewGoAllocator()); err != nil {
				return nil, err
			}
		}
	}
	r.left -= rows
	return columns, nil
}
