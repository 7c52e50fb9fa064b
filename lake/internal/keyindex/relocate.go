package keyindex

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/lake/internal/keys"
)

// ErrNotMoved says that a row of a relocation is not one from the files that it empties.
var ErrNotMoved = errors.New("the rewritten files hold other rows than those they replace")

// Files returns the id of each data file that the entries describe, by location.
func (t *Table) Files() (map[string]uint32, error) {
	low := prefix(spaceFiles, t.record.Generation)
	entries, err := t.from.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: prefix(spaceFiles, t.record.Generation+1)})
	if err != nil {
		return nil, t.index.explain(err)
	}
	files := map[string]uint32{}
	for entries.First(); entries.Valid(); entries.Next() {
		files[string(entries.Value())] = binary.BigEndian.Uint32(entries.Key()[len(low):])
	}
	return files, t.index.explain(entries.Close())
}

// Relocation moves all the live rows of some files to others.
type Relocation struct {
	// From holds the ids of the files that go.
	From map[uint32]bool
	// To holds the rows' keys, with bases from [Update.AddFile].
	To []keys.Run
	// Dead, if set, tells the rows of To that were deleted before they arrived.
	Dead func(row uint64) bool
	// Trusted spares looking each key up to see that it comes from a file that goes.
	Trusted bool
}

// Relocate is what an update does instead of [Update.Resolve] when files were rewritten.
func (u *Update) Relocate(r Relocation) error {
	u.gone = r.From
	return u.byKey(r.To, r.Dead, func() error {
		if u.sharing != keys.Unique {
			return u.moveCopies()
		}
		return u.moveRow(r.Trusted)
	})
}

func (u *Update) moveRow(trusted bool) error {
	if len(u.added) > 1 {
		return ErrNotMoved
	}
	if !trusted {
		if err := u.seek(u.key); err != nil {
			return err
		}
		if !u.entries.Valid() || !bytes.Equal(u.entries.Key(), u.key) {
			return ErrNotMoved
		}
		if row, err := u.current(); err != nil {
			return err
		} else if !u.gone[uint32(row>>32)] {
			return ErrNotMoved
		}
	}
	return u.out.set(u.key, u.encode(u.added[0]))
}

func (u *Update) moveCopies() error {
	if err := u.seek(u.key); err != nil {
		return err
	}
	moved := 0
	for ; u.entries.Valid() && bytes.HasPrefix(u.entries.Key(), u.key); u.entries.Next() {
		row, err := u.current()
		if err == nil && u.gone[uint32(row>>32)] {
			moved++
			err = u.out.delete(u.entries.Key())
		}
		if err != nil {
			return err
		}
	}
	if err := u.entries.Error(); err != nil {
		return err
	}
	stale := int64(moved - len(u.added))
	if stale < 0 || stale > u.stale {
		return ErrNotMoved
	}
	u.stale -= stale
	return u.addCopies()
}
