package keys

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// Entry says that a row with a key came or went.
type Entry struct {
	Key []byte
	// Remove says that Row is a before image. Otherwise it is an after image.
	Remove bool
	Row    uint64
}

// Sorter gathers entries in memory and writes them as a run.
type Sorter struct {
	arena []byte
	items []item
}

type item struct {
	// head holds the key's first bytes, which decide most comparisons.
	head       uint64
	start, end uint32
	// row is shifted left by one, above the bit that says "remove".
	row uint64
}

func (s *Sorter) add(encoder *Encoder, row int, place uint64, remove bool) {
	if place <<= 1; remove {
		place |= 1
	}
	start := len(s.arena)
	s.arena = encoder.Append(s.arena, row)
	var head [8]byte
	copy(head[:], s.arena[start:])
	s.items = append(s.items, item{binary.BigEndian.Uint64(head[:]), uint32(start), uint32(len(s.arena)), place})
}

// AddBatch appends a batch's entries in the order of its changes.
func (s *Sorter) AddBatch(batch *cdc.Batch) error {
	after, err := imageEncoder(batch.Schema, batch.After)
	if err != nil {
		return err
	}
	before, err := imageEncoder(batch.Schema, batch.Before)
	if err != nil {
		return err
	}
	s.items = slices.Grow(s.items, batch.After.Len()+batch.Before.Len())
	next := 0
	for row, retraction := range batch.Retractions {
		for ; next < int(retraction.At); next++ {
			s.add(after, next, uint64(next), false)
		}
		s.add(before, row, uint64(row), true)
		if !retraction.Update {
			continue
		}
		s.add(after, next, uint64(next), false)
		next++
		// A row replaces the one with its key anyway.
		if last := len(s.items) - 1; SharingOf(batch.Schema) == Unique && bytes.Equal(s.key(s.items[last-1]), s.key(s.items[last])) {
			s.items = slices.Delete(s.items, last-1, last)
		}
	}
	for ; next < batch.After.Len(); next++ {
		s.add(after, next, uint64(next), false)
	}
	return nil
}

func imageEncoder(schema *cdc.Schema, images cdc.Images) (*Encoder, error) {
	var columns []arrow.Array
	if images.Len() > 0 {
		for _, id := range Columns(schema) {
			columns = append(columns, images.Columns[schema.Index(id)])
		}
	}
	return NewEncoder(schema, columns)
}

func (s *Sorter) key(it item) []byte { return s.arena[it.start:it.end] }

// WriteRun writes the entries by key, and those of one key in the order they were added.
func (s *Sorter) WriteRun(to io.Writer) error {
	slices.SortFunc(s.items, func(a, b item) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(bytes.Compare(s.key(a), s.key(b)), cmp.Compare(a.start, b.start))
	})
	run := NewWriter(to)
	for _, it := range s.items {
		if err := run.Add(Entry{s.key(it), it.row&1 == 1, it.row >> 1}); err != nil {
			return err
		}
	}
	return run.Close()
}
