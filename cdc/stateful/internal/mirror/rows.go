package mirror

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

const rowsPerPage = 1024

// Row is a row of the table. It is not changed.
type Row struct {
	// Name is a JSON object with the table, the position of this version, and the key.
	Name   string
	Values []any
}

func readRow(value []byte, schema *cdc.Schema) (*Row, error) {
	if len(value) == 0 {
		return nil, nil
	}
	r := codec.Reader{Rest: value}
	return &Row{Name: string(r.Bytes()), Values: r.Row(len(schema.Columns))}, r.Err
}

func (r *Row) encode() []byte {
	value := codec.AppendBytes(nil, r.Name)
	for _, boxed := range r.Values {
		value = codec.Append(value, boxed, 0, false)
	}
	return value
}

func (r *Row) appendKey(to []byte, schema *cdc.Schema, ids []int) []byte {
	for _, id := range ids {
		place := schema.Index(id)
		to = codec.Append(to, r.Values[place], schema.Columns[place].Type.Scale, true)
	}
	return to
}

func placesOf(schema *cdc.Schema, ids []int) (places []int) {
	for _, id := range ids {
		places = append(places, schema.Index(id))
	}
	return places
}

func (t *Table) apply(batch *cdc.Batch, read bool) error {
	g := t.filling()
	if g == nil {
		return nil
	}
	if err := t.alter(g, batch.Schema, ""); err != nil || t.filling() != g || !Keyed(g.Schema) {
		return err
	}
	if t.marks.Live == nil && !g.Reading && !read {
		t.noteStreams(g, batch.After.Origins)
	}
	key, rows, prefix := placesOf(g.Schema, g.Schema.Key), t.rowsOf(batch), t.under(g, 'r')
	var before codec.Writer
	if len(batch.Retractions) > 0 {
		before = codec.Writers(batch.Before.Columns, key, true)
	}
	deleted, next := g.Schema.Index(cdc.DeletedColumn), 0
	for at := 0; at <= batch.After.Len(); at++ {
		for ; next < len(batch.Retractions) && int(batch.Retractions[next].At) == at; next++ {
			if err := t.put(g, before(codec.Under(prefix), next), nil, false); err != nil {
				return err
			}
		}
		if at == batch.After.Len() {
			break
		}
		row := rows(at)
		rowKey := row.appendKey(codec.Under(prefix), g.Schema, g.Schema.Key)
		if deleted >= 0 && row.Values[deleted] == true {
			row = nil
		}
		if err := t.put(g, rowKey, row, read); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) rowsOf(batch *cdc.Batch) func(at int) *Row {
	if batch.After.Len() == 0 {
		return nil
	}
	var names []string
	var keys []arrow.Array
	for _, place := range placesOf(batch.Schema, batch.Schema.Key) {
		names, keys = append(names, batch.Schema.Columns[place].Name), append(keys, batch.After.Columns[place])
	}
	readers := make([]func(int) any, len(batch.After.Columns))
	for i, values := range batch.After.Columns {
		readers[i] = column.Reader(values)
	}
	key, origins := column.Records(names, keys), codec.Origins(batch.After)
	start := string(codec.AppendQuoted([]byte(`{"table":`), t.name.String())) + `,"position":`
	return func(at int) *Row {
		row := &Row{Name: string(codec.AppendQuoted([]byte(start), origins[at].Position)) + `,"key":` + key(at) + "}", Values: make([]any, len(readers))}
		for i, read := range readers {
			row.Values[i] = read(at)
		}
		return row
	}
}

// put replaces the row of a key of the state, or removes it if row is nil. One that was read yields to any change.
func (t *Table) put(g *Generation, key []byte, row *Row, read bool) error {
	if read || len(g.Indexes) > 0 {
		value, found, err := t.state.Get(key)
		if err != nil || found && read {
			return err
		}
		old, err := readRow(value, g.Schema)
		for i := 0; err == nil && old != nil && i < len(g.Indexes); i++ {
			err = t.state.Delete(t.indexKey(g, g.Indexes[i], old))
		}
		if err != nil {
			return err
		}
	}
	if row == nil && g == t.marks.Live {
		return t.state.Delete(key)
	} else if row == nil {
		return t.state.Set(key, nil, cdc.Forever)
	}
	value := row.encode()
	err := t.state.Set(key, value, cdc.Forever)
	for _, ids := range g.Indexes {
		err = cmp.Or(err, t.state.Set(t.indexKey(g, ids, row), value, cdc.Forever))
	}
	return err
}

// each visits a generation's keys and rows, where nil marks a delete. visit may write.
func (t *Table) each(g *Generation, visit func(key []byte, row *Row) error) error {
	prefix := t.under(g, 'r')
	for from := prefix; ; {
		page, err := codec.Page(t.state, from, cdc.PrefixEnd(prefix), rowsPerPage)
		for i := 0; i < len(page) && err == nil; i++ {
			var row *Row
			if row, err = readRow(page[i].Value, g.Schema); err == nil {
				from, err = codec.After(page[i].Key), visit(page[i].Key[len(prefix):], row)
			}
		}
		if err != nil || len(page) < rowsPerPage {
			return err
		}
	}
}

// alter gives a generation a schema, and removes the rows of a shard if one is named.
func (t *Table) alter(g *Generation, schema *cdc.Schema, shard string) error {
	old := *g
	sameLayout := func(a, b cdc.Column) bool { return a.ID == b.ID && a.Type == b.Type }
	switch {
	case shard == "" && schema.Equal(old.Schema):
		return nil
	case !Keyed(old.Schema) && Keyed(schema):
		// Its rows were never copied, so it has to begin again.
		t.marks.Live, t.marks.Next = nil, nil
		return t.state.Drop(t.prefix)
	case shard == "" && slices.Equal(old.Schema.Key, schema.Key) && slices.EqualFunc(old.Schema.Columns, schema.Columns, sameLayout):
		g.Schema = schema
		return nil
	}
	t.marks.Generations++
	g.Number, g.Schema, g.Indexes = t.marks.Generations, schema, nil
	reshape, shardPlace := codec.Reshaper(old.Schema.Columns, schema.Columns), old.Schema.Index(cdc.ShardColumn)
	err := t.each(&old, func(key []byte, row *Row) error {
		switch {
		case row == nil:
			return t.put(g, t.under(g, append([]byte{'r'}, key...)...), nil, false)
		case !Keyed(schema) || shardPlace >= 0 && row.Values[shardPlace] == shard:
			return nil
		}
		row.Values = reshape(row.Values)
		return t.put(g, row.appendKey(t.under(g, 'r'), schema, schema.Key), row, false)
	})
	return cmp.Or(err, t.drop(&old))
}
