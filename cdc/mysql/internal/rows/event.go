package rows

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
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

// A pick is one column's cell in an image.
type pick struct {
	data          []byte
	present, null bool
}

// pickCells finds the cells of some columns without decoding any, and returns
// what follows the image.
func (b *Binding) pickCells(image, present []byte, columns []int, picks []pick) (rest []byte, ok bool) {
	size := bitmapBytes(countBits(present, len(b.cells)))
	if size > len(image) {
		return nil, false
	}
	nulls, image := image[:size], image[size:]
	clear(picks)
	n := 0
	for i := range b.cells {
		if !bitSet(present, i) {
			continue
		}
		p := pick{present: true, null: bitSet(nulls, n)}
		if n++; !p.null {
			if p.data, image, ok = b.cells[i].cut(image); !ok {
				return nil, false
			}
		}
		for j, column := range columns {
			if column == i {
				picks[j] = p
			}
		}
	}
	return image, true
}

// Changes reports whether an update changes one of these columns in any row. It
// is true where the event does not tell, and for other kinds of event.
func (b *Binding) Changes(e Event, columns []int) (bool, error) {
	unknown := func(i int) bool { return i < 0 || i >= len(b.layout.columns) }
	if err := b.checkWidth(&e); err != nil || e.Kind != Update || slices.ContainsFunc(columns, unknown) {
		return true, err
	}
	const usualColumns = 4
	picks := slices.Grow(make([]pick, 0, 2*usualColumns), 2*len(columns))[:2*len(columns)]
	before, after := picks[:len(columns)], picks[len(columns):]
	for images := e.images; len(images) > 0; {
		var diffs []byte
		rest, ok := b.pickCells(images, e.before, columns, before)
		if ok && e.partial {
			diffs, rest, ok = b.cutDiffBits(rest)
		}
		if ok {
			rest, ok = b.pickCells(rest, e.after, columns, after)
		}
		if !ok || len(rest) == len(images) {
			return true, errCutShort
		}
		for j, now := range after {
			// An after image leaves out only what the statement did not set.
			was := before[j]
			if now.present && (!was.present || was.null != now.null || b.cells[columns[j]].isDiff(diffs) || !bytes.Equal(was.data, now.data)) {
				return true, nil
			}
		}
		images = rest
	}
	return false, nil
}
