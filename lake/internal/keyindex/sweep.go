package keyindex

import (
	"bytes"
	"errors"
	"slices"
)

// RemovePrefix has Resolve first remove every key that starts so, from a table with a key.
// No prefix starts with another.
func (u *Update) RemovePrefix(start []byte) {
	u.doomed = append(u.doomed, slices.Concat(u.key[:u.prefixLen], start))
	slices.SortFunc(u.doomed, bytes.Compare)
}

// sweep removes the doomed entries below a key, or all if that is nil. Going in
// step with the changes keeps the writes in key order.
func (u *Update) sweep(below []byte) error {
	reached := func(key []byte) bool { return below != nil && bytes.Compare(key, below) >= 0 }
	for ; len(u.doomed) > 0 && !reached(u.doomed[0]); u.doomed = u.doomed[1:] {
		if err := u.seek(u.doomed[0]); err != nil {
			return err
		}
		for ; u.entries.Valid() && bytes.HasPrefix(u.entries.Key(), u.doomed[0]); u.entries.Next() {
			if reached(u.entries.Key()) {
				return nil
			}
			if err := errors.Join(u.killCurrent(), u.out.delete(u.entries.Key())); err != nil {
				return err
			}
		}
	}
	return u.entries.Error()
}
