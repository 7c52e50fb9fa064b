package jsonb

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
)

// ErrNoMatch is returned for a diff whose path does not fit the document.
var ErrNoMatch = errors.New("a JSON diff does not fit its document")

const (
	opReplace = iota
	opInsert
	opRemove
)

// AppendPatched appends the text of a document after the diffs of a partial
// update. Each diff is an operation, a path and, unless it removes, a document.
func (s Style) AppendPatched(dst, document, diffs []byte) ([]byte, error) {
	size := len(document) + len(diffs)
	e := editor{root: parseDocument(document), membersLeft: size}
	for len(diffs) > 0 {
		op := diffs[0]
		path, rest, ok := cutPacked(diffs[1:])
		var operand []byte
		if ok && op != opRemove {
			operand, rest, ok = cutPacked(rest)
		}
		if !ok || op > opRemove {
			return dst, ErrCorrupt
		}
		legs, err := parsePath(path)
		if err == nil {
			err = e.apply(op, legs, parseDocument(operand))
		}
		if err != nil {
			return dst, err
		}
		diffs = rest
	}
	return s.appendText(dst, e.root, size)
}

// cutPacked cuts off bytes that follow their number in the protocol's encoding.
func cutPacked(data []byte) (field, rest []byte, ok bool) {
	if len(data) == 0 {
		return nil, nil, false
	}
	length, data := uint64(data[0]), data[1:]
	if length > 250 {
		size := [...]int{0, 2, 3, 8, 0}[length-251]
		if size == 0 || size > len(data) {
			return nil, nil, false
		}
		length = 0
		for i, b := range data[:size] {
			length |= uint64(b) << (8 * i)
		}
		data = data[size:]
	}
	if length > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:length], data[length:], true
}

// An editor unpacks only the containers that diffs reach into.
type editor struct {
	root value
	// membersLeft bounds the memory that overlapping containers can claim.
	membersLeft int
}

func (e *editor) apply(op byte, legs []leg, operand value) error {
	at := &e.root
	for n, leg := range legs {
		last := n == len(legs)-1
		if !leg.isKey && leg.index == 0 && !at.isArray() && (!last || op == opReplace) {
			continue // Anything else counts as an array of one.
		}
		if leg.isKey && !at.isObject() || !leg.isKey && !at.isArray() {
			return ErrNoMatch
		}
		if err := e.unpack(at); err != nil {
			return err
		}
		members := *at.edited
		i, found := leg.find(members)
		switch {
		case last && op == opInsert && (!leg.isKey || !found):
			*at.edited = slices.Insert(members, i, member{leg.key, operand})
			return nil
		case !found || last && op == opInsert:
			return ErrNoMatch
		case last && op == opRemove:
			*at.edited = slices.Delete(members, i, i+1)
			return nil
		}
		at = &members[i].value
	}
	if op != opReplace {
		return ErrNoMatch
	}
	*at = operand
	return nil
}

func (e *editor) unpack(v *value) error {
	if v.edited != nil {
		return nil
	}
	c, err := v.open()
	if e.membersLeft -= c.count; err != nil || e.membersLeft < 0 {
		return ErrCorrupt
	}
	members := make([]member, c.count)
	for i := range members {
		if members[i], err = c.member(i); err != nil {
			return err
		}
	}
	v.edited = &members
	return nil
}

// find returns the place that a leg names, or where it would be inserted.
func (l leg) find(members []member) (int, bool) {
	if l.isKey {
		// The server orders keys by length first.
		return slices.BinarySearchFunc(members, l.key, func(m member, key []byte) int {
			return cmp.Or(cmp.Compare(len(m.key), len(key)), bytes.Compare(m.key, key))
		})
	}
	i := l.index
	if l.fromEnd {
		i = len(members) - 1 - i
	}
	return min(max(i, 0), len(members)), i >= 0 && i < len(members)
}
