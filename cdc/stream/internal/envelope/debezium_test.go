package envelope

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	avroformat "github.com/weir/weir/cdc/stream/internal/avro"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/jsonschema"
	"github.com/weir/weir/cdc/stream/internal/registry"
)

const (
	mysqlSource    = `"source":{"db":"shop","table":"t","ts_ms":1000}`
	postgresSource = `"source":{"db":"main","schema":"public","table":"t","ts_ms":0}`
	datedKey       = `{"schema":{"type":"struct","fields":[{"field":"day","type":"int32","name":"io.debezium.time.Date"}]},"payload":{"day":1}}`
	unavailable    = `"__debezium_unavailable_value"`
)

var debeziumMessages = []message{
	{`{"id":1}`, `{"op":"r","before":null,"after":{"id":1,"n":1.10},` + mysqlSource + `}`, `put shop.t [id] {"id":1,"n":1.10} key {"id":1} at 1970-01-01T00:00:01Z`},
	{"", `{"op":"c","after":{"id":1},"ts_ms":2000,` + postgresSource + `}`, `put public.t [] {"id":1} at 1970-01-01T00:00:02Z`},
	{"", `{"op":"u","before":{"n":1},"after":{"id":2,"n":2},` + postgresSource + `}`, `put public.t [] {"id":2,"n":2} was {"id":2,"n":1}`},
	{"", `{"schema":null,"payload":{"op":"d","before":{"id":1},"after":null,` + postgresSource + `}}`, `delete public.t [] {"id":1}`},
	{datedKey, `{"op":"d","before":null,` + postgresSource + `}`, `delete public.t [day] key {"day":"1970-01-02"}`},
	{"", `{"op":"d","before":null,` + postgresSource + `}`, "bad: REPLICA IDENTITY FULL"},
	{"", `{"op":"t",` + postgresSource + `}`, `truncate public.t []`},
	{`{"id":1,"__dbz__physicalTableIdentifier":"a.b.c"}`, "", "delete . [id] key {\"id\":1}"},
	{`{"id":1}`, `{"schema":null,"payload":null}`, "delete shop.t [id] key {\"id\":1}"},
	{`{"schema":"a","payload":2}`, "", `delete shop.t [schema payload] key {"schema":"a","payload":2}`},

	{`{"serverName":"a"}`, `{"ts_ms":1}`, ""},
	{"", `{"status":"END","id":"7","event_count":2,"data_collections":[]}`, ""},
	{"", `{"databaseName":"shop","ddl":"DROP TABLE t","tableChanges":[],` + mysqlSource + `}`, ""},
	{"", `{"op":"m","message":{"prefix":"a"},` + postgresSource + `}`, ""},
	{"", `{"id":1,"status":"END","ts_ms":1}`, "bad: ExtractNewRecordState"},
	{"", `{"op":"x"}`, "bad: none of"},
	{"", `{"op":"c","after":"{}"}`, "bad: no row in after"},
	{"", debeziumCell(cell{given: `"type":"int128"`, value: "1"}), "bad: schema cannot be used"},
}

func TestDebeziumMessages(t *testing.T) { requireMessages(t, Debezium, debeziumMessages) }

func TestUnavailableValueNeverReachesARow(t *testing.T) {
	const text = "__debezium_unavailable_value"
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(text)), " ", ",")
	var decimals []string
	for _, b := range []byte(text) {
		decimals = append(decimals, fmt.Sprintf(`{"scale":0,"value":"%s"}`, newPlaceholder(string(b)).base64))
	}
	for _, form := range []string{
		unavailable, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, fmt.Sprintf(`"%x"`, text), `[` + unavailable + `]`, numbers,
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`, `{` + unavailable + `:` + unavailable + `}`, fmt.Sprintf("%q", `{`+unavailable+`:`+unavailable+`}`),
		"[" + strings.Join(decimals, ",") + "]",
	} {
		update := func(before string) string {
			return `{"op":"u","before":` + before + `,"after":{"id":2,"c":` + form + `}}`
		}
		requireMessages(t, Debezium, []message{
			{"", update(`{"id":1,"c":["old"]}`), `put . [] {"id":2,"c":["old"]} was {"id":1,"c":["old"]}`},
			{"", update(`null`), "bad: placeholder"},
			{"", update(`{"id":1,"c":null}`), "bad: placeholder"},
			{"", update(`{"id":1,"c":` + form + `}`), "bad: placeholder"},
			{"", `{"op":"d","before":{"id":1,"c":` + form + `}}`, `delete . [] {"id":1,"c":null}`},
		})
	}
	requireMessages(t, Debezium, []message{{"", `{"op":"c","after":{"a":[],"b":[95,95]}}`, `put . [] {"a":[],"b":[95,95]}`}})
}

func debeziumCell(c cell) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"c",` + c.given + `}]}]},"payload":{"op":"c","after":{"c":` + c.value + `}}}`
}

