package opstate

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// The first byte of a cell.
const (
	lasting  = 0
	expiring = 1
)

// expiringBytes is the size of an expiring cell without its value.
const expiringBytes = 9

func newCell(value []byte, expires int64) []byte {
	if expires == cdc.Forever {
		return append(append(make([]byte, 0, 1+len(value)), lasting), value...)
	}
	cell := append(make([]byte, 0, expiringBytes+len(value)), expiring)
	return append(binary.BigEndian.AppendUint64(cell, uint64(expires)), value...)
}

func wellFormed(cell []byte) bool {
	return len(cell) == 0 || cell[0] == lasting || cell[0] == expiring && len(cell) >= expiringBytes
}

// Clock is the time of the keys under a prefix.
type Clock struct {
	Prefix []byte `json:"prefix"`
	Now    int64  `json:"now"`
}

// Clocks is never changed once it is shared.
type Clocks []Clock

// open returns a cell's value, unless it is deleted or has expired.
func (clocks Clocks) open(key, cell []byte) (value []byte, live bool) {
	if len(cell) == 0 {
		return nil, false
	} else if cell[0] == lasting {
		return cell[1:], true
	}
	for _, clock := range clocks {
		if bytes.HasPrefix(key, clock.Prefix) && int64(binary.BigEndian.Uint64(cell[1:])) <= clock.Now {
			return nil, false
		}
	}
	return cell[expiringBytes:], true
}

// prefixes is a set that costs one look for each length in it.
type prefixes struct {
	all     map[string]bool
	lengths []int
}

func (p *prefixes) add(prefix []byte) {
	if p.all == nil {
		p.all = map[string]bool{}
	}
	if p.all[string(prefix)] = true; !slices.Contains(p.lengths, len(prefix)) {
		p.lengths = append(p.lengths, len(prefix))
	}
}

// covering returns one of them that a key begins with.
func (p *prefixes) covering(key []byte) (prefix []byte, found bool) {
	for _, length := range p.lengths {
		if length <= len(key) && p.all[string(key[:length])] {
			return key[:length], true
		}
	}
	return nil, false
}

func (p *prefixes) sorted() (all [][]byte) {
	for _, prefix := range slices.Sorted(maps.Keys(p.all)) {
		all = append(all, []byte(prefix))
	}
	return all
}
