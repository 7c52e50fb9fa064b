package lake

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// groupBytes is the size in memory of a row group.
const groupBytes = 32 << 20

// output writes a compaction's rows into files of the target size, one at a time.
type output struct {
	*Compaction
	pace   func(int64) error
	groups columnar.Batcher
	// divider is set if the rows, which then come by partition, are not all of one.
	divider      layout.Fields
	partition    map[int]any
	partitionKey []byte
	file         *openFile
}

func (c *Compaction) newOutput(pace func(int64) error) *output {
	o := &output{Compaction: c, pace: pace}
	o.groups = columnar.Batcher{MaxBytes: int(min(groupBytes, c.targetBytes/2)), Emit: o.writeGroup}
	return o
}

func (o *output) add(columns []arrow.Array) error {
	rows, first := columns[0].Len(), 0
	if len(o.divider) > 0 {
		partitions := o.divider.Keys(rows, columns)
		for row := range rows {
			if bytes.Equal(partitions.Value(row), o.partitionKey) {
				continue
			}
			if err := o.groups.Add(columnar.Slice(columns, first, row)); err != nil {
				return err
			}
			if err := o.finish(); err != nil {
				return err
			}
			first, o.partition, o.partitionKey = row, o.divider.Partition(columns, row), bytes.Clone(partitions.Value(row))
		}
	}
	return o.groups.Add(columnar.Slice(columns, first, rows))
}

func (o *output) writeGroup(columns []arrow.Array) error {
	if o.file == nil {
		o.file = o.lake.createFile(fmt.Sprintf("%s/data/compacted-%s.parquet", o.base.Metadata.Location(), uuid.New()))
	}
	f, before := o.file, o.file.bytes
	if err := o.moves.add(columns, uint64(len(o.data))<<32|f.rows); err != nil {
		return err
	}
	if err := f.parquet.Append(withValues(o.stored(), columns)); err != nil {
		return err
	}
	f.rows += uint64(columns[0].Len())
	if err := o.pace(int64(f.bytes - before)); err != nil || f.rows < maxFileRows && float64(f.bytes) < writtenShare*float64(o.targetBytes) {
		return err
	}
	return o.closeFile()
}

// finish ends the partition.
func (o *output) finish() error {
	if err := o.groups.Flush(); err != nil || o.file == nil {
		return err
	}
	return o.closeFile()
}

func (o *output) closeFile() error {
	f := o.file
	o.file = nil
	known, err := f.parquet.Close(o.stored())
	if err := f.end(err); err != nil {
		return err
	}
	file, err := describeData(o.base.Metadata.PartitionSpec(), o.partition, f.location, known, int64(f.bytes))
	if err != nil {
		return err
	}
	if order := o.base.Metadata.SortOrder(); !order.IsUnsorted() {
		file.SortOrderID(order.OrderID())
	}
	o.data = append(o.data, file.Build())
	return nil
}

var errAbandoned = errors.New("the file was abandoned")

func (o *output) abort() {
	if o.file != nil {
		_ = o.file.end(errAbandoned)
	}
}

// openFile streams into the store, which wants to be the caller.
type openFile struct {
	location string
	parquet  *parquetfile.Writer
	buffer   *bufio.Writer
	pipe     *io.PipeWriter
	stored   chan error
	rows     uint64
	bytes    byteCounter
}

func (l *Lake) createFile(location string) *openFile {
	content, pipe := io.Pipe()
	f := &openFile{location: location, pipe: pipe, buffer: bufio.NewWriterSize(pipe, 256<<10), stored: make(chan error, 1)}
	f.parquet = parquetfile.NewWriter(io.MultiWriter(f.buffer, &f.bytes))
	go func() {
		err := l.store.Write(location, func(to io.Writer) error {
			_, err := io.Copy(to, content)
			return err
		})
		if err != nil {
			_ = l.store.Remove(location) // It may be there all the same, and only takes room.
		}
		content.CloseWithError(err)
		f.stored <- err
	}()
	return f
}

// end completes the file, or with a cause leaves none.
func (f *openFile) end(cause error) error {
	if cause == nil {
		cause = f.buffer.Flush()
	}
	f.pipe.CloseWithError(cause)
	return cmp.Or(<-f.stored, cause)
}
