package cdc

import "math"

// Forever is the expiry of an entry of a [State] that has none.
const Forever int64 = math.MaxInt64

// State is the ordered map in which stateful steps keep what they know. Each checkpoint holds it as it was at
// the checkpoint's cut, and a read sees every write before it. One goroutine at a time uses it.
//
// It copies what it is given. What it returns must not be changed, and is valid until the next call.
// A key is not empty, and does not begin with the byte 0xff. After an error the state is spent.
type State interface {
	// Get returns the value of a key, unless it has none or that has expired.
	Get(key []byte) (value []byte, found bool, err error)
	// Set gives a key a value until the key's clock reaches expires.
	Set(key, value []byte, expires int64) error
	// Delete removes a key's value, if it has one.
	Delete(key []byte) error
	// Scan visits the entries from a key up to but not including another, in order, while visit wants more.
	// visit may call Get, but must neither write nor scan.
	Scan(from, to []byte, visit func(key, value []byte) (more bool, err error)) error
	// Drop removes the entries and the clocks under a prefix, at a cost that does not grow with what is committed.
	Drop(prefix []byte) error
	// Advance moves the clock of the keys under a prefix forward to now, in the caller's own unit. A key has
	// at most one clock, so of two prefixes neither may begin the other. Without a clock nothing expires.
	// Clocks are part of the state, and are few.
	Advance(prefix []byte, now int64) error
}

// PrefixEnd returns the first key after all those with a prefix, which may be empty.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != math.MaxUint8 {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return []byte{math.MaxUint8}
}
