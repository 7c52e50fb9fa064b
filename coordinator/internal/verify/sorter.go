package verify

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/weir/weir/cdc"
)

const (
	runBytes = 32 << 20
	// fanIn runs of one size are merged into one, which bounds the open files.
	fanIn       = 64
	bufferBytes = 64 << 10
	// spanBytes is what a record costs in memory beside its own bytes.
	spanBytes = 24
)

// sorter orders any number of records by key, in bounded memory.
type sorter struct {
	folder   string
	runBytes int
	arena    []byte
	spans    []span
	runs     []run
}

// span places a record's key and value in the arena.
type span struct{ start, middle, end int }

type run struct {
	file   *os.File
	merges int
}

type visitor func(key, value []byte) error

// scratchFile has no name, so that it leaves nothing behind however the process ends.
func scratchFile(folder string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, noScratch(err)
	}
	file, err := os.CreateTemp(folder, "verify-")
	if err != nil {
		return nil, noScratch(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(noScratch(err), file.Close())
	}
	return file, nil
}

func noScratch(err error) error {
	if err == nil {
		return nil
	}
	return &cdc.Problem{Cause: fmt.Sprintf("rows cannot be set aside for comparing: %v", err), Remedy: "make data_dir writable, with room for two copies of the table", Err: err}
}

func fromStart(file *os.File) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), bufferBytes)
}

func (s *sorter) add(ctx context.Context, key, value []byte) error {
	start := len(s.arena)
	s.arena = append(append(s.arena, key...), value...)
	if s.spans = append(s.spans, span{start, start + len(key), len(s.arena)}); len(s.arena)+spanBytes*len(s.spans) < s.runBytes {
		return nil
	}
	if err := s.spill(ctx, 0, 0); err != nil {
		return err
	}
	for n := len(s.runs); n >= fanIn && s.runs[n-fanIn].merges == s.runs[n-1].merges; n = len(s.runs) {
		if err := s.spill(ctx, fanIn, s.runs[n-1].merges+1); err != nil {
			return err
		}
	}
	return nil
}

// spill makes one run of what is in memory and the last few runs.
func (s *sorter) spill(ctx context.Context, few, merges int) error {
	file, err := scratchFile(s.folder)
	if err != nil {
		return err
	}
	out, kept := bufio.NewWriterSize(file, bufferBytes), len(s.runs)-few
	var record []byte
	err = s.merge(ctx, s.runs[kept:], func(key, value []byte) error {
		record = binary.AppendUvarint(binary.AppendUvarint(record[:0], uint64(len(key))), uint64(len(value)))
		record = append(append(record, key...), value...)
		_, err := out.Write(record)
		return noScratch(err)
	})
	closeRuns(s.runs[kept:])
	s.runs, s.arena, s.spans = append(s.runs[:kept], run{file, merges}), s.arena[:0], s.spans[:0]
	if err != nil {
		return err
	}
	return noScratch(out.Flush())
}

// each visits all records so far in order. Their bytes are valid during the call.
func (s *sorter) each(ctx context.Context, visit visitor) error { return s.merge(ctx, s.runs, visit) }

func (s *sorter) merge(ctx context.Context, runs []run, visit visitor) error {
	slices.SortFunc(s.spans, func(a, b span) int { return bytes.Compare(s.arena[a.start:a.middle], s.arena[b.start:b.middle]) })
	all := []*cursor{s.inMemory()}
	for _, r := range runs {
		all = append(all, inFile(r.file))
	}
	var open cursors
	for _, c := range all {
		if err := c.next(); err == nil {
			heap.Push(&open, c)
		} else if !errors.Is(err, io.EOF) {
			return noScratch(err)
		}
	}
	for len(open) > 0 && ctx.Err() == nil {
		if err := visit(open[0].key, open[0].value); err != nil {
			return err
		}
		switch err := open[0].next(); {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		default:
			return noScratch(err)
		}
	}
	return ctx.Err()
}

func (s *sorter) close() { closeRuns(s.runs) }

func closeRuns(runs []run) {
	for _, r := range runs {
		_ = r.file.Close() // Nothing in it is needed.
	}
}

type cursor struct {
	key, value []byte
	next       func() error
}

func (s *sorter) inMemory() *cursor {
	c, left := &cursor{}, s.spans
	c.next = func() error {
		if len(left) == 0 {
			return io.EOF
		}
		c.key, c.value, left = s.arena[left[0].start:left[0].middle], s.arena[left[0].middle:left[0].end], left[1:]
		return nil
	}
	return c
}

func inFile(file *os.File) *cursor {
	c, in := &cursor{}, fromStart(file)
	var record []byte
	c.next = func() error {
		keySize, err := binary.ReadUvarint(in)
		if err != nil {
			return err
		}
		valueSize, err := binary.ReadUvarint(in)
		if size := int(keySize + valueSize); err == nil {
			record = slices.Grow(record[:0], size)[:size]
			c.key, c.value = record[:keySize], record[keySize:]
			_, err = io.ReadFull(in, record)
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	return c
}

// cursors implements [heap.Interface].
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return bytes.Compare(h[i].key, h[j].key) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
