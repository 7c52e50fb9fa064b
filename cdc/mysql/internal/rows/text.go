package rows

import (
	"fmt"
	"math"
	"strconv"
)

// readText decodes a row of the text protocol: each cell after its length, or a
// mark for null.
func (im *images) readText(l *Layout, packet []byte) error {
	for i := range l.columns {
		c := &l.columns[i]
		var text []byte
		if len(packet) > 0 && packet[0] < nullMark && int(packet[0]) < len(packet) {
			end := 1 + int(packet[0])
			text, packet = packet[1:end], packet[end:]
		} else {
			var null, ok bool
			if text, packet, null, ok = cutText(packet); !ok {
				return errCutShort
			} else if null {
				im.putNull(c)
				continue
			}
		}
		if !im.putTextCell(c, text) {
			return c.impossibleValue()
		}
	}
	for _, i := range l.numbered {
		c := &l.columns[i]
		text, rest, null, ok := cutText(packet)
		n, isNumber := textInteger(text)
		// A null cell has filled its companion already.
		filled := len(im.vectors[c.companion].narrow) > im.rows+1
		if !ok || null != filled || !null && !isNumber {
			return c.impossibleValue()
		}
		if packet = rest; !null {
			im.putLabelNumber(c, uint64(n))
		}
	}
	if len(packet) > 0 {
		return fmt.Errorf("%w: a row has more cells than were selected", ErrCorrupt)
	}
	im.rows++
	return nil
}

const nullMark = 251

func cutText(packet []byte) (text, rest []byte, null, ok bool) {
	if len(packet) > 0 && packet[0] == nullMark {
		return nil, packet[1:], true, true
	}
	r := reader{data: packet}
	text = r.counted()
	return text, r.data, false, !r.failed
}

func (im *images) putTextCell(c *column, text []byte) bool {
	v := &im.vectors[c.field]
	switch c.class {
	case classInteger, classYear:
		n, ok := textInteger(text)
		v.putInteger(n)
		return ok && c.holds(n, text[0] == '-')
	case classBit:
		return v.putBits(text, c.def.Length)
	case classFloat, classDouble:
		f, err := strconv.ParseFloat(string(text), 64)
		if c.class == classFloat {
			v.putInteger(int64(math.Float32bits(float32(f))))
		} else {
			v.putInteger(int64(math.Float64bits(f)))
		}
		return err == nil
	case classDecimal:
		return im.putTextDecimal(c, text)
	case classDate, classDateTime, classTimestamp:
		m, ok := textMoment(text)
		return ok && im.putMoment(c, m)
	case classTime:
		return v.putTextTime(text)
	case classText, classJSON:
		im.putText(c, text)
	case classEnum, classSet:
		data, _ := c.charset.Append(v.data, text)
		im.endString(v, data)
	case classAddress:
		im.endString(v, append(v.data, text...))
		return addressPattern.Match(text)
	case classBytes:
		im.putBytes(c, text)
	case classSpatial:
		im.putSpatial(c, text)
	}
	return true
}

// holds reports whether a number fits the column's field. It may not if the
// table was altered since the definition was read.
func (c *column) holds(n int64, negative bool) bool {
	if c.storage == store128 {
		return !negative
	}
	return negative == (n < 0) && (c.storage == store64 || n == int64(int32(n)))
}

// textInteger returns the bits of a signed or unsigned number.
func textInteger(text []byte) (int64, bool) {
	const safeDigits = 18
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	n, ok := digits(text)
	if len(text) > safeDigits && ok {
		var err error
		n, err = strconv.ParseUint(string(text), 10, 64)
		ok = err == nil
	}
	if negative {
		n = -n
	}
	return int64(n), ok && len(text) > 0
}

// digits reads a number without checking for overflow.
func digits(text []byte) (n uint64, ok bool) {
	for _, b := range text {
		if b -= '0'; b > 9 {
			return 0, false
		}
		n = n*10 + uint64(b)
	}
	return n, true
}
