package keys

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A run file holds entries sorted by key:
//
//	file  = "WEIRKEY" version(1) block* end
//	block = size(4) lastKeySize(4) crc32(4) lastKey entry*
//	entry = shared(uvarint) suffixSize(uvarint) suffix row<<1|remove(uvarint)
//	end   = a block header of zeros
//
// Fixed integers are little-endian. size covers lastKey and the entries, and crc32
// covers those and both sizes.
// An entry shares a prefix with the one before it in its block. lastKey lets a
// search pass over a block without decoding it.
const (
	runMagic        = "WEIRKEY"
	runVersion      = 1
	sizesSize       = 8
	blockHeaderSize = sizesSize + 4
	blockTargetSize = 16 << 10
	// MySQL's keys end at 3,072 bytes, which transcoding can triple.
	maxKeySize   = 64 << 10
	maxBlockSize = blockTargetSize + 3*maxKeySize
)

// ErrCorrupt says that a file is not a whole run.
var ErrCorrupt = errors.New("corrupt key run")

// Writer writes a run.
type Writer struct {
	to      io.Writer
	out     []byte
	entries []byte
	last    []byte
}

// NewWriter starts a run.
func NewWriter(to io.Writer) *Writer {
	return &Writer{to: to, out: append([]byte(runMagic), runVersion)}
}

// Add appends an entry whose key is not below the one before.
func (w *Writer) Add(entry Entry) error {
	if len(entry.Key) > maxKeySize {
		return fmt.Errorf("a key of %d bytes is over the limit of %d", len(entry.Key), maxKeySize)
	}
	shared := 0
	for shared < len(w.last) && shared < len(entry.Key) && w.last[shared] == entry.Key[shared] {
		shared++
	}
	suffix, value := entry.Key[shared:], entry.Row<<1
	if entry.Remove {
		value |= 1
	}
	w.entries = binary.AppendUvarint(binary.AppendUvarint(w.entries, uint64(shared)), uint64(len(suffix)))
	w.entries = binary.AppendUvarint(append(w.entries, suffix...), value)
	w.last = append(w.last[:shared], suffix...)
	if len(w.entries) < blockTargetSize {
		return nil
	}
	w.endBlock()
	return w.flush()
}

func (w *Writer) endBlock() {
	le := binary.LittleEndian
	w.out = le.AppendUint32(le.AppendUint32(w.out, uint32(len(w.last)+len(w.entries))), uint32(len(w.last)))
	sum := crc32.ChecksumIEEE(w.out[len(w.out)-sizesSize:])
	w.out = le.AppendUint32(w.out, crc32.Update(crc32.Update(sum, crc32.IEEETable, w.last), crc32.IEEETable, w.entries))
	w.out = append(append(w.out, w.last...), w.entries...)
	w.entries, w.last = w.entries[:0], w.last[:0]
}

func (w *Writer) flush() error {
	_, err := w.to.Write(w.out)
	w.out = w.out[:0]
	return err
}

// Close ends the run. It does not close what the run is written to.
func (w *Writer) Close() error {
	if len(w.entries) > 0 {
		w.endBlock()
	}
	w.out = append(w.out, make([]byte, blockHeaderSize)...)
	return w.flush()
}

// Reader reads a run.
type Reader struct {
	from    *bufio.Reader
	block   []byte
	lastKey []byte
	unread  []byte
	entry   Entry
}

// NewReader checks a run's header.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{from: bufio.NewReader(from)}
	header, err := r.read(len(runMagic) + 1)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(header, []byte(runMagic)) {
		return nil, ErrCorrupt
	}
	if version := header[len(runMagic)]; version != runVersion {
		return nil, fmt.Errorf("a key run has format %d, which only a later release of Weir can read", version)
	}
	return r, nil
}

func (r *Reader) read(size int) ([]byte, error) {
	if cap(r.block) < size {
		r.block = make([]byte, size+size/8)
	}
	_, err := io.ReadFull(r.from, r.block[:size])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCorrupt
	}
	return r.block[:size], err
}

func (r *Reader) nextBlock() error {
	header, err := r.read(blockHeaderSize)
	if err != nil {
		return err
	}
	le := binary.LittleEndian
	size, keySize, sum := le.Uint32(header), le.Uint32(header[4:]), le.Uint32(header[8:])
	if size == 0 && keySize == 0 && sum == 0 {
		return io.EOF
	}
	if size > maxBlockSize || keySize >= size {
		return ErrCorrupt
	}
	sizesSum := crc32.ChecksumIEEE(header[:sizesSize])
	block, err := r.read(int(size))
	if err != nil {
		return err
	}
	if crc32.Update(sizesSum, crc32.IEEETable, block) != sum {
		return ErrCorrupt
	}
	r.lastKey, r.unread, r.entry.Key = block[:keySize], block[keySize:], r.entry.Key[:0]
	return nil
}

// Next returns an entry that is valid until the next call, or io.EOF.
func (r *Reader) Next() (*Entry, error) {
	if len(r.unread) == 0 {
		if err := r.nextBlock(); err != nil {
			return nil, err
		}
	}
	shared, ok1 := r.uvarint()
	suffixSize, ok2 := r.uvarint()
	if !ok1 || !ok2 || shared > uint64(len(r.entry.Key)) || suffixSize > uint64(len(r.unread)) {
		return nil, ErrCorrupt
	}
	r.entry.Key, r.unread = append(r.entry.Key[:shared], r.unread[:suffixSize]...), r.unread[suffixSize:]
	value, ok := r.uvarint()
	if !ok {
		return nil, ErrCorrupt
	}
	r.entry.Row, r.entry.Remove = value>>1, value&1 == 1
	return &r.entry, nil
}

func (r *Reader) uvarint() (uint64, bool) {
	value, size := binary.Uvarint(r.unread)
	r.unread = r.unread[max(size, 0):]
	return value, size > 0
}

// Find returns the entries with one key, in order. It uses up a fresh reader.
func (r *Reader) Find(key []byte) ([]Entry, error) {
	var found []Entry
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		switch order := bytes.Compare(entry.Key, key); {
		case order > 0:
			return found, nil
		case order == 0:
			found = append(found, Entry{key, entry.Remove, entry.Row})
		case bytes.Compare(r.lastKey, key) < 0:
			r.unread = nil
		}
	}
}
