package rows

import "github.com/weir/weir/cdc/mysql/internal/jsonb"

// A wireType is a column's type in a table map.
type wireType byte

const (
	wireTiny          wireType = 1
	wireShort         wireType = 2
	wireLong          wireType = 3
	wireFloat         wireType = 4
	wireDouble        wireType = 5
	wireOldTimestamp  wireType = 7
	wireLongLong      wireType = 8
	wireInt24         wireType = 9
	wireDate          wireType = 10
	wireOldTime       wireType = 11
	wireOldDateTime   wireType = 12
	wireYear          wireType = 13
	wireNewDate       wireType = 14
	wireVarchar       wireType = 15
	wireBit           wireType = 16
	wireTimestamp     wireType = 17
	wireDateTime      wireType = 18
	wireTime          wireType = 19
	wireArray         wireType = 20
	wirePackedBlob    wireType = 140
	wirePackedVarchar wireType = 141
	wireVector        wireType = 242
	wireEarlyArray    wireType = 244
	wireJSON          wireType = 245
	wireDecimal       wireType = 246
	wireEnum          wireType = 247
	wireSet           wireType = 248
	wireBlob          wireType = 252
	wireChar          wireType = 254
	wireSpatial       wireType = 255
)

// modern returns the type that replaced a format of before MySQL 5.6.
func (w wireType) modern() wireType {
	switch w {
	case wireOldTimestamp:
		return wireTimestamp
	case wireOldDateTime:
		return wireDateTime
	case wireOldTime:
		return wireTime
	}
	return w
}

// An encoding says how the cells of a column lie in a row image.
type encoding struct {
	wire wireType
	// size is that of the cell or, if counted, of the length before it.
	size    int
	counted bool
	// length is the most bytes of a char or varchar, the bits of a bit, or the
	// precision of a decimal.
	length int
	scale  int
	// compressed marks a MariaDB column whose cells start with a header.
	compressed bool
}

// readEncoding consumes a column's metadata. It reports whether the type is known and sound.
func readEncoding(wire wireType, meta *reader) (e encoding, ok bool) {
	e.wire, ok = wire, true
	switch wire {
	case wireTiny, wireYear:
		e.size = 1
	case wireShort:
		e.size = 2
	case wireInt24, wireOldTime:
		e.size = 3
	case wireDate, wireNewDate:
		e.wire, e.size = wireDate, 3
	case wireLong, wireOldTimestamp:
		e.size = 4
	case wireLongLong, wireOldDateTime:
		e.size = 8
	case wireFloat, wireDouble:
		e.size = int(meta.fixed(1))
		ok = wire == wireFloat && e.size == 4 || wire == wireDouble && e.size == 8
	case wireTime, wireTimestamp, wireDateTime:
		e.scale = int(meta.fixed(1))
		e.size = map[wireType]int{wireTime: 3, wireTimestamp: 4, wireDateTime: 5}[wire] + (e.scale+1)/2
		ok = e.scale <= maxFractionDigits
	case wireBit:
		e.length = int(meta.fixed(1) + 8*meta.fixed(1))
		e.size, ok = bitmapBytes(e.length), e.length >= 1 && e.length <= maxBits
	case wireDecimal:
		e.length, e.scale = int(meta.fixed(1)), int(meta.fixed(1))
		ok = e.length >= 1 && e.length <= maxMySQLPrecision && e.scale <= e.length
		for _, group := range jsonb.AppendDecimalGroups(nil, e.length, e.scale) {
			e.size += group.Bytes
		}
	case wireBlob, wireJSON, wireSpatial, wireVector:
		e.size, e.counted = int(meta.fixed(1)), true
		ok = e.size >= 1 && e.size <= 4
	case wireVarchar:
		e = stringEncoding(wire, int(meta.fixed(2)))
	case wirePackedBlob:
		e, ok = readEncoding(wireBlob, meta)
		e.compressed = true
	case wirePackedVarchar:
		e, ok = readEncoding(wireVarchar, meta)
		e.compressed, e.length = true, e.length-1 // Less the header.
		ok = ok && e.length >= 0
	case wireChar, wireEnum, wireSet:
		return readCharEncoding(meta)
	case wireArray, wireEarlyArray:
		return readArrayEncoding(meta)
	default:
		ok = false
	}
	return e, ok
}

func stringEncoding(wire wireType, maxBytes int) encoding {
	e := encoding{wire: wire, size: 1, counted: true, length: maxBytes}
	if maxBytes > 255 {
		e.size = 2
	}
	return e
}

// readCharEncoding reads the real type, two of whose bits hold the top of the length.
func readCharEncoding(meta *reader) (encoding, bool) {
	const lengthBits = 0x30
	first, length := meta.fixed(1), int(meta.fixed(1))
	wire := wireType(first | lengthBits)
	length |= int(^first&lengthBits) << 4
	if wire == wireChar {
		return stringEncoding(wire, length), true
	}
	return encoding{wire: wire, size: length}, (wire == wireEnum || wire == wireSet) && length >= 1 && length <= 8
}

// readArrayEncoding reads the hidden column of a multi-valued index, which is stored as JSON.
func readArrayEncoding(meta *reader) (encoding, bool) {
	ok := true
	switch element := wireType(meta.fixed(1)); element {
	case wireVarchar:
		meta.take(3)
	case wireArray, wireEarlyArray:
		ok = false
	default:
		_, ok = readEncoding(element, meta)
	}
	return encoding{wire: wireArray, size: 4, counted: true}, ok
}

// cut splits a cell from the start of an image.
func (e *encoding) cut(image []byte) (cell, rest []byte, ok bool) {
	size := uint64(e.size)
	if e.counted && size <= uint64(len(image)) {
		size, image = littleEndian(image[:size]), image[size:]
	}
	if size > uint64(len(image)) {
		return nil, nil, false
	}
	return image[:size], image[size:], true
}
