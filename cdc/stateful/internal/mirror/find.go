package mirror

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/cdc"
)

// maxFoundBytes bounds the rows that are kept decoded until the table next changes.
const maxFoundBytes = 32 << 20

func (t *Table) indexPrefix(g *Generation, ids []int) []byte {
	prefix := binary.AppendUvarint(t.under(g, 'i'), uint64(len(ids)))
	for _, id := range ids {
		prefix = binary.AppendUvarint(prefix, uint64(id))
	}
	return prefix
}

func (t *Table) indexKey(g *Generation, ids []int, row *Row) []byte {
	return row.appendKey(row.appendKey(t.indexPrefix(g, ids), g.Schema, ids), g.Schema, g.Schema.Key)
}

// Finder finds rows by the values of some columns. It is valid while the table's Generation stays the same.
type Finder struct {
	table *Table
	most  int
	// unique says that the columns are the key. key starts with a prefix of the given length.
	unique bool
	key    []byte
	prefix int
}

// Generation changes when finders have to be made again. It is 0 until the table has been whole.
func (t *Table) Generation() uint32 {
	if t.marks.Live == nil {
		return 0
	}
	return t.marks.Live.Number
}

// Finder makes an index of the live rows, unless they have one or the columns begin their key. It finds up to most rows and one more.
func (t *Table) Finder(ids []int, most int) (*Finder, error) {
	g := t.marks.Live
	f := &Finder{table: t, most: most, unique: slices.Equal(ids, g.Schema.Key), key: t.under(g, 'r')}
	if len(ids) <= len(g.Schema.Key) && slices.Equal(ids, g.Schema.Key[:len(ids)]) {
		f.prefix = len(f.key)
		return f, nil
	}
	f.key = t.indexPrefix(g, ids)
	if f.prefix = len(f.key); slices.ContainsFunc(g.Indexes, func(known []int) bool { return slices.Equal(known, ids) }) {
		return f, nil
	}
	g.Indexes = append(g.Indexes, ids)
	return f, t.each(g, func(_ []byte, row *Row) error {
		if row == nil {
			return nil
		}
		return t.state.Set(t.indexKey(g, ids, row), row.encode(), cdc.Forever)
	})
}

// DropIndexes leaves it to the next finders to make those that are still needed.
func (t *Table) DropIndexes() error {
	g := t.marks.Live
	if g == nil || g.Indexes == nil {
		return nil
	}
	g.Indexes = nil
	return t.state.Drop(t.under(g, 'i'))
}

type search struct {
	key  string
	most int
}

func (t *Table) forget() {
	clear(t.found)
	t.foundBytes = 0
}

// Find returns the rows that have some values, which are spelled as a key.
func (f *Finder) Find(values []byte) (rows []*Row, err error) {
	const entryBytes, valueBytes = 96, 32
	t := f.table
	f.key = append(f.key[:f.prefix], values...)
	if rows, known := t.found[search{string(f.key), f.most}]; known {
		return rows, nil
	}
	schema, size := t.Schema(), entryBytes+len(f.key)
	visit := func(_, value []byte) (bool, error) {
		row, err := readRow(value, schema)
		if row != nil {
			rows, size = append(rows, row), size+entryBytes+len(value)+valueBytes*len(row.Values)
		}
		return len(rows) <= f.most, err
	}
	if f.unique {
		var value []byte
		if value, _, err = t.state.Get(f.key); err == nil {
			_, err = visit(nil, value)
		}
	} else {
		err = t.state.Scan(f.key, cdc.PrefixEnd(f.key), visit)
	}
	if t.foundBytes+size > maxFoundBytes {
		t.forget()
	}
	t.found[search{string(f.key), f.most}], t.foundBytes = rows, t.foundBytes+size
	return rows, err
}
