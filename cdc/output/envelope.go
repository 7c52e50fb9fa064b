package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

// debeziumVersion is the release whose messages these are.
const debeziumVersion = "3.7.1.Final"

// envelopeFields follow before and after in every value's schema.
const envelopeFields = `{"type":"struct","fields":[{"type":"string","optional":false,"field":"version"},{"type":"string","optional":false,"field":"connector"},` +
	`{"type":"string","optional":false,"field":"name"},{"type":"int64","optional":false,"field":"ts_ms"},` +
	`{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,` +
	`"parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},"default":"false","field":"snapshot"},` +
	`{"type":"string","optional":false,"field":"db"},{"type":"string","optional":true,"field":"sequence"},` +
	`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"},{"type":"string","optional":true,"field":"table"},` +
	`{"type":"int64","optional":false,"field":"server_id"},{"type":"string","optional":true,"field":"gtid"},{"type":"string","optional":false,"field":"file"},` +
	`{"type":"int64","optional":false,"field":"pos"},{"type":"int32","optional":false,"field":"row"},{"type":"int64","optional":true,"field":"thread"},` +
	`{"type":"string","optional":true,"field":"query"}],"optional":false,"name":"io.debezium.connector.mysql.Source","version":1,"field":"source"},` +
	`{"type":"struct","fields":[{"type":"string","optional":false,"field":"id"},{"type":"int64","optional":false,"field":"total_order"},` +
	`{"type":"int64","optional":false,"field":"data_collection_order"}],"optional":true,"name":"event.block","version":1,"field":"transaction"},` +
	`{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"},` +
	`{"type":"int64","optional":true,"field":"ts_us"},{"type":"int64","optional":true,"field":"ts_ns"}`

// envelope writes what Debezium's MySQL connector does through Kafka Connect's JsonConverter.
type envelope struct {
	// The schemas are nil where messages have none.
	keySchema, valueSchema []byte
	tombstones             bool
	prefix                 string
	table                  cdc.TableName
	// source is the last source block, which the rows of a transaction share.
	source   []byte
	sourceOf sourceKey
}

type sourceKey struct {
	origin cdc.Origin
	at     time.Time
	read   bool
}

func newEnvelope(settings Debezium, table cdc.TableName, key, row []field) *envelope {
	e := &envelope{prefix: settings.TopicPrefix, table: table, tombstones: settings.Tombstones == nil || *settings.Tombstones}
	if settings.Schemas != nil && !*settings.Schemas {
		return e
	}
	name := func(suffix string) []byte {
		return appendString(nil, strings.Join([]string{e.prefix, table.Namespace, table.Name, suffix}, "."))
	}
	e.keySchema = fmt.Appendf(nil, `{"type":"struct","fields":[%s],"optional":false,"name":%s}`, schemasOf(key), name("Key"))
	image := fmt.Sprintf(`{"type":"struct","fields":[%s],"optional":true,"name":%s`, schemasOf(row), name("Value"))
	e.valueSchema = fmt.Appendf(nil, `{"type":"struct","fields":[%[1]s,"field":"before"},%[1]s,"field":"after"},%s],"optional":false,"name":%s,"version":2}`,
		image, envelopeFields, name("Envelope"))
	return e
}

func withSchema(schema, payload []byte) []byte {
	if schema == nil || payload == nil {
		return payload
	}
	return slices.Concat([]byte(`{"schema":`), schema, []byte(`,"payload":`), payload, []byte("}"))
}

func orNull(to, value []byte) []byte {
	if value == nil {
		return append(to, "null"...)
	}
	return append(to, value...)
}

func (e *envelope) value(schema []byte, op Op, before, after []byte, origin cdc.Origin, at Moment) []byte {
	if key := (sourceKey{origin, at.Time, op == Read}); e.source == nil || key != e.sourceOf {
		e.source, e.sourceOf = e.sourceBlock(origin, at, key.read), key
	}
	const fixedBytes = 192
	to := make([]byte, 0, len(schema)+len(before)+len(after)+len(e.source)+fixedBytes)
	if schema != nil {
		to = append(append(append(to, `{"schema":`...), schema...), `,"payload":`...)
	}
	to = orNull(append(orNull(append(to, `{"before":`...), before), `,"after":`...), after)
	to = append(append(append(append(to, `,"source":`...), e.source...), `,"transaction":null,"op":"`...), op...)
	to = strconv.AppendInt(append(to, `","ts_ms":`...), at.Time.UnixMilli(), 10)
	to = strconv.AppendInt(append(to, `,"ts_us":`...), at.Time.UnixMicro(), 10)
	if to = strconv.AppendInt(append(to, `,"ts_ns":`...), at.Time.UnixNano(), 10); schema != nil {
		to = append(to, '}')
	}
	return append(to, '}')
}

func (e *envelope) sourceBlock(origin cdc.Origin, at Moment, read bool) []byte {
	micros := cmp.Or(origin.UnixMicros, at.Time.UnixMicro())
	file, offset, gtid := at.Position.File, at.Position.Offset, []byte(nil)
	// A binlog's name has a dot, which neither MySQL's nor MariaDB's GTIDs have.
	name, number, _ := strings.Cut(origin.Position, ":")
	if own, err := strconv.ParseInt(number, 10, 64); err == nil && strings.Contains(name, ".") {
		file, offset = name, own
	} else if origin.Position != "" && !read {
		gtid = appendString(nil, origin.Position)
	}
	return fmt.Appendf(nil, `{"version":%q,"connector":"mysql","name":%s,"ts_ms":%d,"snapshot":"%t","db":%s,"sequence":null,"ts_us":%d,"ts_ns":%d,"table":%s,`+
		`"server_id":0,"gtid":%s,"file":%s,"pos":%d,"row":0,"thread":null,"query":null}`,
		debeziumVersion, appendString(nil, e.prefix), micros/1000, read, appendString(nil, e.table.Namespace), micros, micros*1000, appendString(nil, e.table.Name),
		orNull(nil, gtid), appendString(nil, file), offset)
}

// unwrap returns the parts of a key or value that has a schema, and any other as the payload.
func unwrap(message []byte) (schema, payload []byte) {
	var parts struct{ Schema, Payload json.RawMessage }
	if !strings.HasPrefix(string(message), `{"schema":{"type":"struct"`) || json.Unmarshal(message, &parts) != nil || parts.Payload == nil {
		return nil, message
	}
	return parts.Schema, parts.Payload
}

// Identity is equal for the keys of one row, whatever their schemas say.
func Identity(key []byte) []byte {
	_, payload := unwrap(key)
	return payload
}

// Retract returns the messages that delete the row of an earlier message, which may be of another schema.
func (e *Encoder) Retract(key, value []byte, at Moment) []Message {
	var earlier struct{ After json.RawMessage }
	schema, payload := unwrap(value)
	if e.envelope == nil || json.Unmarshal(payload, &earlier) != nil || earlier.After == nil {
		return []Message{{Op: Delete, Key: key}}
	}
	return e.withTombstone(Message{Op: Delete, Key: key, Value: e.envelope.value(schema, Delete, earlier.After, nil, cdc.Origin{}, at)})
}
