// Package opstate is the machinery of operator state: an overlay of recent writes, the runs
// that overlays are sealed into, and a local copy of all runs in Pebble.
//
// A run is the line "weir state 1", and then a zstd stream of a [Header] as JSON and the entries by key:
//
//	run    = magic zstd(length header entry*)
//	entry  = shared length suffix length cell   (shared counts the bytes of the key before)
//	cell   = ""                                 (the key is deleted)
//	       | 0x00 value                         (it never expires)
//	       | 0x01 expiry value                  (8 bytes, big-endian)
//
// Numbers are uvarints. Applying a run twice is the same as applying it once.
package opstate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

const (
	magic = "weir state 1\n"
	// MaxBytes bounds a key, a cell and a header.
	MaxBytes    = 128 << 20
	windowBytes = 256 << 10
)

// ErrCorrupt says that a run is not one of this format.
var ErrCorrupt = errors.New("it is not a run of state of format 1")

// Header is what a run does apart from its entries.
type Header struct {
	// Drops are the prefixes under which no earlier entry remains.
	Drops [][]byte `json:"drops,omitempty"`
	// Clocks are all that there are after it.
	Clocks Clocks `json:"clocks,omitempty"`
}

// Entries visits keys in order, each with its cell. Both are valid during the visit only.
type Entries func(visit func(key, cell []byte) error) error

// WriteRun encodes a run.
func WriteRun(to io.Writer, header Header, entries Entries) error {
	if _, err := io.WriteString(to, magic); err != nil {
		return err
	}
	packed, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(header)
	if err != nil {
		return err
	}
	var previous []byte
	block := appendSized(nil, encoded)
	if err := entries(func(key, cell []byte) (err error) {
		shared := 0
		for shared < min(len(key), len(previous)) && key[shared] == previous[shared] {
			shared++
		}
		block = appendSized(appendSized(binary.AppendUvarint(block, uint64(shared)), key[shared:]), cell)
		if previous = append(previous[:shared], key[shared:]...); len(block) >= 32<<10 {
			_, err = packed.Write(block)
			block = block[:0]
		}
		return err
	}); err != nil {
		return err
	}
	if _, err := packed.Write(block); err != nil {
		return err
	}
	return packed.Close()
}

func appendSized(to, content []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(content))), content...)
}

// Reader decodes a run. Its errors do not tell a damaged run from a failure to read it.
type Reader struct {
	Header
	from               *bufio.Reader
	key, suffix, value []byte
}

// NewReader reads the header. A reader holds nothing that has to be released.
func NewReader(from io.Reader) (*Reader, error) {
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(from, start); err != nil {
		return nil, err
	} else if string(start) != magic {
		return nil, ErrCorrupt
	}
	unpacked, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes))
	if err != nil {
		return nil, err
	}
	r := &Reader{from: bufio.NewReader(unpacked)}
	header, err := r.sized(nil)
	if err == nil {
		err = json.Unmarshal(header, &r.Header)
	}
	return r, err
}

func (r *Reader) sized(room []byte) ([]byte, error) {
	size, err := binary.ReadUvarint(r.from)
	if err == nil && size > MaxBytes {
		err = ErrCorrupt
	} else if err == nil {
		room = slices.Grow(room[:0], int(size))[:size]
		_, err = io.ReadFull(r.from, room)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return room, err
}

func (r *Reader) next() (more bool, err error) {
	shared, err := binary.ReadUvarint(r.from)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		r.suffix, err = r.sized(r.suffix)
	}
	if err == nil {
		r.value, err = r.sized(r.value)
	}
	if err != nil {
		return false, err
	}
	if shared > uint64(len(r.key)) || bytes.Compare(r.suffix, r.key[shared:]) <= 0 || !wellFormed(r.value) {
		return false, ErrCorrupt
	}
	r.key = append(r.key[:shared], r.suffix...)
	return true, nil
}

// Entries is an [Entries] of what is left to read.
func (r *Reader) Entries(visit func(key, cell []byte) error) error {
	for {
		if more, err := r.next(); !more {
			return err
		}
		if err := visit(r.key, r.value); err != nil {
			return err
		}
	}
}
