package rows

import (
	"bytes"
	"compress/flate"
	"io"
)

// An inflater reads the cells of MariaDB's COMPRESSED columns. A cell that is not
// empty starts with a header. Zero is followed by the value. Otherwise the header
// holds the method, whether zlib's wrapper is left out, and the size of the
// value's length, which comes before the deflated value.
type inflater struct {
	source  bytes.Reader
	deflate io.ReadCloser
	value   bytes.Buffer
}

// capacity returns the most bytes that a string can have.
func (e *encoding) capacity() uint64 {
	const largestPacket = 1 << 30
	if e.wire == wireVarchar {
		return uint64(e.length)
	}
	return min(uint64(1)<<(8*e.size)-1, largestPacket)
}

// inflate returns a value that lasts until the next call. Memory grows with what
// is inflated, not with the length that the cell claims.
func (in *inflater) inflate(cell []byte, capacity uint64) (value []byte, ok bool) {
	const zlibMethod, unwrapped, lengthSize, wrapperBytes = 8, 0x08, 0x07, 2
	r := reader{data: cell}
	header := r.fixed(1)
	if header == 0 {
		return r.data, true
	}
	length := bigEndian(r.take(header & lengthSize))
	if header&unwrapped == 0 {
		r.take(wrapperBytes)
	}
	if r.failed || header>>4 != zlibMethod || length > capacity {
		return nil, false
	}
	in.source.Reset(r.data)
	if in.deflate == nil {
		in.deflate = flate.NewReader(&in.source)
	} else if in.deflate.(flate.Resetter).Reset(&in.source, nil) != nil {
		return nil, false
	}
	in.value.Reset()
	n, err := in.value.ReadFrom(io.LimitReader(in.deflate, int64(length)+1))
	return in.value.Bytes(), err == nil && uint64(n) == length
}
