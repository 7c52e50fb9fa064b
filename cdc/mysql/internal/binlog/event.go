// Package binlog frames the events of a binlog, from a server or from files. It
// checks their checksums, keeps their position, unpacks the compressed ones and
// reads those that delimit transactions. Row images are left to package rows.
//
// No input causes a panic, and no error holds an event's content.
package binlog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrCorrupt says that the bytes are not what a server writes.
var ErrCorrupt = errors.New("the binlog is damaged")

// The types of event that a reader acts on.
const (
	TypeQuery         = 2
	TypeRotate        = 4
	TypeFormat        = 15
	TypeXID           = 16
	TypeLoad          = 18
	TypeTableMap      = 19
	TypeIncident      = 26
	TypeHeartbeat     = 27
	TypeGTID          = 33
	TypeAnonymousGTID = 34
	TypePreviousGTIDs = 35
	TypeXAPrepare     = 38
	TypeTaggedGTID    = 42
	TypeMariaDBGTID   = 162
)

const (
	typeStop                 = 3
	typePayload              = 40
	typeCompressedQuery      = 165
	typeFirstCompressedRows  = 166
	typeFirstCompressedRows2 = 169
	typeLastCompressedRows   = 171

	headerSize   = 19
	checksumSize = 4
	// FirstOffset is where the first event of a file starts.
	FirstOffset = 4

	flagInUse          = 0x01
	flagThreadSpecific = 0x04
	flagArtificial     = 0x20
	flagIgnorable      = 0x80
)

// Event is one event. Its body is valid until the visit ends.
type Event struct {
	Type     byte
	flags    uint16
	serverID uint32
	// UnixSeconds is when its statement began.
	UnixSeconds uint32
	// Body is without header and checksum.
	Body []byte
}

// Inert reports whether the event changes no table by itself.
func (e *Event) Inert() bool {
	switch e.Type {
	case typeStop,
		5, 13, 14, // The variables of the next statement.
		9, 11, 17, // The file of a LOAD DATA.
		28, 29, 160, // Comments.
		36, 37, 41, // Group replication's bookkeeping, and a heartbeat.
		161, 163, 164: // MariaDB's bookkeeping.
		return true
	}
	return e.flags&flagIgnorable != 0
}

// Mark is a place in one server's binlog, in a form that can be compared.
type Mark struct {
	File   int64 `json:"file"`
	Offset int64 `json:"offset"`
}

// MarkOf returns the mark of a file's name and an offset.
func MarkOf(file string, offset int64) Mark { return Mark{FileNumber(file), offset} }

// Compare orders marks.
func (m Mark) Compare(other Mark) int {
	return cmp.Or(cmp.Compare(m.File, other.File), cmp.Compare(m.Offset, other.Offset))
}

// FileNumber returns the number that ends a binlog's name, or 0.
func FileNumber(name string) int64 {
	number, err := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, 62)
	if err != nil {
		return 0
	}
	return int64(number)
}

func corrupt(what string) error { return fmt.Errorf("%w: %s", ErrCorrupt, what) }
