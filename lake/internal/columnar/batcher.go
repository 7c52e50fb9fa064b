package columnar

import (
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// maxPieces bounds what the headers of many tiny arrays add to a batch's values.
const maxPieces = 1 << 15

// Batcher regroups rows into batches of at most MaxBytes, or of one row that is
// larger. A batch shares no memory with what was added.
type Batcher struct {
	MaxBytes int
	Emit     func(columns []arrow.Array) error

	// unbroken lifts maxPieces.
	unbroken bool
	// pieces holds each column's part of the next batch.
	pieces [][]arrow.Array
	bytes  int
}

// Add takes at least one column, none nil, of the same types each time.
func (b *Batcher) Add(columns []arrow.Array) error {
	for first, rows := 0, columns[0].Len(); first < rows; {
		fitting := sort.Search(rows-first, func(n int) bool { return b.bytes+Bytes(columns, first, first+n+1) > b.MaxBytes })
		if b.pieces == nil {
			b.pieces, fitting = make([][]arrow.Array, len(columns)), max(fitting, 1)
		}
		end := first + fitting
		for i := 0; i < len(columns) && fitting > 0; i++ {
			b.pieces[i] = append(b.pieces[i], array.NewSlice(columns[i], int64(first), int64(end)))
		}
		b.bytes += Bytes(columns, first, end)
		if first = end; first < rows || !b.unbroken && len(columns)*len(b.pieces[0]) > maxPieces {
			if err := b.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush emits the rows that wait, if any do.
func (b *Batcher) Flush() (err error) {
	if b.pieces == nil {
		return nil
	}
	columns := make([]arrow.Array, len(b.pieces))
	for i, pieces := range b.pieces {
		if columns[i], err = array.Concatenate(pieces, memory.NewGoAllocator()); err != nil {
			return err
		}
	}
	b.pieces, b.bytes = nil, 0
	return b.Emit(columns)
}
