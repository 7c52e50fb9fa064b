// Package jsonb prints MySQL's binary JSON, byte for byte as SELECT shows it.
//
// A document is a type byte and a value. An object or array starts with its
// number of members and its size. A table of key offsets and lengths follows,
// for an object, then a table of value types and offsets, in which small scalars
// take the place of their offset. These numbers have two bytes in a small
// container and four in a large one, and offsets count from its start.
package jsonb

import (
	"encoding/binary"
	"errors"
)

// ErrCorrupt is returned for bytes that no server writes.
var ErrCorrupt = errors.New("malformed binary JSON")

const (
	typeSmallObject = iota
	typeLargeObject
	typeSmallArray
	typeLargeArray
	typeLiteral
	typeInt16
	typeUint16
	typeInt32
	typeUint32
	typeInt64
	typeUint64
	typeDouble
	typeString
	typeOpaque = 15
)

const (
	// maxDepth is above the server's limit of 100.
	maxDepth = 128
	// maxExpansion is above the six bytes of an escaped control character. It
	// stops documents whose offsets name the same bytes many times.
	maxExpansion = 8
)

// A value is encoded at the start of data, which may go on past it.
type value struct {
	kind byte
	data []byte
	// edited replaces data once a diff has reached into a container.
	edited *[]member
}

type member struct {
	key   []byte
	value value
}

func parseDocument(document []byte) value {
	if len(document) == 0 {
		// A NOT NULL column that was given no value holds this.
		return value{kind: typeLiteral, data: []byte{0}}
	}
	return value{kind: document[0], data: document[1:]}
}

func (v value) isObject() bool { return v.kind == typeSmallObject || v.kind == typeLargeObject }
func (v value) isArray() bool  { return v.kind == typeSmallArray || v.kind == typeLargeArray }

// A container reads the members of an encoded object or array.
type container struct {
	data  []byte
	count int
	// width is the size of an offset.
	width int
	// keyEntry is the size of an entry in the table of keys, or zero in an array.
	keyEntry int
}

func (v value) open() (container, error) {
	c := container{data: v.data, width: 2}
	if v.kind == typeLargeObject || v.kind == typeLargeArray {
		c.width = 4
	}
	if v.isObject() {
		c.keyEntry = c.width + 2
	}
	if len(c.data) < 2*c.width {
		return c, ErrCorrupt
	}
	count, size := c.number(0), c.number(c.width)
	if size > int64(len(c.data)) || int64(2*c.width)+count*int64(c.keyEntry+1+c.width) > size {
		return c, ErrCorrupt
	}
	c.data, c.count = c.data[:size], int(count)
	return c, nil
}

func (c *container) number(at int) int64 {
	if c.width == 2 {
		return int64(binary.LittleEndian.Uint16(c.data[at:]))
	}
	return int64(binary.LittleEndian.Uint32(c.data[at:]))
}

func (c *container) member(i int) (m member, err error) {
	if c.keyEntry > 0 {
		at := 2*c.width + i*c.keyEntry
		start := c.number(at)
		end := start + int64(binary.LittleEndian.Uint16(c.data[at+c.width:]))
		if end > int64(len(c.data)) {
			return m, ErrCorrupt
		}
		m.key = c.data[start:end]
	}
	at := 2*c.width + c.count*c.keyEntry + i*(1+c.width)
	kind := c.data[at]
	start := int64(at + 1)
	if inlined := kind >= typeLiteral && (kind <= typeUint16 || kind <= typeUint32 && c.width == 4); !inlined {
		if start = c.number(at + 1); start >= int64(len(c.data)) {
			return m, ErrCorrupt
		}
	}
	m.value = value{kind: kind, data: c.data[start:]}
	return m, nil
}

// Style is how a server prints JSON. The zero value is that of MySQL 8 and later.
type Style struct {
	// MySQL57 shows a whole double without ".0", and leaves the line breaks in
	// base64 unescaped.
	MySQL57 bool
}

// AppendText appends the text of a document to dst.
func (s Style) AppendText(dst, document []byte) ([]byte, error) {
	return s.appendText(dst, parseDocument(document), len(document))
}

func (s Style) appendText(dst []byte, v value, encodedBytes int) ([]byte, error) {
	const longestScalar = 128
	p := printer{Style: s, text: dst, limit: len(dst) + maxExpansion*encodedBytes + longestScalar}
	if err := p.value(v, 0); err != nil {
		return dst, err
	}
	return p.text, nil
}

type printer struct {
	Style
	text  []byte
	limit int
}

func (p *printer) value(v value, depth int) (err error) {
	if depth > maxDepth || len(p.text) > p.limit {
		return ErrCorrupt
	}
	if !v.isObject() && !v.isArray() {
		p.text, err = p.appendScalar(p.text, v)
		return err
	}
	brackets := "[]"
	if v.isObject() {
		brackets = "{}"
	}
	var c container
	if v.edited != nil {
		c.count = len(*v.edited)
	} else if c, err = v.open(); err != nil {
		return err
	}
	p.text = append(p.text, brackets[0])
	for i := range c.count {
		var m member
		if v.edited != nil {
			m = (*v.edited)[i]
		} else if m, err = c.member(i); err != nil {
			return err
		}
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if v.isObject() {
			p.text = append(appendQuoted(p.text, m.key), ": "...)
		}
		if err = p.value(m.value, depth+1); err != nil {
			return err
		}
	}
	p.text = append(p.text, brackets[1])
	return nil
}
