package binlog

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/cdc/mysql/internal/server"
)

var le = binary.LittleEndian

// Decoder follows one stream of events. The zero value is ready.
type Decoder struct {
	// File and At say where the event being visited ends, and Start where it begins.
	File  string
	At    Mark
	Start int64
	// Created is when the file was begun, or 0 until its first event.
	Created int64
	// Version, such as 80403, and MariaDB describe the server that wrote the file.
	Version int
	MariaDB bool
	// SkipTo passes over the events that end at or before it.
	SkipTo Mark

	checksums bool
	event     Event
	inflater  *zstd.Decoder
	inflated  []byte
}

// Decode visits the events of a block. A compressed event is visited as those that it holds.
func (d *Decoder) Decode(block []byte, visit func(*Event) error) error {
	for len(block) > 0 {
		size, ok := eventSize(block)
		if !ok || size > len(block) {
			return corrupt("an event is cut short")
		}
		if err := d.decode(block[:size], visit); err != nil {
			return err
		}
		block = block[size:]
	}
	return nil
}

func eventSize(header []byte) (int, bool) {
	if len(header) < headerSize {
		return 0, false
	}
	size := int(le.Uint32(header[9:]))
	return size, size >= headerSize
}

func (e *Event) read(raw []byte) {
	*e = Event{UnixSeconds: le.Uint32(raw), Type: raw[4], serverID: le.Uint32(raw[5:]), flags: le.Uint16(raw[17:]), Body: raw[headerSize:]}
}

func sealed(raw []byte) bool {
	end := len(raw) - checksumSize
	return end >= headerSize && crc32.ChecksumIEEE(raw[:end]) == le.Uint32(raw[end:])
}

func (d *Decoder) decode(raw []byte, visit func(*Event) error) error {
	e := &d.event
	e.read(raw)
	switch {
	case e.Type == TypeFormat:
		if err := d.readFormat(e); err != nil {
			return err
		}
	case e.flags&flagArtificial != 0 || e.Type == TypeHeartbeat:
		// Whether a made-up event has a checksum depends on the server and the moment.
		if sealed(raw) {
			e.Body = e.Body[:len(e.Body)-checksumSize]
		} else if e.Type != TypeRotate && e.Type != TypeHeartbeat && !e.Inert() {
			return corrupt("an event does not match its checksum")
		}
	case d.checksums:
		if !sealed(raw) {
			return corrupt("an event does not match its checksum")
		}
		e.Body = e.Body[:len(e.Body)-checksumSize]
	}
	if err := d.advance(e, le.Uint32(raw[13:]), len(raw)); err != nil {
		return err
	}
	switch {
	case d.At.Compare(d.SkipTo) <= 0 && d.SkipTo != (Mark{}) && e.Type != TypeFormat:
		return nil
	case e.Type == typePayload:
		return d.unpackTransaction(e.Body, visit)
	case e.Type >= typeCompressedQuery && e.Type <= typeLastCompressedRows:
		if err := d.unpackEvent(e); err != nil {
			return err
		}
	}
	return visit(e)
}

// advance keeps a 64-bit offset from headers that hold only its low half.
func (d *Decoder) advance(e *Event, end uint32, size int) error {
	if e.Type == TypeRotate {
		if len(e.Body) <= 8 {
			return corrupt("an event names no next file")
		}
		if name := string(e.Body[8:]); name != d.File {
			d.File, d.Created = name, 0
		}
		d.At = MarkOf(d.File, int64(le.Uint64(e.Body)))
		return nil
	}
	repeated := e.Type == TypeFormat && d.At.Offset > FirstOffset
	if !repeated && (end != 0 || uint32(d.At.Offset+int64(size)) == 0) {
		d.At.Offset += int64(end - uint32(d.At.Offset))
	}
	d.Start = d.At.Offset - int64(size)
	return nil
}

func (d *Decoder) readFormat(e *Event) error {
	const versionEnd, crc32Algorithm = 2 + 50, 1
	if len(e.Body) < versionEnd+4+1+1+checksumSize || le.Uint16(e.Body) != 4 || e.Body[versionEnd+4] != headerSize {
		return corrupt("its format is not that of MySQL 5.7 or later")
	}
	version, _, _ := bytes.Cut(e.Body[2:versionEnd], []byte{0})
	d.Version, d.MariaDB = server.VersionNumber(string(version)), strings.Contains(string(version), "MariaDB")
	algorithm := e.Body[len(e.Body)-checksumSize-1]
	if algorithm > crc32Algorithm {
		return corrupt("its checksums are of an unknown kind")
	}
	d.checksums, d.Created = algorithm == crc32Algorithm, int64(e.UnixSeconds)
	return nil
}
