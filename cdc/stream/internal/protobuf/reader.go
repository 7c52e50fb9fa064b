package protobuf

import (
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var errWire = errors.New("the value is not of the type that the schema gives it")

// entry is a field's value as it is on the wire.
type entry struct {
	field int32
	wire  protowire.Type
	bits  uint64
	bytes []byte
}

type reader struct {
	file     protoreflect.FileDescriptor
	messages map[protoreflect.FullName]*message

	into *doc.Doc
	room typed.Room
	// entries is a stack, with those of each message that is being read.
	entries []entry
	// asText says that the value being read is part of one that becomes JSON.
	asText bool
}

func (r *reader) Read(into *doc.Doc, payload []byte) (*doc.Schema, error) {
	m, payload, err := r.choose(payload)
	if err != nil {
		return nil, err
	}
	r.into, r.entries, r.room, r.asText = into, append(r.entries[:0], entry{bytes: payload}), 0, false
	err = r.message(m, "", r.entries, 0)
	// Each schema has a reader, so none may keep much.
	if cap(r.entries) > 1024 {
		r.entries = nil
	}
	clear(r.entries[:cap(r.entries)])
	return m.schema, err
}

// message reads one that may come in several parts, of which the later win.
func (r *reader) message(m *message, name string, parts []entry, depth int) error {
	if depth > doc.MaxDepth {
		return typed.ErrDepth
	}
	collapse := !r.asText && (m.open > 0 || m.known != nil && m.known.json)
	r.asText = r.asText || collapse
	place := r.into.Add(doc.Node{Kind: doc.Object, Name: name})
	m.open++
	err := r.fields(m, parts, depth)
	m.open--
	if err != nil {
		return err
	}
	r.into.Close(place)
	if m.known != nil {
		value, err := m.known.value(doc.Doc{Nodes: r.into.Nodes[place:]})
		if err == nil && m.known.spells {
			err = r.room.Take(value.Nodes[0].Text)
		}
		if err != nil {
			return err
		}
		r.into.Nodes = append(r.into.Nodes[:place], value.Nodes...)
		r.into.Nodes[place].Name = name
	} else if len(m.fields) == 0 && !r.asText {
		r.into.Nodes[place] = doc.Node{Kind: doc.Bool, Name: name, Int: 1}
	}
	if collapse {
		r.asText = false
		return typed.Collapse(r.into, place)
	}
	return nil
}

func (r *reader) fields(m *message, parts []entry, depth int) error {
	base := len(r.entries)
	defer func() { r.entries = r.entries[:base] }()
	entries, err := r.scan(m, parts)
	if err != nil {
		return err
	}
	for i := range m.fields {
		f, own := &m.fields[i], 0
		for own < len(entries) && int(entries[own].field) == i {
			own++
		}
		if err := r.field(f, entries[:own], depth+1); err != nil {
			return typed.Within(f.name, err)
		}
		entries = entries[own:]
	}
	return nil
}

// scan pushes the values of known fields, and returns them in the schema's order.
func (r *reader) scan(m *message, parts []entry) ([]entry, error) {
	base := len(r.entries)
	for _, part := range parts {
		for rest := part.bytes; len(rest) > 0; {
			number, wire, tagSize := protowire.ConsumeTag(rest)
			if tagSize < 0 || number > protowire.MaxValidNumber {
				return nil, typed.ErrShort
			}
			bits, bytes, size := consume(number, wire, rest[tagSize:])
			if size < 0 {
				return nil, typed.ErrShort
			}
			rest = rest[tagSize+size:]
			i, known := m.byNumber[number]
			if !known {
				continue
			}
			if f := &m.fields[i]; wire != f.wire && (!f.list || f.message != nil || wire != protowire.BytesType) {
				return nil, typed.Within(f.name, errWire)
			}
			if len(r.entries) > doc.MaxNodes {
				return nil, typed.ErrNodes
			}
			r.entries = append(r.entries, entry{int32(i), wire, bits, bytes})
		}
	}
	entries := r.entries[base:]
	if m.oneofs > 0 {
		entries = lastChoices(m, entries)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return int(a.field - b.field) })
	return entries, nil
}

// lastChoices drops the values of a oneof that another of its fields has cleared.
func lastChoices(m *message, entries []entry) []entry {
	const cleared = -1
	// For each oneof, this is one more than the field that is kept, or 0 before any is seen.
	chosen := make([]int32, m.oneofs)
	for i, e := range slices.Backward(entries) {
		if oneof := m.fields[e.field].oneof; oneof >= 0 {
			if chosen[oneof] == 0 {
				chosen[oneof] = e.field + 1
			} else if chosen[oneof] != e.field+1 {
				chosen[oneof], entries[i].field = cleared, cleared
			}
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.field == cleared })
}

func (r *reader) field(f *field, entries []entry, depth int) error {
	if len(r.into.Nodes) >= doc.MaxNodes {
		return typed.ErrNodes
	}
	if !f.list && !f.maps {
		return r.one(f, f.name, entries, depth)
	}
	place := r.into.Add(doc.Node{Kind: doc.Array, Name: f.name})
	for i, e := range entries {
		var err error
		switch {
		case f.maps:
			err = r.mapEntry(f.message, entries[i:i+1], depth+1)
		case e.wire == f.wire:
			err = r.one(f, "", entries[i:i+1], depth+1)
		default:
			err = r.packed(f, e.bytes)
		}
		if err != nil {
			return err
		}
	}
	if r.into.Close(place); f.maps {
		r.into.Nodes[place].Kind = doc.Map
		typed.KeepLast(r.into, place)
	}
	return nil
}

func (r *reader) one(f *field, name string, entries []entry, depth int) (err error) {
	node := f.unset
	switch {
	case len(r.into.Nodes) >= doc.MaxNodes:
		return typed.ErrNodes
	case len(entries) == 0:
	case f.message != nil:
		return r.message(f.message, name, entries, depth)
	default:
		last := entries[len(entries)-1]
		node, err = f.scalar(last.bits, last.bytes)
	}
	node.Name = name
	r.into.Add(node)
	return cmp.Or(err, r.room.Take(node.Text))
}

func (r *reader) packed(f *field, rest []byte) error {
	for len(rest) > 0 {
		bits, _, size := consume(0, f.wire, rest)
		if size < 0 {
			return typed.ErrShort
		}
		if len(r.into.Nodes) >= doc.MaxNodes {
			return typed.ErrNodes
		}
		node, _ := f.scalar(bits, nil) // Only text can be wrong, and that is never packed.
		if err := r.room.Take(node.Text); err != nil {
			return err
		}
		r.into.Add(node)
		rest = rest[size:]
	}
	return nil
}

// mapEntry names a value by its key as text.
func (r *reader) mapEntry(pair *message, part []entry, depth int) error {
	base := len(r.entries)
	defer func() { r.entries = r.entries[:base] }()
	entries, err := r.scan(pair, part)
	if err != nil {
		return err
	}
	key := pair.fields[0].unset
	for ; len(entries) > 0 && entries[0].field == 0; entries = entries[1:] {
		if key, err = pair.fields[0].scalar(entries[0].bits, entries[0].bytes); err != nil {
			return err
		}
	}
	if key.Kind != doc.String {
		key.Text = string(typed.AppendJSON(nil, []doc.Node{key}))
	}
	if value := &pair.fields[1]; len(entries) == 0 && value.message != nil {
		entries = []entry{{}} // An entry without a value has an empty one.
	}
	return r.one(&pair.fields[1], key.Text, entries, depth)
}
