package cluster

import "encoding/binary"

// Bolt's layout, in the machine's byte order:
//
//	page:           id (8) | kind (2) | count (2) | overflow (4) | count elements
//	branch element: offset (4) | key size (4) | child page (8)
//	leaf element:   is a bucket (4) | offset (4) | key size (4) | value size (4)
//	bucket value:   root page (8) | sequence (8) | a page, if the root is 0
const (
	headerBytes  = 16
	elementBytes = 16
	branchKind   = 1
	leafKind     = 2
)

// pageWalk checks that a Bolt file's pages form a tree. Bolt takes any page that is no leaf for a
// branch, and follows a circle, as a single zeroed page makes, until memory runs out. An offset
// outside the file panics, like Bolt's own reading.
type pageWalk struct {
	file      []byte
	pageBytes uint64
	seen      map[uint64]bool
}

func (w pageWalk) isTree(id uint64) bool {
	if w.seen[id] {
		return false
	}
	w.seen[id] = true
	page, order := w.file[id*w.pageBytes:], binary.NativeEndian
	kind, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	sound := kind == leafKind || kind == branchKind && count > 0
	for i := 0; i < count && sound; i++ {
		element := page[headerBytes+i*elementBytes:]
		if kind == branchKind {
			sound = w.isTree(order.Uint64(element[8:]))
		} else if order.Uint32(element) != 0 {
			bucket := element[order.Uint32(element[4:]):][order.Uint32(element[8:]):]
			if root := order.Uint64(bucket); root != 0 {
				sound = w.isTree(root)
			} else {
				sound = order.Uint16(bucket[headerBytes+8:]) == leafKind
			}
		}
	}
	return sound
}
