// Package seen is a set of keys in the state, for one who mostly asks about keys that it lacks.
//
// A Bloom filter in memory spares the state those questions. It is never stored: it is filled from the state while
// keys are added, and again once it is full, which also rids it of the keys that have expired.
package seen

import (
	"hash/maphash"
	"slices"

	"github.com/weir/weir/cdc"
)

const (
	keysPerWord = 4
	// A filter has from 128 KiB to 32 MiB.
	leastWords, mostWords = 1 << 14, 1 << 22
	// readsPerKey is the pace at which it is filled.
	readsPerKey = 32
)

// Set is for one goroutine, and nothing else may add keys under its prefix.
type Set struct {
	state  cdc.State
	prefix []byte
	seed   maphash.Seed
	most   int

	words []uint64
	keys  int
	// unread is the key from which the filter may lack those of the state. It is nil if it lacks none.
	unread []byte
	// rest is the number of keys to pass without a filter, after the largest was found too small.
	rest int
}

// New returns the set of the keys under a prefix.
func New(state cdc.State, prefix []byte) *Set {
	return &Set{state: state, prefix: prefix, seed: maphash.MakeSeed(), most: mostWords}
}

// Expect comes before a number of calls of Add.
func (s *Set) Expect(keys int) error {
	if s.rest -= min(s.rest, keys); s.rest > 0 {
		return nil
	}
	// One that starts out nearly full would soon have to be filled again.
	if room := len(s.words) * keysPerWord; s.keys >= room || s.unread != nil && s.keys >= room/4*3 {
		if len(s.words) == s.most && s.unread != nil {
			s.words, s.rest = nil, 4*s.keys
			return nil
		}
		s.words, s.keys, s.unread = make([]uint64, min(max(16*len(s.words), leastWords), s.most)), 0, s.prefix
	}
	if s.unread == nil {
		return nil
	}
	from, reads := s.unread, keys*readsPerKey
	s.unread = nil
	return s.state.Scan(from, cdc.PrefixEnd(s.prefix), func(key, _ []byte) (bool, error) {
		if reads--; reads < 0 {
			s.unread = slices.Clone(key)
			return false, nil
		}
		s.mark(key)
		return true, nil
	})
}

// mark reports whether the filter may have had the key. All of a key's bits are in one word, which costs one miss of the cache.
func (s *Set) mark(key []byte) (had bool) {
	hash := maphash.Bytes(s.seed, key)
	word := &s.words[hash>>32&uint64(len(s.words)-1)]
	bits := uint64(1)<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
	if had = *word&bits == bits; !had {
		*word, s.keys = *word|bits, s.keys+1
	}
	return had
}

// Add adds a key, which has the prefix, until it expires. It reports false, and changes nothing, if the set has it.
func (s *Set) Add(key []byte, expires int64) (added bool, err error) {
	if s.words == nil || s.mark(key) || s.unread != nil {
		if _, found, err := s.state.Get(key); found || err != nil {
			return false, err
		}
	}
	return true, s.state.Set(key, nil, expires)
}
