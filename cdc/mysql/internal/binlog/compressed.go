package binlog

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxEventSize is twice MySQL's largest row, since an update holds two.
	maxEventSize = 2<<30 - 1
	// maxWindow is what zstd's highest level needs.
	maxWindow = 128 << 20
	// keptBuffer bounds the memory that one large event leaves behind.
	keptBuffer = 4 << 20
)

// cursor reads fields. After it has run out of bytes it gives zeros.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.failed = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) fixed(size int) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (c *cursor) packed() uint64 {
	switch first := c.fixed(1); first {
	case 0xfc:
		return c.fixed(2)
	case 0xfd:
		return c.fixed(3)
	case 0xfe:
		return c.fixed(8)
	default:
		return first
	}
}

// unpackTransaction inflates one event at a time, so that a transaction of any size fits.
func (d *Decoder) unpackTransaction(body []byte, visit func(*Event) error) error {
	events, err := d.openPayload(body)
	if err != nil {
		return err
	}
	for {
		raw, err := readEvent(events, d.inflated)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return corrupt("a compressed transaction cannot be unpacked")
		}
		if cap(raw) <= keptBuffer {
			d.inflated = raw
		}
		d.event.read(raw)
		if err := visit(&d.event); err != nil {
			return err
		}
	}
}

func (d *Decoder) openPayload(body []byte) (_ io.Reader, err error) {
	const fieldCompression, compressionZstd, compressionNone = 2, 0, 255
	header, compression := cursor{data: body}, uint64(compressionZstd)
	for field := header.packed(); field != 0; field = header.packed() {
		if value := (cursor{data: header.take(int(header.packed()))}); field == fieldCompression {
			compression = value.packed()
		}
	}
	switch {
	case header.failed, compression != compressionZstd && compression != compressionNone:
		return nil, corrupt("a transaction is compressed in an unknown way")
	case compression == compressionNone:
		return bytes.NewReader(header.data), nil
	case d.inflater == nil:
		if d.inflater, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err != nil {
			return nil, err
		}
	}
	return d.inflater, d.inflater.Reset(bytes.NewReader(header.data))
}

// readEvent returns io.EOF only between events. It trusts a size no further than bytes arrive.
func readEvent(from io.Reader, buffer []byte) ([]byte, error) {
	raw := slices.Grow(buffer[:0], headerSize)[:headerSize]
	if _, err := io.ReadFull(from, raw); err != nil {
		return nil, err
	}
	size, ok := eventSize(raw)
	if !ok || size > maxEventSize {
		return nil, corrupt("an event has an impossible size")
	}
	for len(raw) < size {
		held := len(raw)
		raw = append(raw, make([]byte, min(size-held, max(held, keptBuffer)))...)
		if _, err := io.ReadFull(from, raw[held:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return raw, nil
}

// unpackEvent turns one of MariaDB's compressed events into the plain one.
func (d *Decoder) unpackEvent(e *Event) error {
	const firstRows, firstRows2, update = 23, 30, 1
	c := cursor{data: e.Body}
	if e.Type == typeCompressedQuery {
		e.Type = TypeQuery
		cutQueryHeader(&c, 0)
	} else {
		c.take(6 + 2)
		kind := (e.Type - typeFirstCompressedRows) % 3
		if e.Type >= typeFirstCompressedRows2 {
			e.Type = firstRows2 + kind
			c.take(int(c.fixed(2)) - 2)
		} else {
			e.Type = firstRows + kind
		}
		bitmap := int(uint16(c.packed())+7) / 8
		if c.take(bitmap); kind == update {
			c.take(bitmap)
		}
	}
	plain := bytes.NewBuffer(bytes.Clone(e.Body[:len(e.Body)-len(c.data)]))
	var size int64
	for _, b := range c.take(int(c.fixed(1) & 7)) {
		size = size<<8 | int64(b)
	}
	content, err := zlib.NewReader(bytes.NewReader(c.data))
	if err == nil && size <= maxEventSize {
		_, err = io.CopyN(plain, content, size)
	}
	if err != nil || c.failed || size > maxEventSize {
		return corrupt("a compressed event cannot be unpacked")
	}
	e.Body = plain.Bytes()
	return nil
}
