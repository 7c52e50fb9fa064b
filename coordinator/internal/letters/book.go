package letters

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Letters are taken so many at a time.
const (
	batchLetters = 10_000
	batchBytes   = 16 << 20
)

// Book knows what has become of each letter of a shelf, and keeps those that are chosen. It is for one goroutine at a time.
type Book struct {
	shelf Shelf
	scratch
	// next is where the queue goes on.
	next packed
}

// Entry is an open letter, as its newest row has it.
type Entry struct {
	Row
	// Groups has that of each open row with its id. A record that is read again makes another.
	Groups []lineage.LetterGroup
}

// Open returns a book that spills into a folder or, with "", into the temporary one. The caller closes it.
func Open(shelf Shelf, folder string) *Book {
	return &Book{shelf: shelf, scratch: scratch{parent: folder}, next: key(spaceQueue)}
}

// Close deletes what the book has spilled.
func (b *Book) Close() { b.close() }

// Each is [Shelf.Each] with the Outcome of each settled letter filled in. It is called once.
func (b *Book) Each(ctx context.Context, first uint64, visit func(Row) error) error {
	if err := b.shelf.each(ctx, first, true, func(row Row) error {
		if row.Notes != "" {
			b.noteDelete(row) // It settles no letter.
			return b.err
		}
		at := key(spaceOutcomes, row.ID)
		b.set(at, b.get(at).numbers(int64(row.Checkpoint)).texts(string(row.Outcome)))
		return b.err
	}); err != nil {
		return err
	}
	return b.shelf.Each(ctx, first, func(row Row) error {
		for outcomes := b.get(key(spaceOutcomes, row.ID)); len(outcomes) > 0; {
			if at, fate := uint64(outcomes.number()), outcomes.text(); at > row.Checkpoint && (row.SettledAt == 0 || at < row.SettledAt) {
				row.SettledAt, row.Outcome = at, cdc.Fate(fate)
			}
		}
		if b.err != nil {
			return b.err
		}
		return visit(row)
	})
}

// Choose queues an open letter.
func (b *Book) Choose(row Row) error {
	entry := Entry{Row: row}
	if earlier, found := b.entry(row.ID); found {
		b.remove(earlier.place())
		if entry.Groups = earlier.Groups; earlier.Checkpoint > row.Checkpoint {
			entry.Row = earlier.Row
		}
	}
	entry.Groups = append(entry.Groups, row.Group())
	b.set(key(spaceEntries, row.ID), entry.pack())
	b.set(entry.place(), packed(row.ID))
	return b.err
}

// Spare takes a letter off the queue, and reports whether it was on it.
func (b *Book) Spare(id string) (bool, error) {
	entry, found := b.entry(id)
	if found {
		b.remove(entry.place())
	}
	return found, b.err
}

// Take returns the next few chosen letters, newest first, and none at the end.
func (b *Book) Take() (entries []Entry, err error) {
	size := 0
	b.scan(b.next, func(place, id packed) bool {
		entry, _ := b.entry(string(id))
		entries, b.next = append(entries, entry), slices.Concat(place, packed{0})
		size += len(entry.Record) + len(entry.Notes) + len(entry.Key) + len(entry.Value) + len(entry.Header)
		return len(entries) < batchLetters && size < batchBytes
	})
	return entries, b.err
}

func (e Entry) place() packed {
	_, offset, _ := splitPosition(e.Position)
	place := key(spaceQueue)
	for _, rank := range []uint64{e.Checkpoint, offset, uint64(e.Part)} {
		place = binary.BigEndian.AppendUint64(place, ^rank)
	}
	return place.texts(e.ID)
}

func (e Entry) pack() packed {
	p := packed{}.texts(e.Table.Namespace, e.Table.Name, e.Stage, e.Column, e.Reason, e.Record, e.RowKey, e.Position, e.Stream, e.Digest, string(e.Notes)).
		numbers(e.UnixMicros, int64(e.Partition), e.Offset, int64(e.Part), int64(e.Checkpoint)).blobs(e.Key, e.Value, e.Header)
	for _, group := range e.Groups {
		p = p.texts(group.Table.Namespace, group.Table.Name, group.Stage)
	}
	return p
}

func (b *Book) entry(id string) (e Entry, found bool) {
	p := b.get(key(spaceEntries, id))
	if p == nil {
		return e, false
	}
	return unpack(id, p), true
}

func unpack(id string, p packed) (e Entry) {
	e.ID, e.Table = strings.Clone(id), p.table()
	for _, text := range []*string{&e.Stage, &e.Column, &e.Reason, &e.Record, &e.RowKey, &e.Position, &e.Stream, &e.Digest, (*string)(&e.Notes)} {
		*text = p.text()
	}
	e.UnixMicros, e.Partition, e.Offset, e.Part, e.Checkpoint = p.number(), int32(p.number()), p.number(), int32(p.number()), uint64(p.number())
	e.Key, e.Value, e.Header = p.blob(), p.blob(), p.blob()
	for len(p) > 0 {
		e.Groups = append(e.Groups, lineage.LetterGroup{Table: p.table(), Stage: p.text()})
	}
	return e
}

// Selection says which letters a request is about. The zero value is all.
type Selection struct {
	// IDs are whole ones.
	IDs   []string      `json:"ids,omitempty"`
	Table cdc.TableName `json:"table,omitzero"`
}

// Matcher returns a test for a letter.
func (s Selection) Matcher() func(Row) bool {
	ids := map[string]bool{}
	for _, id := range s.IDs {
		ids[id] = true
	}
	return func(row Row) bool { return (len(ids) == 0 || ids[row.ID]) && cmp.Or(s.Table, row.Table) == row.Table }
}
