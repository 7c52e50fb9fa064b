package rows

import (
	"fmt"
	"math/bits"
)

// EventKind is what a rows event does to its rows.
type EventKind uint8

// The kinds of rows events.
const (
	Insert EventKind = iota + 1
	Update
	Delete
)

const (
	eventInsertV1      = 23
	eventUpdateV1      = 24
	eventDeleteV1      = 25
	eventInsert        = 30
	eventUpdate        = 31
	eventDelete        = 32
	eventPartialUpdate = 39
)

// Event is a rows event. It refers to the bytes that it was parsed from.
type Event struct {
	Kind    EventKind
	TableID uint64
	// ForeignKeyChecks says that the session had them on, so cascades ran.
	ForeignKeyChecks bool

	width int
	// before and after have a bit for each column that the images hold.
	before, after []byte
	// partial says that after images may hold JSON diffs.
	partial bool
	images  []byte
}

func kindOf(eventType byte) EventKind {
	switch eventType {
	case eventInsertV1, eventInsert:
		return Insert
	case eventUpdateV1, eventUpdate, eventPartialUpdate:
		return Update
	case eventDeleteV1, eventDelete:
		return Delete
	}
	return 0
}

// IsRowsEvent reports whether [ParseEvent] reads events of this type.
func IsRowsEvent(eventType byte) bool { return kindOf(eventType) != 0 }

// ParseEvent reads the start of an event's body, which has no header or checksum.
func ParseEvent(eventType byte, body []byte) (Event, error) {
	const noForeignKeyChecks = 2
	r := reader{data: body}
	e := Event{Kind: kindOf(eventType), TableID: r.fixed(6), partial: eventType == eventPartialUpdate}
	e.ForeignKeyChecks = r.fixed(2)&noForeignKeyChecks == 0
	if eventType >= eventInsert {
		r.take(r.fixed(2) - 2) // Extra data, whose length counts itself.
	}
	width := r.packed()
	if e.Kind != Insert {
		e.before = r.take((width + 7) / 8)
	}
	if e.Kind != Delete {
		e.after = r.take((width + 7) / 8)
	}
	if r.failed || e.Kind == 0 || width > maxColumns {
		return Event{}, fmt.Errorf("%w: the start of a rows event of type %d", ErrCorrupt, eventType)
	}
	e.width, e.images = int(width), r.data
	return e, nil
}

func (b *Binding) checkWidth(e *Event) error {
	if e.width != len(b.cells) {
		return fmt.Errorf("%w: a rows event has %d columns and its table map %d", ErrCorrupt, e.width, len(b.cells))
	}
	return nil
}

// countBits counts the set bits among the first n.
func countBits(bitmap []byte, n int) (count int) {
	for _, b := range bitmap[:n/8] {
		count += bits.OnesCount8(b)
	}
	if n%8 != 0 {
		count += bits.OnesCount8(bitmap[n/8] << (8 - n%8))
	}
	return count
}

// cutDiffBits reads what precedes an after image in a partial update: perhaps a
// bit for each JSON column, set if it holds diffs.
func (b *Binding) cutDiffBits(images []byte) (diffs, rest []byte, ok bool) {
	const partialJSON = 1
	r := reader{data: images}
	options := r.packed()
	if options == partialJSON {
		diffs = r.take(uint64(bitmapBytes(b.documents)))
	}
	return diffs, r.data, !r.failed && options <= partialJSON
}

func (c *cell) isDiff(diffs []byte) bool {
	return c.wire == wireJSON && diffs != nil && bitSet(diffs, c.document)
}
