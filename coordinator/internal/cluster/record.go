package cluster

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// A record stores an event, a state or a node's id:
//
//	CRC-32 of the rest (4 bytes, big-endian) | format (1 byte) | JSON
//
// Bolt has no checksums of its own, and a flipped bit must not lower an assignment.
const (
	recordFormat  = 1
	checksumBytes = 4
)

var (
	errChecksum      = errors.New("a record fails its checksum")
	errUnknownFormat = errors.New("a record has an unknown format")
)

func encodeRecord(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return seal(recordFormat, body), nil
}

func seal(format byte, body []byte) []byte {
	rest := append([]byte{format}, body...)
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(rest)), rest...)
}

func decodeRecord(record []byte, value any) error {
	if len(record) <= checksumBytes || binary.BigEndian.Uint32(record) != crc32.ChecksumIEEE(record[checksumBytes:]) {
		return errChecksum
	}
	if format := record[checksumBytes]; format != recordFormat {
		return fmt.Errorf("%w: %d", errUnknownFormat, format)
	}
	// A node that passed over a newer kind of event would drift from the others.
	decoder := json.NewDecoder(bytes.NewReader(record[checksumBytes+1:]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		return fmt.Errorf("%w: %w", errUnknownFormat, err)
	}
	return nil
}
