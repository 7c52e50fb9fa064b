package output

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

var (
	orders = cdc.TableName{Namespace: "shop", Name: "orders"}
	moment = Moment{Position: cdc.Position{File: "binlog.000002", Offset: 900}, Time: time.UnixMilli(1_700_000_000_123)}
)

func arrayOf(t testing.TB, of cdc.Type, values string) arrow.Array {
	t.Helper()
	built, _, err := array.FromJSON(memory.NewGoAllocator(), of.Arrow(), strings.NewReader(values))
	require.NoError(t, err)
	return built
}

func encode(t testing.TB, config Config, batch *cdc.Batch, declared ...cdc.Declared) (all []Message) {
	t.Helper()
	require.NoError(t, config.WithDefaults("db1").Encoder(orders, batch.Schema, declared).Encode(batch, false, moment, func(messages []Message) error {
		all = append(all, messages...)
		return nil
	}))
	return all
}

// The expected values of MySQL's types are those that Debezium 3.7 writes.
func TestValuesAreSpelledAsDebeziumDoes(t *testing.T) {
	text, long := cdc.Type{Kind: cdc.String}, cdc.Type{Kind: cdc.Long}
	money, huge := cdc.Type{Kind: cdc.Decimal, Precision: 10, Scale: 2}, cdc.Type{Kind: cdc.Decimal, Precision: 20}
	nested := func(kind cdc.Kind, columns ...cdc.Column) cdc.Type {
		return cdc.Type{Kind: kind, Fields: cdc.FieldsOf(columns...)}
	}
	for _, c := range []struct {
		of            cdc.Type
		declared      cdc.Declared
		settings      Debezium
		value, wanted string
	}{
		{of: money, value: `"-12.5"`, wanted: `"+x4="`},
		{of: money, value: `"0"`, wanted: `"AA=="`},
		{of: money, value: `"1.28"`, wanted: `"AIA="`},
		{of: money, value: `"-1.28"`, wanted: `"gA=="`},
		{of: money, settings: Debezium{Decimals: "string"}, value: `"-12.5"`, wanted: `"-12.50"`},
		{of: money, settings: Debezium{Decimals: "double"}, value: `"-12.5"`, wanted: `-12.50`},
		{of: text, declared: cdc.Declared{Type: "decimal", Length: 50, Scale: 5}, value: `"123456789012345678901234567890123456789012.50000"`, wanted: `"AimZcYN/vHoEbqFlf7ydrnyfh9A="`},
		{of: text, declared: cdc.Declared{Type: "decimal", Length: 50, Changed: true}, value: `"made by a step"`, wanted: `"made by a step"`},
		{of: huge, declared: cdc.Declared{Type: "bigint", Unsigned: true}, value: `"18446744073709551615"`, wanted: `-1`},
		{of: long, declared: cdc.Declared{Type: "bit", Length: 9}, value: `258`, wanted: `"AgE="`},
		{of: cdc.Type{Kind: cdc.Timestamp}, declared: cdc.Declared{Type: "datetime", Scale: 3}, value: `"2020-01-02T03:04:05.12"`, wanted: `1577934245120`},
		{of: cdc.Type{Kind: cdc.Timestamp}, value: `"2020-01-02T03:04:05.12"`, wanted: `1577934245120000`},
		{of: cdc.Type{Kind: cdc.TimestampTZ}, declared: cdc.Declared{Type: "timestamp", Scale: 3}, value: `"2020-01-02T03:04:05Z"`, wanted: `"2020-01-02T03:04:05.000Z"`},
		{of: cdc.Type{Kind: cdc.Date}, declared: cdc.Declared{Type: "date", NotNull: true}, value: `null`, wanted: `0`},
		{of: cdc.Type{Kind: cdc.Date}, declared: cdc.Declared{Type: "date", NotNull: true, Changed: true}, value: `null`, wanted: `null`},
		{of: cdc.Type{Kind: cdc.Double}, value: `2`, wanted: `2.0`},
		{of: nested(cdc.List, cdc.Column{Name: "element", Type: nested(cdc.Struct, cdc.Column{Name: "a", Type: money})}), value: `[{"a": "0"}, null]`, wanted: `[{"a":"AA=="},null]`},
		{of: nested(cdc.Map, cdc.Column{Name: "key", Type: text}, cdc.Column{Name: "value", Type: long}), value: `[{"key": "a", "value": 1}]`, wanted: `{"a":1}`},
		{of: nested(cdc.Map, cdc.Column{Name: "key", Type: long}, cdc.Column{Name: "value", Type: long}), value: `[{"key": 1, "value": null}]`, wanted: `[[1,null]]`},
	} {
		c.declared.Column = cdc.Column{ID: 1, Name: "v", Type: c.of}
		batch := &cdc.Batch{Schema: &cdc.Schema{Columns: []cdc.Column{c.declared.Column}}, After: cdc.Images{Columns: []arrow.Array{arrayOf(t, c.of, "["+c.value+"]")}}}
		value := encode(t, Config{Format: "debezium", Debezium: c.settings}, batch, c.declared)[0].Value
		assert.True(t, json.Valid(value), "%s", value)
		_, payload := unwrap(value)
		assert.Contains(t, string(payload), `"after":{"v":`+c.wanted+"}")
	}
	assert.Equal(t, `"NaN"`, string(appendFloat(nil, math.NaN(), 64)))
}

