package keyindex

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2"
)

// Rows holds positions by the location of their data file.
type Rows = map[string]*roaring.Bitmap

var errUnmasked = errors.New("the key index has stale entries, and was not told which")

// mask tells stale entries by the rows that were live when the last of them became stale.
type mask struct {
	live map[uint32]*roaring.Bitmap
	// nextFile is the first of the files that came later, none of whose entries is stale.
	nextFile uint32
}

func (m *mask) hides(row place) bool {
	file := uint32(row >> 32)
	return m != nil && file < m.nextFile && (m.live[file] == nil || !m.live[file].Contains(uint32(row)))
}

func (t *Table) newMask(files map[string]uint32, live Rows) *mask {
	m := &mask{make(map[uint32]*roaring.Bitmap, len(files)), t.record.NextFile}
	for location, id := range files {
		m.live[id] = live[location]
	}
	return m
}

// Stale returns at least the number of entries whose rows are gone.
func (t *Table) Stale() int64 { return t.record.Stale }

// Masked reports whether an update can tell the stale entries. That is not stored.
func (t *Table) Masked() bool { return t.record.Stale == 0 || t.mask() != nil }

// Mask takes the live rows of the snapshot that the entries describe, which must not be changed afterwards.
func (t *Table) Mask(live Rows) error {
	if t.Masked() {
		return nil
	}
	files, err := t.Files()
	if err == nil {
		t.index.masks.Store(string(t.key), t.newMask(files, live))
	}
	return err
}

func (t *Table) mask() *mask {
	stored, _ := t.index.masks.Load(string(t.key))
	m, _ := stored.(*mask)
	return m
}

// census finds the live rows that have no entry, in a bit for each row.
type census struct {
	live   Rows
	unseen map[string][]uint64
}

func newCensus(live Rows) *census { return &census{live, map[string][]uint64{}} }

// file returns what the entries of one file are ticked off in.
func (c *census) file(location string) checklist {
	if rows := c.live[location]; rows != nil {
		c.unseen[location] = rows.ToDense()
	}
	return c.unseen[location]
}

func (c *census) lacking() Rows {
	lacking := make(Rows, len(c.live))
	for location, rows := range c.live {
		if unseen, listed := c.unseen[location]; listed {
			rows = roaring.FromDense(unseen, false)
		}
		lacking[location] = rows
	}
	return lacking
}

type checklist []uint64

// tick reports whether a position is live, the first time that it is asked.
func (c checklist) tick(position uint32) bool {
	word, bit := int(position>>6), uint64(1)<<(position&63)
	if word >= len(c) || c[word]&bit == 0 {
		return false
	}
	c[word] &^= bit
	return true
}

// Prune is an update that removes the entries of all but the live rows, in one pass over
// them all. It returns the live rows that have none, which must not be changed.
func (u *Update) Prune(live Rows) (lacking Rows, err error) {
	files, err := u.table.Files()
	if err != nil {
		return nil, err
	}
	all, lists := newCensus(live), make(map[uint32]checklist, len(files))
	u.gone, u.stale = map[uint32]bool{}, 0
	for location, id := range files {
		if lists[id] = all.file(location); live[location] == nil {
			u.gone[id] = true
		}
	}
	err = u.each(func(row place) error {
		if lists[uint32(row>>32)].tick(uint32(row)) {
			return nil
		}
		return u.out.delete(u.entries.Key())
	})
	if err == nil {
		err = u.out.finish()
	}
	return all.lacking(), u.table.index.explain(err)
}

// each moves through all the entries.
func (u *Update) each(visit func(row place) error) error {
	for u.entries.First(); u.entries.Valid(); u.entries.Next() {
		row, err := u.current()
		if err == nil {
			err = u.out.step()
		}
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
	return u.entries.Error()
}
