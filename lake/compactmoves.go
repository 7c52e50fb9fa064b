package lake

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
)

// moves records, in scratch files, where a compaction's rows came from and went.
// A row's place has its file's number in the high half and its position in the low.
type moves struct {
	identity *cdc.Schema
	// keyPlaces says where among the columns those of the key are.
	keyPlaces []int
	sources   []string
	// originsPath holds the old place of each new row, in order, in this machine's byte order.
	originsPath string
	origins     *os.File
	sorter      *keys.Spiller
	// keys holds the new place of each key, once the moves are finished.
	keys keys.Run
}

func newMoves(scratch string, identity *cdc.Schema, columns []cdc.Column) *moves {
	m := &moves{identity: identity, originsPath: filepath.Join(scratch, "origins"), sorter: keys.NewSpiller(scratch, runRows)}
	for _, id := range keys.Columns(identity) {
		m.keyPlaces = append(m.keyPlaces, slices.Index(idsOf(columns), id))
	}
	return m
}

// addSource returns the place of a file's first row.
func (m *moves) addSource(location string) int64 {
	m.sources = append(m.sources, location)
	return int64(len(m.sources)-1) << 32
}

// add takes rows that are written from a place on, with their old places as the last column.
func (m *moves) add(columns []arrow.Array, first uint64) (err error) {
	if m.identity.AppendOnly {
		return nil
	}
	if m.origins == nil {
		if m.origins, err = os.Create(m.originsPath); err != nil {
			return err
		}
	}
	origins, _ := columns[len(columns)-1].(*array.Int64)
	if _, err := m.origins.Write(arrow.GetBytes(origins.Values())); err != nil {
		return err
	}
	key := make([]arrow.Array, len(m.keyPlaces))
	for i, place := range m.keyPlaces {
		key[i] = columns[place]
	}
	encoder, err := keys.NewEncoder(m.identity, key)
	for row := 0; row < origins.Len() && err == nil; row++ {
		err = m.sorter.Add(encoder, row, first+uint64(row))
	}
	return err
}

func (m *moves) finish() (err error) {
	if m.keys, err = m.sorter.Merged(); err == nil && m.origins != nil {
		err = m.origins.Close()
	}
	return err
}

func (m *moves) close() {
	m.sorter = nil
	if m.origins != nil {
		_ = m.origins.Close() // An error that matters came from finish.
	}
}

// follow returns where some rows of the old files are in the new ones.
func (m *moves) follow(rows positions, to []iceberg.DataFile) (positions, error) {
	moved := positions{}
	if rows.count() == 0 {
		return moved, nil
	}
	wanted := make([]*roaring.Bitmap, len(m.sources))
	for i, location := range m.sources {
		wanted[i] = rows[location]
	}
	file, err := os.Open(m.originsPath)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	origins := bufio.NewReaderSize(file, 256<<10)
	var encoded [8]byte
	for _, target := range to {
		for position := range uint32(target.Count()) {
			if _, err := io.ReadFull(origins, encoded[:]); err != nil {
				return nil, err
			}
			if origin := binary.NativeEndian.Uint64(encoded[:]); wanted[origin>>32] != nil && wanted[origin>>32].Contains(uint32(origin)) {
				moved.of(target.FilePath()).Add(position)
			}
		}
	}
	if moved.count() != rows.count() {
		return nil, errors.New("a compaction has lost track of rows that were deleted while it ran")
	}
	return moved, nil
}
