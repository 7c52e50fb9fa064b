package shape

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// layout says how a column's values lie in its buffers.
type layout uint8

const (
	// waiting is for a field without a type, which has only nulls.
	waiting layout = iota
	fixed
	varying
	members
	elements
)

// column gathers a field's values. Unlike Arrow's builders, it can take back those of a record that turns out bad.
// It is for the field's type as that was when it was made.
type column struct {
	field  *field
	layout layout
	// width is the bytes of a fixed value. A boolean has one until the end.
	width int
	// These say that the two most common sorts of value can be stored as they come.
	plainLong, plainString bool
	// arrowType is nil unless the field was solid.
	arrowType arrow.DataType

	rows    int
	nulls   []int32
	data    []byte
	offsets []int32
	// lastRows and lastBytes are the size of the last array, which the next will likely have too.
	lastRows, lastBytes int

	children []*column
	// These are a struct's fingerprint: the order that its members last came in. While that
	// repeats, finding a member costs one comparison.
	source      string
	first, next *column
	byName      map[string]*column
}

var widths = map[cdc.Kind]int{
	cdc.Boolean: 1, cdc.Int: 4, cdc.Float: 4, cdc.Date: 4, cdc.Long: 8, cdc.Double: 8, cdc.Timestamp: 8, cdc.TimestampTZ: 8, cdc.Decimal: 16,
}

func newColumn(f *field) *column {
	c := &column{field: f, source: f.Source, width: widths[f.Kind]}
	c.plainLong, c.plainString = f.Kind == cdc.Long, f.Kind == cdc.String && f.cover <= cdc.Hashed && !f.withheld
	if f.solid() {
		c.arrowType = f.columnType().Arrow()
	}
	switch {
	case f.Kind == cdc.Struct:
		c.layout, c.byName = members, map[string]*column{}
	case f.nested():
		c.layout = elements
	case c.width > 0:
		c.layout = fixed
	case f.Kind != "":
		c.layout = varying
	}
	for _, inner := range f.Fields {
		child := newColumn(inner)
		if c.children = append(c.children, child); c.layout == members && !inner.Retired {
			for _, name := range append([]string{inner.Source}, inner.Aliases...) {
				c.byName[name] = child
			}
		}
	}
	return c
}

// reserve comes before the first row of an array.
func (c *column) reserve(asLast bool) {
	if !asLast {
		c.lastRows, c.lastBytes = 0, 0
	}
	if c.layout == fixed || c.layout == varying {
		c.data = make([]byte, 0, c.lastBytes+c.lastBytes/8+16)
	}
	if c.layout == varying || c.layout == elements {
		c.offsets = make([]int32, 1, c.lastRows+c.lastRows/8+4)
	}
	for _, child := range c.children {
		child.reserve(asLast)
	}
}

func (c *column) addText(text string) {
	c.data = append(c.data, text...)
	c.offsets = append(c.offsets, int32(len(c.data)))
	c.rows++
}

func (c *column) add(v *scalar) {
	switch c.width {
	case 0:
		c.addText(v.text)
		return
	case 1:
		c.data = append(c.data, byte(v.word))
	case 4:
		c.data = binary.LittleEndian.AppendUint32(c.data, uint32(v.word))
	case 8:
		c.data = binary.LittleEndian.AppendUint64(c.data, uint64(v.word))
	default:
		c.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.data, v.wide.LowBits()), uint64(v.wide.HighBits()))
	}
	c.rows++
}

// addNull returns how many values that took, here and below.
func (c *column) addNull() int {
	count := 1
	c.nulls = append(c.nulls, int32(c.rows))
	c.rows++
	switch c.layout {
	case fixed:
		c.data = append(c.data, make([]byte, c.width)...)
	case varying, elements:
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
	case members:
		for _, child := range c.children {
			count += child.addNull()
		}
	case waiting:
	}
	return count
}

// truncate takes back all from a row on, whole or not.
func (c *column) truncate(rows int) {
	kept, _ := slices.BinarySearch(c.nulls, int32(rows))
	c.rows, c.nulls = rows, c.nulls[:kept]
	switch c.layout {
	case fixed:
		c.data = c.data[:rows*c.width]
	case varying:
		c.offsets, c.data = c.offsets[:rows+1], c.data[:c.offsets[rows]]
	case elements:
		c.offsets, rows = c.offsets[:rows+1], int(c.offsets[rows])
	case members, waiting:
	}
	for _, child := range c.children {
		child.truncate(rows)
	}
}

// finish hands the buffers over to an array, which is nil unless the field was solid.
func (c *column) finish() (data arrow.ArrayData) {
	var children []arrow.ArrayData
	for _, child := range c.children {
		if made := child.finish(); made != nil {
			children = append(children, made)
		}
	}
	if c.arrowType != nil {
		if entries, ok := c.arrowType.(*arrow.MapType); ok {
			children = []arrow.ArrayData{array.NewData(entries.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)}
		}
		data = array.NewData(c.arrowType, c.rows, c.buffers(), children, len(c.nulls), 0)
	}
	c.lastRows, c.lastBytes = c.rows, len(c.data)
	c.rows, c.nulls, c.data, c.offsets = 0, nil, nil, nil
	return data
}

func (c *column) buffers() []*memory.Buffer {
	buffers := []*memory.Buffer{nil}
	if len(c.nulls) > 0 {
		valid := make([]byte, (c.rows+7)/8)
		bitutil.SetBitsTo(valid, 0, int64(c.rows), true)
		for _, row := range c.nulls {
			bitutil.ClearBit(valid, int(row))
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if c.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets)))
	}
	if c.width == 1 {
		bits := make([]byte, (c.rows+7)/8)
		for row, truth := range c.data {
			bits[row/8] |= truth << (row % 8)
		}
		return append(buffers, memory.NewBufferBytes(bits))
	}
	if c.data != nil {
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	return buffers
}