func semantic(kind, name string, parameters ...string) string {
	return fmt.Sprintf(`"type":%q,"name":%q,"parameters":{%s}`, kind, strings.NewReplacer("dbz", "io.debezium", "connect", "org.apache.kafka.connect.data").Replace(name), strings.Join(parameters, ","))
}

func decimal(precision, scale int) string {
	return semantic("bytes", "connect.Decimal", fmt.Sprintf(`"scale":"%d","connect.decimal.precision":"%d"`, scale, precision))
}

var debeziumCells = []cell{
	{`"type":"int16"`, "-7", "int", "-7"},
	{`"type":"int32"`, "2147483648", "int", "bad"},
	{`"type":"int64"`, "9007199254740993", "long", "9007199254740993"},
	{`"type":"float"`, "3.14", "float", "3.14"},
	{`"type":"double"`, `"-Infinity"`, "double", `"-Infinity"`},
	{`"type":"boolean"`, "true", "boolean", "true"},
	{`"type":"bytes"`, `"AP8="`, "binary", `"AP8="`},
	{`"type":"bytes"`, `"?"`, "binary", "bad"},
	{`"type":"string"`, `{}`, "string", "bad"},
	{`"type":"struct","fields":[]`, `{}`, "boolean", "true"},
	{`"type":"array","items":{` + semantic("int32", "dbz.time.Date") + `}`, "[0,null]", "list<date>", `["1970-01-01",null]`},
	{`"type":"map","keys":{"type":"string"},"values":{"type":"int32"}`, `{"a":1}`, "map<string, int>", `{"a":1}`},

	{decimal(5, 2), `"z8c="`, "decimal(5,2)", "-123.45"},
	{decimal(4, 2), `"z8c="`, "decimal(4,2)", "bad"},
	{decimal(5, 2), "1.5e1", "decimal(5,2)", "15.00"},
	{decimal(65, 3), `"/w=="`, "string", `"-0.001"`},
	{decimal(40, 3), "1.25e+2", "string", `"125.000"`},
	{decimal(40, 3), "-1E-3", "string", `"-0.001"`},
	{semantic("bytes", "connect.Decimal", `"scale":"0"`), `"AP//////////"`, "decimal(20,0)", "18446744073709551615"},
	{semantic("struct", "dbz.data.VariableScaleDecimal"), `{"scale":4,"value":"MDk="}`, "string", `"1.2345"`},
	{semantic("struct", "dbz.data.VariableScaleDecimal"), `{"scale":2000000000,"value":"MDk="}`, "string", "bad"},
	{semantic("string", "", `"__debezium.source.column.type":"DECIMAL","__debezium.source.column.length":"6","__debezium.source.column.scale":"2"`), `"1.50"`, "decimal(6,2)", "1.50"},
	{semantic("int64", "", `"__debezium.source.column.type":"BIGINT UNSIGNED"`), "-1", "decimal(20,0)", "18446744073709551615"},

	{semantic("bytes", "dbz.data.Bits", `"length":"12"`), `"AQg="`, "long", "2049"},
	{semantic("bytes", "dbz.data.Bits", `"length":"4"`), `"AQg="`, "long", "bad"},
	{semantic("bytes", "dbz.data.Bits", `"length":"64"`), `"AAAAAAAAAIA="`, "decimal(20,0)", "9223372036854775808"},
	{semantic("bytes", "dbz.data.Bits", `"length":"2147483647"`), `"AQg="`, "binary", `"AQg="`},
	{semantic("int32", "dbz.time.Year"), "2026", "int", "2026"},
	{semantic("string", "dbz.data.Json"), `"[1.0]"`, "string", `"[1.0]"`},
	{semantic("string", "dbz.data.Enum"), `"2026-01-02"`, "string", `"2026-01-02"`},

	{semantic("int32", "dbz.time.Date"), "-1", "date", `"1969-12-31"`},
	{semantic("int32", "connect.Date"), "3000000", "date", "bad"},
	{semantic("int32", "dbz.time.Date"), "-2147472692", "date", `"9999-12-31"`},
	{semantic("int32", "dbz.time.Time"), "1500", "long", "1500000"},
	{semantic("int64", "dbz.time.MicroTime"), "-3020399000000", "long", "-3020399000000"},
	{semantic("int64", "dbz.time.NanoTime"), "2000", "long", "2"},
	{semantic("string", "dbz.time.ZonedTime"), `"00:00:01.5Z"`, "long", "1500000"},
	{semantic("string", "dbz.time.ZonedTime"), `"23:45-00:30"`, "long", "900000000"},
	{semantic("int64", "dbz.time.Timestamp"), "-1", "timestamp", `"1969-12-31T23:59:59.999000"`},
	{semantic("int64", "connect.Timestamp"), "1000", "timestamp", `"1970-01-01T00:00:01"`},
	{semantic("int64", "dbz.time.MicroTimestamp"), "1", "timestamp", `"1970-01-01T00:00:00.000001"`},
	{semantic("int64", "dbz.time.MicroTimestamp"), "-9223372036832400000", "timestamp", `"0001-01-01T00:00:00"`},
	{semantic("int64", "dbz.time.NanoTimestamp"), "1000", "timestamp", `"1970-01-01T00:00:00.000001"`},
	{semantic("int64", "dbz.time.NanoTimestamp"), "1001", "timestamp", "bad"},
	{semantic("string", "dbz.time.ZonedTimestamp"), `"2026-01-02T03:04:05.5+01:00"`, "timestamptz", `"2026-01-02T02:04:05.500000Z"`},
	{semantic("string", "dbz.time.ZonedTimestamp"), `"infinity"`, "timestamptz", `"9999-12-31T23:59:59.999999Z"`},
	{semantic("string", "dbz.time.IsoDate"), `"2026-01-02Z"`, "date", `"2026-01-02"`},
	{semantic("string", "dbz.time.IsoTimestamp"), `"2026-01-02T03:04:05Z"`, "timestamp", `"2026-01-02T03:04:05"`},

	{geometry, `{"wkb":"AQI=","srid":4326}`, "binary, _weir_srid_c: long", `"AQI=","_weir_srid_c":4326`},
	{geometry, `{"wkb":"AQI=","srid":null}`, "binary, _weir_srid_c: long", `"AQI=","_weir_srid_c":0`},
}

