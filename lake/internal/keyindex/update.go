package keyindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/lake/internal/keys"
)

// place is a row: its file's id in the high half and its position in the low.
type place = uint64

// Update works out what changes do to a table. It leaves the index as it is
// until Commit, so that the lake can be committed first.
type Update struct {
	table   *Table
	sharing keys.Sharing
	files   []string
	entries *pebble.Iterator
	seeks   int
	out     *mutations

	// The key being resolved, after its prefix, and the new rows that hold it.
	key       []byte
	prefixLen int
	added     []place
	// removals counts the copies to take from the index. Of a group, any number takes all.
	removals int

	// doomed holds, in order, the prefixes whose entries have yet to be removed.
	doomed [][]byte

	// gone holds the ids of the files that a relocation empties.
	gone map[uint32]bool

	// mask may be nil. stale is what [Table.Stale] will be.
	mask  *mask
	stale int64

	dead      map[uint32]*roaring.Bitmap
	unmatched int
	value     []byte
}

// NewUpdate begins an update. The caller closes it.
func (t *Table) NewUpdate(sharing keys.Sharing) (*Update, error) {
	low, high := prefix(spaceKeys, t.record.Generation), prefix(spaceKeys, t.record.Generation+1)
	entries, err := t.from.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err != nil {
		return nil, t.index.explain(err)
	}
	return &Update{
		table: t, sharing: sharing, entries: entries, out: newMutations(t.index),
		key: bytes.Clone(low), prefixLen: len(low), dead: map[uint32]*roaring.Bitmap{}, mask: t.mask(), stale: t.record.Stale,
	}, nil
}

// AddFile registers a new data file, and returns the base of its rows in a merge.
func (u *Update) AddFile(location string) uint64 {
	u.files = append(u.files, location)
	return (uint64(u.table.record.NextFile) + uint64(len(u.files)) - 1) << 32
}

// Resolve applies runs, in order, whose bases came from AddFile. It is called once.
func (u *Update) Resolve(runs []keys.Run) error {
	if u.stale > 0 && u.mask == nil {
		return errUnmasked
	}
	err := keys.Merge(runs, u.table.index.Scratch(), u.apply)
	if err == nil && len(u.key) > u.prefixLen {
		err = u.finishKey()
	}
	if err == nil {
		err = u.sweep(nil)
	}
	if err == nil {
		err = u.out.finish()
	}
	return u.table.index.explain(err)
}

func (u *Update) apply(entry *keys.Entry) error {
	if current := u.key[u.prefixLen:]; !bytes.Equal(current, entry.Key) {
		if len(current) > 0 {
			if err := u.finishKey(); err != nil {
				return err
			}
		}
		u.key, u.added, u.removals = append(u.key[:u.prefixLen], entry.Key...), u.added[:0], 0
	}
	switch last := len(u.added) - 1; {
	case entry.Remove && u.sharing == keys.Grouped:
		for _, row := range u.added {
			u.kill(row)
		}
		u.added, u.removals = u.added[:0], 1
	case last >= 0 && (u.sharing == keys.Unique || entry.Remove):
		u.kill(u.added[last])
		u.added = u.added[:last]
	case entry.Remove:
		u.removals++
	}
	if !entry.Remove {
		u.added = append(u.added, entry.Row)
	}
	return nil
}

func (u *Update) finishKey() error {
	switch u.sharing {
	case keys.Unique:
		return u.replaceRow()
	case keys.Grouped:
		return u.adjustGroup()
	default:
		return u.adjustCopies()
	}
}

// Once maxSteps have not reached a key, stepping is tried again only after seeksPerTry seeks.
const maxSteps, seeksPerTry = 4, 32

// seek moves forward to the first entry at or after a key. When keys are
// appended, or are all new, it is already there.
func (u *Update) seek(key []byte) error {
	behind := func() bool { return u.entries.Valid() && bytes.Compare(u.entries.Key(), key) < 0 }
	// The keys of a topic's partitions alternate, and a few steps cost less than a seek.
	for steps := 0; u.seeks%seeksPerTry == 1 && steps < maxSteps && behind(); steps++ {
		u.entries.Next()
	}
	if u.seeks == 0 || behind() {
		u.entries.SeekGE(key)
		u.seeks++
	}
	return u.entries.Error()
}

func (u *Update) replaceRow() error {
	if len(u.doomed) > 0 {
		if err := u.sweep(u.key); err != nil {
			return err
		}
	}
	if err := u.seek(u.key); err != nil {
		return err
	}
	found := u.entries.Valid() && bytes.Equal(u.entries.Key(), u.key)
	if found {
		if err := u.killCurrent(); err != nil {
			return err
		}
		if len(u.doomed) > 0 {
			u.entries.Next() // Or the sweep would remove it again.
		}
	}
	switch {
	case len(u.added) > 0:
		return u.out.set(u.key, u.encode(u.added[0]))
	case found:
		return u.out.delete(u.key)
	}
	return nil
}

