package jsondoc

import (
	"sync"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

// fewNames is how many members an object may have before a search through them costs more than a set.
const fewNames = 96

var sets = sync.Pool{New: func() any { return map[string]struct{}{} }}

// names finds a name that an object has twice.
type names struct {
	count  int
	filter [8]uint64
	set    map[string]struct{}
}

// repeats adds a name, and reports whether one of the members before it has it too.
func (n *names) repeats(name string, members []doc.Node) bool {
	if n.count++; n.count > fewNames {
		return n.repeatsInSet(name, members)
	}
	hash := uint32(len(name))
	if last := len(name) - 1; last >= 0 {
		hash = (hash | uint32(name[0])<<8 | uint32(name[last/2])<<16 | uint32(name[last])<<24) * 0x9e3779b1 >> 23
	}
	word, bit := &n.filter[hash>>6&7], uint64(1)<<(hash&63)
	if *word&bit == 0 {
		*word |= bit
		return false
	}
	for i := 0; i < len(members); i += int(members[i].Size) + 1 {
		if members[i].Name == name {
			return true
		}
	}
	return false
}

func (n *names) repeatsInSet(name string, members []doc.Node) bool {
	if n.set == nil {
		n.set = sets.Get().(map[string]struct{})
		for i := 0; i < len(members); i += int(members[i].Size) + 1 {
			n.set[members[i].Name] = struct{}{}
		}
	}
	before := len(n.set)
	n.set[name] = struct{}{}
	return len(n.set) == before
}

func (n *names) release() {
	// A huge set would make every later clearing slow.
	if n.set != nil && len(n.set) <= 4096 {
		clear(n.set)
		sets.Put(n.set)
	}
}
