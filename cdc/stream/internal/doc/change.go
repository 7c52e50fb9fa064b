package doc

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// The limits of one record, whatever its format.
const (
	MaxBytes = 16 << 20
	MaxDepth = 64
	MaxNodes = 1 << 20
)

// Op says what a change does.
type Op uint8

// The operations.
const (
	// Put appends Row, or replaces the row of its key.
	Put Op = iota
	// Delete removes the row of Row's key.
	Delete
	// Truncate removes all rows.
	Truncate
)

// Change is one thing that a record says. It is valid until the next record is decoded.
type Change struct {
	Op Op
	// Row is an Object. For a tombstone it is empty, and Key has the record's key.
	Row Doc
	// Before is the old row of a Put, or some of it, if an envelope has it. Its key may differ from Row's.
	Before Doc
	// Key is the record's key, if it has one: an Object, or else a single value.
	Key Doc
	// Declared is the Struct that the writer's schema gives Row, with ids of 0, or nil. It is the
	// same pointer for as long as that schema is. So a field has its type even while it is null.
	Declared *cdc.Type
	// Schema and KeySchema are for an envelope. They are nil, or stay the same pointers as Declared does.
	Schema, KeySchema *Schema

	// The rest is what an envelope says, if it does: the source's table, its key's columns, and the time of the change.
	Table      cdc.TableName
	KeyColumns []string
	Time       time.Time
	// NulledDates counts the zero or impossible dates that became null in the Row of a Put.
	NulledDates int
}

// Decoder reads records of one format. It is for one goroutine.
type Decoder interface {
	// Decode returns a record's changes, which are none for a heartbeat or a DDL message.
	// A *Bad makes the record a dead letter. Any other error is an outage, after which it is decoded again.
	Decode(ctx context.Context, r *record.Record) ([]Change, error)
}

// Bad says why a record can never be decoded as it is.
type Bad struct { //nolint:errname // It reads well where it is matched.
	// Path names the field at fault, if one is. Reason holds no value of the record.
	Path, Reason string
}

func (b *Bad) Error() string { return b.Reason }