func (u *Update) adjustCopies() error {
	removed, err := u.removeCopies(u.removals)
	u.unmatched += u.removals - removed
	if err != nil {
		return err
	}
	return u.addCopies()
}

func (u *Update) adjustGroup() error {
	if err := u.sweep(u.key); err != nil {
		return err
	}
	// The sweep would come to a doomed group only after its new rows, out of key order.
	if u.removals > 0 || len(u.doomed) > 0 && bytes.HasPrefix(u.key, u.doomed[0]) {
		if _, err := u.removeCopies(math.MaxInt); err != nil {
			return err
		}
	}
	return u.addCopies()
}

// removeCopies relies on no key being the start of another.
func (u *Update) removeCopies(limit int) (removed int, err error) {
	if limit == 0 {
		return 0, nil
	}
	if err := u.seek(u.key); err != nil {
		return 0, err
	}
	for ; removed < limit && u.entries.Valid() && bytes.HasPrefix(u.entries.Key(), u.key); u.entries.Next() {
		stale := u.stale
		if err := errors.Join(u.killCurrent(), u.out.delete(u.entries.Key())); err != nil {
			return removed, err
		}
		if u.stale == stale {
			removed++
		}
	}
	return removed, u.entries.Error()
}

// addCopies writes in key order, since new files have the highest ids.
func (u *Update) addCopies() error {
	slices.Sort(u.added) // The rows of a group may alternate between partitions.
	for _, row := range u.added {
		if err := u.out.set(binary.BigEndian.AppendUint64(u.key, row), u.encode(row)); err != nil {
			return err
		}
	}
	return nil
}

func (u *Update) encode(row place) []byte {
	u.value = binary.AppendUvarint(binary.AppendUvarint(u.value[:0], row>>32), uint64(uint32(row)))
	return u.value
}

func (u *Update) current() (place, error) {
	value, err := u.entries.ValueAndErr()
	if err != nil {
		return 0, err
	}
	file, size := binary.Uvarint(value)
	position, rest := binary.Uvarint(value[max(size, 0):])
	if size <= 0 || rest <= 0 {
		return 0, ErrDamaged
	}
	return file<<32 | position, nil
}

// killCurrent is called for an entry that goes. The row of a stale one is gone already.
func (u *Update) killCurrent() error {
	row, err := u.current()
	if err == nil && u.mask.hides(row) {
		u.stale--
	} else if err == nil {
		u.kill(row)
	}
	return err
}

func (u *Update) kill(row place) {
	file := uint32(row >> 32)
	if u.dead[file] == nil {
		u.dead[file] = roaring.New()
	}
	u.dead[file].Add(uint32(row))
}

// Unmatched counts the removals, from a table without a key, that found no such row.
func (u *Update) Unmatched() int { return u.unmatched }

// Superseded returns the positions of the rows that the changes replace or delete, by data file.
func (u *Update) Superseded() (map[string]*roaring.Bitmap, error) {
	superseded := make(map[string]*roaring.Bitmap, len(u.dead))
	for file, positions := range u.dead {
		if first := u.table.record.NextFile; file >= first {
			superseded[u.files[file-first]] = positions
			continue
		}
		location, closer, err := u.table.index.db.Get(u.table.fileKey(file))
		if err != nil {
			return nil, fmt.Errorf("%w: data file %d: %w", ErrDamaged, file, err)
		}
		superseded[string(location)] = positions
		if err := closer.Close(); err != nil {
			return nil, err
		}
	}
	return superseded, nil
}

// Commit makes the update part of the index, under a new stamp.
func (u *Update) Commit(stamp Stamp) error {
	t := u.table
	next := t.record
	if u.out.spilled() {
		// The files and the stamp cannot land together, so no stamp stands between.
		next.Stamp = Stamp{}
		unstamp := t.index.db.NewBatch()
		defer unstamp.Close()
		if err := t.commit(unstamp, next); err != nil {
			return err
		}
		if err := u.out.ingest(); err != nil {
			return t.index.explain(err)
		}
	}
	for _, location := range u.files {
		if err := u.out.batch.Set(t.fileKey(next.NextFile), []byte(location), nil); err != nil {
			return err
		}
		next.NextFile++
	}
	for file := range u.gone {
		if err := u.out.batch.Delete(t.fileKey(file), nil); err != nil {
			return err
		}
	}
	if next.Stamp, next.Stale, next.Doubted = stamp, u.stale, false; next.Stale == 0 {
		t.index.masks.Delete(string(t.key))
	}
	return t.commit(u.out.batch, next)
}

// Close releases the update, and drops it if it was not committed.
func (u *Update) Close() {
	_ = u.entries.Close() // Its error was returned by Resolve.
	u.out.close()
}
