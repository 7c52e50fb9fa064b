package rows

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// A storage says which slices of a vector hold its values.
type storage uint8

const (
	store32      storage = iota // narrow; a float by its bits
	store64                     // wide; a double by its bits
	store128                    // decimals
	storeBoolean                // data, a byte each
	storeBytes                  // data, with offsets in narrow
)

func storageOf(kind cdc.Kind) storage {
	switch kind {
	case cdc.Int, cdc.Float, cdc.Date:
		return store32
	case cdc.Decimal:
		return store128
	case cdc.Boolean:
		return storeBoolean
	case cdc.String, cdc.Binary:
		return storeBytes
	}
	return store64
}

func (s storage) bytes() int { return [...]int{4, 8, 16, 1, 4}[s] }

// A vector is an array under construction. Unlike Arrow's builders it costs
// nothing for a value that is not null, and can be cut back.
type vector struct {
	storage  storage
	narrow   []int32
	wide     []int64
	decimals []decimal128.Num
	data     []byte
	// nulls lists rows in order.
	nulls []int32
	// lastBytes is the size of data in the batch before.
	lastBytes int
}

// reserve starts a batch with room for a little more than the one before held.
func (v *vector) reserve(lastRows int) {
	const maxRows, maxBytes = 1 << 18, 4 << 20
	rows := min(lastRows+lastRows/8+1, maxRows)
	switch v.storage {
	case store32:
		v.narrow = make([]int32, 0, rows)
	case store64:
		v.wide = make([]int64, 0, rows)
	case store128:
		v.decimals = make([]decimal128.Num, 0, rows)
	case storeBoolean:
		v.data = make([]byte, 0, rows)
	case storeBytes:
		v.narrow = make([]int32, 1, rows+1)
		v.data = make([]byte, 0, min(v.lastBytes+v.lastBytes/8, maxBytes))
	}
}

// putInteger takes the bits of a whole number, which is unsigned in a decimal.
func (v *vector) putInteger(n int64) {
	switch v.storage {
	case store32:
		v.narrow = append(v.narrow, int32(n))
	case store64:
		v.wide = append(v.wide, n)
	case store128:
		v.decimals = append(v.decimals, decimal128.FromU64(uint64(n)))
	case storeBoolean:
		v.data = append(v.data, byte(n))
	case storeBytes:
		v.narrow = append(v.narrow, int32(len(v.data)))
	}
}

func (v *vector) putNull(row int) {
	v.nulls = append(v.nulls, int32(row))
	v.putInteger(0)
}

func (v *vector) truncate(rows int) {
	kept, _ := slices.BinarySearch(v.nulls, int32(rows))
	v.nulls = v.nulls[:kept]
	switch v.storage {
	case store32:
		v.narrow = v.narrow[:rows]
	case store64:
		v.wide = v.wide[:rows]
	case store128:
		v.decimals = v.decimals[:rows]
	case storeBoolean:
		v.data = v.data[:rows]
	case storeBytes:
		v.narrow, v.data = v.narrow[:rows+1], v.data[:v.narrow[rows]]
	}
}

// take hands the vector's memory over to an array.
func (v *vector) take(dataType arrow.DataType, rows int) arrow.Array {
	buffers := make([]*memory.Buffer, 1, 3)
	add := func(data []byte) { buffers = append(buffers, memory.NewBufferBytes(data)) }
	if len(v.nulls) > 0 {
		valid := bytes.Repeat([]byte{0xFF}, bitmapBytes(rows))
		for _, row := range v.nulls {
			bitutil.ClearBit(valid, int(row))
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	switch v.storage {
	case store32:
		add(arrow.GetBytes(v.narrow))
	case store64:
		add(arrow.GetBytes(v.wide))
	case store128:
		add(arrow.GetBytes(v.decimals))
	case storeBoolean:
		packed := make([]byte, bitmapBytes(rows))
		for row, b := range v.data {
			bitutil.SetBitTo(packed, row, b != 0)
		}
		add(packed)
	case storeBytes:
		add(arrow.GetBytes(v.narrow))
		add(v.data)
	}
	built := array.MakeFromData(array.NewData(dataType, rows, buffers, nil, len(v.nulls), 0))
	*v = vector{storage: v.storage, lastBytes: len(v.data)}
	return built
}
