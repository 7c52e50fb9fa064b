package rows

// A reader cuts fields from a header. Once one is missing it has failed, and
// returns zeros.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) more() bool { return len(r.data) > 0 }

func (r *reader) fail() { r.data, r.failed = nil, true }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	field := r.data[:n:n]
	r.data = r.data[n:]
	return field
}

func (r *reader) fixed(bytes uint64) uint64 { return littleEndian(r.take(bytes)) }

// packed reads the protocol's length-encoded integer.
func (r *reader) packed() uint64 {
	switch first := r.fixed(1); first {
	case 252:
		return r.fixed(2)
	case 253:
		return r.fixed(3)
	case 254:
		return r.fixed(8)
	case 251, 255:
		r.fail()
		return 0
	default:
		return first
	}
}

func (r *reader) counted() []byte { return r.take(r.packed()) }

func littleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

func bitmapBytes(bits int) int { return (bits + 7) / 8 }

func bitSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
