package columnar

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// span is the rows from first up to end.
type span struct{ first, end int }

// Drop removes the deleted rows from a batch that begins at position first of its file.
//
// It closes the gaps within the columns' own buffers, since a copy costs a fifth as much
// as decoding them did. So nothing else may use those, as is so when a reader has just made them.
func Drop(ctx context.Context, rows int, columns []arrow.Array, deleted *roaring.Bitmap, first uint32) (kept int, left []arrow.Array, err error) {
	spans, kept := liveSpans(rows, deleted, first)
	if kept == rows {
		return rows, columns, nil
	}
	left = make([]arrow.Array, len(columns))
	if kept == 0 {
		return 0, left, nil
	}
	var others []arrow.Array
	for i, column := range columns {
		if column == nil {
			continue
		}
		if left[i] = closeGaps(column, spans, kept); left[i] == nil {
			others = append(others, column)
		}
	}
	if len(others) == 0 {
		return kept, left, nil
	}
	if others, err = Take(ctx, others, placesOf(spans, kept)); err != nil {
		return 0, nil, err
	}
	for i := range left {
		if left[i] == nil && columns[i] != nil {
			left[i], others = others[0], others[1:]
		}
	}
	return kept, left, nil
}

func liveSpans(rows int, deleted *roaring.Bitmap, first uint32) (spans []span, kept int) {
	next, gaps := 0, deleted.Iterator()
	for gaps.AdvanceIfNeeded(first); next < rows; {
		gap := rows
		if gaps.HasNext() {
			gap = min(int(gaps.Next()-first), rows)
		}
		if gap > next {
			spans, kept = append(spans, span{next, gap}), kept+gap-next
		}
		next = gap + 1
	}
	return spans, kept
}

func placesOf(spans []span, kept int) []int32 {
	places := make([]int32, 0, kept)
	for _, s := range spans {
		for row := s.first; row < s.end; row++ {
			places = append(places, int32(row))
		}
	}
	return places
}

// closeGaps returns nil for a column that it has to leave alone.
func closeGaps(column arrow.Array, spans []span, kept int) arrow.Array {
	data := column.Data()
	if column.NullN() == column.Len() {
		return array.NewSlice(column, 0, int64(kept)) // Its buffers may be one and the same.
	}
	if data.Offset() != 0 {
		return nil
	}
	switch id := column.DataType().ID(); {
	case id == arrow.STRING || id == arrow.BINARY:
		closeTextGaps(arrow.GetData[int32](data.Buffers()[1].Bytes()), data.Buffers()[2], spans)
	case id != arrow.BOOL && arrow.IsPrimitive(id) || id == arrow.DECIMAL128:
		values, width, to := data.Buffers()[1].Bytes(), column.DataType().Layout().Buffers[1].ByteWidth, 0
		for _, s := range spans {
			to += copy(values[to:], values[s.first*width:s.end*width])
		}
	default:
		return nil
	}
	valid, nulls := validityOf(column, spans, kept)
	return array.MakeFromData(array.NewData(column.DataType(), kept, append([]*memory.Buffer{valid}, data.Buffers()[1:]...), nil, nulls, 0))
}

func closeTextGaps(offsets []int32, content *memory.Buffer, spans []span) {
	var values []byte
	if content != nil {
		values = content.Bytes()
	}
	row, to := 0, int32(0)
	for _, s := range spans {
		from, end := offsets[s.first], offsets[s.end]
		copy(values[to:], values[from:end])
		for _, offset := range offsets[s.first:s.end] {
			offsets[row] = offset - from + to
			row++
		}
		to += end - from
	}
	offsets[row] = to
}

func validityOf(column arrow.Array, spans []span, kept int) (_ *memory.Buffer, nulls int) {
	if column.NullN() == 0 {
		return nil, 0
	}
	old, valid, to := column.NullBitmapBytes(), make([]byte, bitutil.BytesForBits(int64(kept))), 0
	for _, s := range spans {
		for row := s.first; row < s.end; row, to = row+1, to+1 {
			if bitutil.BitIsSet(old, row) {
				bitutil.SetBit(valid, to)
			} else {
				nulls++
			}
		}
	}
	return memory.NewBufferBytes(valid), nulls
}
