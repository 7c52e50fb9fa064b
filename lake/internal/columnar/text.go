package columnar

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// text is a string or binary array with 32-bit offsets.
type text interface {
	arrow.Array
	ValueOffsets() []int32
	ValueBytes() []byte
}

// takeText copies consecutive rows in one piece. Arrow's kernel appends them one
// by one, which costs half as much as decoding them did.
func takeText(from text, places []int32) arrow.Array {
	old, content := from.ValueOffsets(), from.ValueBytes()
	offsets := make([]int32, len(places)+1)
	for i, place := range places {
		offsets[i+1] = offsets[i] + old[place+1] - old[place]
	}
	values := make([]byte, offsets[len(places)])
	for first, end := 0, 1; first < len(places); first, end = end, end+1 {
		for end < len(places) && places[end] == places[end-1]+1 {
			end++
		}
		copy(values[offsets[first]:offsets[end]], content[old[places[first]]-old[0]:])
	}
	buffers, nulls := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(values)}, 0
	if from.NullN() > 0 {
		valid := make([]byte, bitutil.BytesForBits(int64(len(places))))
		for i, place := range places {
			if from.IsValid(int(place)) {
				bitutil.SetBit(valid, i)
			} else {
				nulls++
			}
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	return array.MakeFromData(array.NewData(from.DataType(), len(places), buffers, nil, nulls, 0))
}