var geometry = semantic("struct", "dbz.data.geometry.Geometry") + `,"fields":[{"field":"wkb","type":"bytes"},{"field":"srid","type":"int32"}]`

func TestDebeziumTypes(t *testing.T) { requireCells(t, Debezium, debeziumCell, debeziumCells) }

func TestDebeziumOverAvro(t *testing.T) {
	const day = `{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}}`
	fake := srfake.New()
	defer fake.Close()
	frame := func(id int, schema string, value any) string {
		fake.SeedSchema(fmt.Sprint("s", id), 1, id, sr.Schema{Schema: schema})
		framed, err := avro.MustParse(schema).AppendEncode([]byte{0, 0, 0, 0, byte(id)}, value)
		require.NoError(t, err)
		return string(framed)
	}
	row := map[string]any{"day": 1, "big": []byte{1, 0}, "at": int64(1000), "own": int64(1000), "text": "a"}
	key := frame(1, `{"type":"record","name":"Key","fields":[`+day+`]}`, map[string]any{"day": 1})
	value := frame(2, `{"type":"record","name":"Envelope","namespace":"a.shop.t","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","connect.name":"a.shop.t.Value","fields":[`+day+`,
			{"name":"big","type":{"type":"bytes","logicalType":"decimal","precision":64,"scale":0,
				"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"0"}}},
			{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-millis","connect.name":"org.apache.kafka.connect.data.Timestamp"}]},
			{"name":"own","type":{"type":"long","logicalType":"timestamp-millis"}},
			{"name":"text","type":["string","null"]}]}]},
		{"name":"after","type":["null","Value"]}, {"name":"op","type":"string"}]}`, map[string]any{"before": nil, "after": row, "op": "c"})

	format, err := registry.NewDecoder(registry.Config{URL: fake.URL()}, avroformat.Format(true))
	require.NoError(t, err)
	d, err := NewDecoder(Debezium, Config{}, format)
	require.NoError(t, err)
	changes, err := decode(t, d, key, value)
	require.NoError(t, err)
	require.Equal(t, "struct<day: date, big: decimal(20,0), at: timestamp, own: timestamptz, text: string>", changes[0].Declared.String())
	require.Equal(t, `{"day":"1970-01-02","big":256,"at":"1970-01-01T00:00:01","own":"1970-01-01T00:00:01Z","text":"a"}`, formattest.JSON(changes[0].Row))
	require.Equal(t, `{"day":"1970-01-02"}`, formattest.JSON(changes[0].Key))
}

func TestDebeziumOverJSONSchema(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object","properties":{"op":{"type":"string"},"after":{"oneOf":[{"type":"null"},{"type":"object","properties":{
		"day":{"oneOf":[{"type":"null"},{"type":"integer","title":"io.debezium.time.Date","connect.type":"int32"}]},
		"price":{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2","connect.decimal.precision":"6"}}}}]}}}`})
	format, err := registry.NewDecoder(registry.Config{URL: fake.URL()}, jsonschema.Format())
	require.NoError(t, err)
	d, err := NewDecoder(Debezium, Config{}, format)
	require.NoError(t, err)
	changes, err := decode(t, d, "", "\x00\x00\x00\x00\x01"+`{"op":"c","after":{"day":1,"price":1.5}}`)
	require.NoError(t, err)
	require.Equal(t, `struct<day: date, price: decimal(6,2)> {"day":"1970-01-02","price":1.50}`, changes[0].Declared.String()+" "+formattest.JSON(changes[0].Row))
}