// changes inserts 1, moves it to 2, updates 2 and deletes it.
func changes(t testing.TB, key ...int) *cdc.Batch {
	t.Helper()
	id := cdc.Type{Kind: cdc.Int}
	return &cdc.Batch{
		Schema:      &cdc.Schema{Columns: []cdc.Column{{ID: 1, Name: "id", Type: id}}, Key: key},
		After:       cdc.Images{Columns: []arrow.Array{arrayOf(t, id, "[1, 2, 2]")}, Origins: []cdc.Origin{{Rows: 1, Position: "binlog.000001:40", UnixMicros: 5000}, {Rows: 2, Position: "0-1-7"}}},
		Before:      cdc.Images{Columns: []arrow.Array{arrayOf(t, id, "[1, 2, 2]")}},
		Retractions: []cdc.Retraction{{At: 1, Update: true}, {At: 2, Update: true}, {At: 3}},
	}
}

func TestChangesBecomeMessages(t *testing.T) {
	brief := func(messages []Message) (words []string) {
		for _, m := range messages {
			word := string(m.Op) + string(Identity(m.Key)) + string(m.NewKey) + string(m.OldKey)
			if m.Value == nil {
				word += "!"
			}
			words = append(words, strings.NewReplacer(`{"id":`, "", "}", "").Replace(word))
		}
		return words
	}
	debezium, grouped := Config{Format: "debezium"}, changes(t, 1)
	grouped.Schema.Grouped = true
	assert.Equal(t, []string{"c1", "d12", "d12!", "c21", "u2", "d2", "d2!"}, brief(encode(t, debezium, changes(t, 1))))
	assert.Equal(t, []string{"c1", "d12", "c21", "u2", "d2"}, brief(encode(t, Config{Format: "debezium", Debezium: Debezium{Tombstones: new(false)}}, changes(t, 1))))
	assert.Equal(t, []string{"c", "u", "u", "d"}, brief(encode(t, debezium, changes(t))))
	assert.Equal(t, []string{"c1", "d1!", "c2", "u2", "d2!"}, brief(encode(t, Config{}, changes(t, 1))))
	assert.Equal(t, []string{"c1", "d1!", "c2", "d2!", "c2", "d2!"}, brief(encode(t, Config{}, grouped)))
	assert.Equal(t, `{"_weir_op":"delete","id":1}`, string(encode(t, Config{}, changes(t))[1].Value))

	bare := encode(t, Config{Format: "debezium", Debezium: Debezium{Schemas: new(false)}}, changes(t, 1))
	assert.Equal(t, `{"before":null,"after":{"id":1},"source":{"version":"3.7.1.Final","connector":"mysql","name":"db1","ts_ms":5,"snapshot":"false","db":"shop","sequence":null,`+
		`"ts_us":5000,"ts_ns":5000000,"table":"orders","server_id":0,"gtid":null,"file":"binlog.000001","pos":40,"row":0,"thread":null,"query":null},`+
		`"transaction":null,"op":"c","ts_ms":1700000000123,"ts_us":1700000000123000,"ts_ns":1700000000123000000}`, string(bare[0].Value))
	assert.Contains(t, string(bare[3].Value), `"gtid":"0-1-7","file":"binlog.000002","pos":900`)
}

func FuzzRetractDeletesWhateverATopicHolds(f *testing.F) {
	batch := changes(f, 1)
	created := encode(f, Config{Format: "debezium"}, batch)[0]
	encoder := Config{Format: "debezium"}.Encoder(orders, batch.Schema, nil)
	assert.Contains(f, string(encoder.Retract(created.Key, created.Value, moment)[0].Value), `"payload":{"before":{"id":1},"after":null`)
	f.Add(created.Value)
	f.Add([]byte("plain"))
	f.Fuzz(func(t *testing.T, value []byte) {
		messages := encoder.Retract(created.Key, value, moment)
		assert.Equal(t, Message{Op: Delete, Key: created.Key}, messages[len(messages)-1])
		assert.True(t, len(messages) == 1 || json.Valid(messages[0].Value))
	})
}

func TestTopics(t *testing.T) {
	topicOf, err := Config{Format: "debezium", ExcludeTables: []string{"shop.x*"}}.WithDefaults("db1").Routes().Topics()
	require.NoError(t, err)
	for table, topic := range map[string]string{"shop.orders": "db1.shop.orders", "shop.`ü b`": "db1.shop.__b", "shop.xy": "", "weir.dead_letters_shop": ""} {
		name, err := cdc.ParseTableName(table)
		require.NoError(t, err)
		assert.Equal(t, topic, topicOf(name))
	}
}
