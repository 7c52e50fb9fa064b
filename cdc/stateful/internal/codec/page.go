package codec

import (
	"bytes"

	"github.com/weir/weir/cdc"
)

// Entry is a copy of an entry of the state.
type Entry struct{ Key, Value []byte }

// Page returns up to a number of entries from a key on, so that the caller may write while it goes through them.
func Page(state cdc.State, from, to []byte, most int) (page []Entry, err error) {
	if bytes.Compare(from, to) >= 0 {
		return nil, nil
	}
	err = state.Scan(from, to, func(key, value []byte) (bool, error) {
		page = append(page, Entry{bytes.Clone(key), bytes.Clone(value)})
		return len(page) < most, nil
	})
	return page, err
}

// After returns the first key after one.
func After(key []byte) []byte { return Under(key, 0) }

// Under returns a new key that starts with a prefix.
func Under(prefix []byte, more ...byte) []byte {
	return append(prefix[:len(prefix):len(prefix)], more...)
}
