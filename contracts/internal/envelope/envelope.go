// Package envelope stores learned state: a line with its kind and format version, the state as a gob, and a CRC-32 of both.
package envelope

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"

	"github.com/weir/weir/cdc"
)

// Format is one kind of state.
type Format struct {
	Kind    string
	Version int
}

func (f Format) header() []byte { return fmt.Appendf(nil, "weir %s %d\n", f.Kind, f.Version) }

// Seal encodes a state.
func (f Format) Seal(state any) ([]byte, error) {
	buffer := bytes.NewBuffer(f.header())
	if err := gob.NewEncoder(buffer).Encode(state); err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(buffer.Bytes(), crc32.ChecksumIEEE(buffer.Bytes())), nil
}

// Open decodes into an empty state, of which sound then has to be true.
func (f Format) Open(sealed []byte, state any, sound func() bool) error {
	damaged := &cdc.Problem{Cause: "the stored " + f.Kind + " is damaged", Remedy: "go back to an earlier one, or learn it again", Permanent: true}
	end := len(sealed) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(sealed[:end]) != binary.BigEndian.Uint32(sealed[end:]) {
		return damaged
	}
	body, ok := bytes.CutPrefix(sealed[:end], f.header())
	if !ok {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("what is stored is no %s of format version %d", f.Kind, f.Version),
			Remedy: "use the version of Weir that wrote it, or learn it again", Permanent: true,
		}
	}
	if damaged.Err = gob.NewDecoder(bytes.NewReader(body)).Decode(state); damaged.Err != nil || !sound() {
		return damaged
	}
	return nil
}
