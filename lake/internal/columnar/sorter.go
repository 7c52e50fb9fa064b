package columnar

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// A merge holds one piece of each of its runs, which together are about one run.
const mergeWidth = 64

// Sorter orders any number of rows by their last column, which is binary and has
// no null. It keeps a few times runBytes in memory, and the rest in files.
type Sorter struct {
	scratch string
	pending Batcher
	runs    []string
}

// NewSorter keeps its files in the folder scratch, which the caller removes.
func NewSorter(ctx context.Context, scratch string, runBytes int) *Sorter {
	s := &Sorter{scratch: scratch}
	s.pending = Batcher{MaxBytes: runBytes, Emit: func(columns []arrow.Array) error {
		return s.spill(func(emit func([]arrow.Array) error) error { return sortInto(ctx, columns, emit) })
	}}
	return s
}

// Add takes rows as [Batcher.Add] does.
func (s *Sorter) Add(columns []arrow.Array) error { return s.pending.Add(columns) }

// Drain emits all rows in order, and ends the sorter's use.
func (s *Sorter) Drain(ctx context.Context, emit func([]arrow.Array) error) error {
	if len(s.runs) == 0 {
		s.pending.Emit = func(columns []arrow.Array) error { return sortInto(ctx, columns, emit) }
		return s.pending.Flush()
	}
	err := s.pending.Flush()
	for ; err == nil && len(s.runs) > mergeWidth; s.runs = s.runs[mergeWidth:] {
		err = s.spill(func(emit func([]arrow.Array) error) error { return merge(ctx, s.runs[:mergeWidth], emit) })
	}
	if err != nil {
		return err
	}
	return merge(ctx, s.runs, emit)
}

func sortKeys(columns []arrow.Array) *array.Binary {
	keys, _ := columns[len(columns)-1].(*array.Binary)
	return keys
}

func sortInto(ctx context.Context, columns []arrow.Array, emit func([]arrow.Array) error) error {
	keys := sortKeys(columns)
	places := make([]int32, keys.Len())
	for i := range places {
		places[i] = int32(i)
	}
	slices.SortFunc(places, func(a, b int32) int {
		return cmp.Or(bytes.Compare(keys.Value(int(a)), keys.Value(int(b))), cmp.Compare(a, b))
	})
	sorted, err := Take(ctx, columns, places)
	if err != nil {
		return err
	}
	return emit(sorted)
}

func (s *Sorter) spill(fill func(emit func([]arrow.Array) error) error) error {
	file, err := os.CreateTemp(s.scratch, "rows-*")
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriter(file)
	var writer *ipc.Writer
	pieces := Batcher{MaxBytes: s.pending.MaxBytes / mergeWidth, Emit: func(columns []arrow.Array) error {
		fields := make([]arrow.Field, len(columns))
		for i, column := range columns {
			fields[i] = arrow.Field{Type: column.DataType(), Nullable: true}
		}
		schema := arrow.NewSchema(fields, nil)
		if writer == nil {
			writer = ipc.NewWriter(buffered, ipc.WithSchema(schema))
		}
		return writer.Write(array.NewRecordBatch(schema, columns, int64(columns[0].Len())))
	}}
	if err := fill(pieces.Add); err != nil {
		return err
	}
	if err := pieces.Flush(); err != nil {
		return err
	}
	s.runs = append(s.runs, file.Name())
	return errors.Join(writer.Close(), buffered.Flush(), file.Close())
}

type cursor struct {
	reader *ipc.Reader
	// rows are those of the current piece that have not been emitted, or nil at the end.
	rows []arrow.Array
}

func (c *cursor) advance() error {
	if c.rows = nil; c.reader.Next() {
		c.rows = Slice(c.reader.RecordBatch().Columns(), 0, int(c.reader.RecordBatch().NumRows()))
	}
	return c.reader.Err()
}

func (c *cursor) lastKey() []byte { return sortKeys(c.rows).Value(c.rows[0].Len() - 1) }

// merge works in rounds. No row that is still unread can come before the least
// of the pieces' last keys, so all rows up to that one are sorted and emitted.
func merge(ctx context.Context, runs []string, emit func([]arrow.Array) error) error {
	var cursors []*cursor
	for _, path := range runs {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer os.Remove(path)
		defer file.Close()
		c, err := newCursor(file)
		if err != nil {
			return err
		}
		cursors = append(cursors, c)
	}
	round := Batcher{MaxBytes: math.MaxInt, unbroken: true, Emit: func(columns []arrow.Array) error { return sortInto(ctx, columns, emit) }}
	for len(cursors) > 0 {
		limit := slices.MinFunc(cursors, func(a, b *cursor) int { return bytes.Compare(a.lastKey(), b.lastKey()) }).lastKey()
		for _, c := range cursors {
			if err := c.moveUpTo(limit, &round); err != nil {
				return err
			}
		}
		if err := cmp.Or(ctx.Err(), round.Flush()); err != nil {
			return err
		}
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.rows == nil })
	}
	return nil
}

func newCursor(file io.Reader) (*cursor, error) {
	reader, err := ipc.NewReader(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	c := &cursor{reader: reader}
	return c, c.advance()
}

func (c *cursor) moveUpTo(limit []byte, into *Batcher) error {
	keys := sortKeys(c.rows)
	end := sort.Search(keys.Len(), func(row int) bool { return bytes.Compare(keys.Value(row), limit) > 0 })
	if end == 0 {
		return nil
	}
	if err := into.Add(Slice(c.rows, 0, end)); err != nil {
		return err
	}
	if end == keys.Len() {
		return c.advance()
	}
	c.rows = Slice(c.rows, end, keys.Len())
	return nil
}
