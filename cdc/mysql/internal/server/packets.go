package server

import (
	"errors"
	"io"
)

const (
	packetHeaderSize = 4
	// A payload of this size continues in the next packet.
	fullPacketSize = 1<<24 - 1
	// MySQL's max_allowed_packet ends at 1 GiB; an update's event holds two images.
	maxPayloadSize = 2<<30 - 1
	readBufferSize = 128 << 10
)

var errPayloadTooLarge = errors.New("the server sent a packet of over 2 GiB")

// packetReader returns payloads in place. The library's own reader copies each
// one three times, which costs more than decoding it.
type packetReader struct {
	from   io.Reader
	buffer []byte
	unread []byte
}

func packetSize(header []byte) int { return int(header[0]) | int(header[1])<<8 | int(header[2])<<16 }

// next returns a payload that is valid until the next call.
func (r *packetReader) next() ([]byte, error) {
	var joined []byte
	for {
		if err := r.fill(packetHeaderSize); err != nil {
			return nil, err
		}
		size := packetSize(r.unread)
		if err := r.fill(packetHeaderSize + size); err != nil {
			return nil, err
		}
		payload := r.unread[packetHeaderSize : packetHeaderSize+size]
		r.unread = r.unread[packetHeaderSize+size:]
		if size < fullPacketSize && joined == nil {
			return payload, nil
		}
		if len(joined) > maxPayloadSize-size {
			return nil, errPayloadTooLarge
		}
		if joined = append(joined, payload...); size < fullPacketSize {
			return joined, nil
		}
	}
}

// ready reports whether a whole packet has arrived.
func (r *packetReader) ready() bool {
	return len(r.unread) >= packetHeaderSize && len(r.unread) >= packetHeaderSize+packetSize(r.unread)
}

func (r *packetReader) fill(size int) error {
	if len(r.unread) >= size {
		return nil
	}
	if r.buffer == nil {
		r.buffer = make([]byte, readBufferSize)
	}
	into := r.buffer
	if size > len(into) {
		into = make([]byte, size) // Not kept, so one huge row does not pin its size.
	}
	held := copy(into, r.unread)
	read, err := io.ReadAtLeast(r.from, into[held:], size-held)
	r.unread = into[:held+read]
	return err
}
