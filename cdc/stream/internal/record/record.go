// Package record is what the ways into a stream have in common: records of bytes, and a cursor to go on from.
package record

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
)

// Record is one message, line or item. Its bytes are valid until the session's next call.
type Record struct {
	// Stream names where it came from: a topic, a file's path within its folder, or an endpoint.
	Stream string
	// Partition and Offset order the records of a stream. Without partitions, Partition is 0.
	Partition int32
	Offset    int64
	// Key may be nil. A nil Value is a tombstone.
	Key, Value []byte
	// Time is when it was produced, or else read.
	Time time.Time
	// Header is what the format has to know of the file that it is from: a CSV file's line of names.
	Header []byte
	// Fault says why the reader could not take it whole, which makes it a dead letter. It holds no value.
	Fault string
}

// Reader is one way in.
type Reader interface {
	// Open goes on after a cursor that a session of the same kind gave, or starts afresh with nil.
	Open(ctx context.Context, cursor []byte) (Session, error)
}

// Session is one run of a reader. Only Committed may be called from another goroutine.
type Session interface {
	// Next returns the next records, in bounded number and size. It waits for some, but
	// returns none, and no error, when wake receives or there is news for CaughtUp. With an error it has not moved.
	Next(ctx context.Context, wake <-chan struct{}) ([]Record, error)
	// Mark describes the point after all that Next has returned.
	Mark() Mark
	// Committed says that a mark, and all before it, are in the log. It does not block.
	Committed(Mark)
	Close() error
}

// Mark is a point in a reader's streams.
type Mark struct {
	// Cursor carries its format's version, and is the same to the byte while nothing has moved.
	Cursor []byte
	// Position is a short text for people. It holds no value of a record, and no secret.
	Position string
	// CaughtUp says that all that was there when the session was opened lies before it.
	CaughtUp bool
	// Backlogs is not changed once it is handed on.
	Backlogs []cdc.Backlog
	// Hurry says that somebody waits for it to be committed. It is then the next to be cut.
	Hurry bool
	// Receipt is the session's own, for Committed.
	Receipt any
}
