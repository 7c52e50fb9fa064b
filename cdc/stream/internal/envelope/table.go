package envelope

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var errType = errors.New("the value is not of the type that its message gives the column")

// sridPrefix names the companion of a spatial column, as a MySQL source does.
const sridPrefix = cdc.ReservedPrefix + "srid_"

// column converts the values of one field. It has one of read, spatial and inner, or else leaves them as they are.
type column struct {
	schema  *doc.Schema
	read    func(value doc.Doc) (doc.Node, error)
	spatial func(value doc.Doc) (wkb string, srid int64, err error)
	inner   []*column
	byName  map[string]*column
}

func scalar(t cdc.Type, read func(doc.Node) (doc.Node, error)) *column {
	return &column{schema: &doc.Schema{Type: t}, read: func(value doc.Doc) (doc.Node, error) { return read(value.Nodes[0]) }}
}

func plain(kind cdc.Kind, read func(doc.Node) (doc.Node, error)) *column {
	return scalar(cdc.Type{Kind: kind}, read)
}

// nested takes columns that have their names.
func nested(kind cdc.Kind, inner ...*column) *column {
	c := &column{schema: typed.Of("", kind), inner: inner, byName: map[string]*column{}}
	for _, field := range inner {
		c.byName[field.schema.Name] = field
		c.schema.Inner = append(c.schema.Inner, field.schema)
	}
	return c
}

func (c *column) named(name string) *column {
	c.schema.Name = name
	return c
}

// output holds the rows of all of a record's changes. It only grows during the record, so what was cut from it stays valid.
type output struct {
	doc.Doc
	room typed.Room
}

// add appends a value. A nil column, of which the message says nothing, takes it as it is.
func (c *column) add(out *output, name string, value doc.Doc) error {
	top := value.Nodes[0]
	switch {
	case c == nil || top.Kind == doc.Null:
		place := len(out.Nodes)
		out.Nodes = append(out.Nodes, value.Nodes...)
		out.Nodes[place].Name = name
		return nil
	case c.read != nil:
		node, err := c.read(value)
		node.Name = name
		out.Add(node)
		if err != nil || len(node.Text) <= len(top.Text) {
			return err
		}
		// Only growth counts, since an update repeats its whole row as the old one.
		return out.room.Take(node.Text[len(top.Text):])
	case c.schema.Type.Kind == cdc.Struct && top.Kind == doc.Object:
		place := out.Add(doc.Node{Kind: doc.Object, Name: name})
		defer out.Close(place)
		for member := range typed.Inner(value) {
			name := member.Nodes[0].Name
			if err := c.byName[name].add(out, name, member); err != nil {
				return typed.Within(name, err)
			}
		}
		return nil
	case c.schema.Type.Kind == cdc.List && top.Kind == doc.Array:
		place := out.Add(doc.Node{Kind: doc.Array, Name: name})
		defer out.Close(place)
		for element := range typed.Inner(value) {
			if err := c.inner[0].add(out, "", element); err != nil {
				return err
			}
		}
		return nil
	case c.schema.Type.Kind == cdc.Map && (top.Kind == doc.Object || top.Kind == doc.Map):
		place := out.Add(doc.Node{Kind: doc.Map, Name: name})
		defer out.Close(place)
		for entry := range typed.Inner(value) {
			if err := c.inner[1].add(out, entry.Nodes[0].Name, entry); err != nil {
				return err
			}
		}
		return nil
	}
	return errType
}

// table converts rows. A nil table leaves them as they are.
type table struct {
	columns  *column
	declared *cdc.Type
}

func newTable(columns []*column) *table {
	if len(columns) == 0 {
		return nil
	}
	t := &table{columns: nested(cdc.Struct, columns...)}
	for _, c := range columns {
		if c.spatial != nil {
			t.columns.schema.Inner = append(t.columns.schema.Inner, typed.Of(sridPrefix+c.schema.Name, cdc.Long))
		}
	}
	t.declared = new(t.columns.schema.Declared())
	return t
}

func (t *table) rowType() *cdc.Type {
	if t == nil {
		return nil
	}
	return t.declared
}

// convert appends a row to out, and returns it. A row that only says which one is meant has the columns of its key
// passed, and then any other value that cannot be read is null: it must not hold up the change that mends or removes it.
func (t *table) convert(out *output, row doc.Doc, key ...string) (doc.Doc, error) {
	place := out.Add(doc.Node{Kind: doc.Object})
	var srids []doc.Node
	for value := range typed.Inner(row) {
		var c *column
		var err error
		name, start := value.Nodes[0].Name, len(out.Nodes)
		if t != nil {
			c = t.columns.byName[name]
		}
		if c == nil || c.spatial == nil {
			err = c.add(out, name, value)
		} else {
			shape, srid := doc.Node{Name: name}, doc.Node{Name: sridPrefix + name}
			if value.Nodes[0].Kind != doc.Null {
				shape.Kind, srid.Kind = doc.Bytes, doc.Long
				shape.Text, srid.Int, err = c.spatial(value)
			}
			out.Add(shape)
			srids = append(srids, srid)
		}
		if err != nil && (len(key) == 0 || out.room.Full() || slices.Contains(key, name)) {
			return doc.Doc{}, typed.Within(name, err)
		} else if err != nil {
			out.Nodes = append(out.Nodes[:start], doc.Node{Name: name})
		}
	}
	out.Nodes = append(out.Nodes, srids...)
	out.Close(place)
	return doc.Doc{Nodes: out.Nodes[place:len(out.Nodes):len(out.Nodes)]}, nil
}

// The bounds of the tables that are remembered. Past one, all are forgotten.
const (
	maxTables     = 4096
	maxTableBytes = 16 << 20
)

// tables remembers what was made of the types that every message repeats.
type tables struct {
	bySpelling map[string]*table
	bySchema   map[*doc.Schema]*table
	bytes      int
	spelling   []byte
}

func (ts *tables) makeRoom(bytes int) {
	if ts.bytes += bytes; ts.bySchema == nil || ts.bytes > maxTableBytes || len(ts.bySpelling)+len(ts.bySchema) >= maxTables {
		ts.bySpelling, ts.bySchema, ts.bytes = map[string]*table{}, map[*doc.Schema]*table{}, bytes
	}
}

// spelled returns the table of types that are part of a message. build must copy the strings that it keeps.
func (ts *tables) spelled(types doc.Doc, build func() (*table, error)) (*table, error) {
	spelling := ts.spelling[:0]
	for _, node := range types.Nodes[1:] {
		spelling = binary.AppendUvarint(append(spelling, byte(node.Kind)), uint64(node.Size))
		spelling = append(binary.AppendUvarint(spelling, uint64(len(node.Name))), node.Name...)
		spelling = append(binary.AppendUvarint(spelling, uint64(len(node.Text))), node.Text...)
	}
	ts.spelling = spelling
	if t, ok := ts.bySpelling[string(spelling)]; ok {
		return t, nil
	}
	t, err := build()
	if err == nil {
		ts.makeRoom(len(spelling))
		ts.bySpelling[string(spelling)] = t
	}
	return t, err
}

// registered returns the table of a Struct in a format's own schema.
func (ts *tables) registered(schema *doc.Schema) *table {
	t, ok := ts.bySchema[schema]
	if !ok {
		const bytesPerColumn = 64
		t = connectTable(schema)
		ts.makeRoom(bytesPerColumn * len(schema.Inner))
		ts.bySchema[schema] = t
	}
	return t
}
