package output

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// Op is what a message does, in Debezium's letters.
type Op string

// The operations.
const (
	Create   Op = "c"
	Update   Op = "u"
	Delete   Op = "d"
	Read     Op = "r"
	Truncate Op = "t"
)

// Message is one record. Key is nil for a table without one, and Value for a tombstone.
type Message struct {
	Op         Op
	Key, Value []byte
	// NewKey is set in the delete, and OldKey in the create, that an update of a key becomes.
	NewKey, OldKey []byte
}

// Keyed reports whether a table's messages have keys.
func Keyed(schema *cdc.Schema) bool { return len(schema.Key) > 0 && !schema.AppendOnly }

// Moment is the checkpoint that changes are of. It stands in for what their origins do not say.
type Moment struct {
	Position cdc.Position
	Time     time.Time
}

// printer appends the JSON of one row.
type printer = func(to []byte, row int) []byte

// layout makes the printer of some columns.
type layout = func(columns []arrow.Array) printer

// Encoder makes the messages of one table under one schema. It is for one goroutine.
type Encoder struct {
	keyed, grouped bool
	key, row       layout
	// envelope is nil for plain JSON.
	envelope *envelope
}

// Encoder takes how the source declares the columns, as far as that is known and their values are still the source's.
func (c Config) Encoder(table cdc.TableName, schema *cdc.Schema, declared []cdc.Declared) *Encoder {
	e := &Encoder{keyed: Keyed(schema), grouped: schema.Grouped}
	var all, key []int
	for place := range schema.Columns {
		all = append(all, place)
	}
	for _, id := range schema.Key {
		key = append(key, schema.Index(id))
	}
	if c.Format != formatDebezium {
		e.key, e.row = plainLayout(schema, key), plainLayout(schema, all)
		return e
	}
	types := connectTypes{c.Debezium, schema, declared}
	keyFields, rowFields := types.fields(key), types.fields(all)
	e.key, e.row, e.envelope = objectLayout(keyFields), objectLayout(rowFields), newEnvelope(c.Debezium, table, keyFields, rowFields)
	return e
}

func plainLayout(schema *cdc.Schema, places []int) layout {
	return func(columns []arrow.Array) printer {
		names, chosen := make([]string, len(places)), make([]arrow.Array, len(places))
		for i, place := range places {
			names[i], chosen[i] = schema.Columns[place].Name, columns[place]
		}
		record := column.Records(names, chosen)
		return func(to []byte, row int) []byte { return append(to, record(row)...) }
	}
}

// image is one row as JSON. The zero value is none.
type image struct {
	key, row []byte
	origin   cdc.Origin
}

// images returns a function that gives each of the rows in turn.
func (e *Encoder) images(of cdc.Images) func() image {
	if of.Len() == 0 {
		return nil
	}
	key, row := e.key(of.Columns), e.row(of.Columns)
	origins, next, runEnd, size := of.Origins, 0, 0, 0
	var origin cdc.Origin
	return func() image {
		for ; next >= runEnd && len(origins) > 0; origins = origins[1:] {
			origin, runEnd = origins[0], runEnd+origins[0].Rows
		}
		made := image{row: row(make([]byte, 0, size+size/8), next), origin: origin}
		if size = len(made.row); e.keyed {
			made.key = key(nil, next)
		}
		next++
		return made
	}
}

// Encode calls emit with the messages of each change, in order. They are emit's to keep. Every array of the batch is set.
// Read says that the rows were read from a table.
func (e *Encoder) Encode(batch *cdc.Batch, read bool, at Moment, emit func([]Message) error) error {
	after, before, retractions := e.images(batch.After), e.images(batch.Before), batch.Retractions
	for row, rows := 0, batch.After.Len(); row < rows || len(retractions) > 0; {
		var messages []Message
		switch {
		case len(retractions) > 0 && int(retractions[0].At) <= row && retractions[0].Update:
			messages, retractions, row = e.update(before(), after(), at), retractions[1:], row+1
		case len(retractions) > 0 && int(retractions[0].At) <= row:
			messages, retractions = e.remove(before(), at), retractions[1:]
		case read:
			messages, row = []Message{e.message(Read, image{}, after(), at)}, row+1
		default:
			messages, row = []Message{e.message(Create, image{}, after(), at)}, row+1
		}
		if err := emit(messages); err != nil {
			return err
		}
	}
	return nil
}

func (e *Encoder) update(before, after image, at Moment) []Message {
	sameKey := bytes.Equal(before.key, after.key)
	if sameKey && !e.grouped && (e.keyed || e.envelope != nil) {
		return []Message{e.message(Update, before, after, at)}
	}
	messages, created := e.remove(before, at), e.message(Create, image{}, after, at)
	if !sameKey && e.envelope != nil {
		for i := range messages {
			messages[i].NewKey = after.key
		}
		created.OldKey = before.key
	}
	return append(messages, created)
}

func (e *Encoder) remove(before image, at Moment) []Message {
	return e.withTombstone(e.message(Delete, before, image{}, at))
}

func (e *Encoder) withTombstone(deleted Message) []Message {
	if deleted.Value == nil || deleted.Key == nil || !e.envelope.tombstones {
		return []Message{deleted}
	}
	return []Message{deleted, {Op: Delete, Key: deleted.Key}}
}

func (e *Encoder) message(op Op, before, after image, at Moment) Message {
	subject := after
	if op == Delete {
		subject = before
	}
	switch {
	case e.envelope != nil:
		return Message{Op: op, Key: withSchema(e.envelope.keySchema, subject.key), Value: e.envelope.value(e.envelope.valueSchema, op, before.row, after.row, subject.origin, at)}
	case op == Truncate:
		return Message{Op: op, Value: []byte(`{"_weir_op":"truncate"}`)}
	case op != Delete:
		return Message{Op: op, Key: after.key, Value: after.row}
	case e.keyed:
		return Message{Op: op, Key: before.key}
	}
	return Message{Op: op, Value: slices.Concat([]byte(`{"_weir_op":"delete",`), before.row[1:])}
}

// Truncated returns the message that removes all of the table's earlier ones that have no key.
func (e *Encoder) Truncated(at Moment) Message { return e.message(Truncate, image{}, image{}, at) }

// companion reports whether a column only makes another one exact.
func companion(c cdc.Column) bool {
	return strings.HasPrefix(c.Name, cdc.ReservedPrefix+"key_") || strings.HasPrefix(c.Name, sridPrefix)
}
