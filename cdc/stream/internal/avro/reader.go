package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var (
	errLeftOver = errors.New("the record has more bytes than its schema accounts for")
	errChoice   = errors.New("the number is that of no branch or symbol in the schema")
)

type reader struct {
	root   *shape
	schema *doc.Schema

	into *doc.Doc
	rest []byte
	room typed.Room
	// asText says that the value being read is part of one that becomes JSON.
	asText bool
}

func (r *reader) Read(into *doc.Doc, payload []byte) (*doc.Schema, error) {
	r.into, r.rest, r.room, r.asText = into, payload, 0, false
	// Confluent's serializer writes a value of the type bytes without its length.
	if r.root.wire == wireBytes {
		r.rest = append(binary.AppendVarint(nil, int64(len(payload))), payload...)
	}
	err := r.value(r.root, "", 0)
	if err == nil && len(r.rest) > 0 {
		err = errLeftOver
	}
	return r.schema, err
}

func (r *reader) value(s *shape, name string, depth int) error {
	switch {
	case len(r.into.Nodes) >= doc.MaxNodes:
		return typed.ErrNodes
	case depth > doc.MaxDepth:
		return typed.ErrDepth
	case s.wire == wireRecord:
		return r.record(s, name, depth)
	case s.wire == wireUnion:
		return r.union(s, name, depth)
	case s.wire == wireArray || s.wire == wireMap:
		return r.blocks(s, name, depth)
	}
	node, err := r.scalar(s)
	if err == nil && s.logical != nil {
		node, err = s.logical(node)
	}
	node.Name = name
	r.into.Add(node)
	return cmp.Or(err, r.room.Take(node.Text))
}

func (r *reader) scalar(s *shape) (node doc.Node, err error) {
	var bytes []byte
	switch s.wire {
	case wireBoolean:
		if bytes, err = r.take(1); err == nil {
			if node = (doc.Node{Kind: doc.Bool, Int: int64(bytes[0])}); node.Int > 1 {
				err = values.ErrBoolean
			}
		}
	case wireInt:
		node.Kind = doc.Int
		if node.Int, err = r.long(); err == nil {
			_, err = values.Int(node.Int)
		}
	case wireLong:
		node.Kind = doc.Long
		node.Int, err = r.long()
	case wireFloat:
		if bytes, err = r.take(4); err == nil {
			node = doc.Node{Kind: doc.Float, Int: int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(bytes)))))}
		}
	case wireDouble:
		if bytes, err = r.take(8); err == nil {
			node = doc.Node{Kind: doc.Double, Int: int64(binary.LittleEndian.Uint64(bytes))}
		}
	case wireString:
		node.Kind = doc.String
		node.Text, err = r.text()
	case wireBytes:
		bytes, err = r.sized()
		node = doc.Node{Kind: doc.Bytes, Text: typed.View(bytes)}
	case wireFixed:
		bytes, err = r.take(int64(s.size))
		node = doc.Node{Kind: doc.Bytes, Text: typed.View(bytes)}
	case wireEnum:
		var i int
		if i, err = r.choice(s); err == nil {
			node = doc.Node{Kind: doc.String, Text: s.names[i]}
		}
	}
	return node, err
}

func (r *reader) record(s *shape, name string, depth int) error {
	if len(s.inner) == 0 && !r.asText {
		r.into.Add(doc.Node{Kind: doc.Bool, Name: name, Int: 1})
		return nil
	}
	collapse := s.open > 0 && !r.asText
	r.asText = r.asText || collapse
	s.open++
	defer func() { s.open-- }()
	place := r.into.Add(doc.Node{Kind: doc.Object, Name: name})
	for i, field := range s.inner {
		if err := r.value(field, s.names[i], depth+1); err != nil {
			return typed.Within(s.names[i], err)
		}
	}
	r.into.Close(place)
	if collapse {
		r.asText = false
		return typed.Collapse(r.into, place)
	}
	return nil
}

// union makes a struct of several choices, in which all but one are null.
func (r *reader) union(s *shape, name string, depth int) error {
	chosen, err := r.choice(s)
	if err != nil {
		return err
	}
	if s.choices < 2 || s.inner[chosen].wire == wireNull {
		return r.value(s.inner[chosen], name, depth)
	}
	place := r.into.Add(doc.Node{Kind: doc.Object, Name: name})
	for i, branch := range s.inner {
		if i == chosen {
			err = r.value(branch, s.names[i], depth+1)
		} else if branch.wire != wireNull && !r.asText {
			r.into.Add(doc.Node{Name: s.names[i]})
		}
	}
	r.into.Close(place)
	if err == nil && len(r.into.Nodes) > doc.MaxNodes {
		return typed.ErrNodes
	}
	return err
}

// blocks never allocates by a count: it reads items until the bytes or the limit of values run out.
func (r *reader) blocks(s *shape, name string, depth int) error {
	place := r.into.Add(doc.Node{Kind: doc.Array, Name: name})
	for {
		count, err := r.long()
		if count < 0 {
			count = -max(count, -math.MaxInt64)
			_, err = r.long() // The block's size is for those who skip it.
		}
		if err != nil {
			return err
		}
		if count == 0 {
			break
		}
		for range count {
			var key string
			if s.wire == wireMap {
				if key, err = r.text(); err != nil {
					return err
				}
			}
			if err := r.value(s.inner[0], key, depth+1); err != nil {
				return err
			}
		}
	}
	if r.into.Close(place); s.wire == wireMap {
		r.into.Nodes[place].Kind = doc.Map
		typed.KeepLast(r.into, place)
	}
	return nil
}

func (r *reader) long() (int64, error) {
	value, size := binary.Varint(r.rest)
	if size <= 0 {
		return 0, typed.ErrShort
	}
	r.rest = r.rest[size:]
	return value, nil
}

func (r *reader) choice(s *shape) (int, error) {
	i, err := r.long()
	if err == nil && uint64(i) >= uint64(len(s.names)) {
		err = errChoice
	}
	return int(i), err
}

func (r *reader) take(size int64) (bytes []byte, err error) {
	if uint64(size) > uint64(len(r.rest)) {
		return nil, typed.ErrShort
	}
	bytes, r.rest = r.rest[:size], r.rest[size:]
	return bytes, nil
}

func (r *reader) sized() ([]byte, error) {
	size, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(size)
}

func (r *reader) text() (string, error) {
	bytes, err := r.sized()
	if err == nil && !utf8.Valid(bytes) {
		err = values.ErrUTF8
	}
	return typed.View(bytes), err
}
