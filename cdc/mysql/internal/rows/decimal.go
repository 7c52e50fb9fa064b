package rows

import (
	"bytes"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc/mysql/internal/jsonb"
)

// A magnitude is an unsigned number of 128 bits.
type magnitude struct{ high, low uint64 }

func (m magnitude) timesPlus(factor, term uint64) magnitude {
	high, low := bits.Mul64(m.low, factor)
	low, carry := bits.Add64(low, term, 0)
	return magnitude{m.high*factor + high + carry, low}
}

func (v *vector) putDecimal(m magnitude, negative bool) {
	if negative {
		var borrow uint64
		m.low, borrow = bits.Sub64(0, m.low, 0)
		m.high = -m.high - borrow
	}
	v.decimals = append(v.decimals, decimal128.New(int64(m.high), m.low))
}

// putBinaryDecimal reads the format that package jsonb describes.
func (im *images) putBinaryDecimal(c *column, data []byte) bool {
	v := &im.vectors[c.field]
	if v.storage == storeBytes {
		text, err := jsonb.AppendDecimal(v.data, data, c.def.Length, c.def.Scale)
		im.endString(v, text)
		return err == nil
	}
	negative := data[0] < 0x80
	var flip byte
	if negative {
		flip = 0xFF
	}
	var m magnitude
	first := byte(0x80)
	for i := range c.groups {
		group := &c.groups[i]
		var n uint64
		for _, b := range data[:group.Bytes] {
			n, first = n<<8|uint64(b^flip^first), 0
		}
		if n >= group.Limit {
			return false
		}
		m, data = m.timesPlus(group.Limit, n), data[group.Bytes:]
	}
	v.putDecimal(m, negative)
	return true
}

// putTextDecimal reads digits with exactly the column's scale, and perhaps ZEROFILL.
func (im *images) putTextDecimal(c *column, text []byte) bool {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction := text, text[:0]
	if scale := c.def.Scale; scale > 0 {
		point := len(text) - scale - 1
		if point < 0 || text[point] != '.' {
			return false
		}
		whole, fraction = text[:point], text[point+1:]
	}
	for len(whole) > 0 && whole[0] == '0' {
		whole = whole[1:]
	}
	if len(text) == 0 || len(whole)+len(fraction) > c.def.Length {
		return false
	}
	var m magnitude
	for _, part := range [...][]byte{whole, fraction} {
		for _, b := range part {
			if b -= '0'; b > 9 {
				return false
			}
			m = m.timesPlus(10, uint64(b))
		}
	}
	v := &im.vectors[c.field]
	if v.storage == store128 {
		v.putDecimal(m, negative)
		return true
	}
	zero := len(whole) == 0 && len(bytes.TrimLeft(fraction, "0")) == 0
	im.endString(v, jsonb.AppendDigits(v.data, negative && !zero, whole, fraction))
	return true
}
