package keyindex

import (
	"bytes"
	"errors"

	"github.com/weir/weir/lake/internal/keys"
)

// ErrDoubled says that two live rows have a key that only one may have.
var ErrDoubled = errors.New("two rows have one key")

// Advance takes the entries to another snapshot without the keys of the rows that it has lost.
// Their entries become stale, unless a gained row takes their place.
type Advance struct {
	// Live holds all the rows of that snapshot.
	Live Rows
	// Gained holds the keys of those that have no entry, or a stale one. Their
	// bases are a known file's id in the high half, or come from [Update.AddFile].
	Gained []keys.Run
	// Lost counts the rows that had an entry and are not live.
	Lost int64
}

// Advance is what an update does instead of [Update.Resolve] when another writer made the changes.
func (u *Update) Advance(a Advance) error {
	files, err := u.table.Files()
	if err != nil {
		return err
	}
	u.table.index.masks.Delete(string(u.table.key))
	u.mask, u.gone, u.stale = u.table.newMask(files, a.Live), map[uint32]bool{}, u.stale+a.Lost
	for location, id := range files {
		if a.Live[location] == nil {
			u.gone[id] = true
		}
	}
	return u.byKey(a.Gained, nil, func() error {
		if u.sharing != keys.Unique {
			return u.addCopies()
		}
		return u.takePlace()
	})
}

func (u *Update) takePlace() error {
	if len(u.added) > 1 {
		return ErrDoubled
	}
	if err := u.seek(u.key); err != nil {
		return err
	}
	if u.entries.Valid() && bytes.Equal(u.entries.Key(), u.key) {
		if row, err := u.current(); err != nil {
			return err
		} else if row != u.added[0] && !u.mask.hides(row) {
			return ErrDoubled
		}
		u.stale--
	}
	return u.out.set(u.key, u.encode(u.added[0]))
}

// byKey calls finish for each key of some runs, with its rows in added. skip may be nil.
func (u *Update) byKey(runs []keys.Run, skip func(row uint64) bool, finish func() error) error {
	err := keys.Merge(u.out.interruptible(runs), u.table.index.Scratch(), func(entry *keys.Entry) error {
		if skip != nil && skip(entry.Row) {
			return nil
		}
		if !bytes.Equal(u.key[u.prefixLen:], entry.Key) {
			if len(u.added) > 0 {
				if err := finish(); err != nil {
					return err
				}
			}
			u.key, u.added = append(u.key[:u.prefixLen], entry.Key...), u.added[:0]
		}
		u.added = append(u.added, entry.Row)
		return nil
	})
	if err == nil && len(u.added) > 0 {
		err = finish()
	}
	if err == nil {
		err = u.out.finish()
	}
	return u.table.index.explain(err)
}
