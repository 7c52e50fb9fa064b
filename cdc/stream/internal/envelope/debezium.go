package envelope

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// routerField is what Debezium adds to the keys of tables that share a topic. No row has it.
const routerField = "__dbz__physicalTableIdentifier"

var (
	errNotDebezium = errors.New("the record is not a message of Debezium: it has no op; if a transform such as ExtractNewRecordState unwraps it, leave out the envelope")
	errNoAfter     = errors.New("the message has no row in after")
	errNoIdentity  = errors.New("the delete has neither a key nor a row in before; give the table a primary key, or in PostgreSQL set REPLICA IDENTITY FULL")
)

func (d *decoder) debezium(message *doc.Change) error {
	spelled, payload := unwrap(message.Row)
	op := textOf(payload, "op")
	tombstone := message.Op == doc.Delete || len(message.Row.Nodes) > 0 && typed.Top(payload).Kind == doc.Null
	if !tombstone && (op == "m" || op == "" && saysNothing(payload)) {
		return nil
	}
	var change doc.Change
	if err := d.debeziumKey(&change, message); err != nil {
		return err
	}
	source := payload.Member("source")
	change.Table = cdc.TableName{Namespace: cmp.Or(textOf(source, "schema"), textOf(source, "db")), Name: textOf(source, "table")}
	if tombstone && !has(unwrapped(message.Key), routerField) {
		change.Table = tableOfTopic(d.stream)
	}
	change.Time = cmp.Or(timeOf(source, "ts_us", values.Micros), timeOf(source, "ts_ms", values.Millis), timeOf(payload, "ts_ms", values.Millis))
	t, err := d.rowTable(message.Schema, spelled)
	if err != nil {
		return err
	}
	change.Declared = t.rowType()

	switch before := payload.Member("before"); {
	case tombstone || op == "d":
		change.Op = doc.Delete
		err = d.debeziumDelete(&change, t, before)
	case op == "r" || op == "c" || op == "u":
		err = d.debeziumPut(&change, t, payload.Member("after"), before)
	case op == "t":
		change.Op = doc.Truncate
	case op == "":
		err = errNotDebezium
	default:
		err = &doc.Bad{Path: "op", Reason: "the operation is none of r, c, u, d, t and m"}
	}
	d.changes = append(d.changes, change)
	return err
}

// unwrap takes apart what the JSON converter writes with schemas.enable.
func unwrap(value doc.Doc) (schema, payload doc.Doc) {
	schema, payload = value.Member("schema"), value.Member("payload")
	if len(schema.Nodes) == 0 || len(schema.Nodes)+len(payload.Nodes)+1 != len(value.Nodes) || isText(schema.Nodes[0]) {
		return doc.Doc{}, value
	}
	return schema, payload
}

func unwrapped(value doc.Doc) doc.Doc {
	_, payload := unwrap(value)
	return payload
}

// tableOfTopic reads Debezium's name for a topic, prefix.database.table. It is all that tells
// a tombstone's table, which matters once compaction has removed the delete before it.
func tableOfTopic(topic string) cdc.TableName {
	if parts := strings.Split(topic, "."); len(parts) >= 3 {
		return cdc.TableName{Namespace: parts[len(parts)-2], Name: parts[len(parts)-1]}
	}
	return cdc.TableName{}
}

// saysNothing knows a heartbeat, the start or end of a transaction, and DDL.
func saysNothing(payload doc.Doc) bool {
	status := textOf(payload, "status")
	return has(payload, "ts_ms") && len(payload.Nodes) == 2 ||
		(status == "BEGIN" || status == "END") && has(payload, "event_count") ||
		has(payload, "source") && (has(payload, "ddl") || has(payload, "tableChanges"))
}

func (d *decoder) debeziumKey(change, message *doc.Change) (err error) {
	spelled, key := unwrap(message.Key)
	if !isObject(key) {
		return nil
	}
	var t *table
	if message.KeySchema != nil {
		t = d.tables.registered(message.KeySchema)
	} else if t, err = d.tables.spelledTable(spelled); err != nil {
		return err
	}
	d.merged.Reset()
	d.merged.Add(doc.Node{Kind: doc.Object})
	for value := range typed.Inner(key) {
		if name := value.Nodes[0].Name; name != routerField {
			d.merged.Nodes, change.KeyColumns = append(d.merged.Nodes, value.Nodes...), append(change.KeyColumns, name)
		}
	}
	if d.merged.Close(0); len(change.KeyColumns) > 0 {
		change.Key, err = t.convert(&d.out, d.merged)
	}
	return err
}

func (d *decoder) rowTable(schema *doc.Schema, spelled doc.Doc) (*table, error) {
	for _, image := range []string{"after", "before"} {
		if schema != nil {
			if i := slices.IndexFunc(schema.Inner, func(s *doc.Schema) bool { return s.Name == image }); i >= 0 {
				return d.tables.registered(schema.Inner[i]), nil
			}
		}
		for field := range typed.Inner(spelled.Member("fields")) {
			if textOf(field, "field") == image {
				return d.tables.spelledTable(field)
			}
		}
	}
	return nil, nil
}

func (d *decoder) debeziumPut(change *doc.Change, t *table, after, before doc.Doc) (err error) {
	if !isObject(after) {
		return errNoAfter
	}
	if d.placeholder.isIn(after) {
		if after, err = d.overlay(after, before, d.placeholder.fill); err != nil {
			return err
		}
		after.Nodes = slices.Clone(after.Nodes)
	}
	return d.put(change, t, after, before)
}

func (d *decoder) debeziumDelete(change *doc.Change, t *table, before doc.Doc) (err error) {
	if !isObject(before) {
		if len(change.Key.Nodes) == 0 {
			return errNoIdentity
		}
		return nil
	}
	if d.placeholder.isIn(before) {
		before, _ = d.overlay(before, doc.Doc{}, func(value, _ doc.Doc) (doc.Doc, error) {
			if d.placeholder.is(value) {
				value = doc.Doc{Nodes: []doc.Node{{Name: value.Nodes[0].Name}}}
			}
			return value, nil
		})
	}
	change.Row, err = t.convert(&d.out, before, change.KeyColumns...)
	return err
}
