package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/registry"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

type object = map[string]any

const list = `{"type":"record","name":"a.List","fields":[{"name":"n","type":"int"},{"name":"next","type":["null","List"]}]}`

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

var cases = []struct {
	schema     string
	value      any
	kind, want string
}{
	{`"boolean"`, true, "boolean", "true"},
	{`"int"`, math.MinInt32, "int", "-2147483648"},
	{`"long"`, math.MaxInt64, "long", "9223372036854775807"},
	{`"float"`, float32(0.1), "float", "0.1"},
	{`"double"`, math.Inf(1), "double", `"Infinity"`},
	{`"string"`, "é", "string", `"é"`},
	{`"null"`, nil, "string", "null"},
	{`{"type":"fixed","name":"f","size":2}`, []byte{0, 255}, "binary", `"AP8="`},
	{`{"type":"enum","name":"e","symbols":["A","B"]}`, "B", "string", `"B"`},
	{`{"type":"array","items":["bytes","null"]}`, []any{[]byte{1}, nil}, "list<binary>", `["AQ==",null]`},
	{`{"type":"map","values":"long"}`, object{"a": 1}, "map<string, long>", `{"a":1}`},
	{`["null","long","string"]`, "x", "struct<long: long, string: string>", `{"long":null,"string":"x"}`},
	{`["null","long","string"]`, nil, "struct<long: long, string: string>", "null"},
	{`{"type":"record","name":"Empty","fields":[]}`, object{}, "boolean", "true"},
	{list, object{"n": 1, "next": object{"n": 2, "next": object{"n": 3, "next": nil}}}, "struct<n: int, next: string>", `{"n":1,"next":"{\"n\":2,\"next\":{\"n\":3,\"next\":null}}"}`},
	{`{"type":"record","name":"Two","fields":[{"name":"a","type":{"type":"record","name":"One","fields":[{"name":"n","type":"int"}]}},{"name":"b","type":"One"}]}`,
		object{"a": object{"n": 1}, "b": object{"n": 2}}, "struct<a: struct<n: int>, b: struct<n: int>>", `{"a":{"n":1},"b":{"n":2}}`},

	{`{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`, big.NewRat(-5, 100), "decimal(5,2)", "-0.05"},
	{`{"type":"fixed","name":"d","size":20,"logicalType":"decimal","precision":40,"scale":1}`, big.NewRat(-3, 2), "string", `"-1.5"`},
	{logical("bytes", "big-decimal"), big.NewRat(5, 4), "string", `"1.25"`},
	{`{"type":"fixed","name":"u","size":16,"logicalType":"uuid"}`, [16]byte{15: 1}, "string", `"00000000-0000-0000-0000-000000000001"`},
	{logical("int", "date"), time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "date", `"1969-12-31"`},
	{logical("int", "time-millis"), time.Second, "long", "1000000"},
	{logical("long", "time-micros"), time.Second, "long", "1000000"},
	{logical("long", "timestamp-millis"), time.UnixMilli(1), "timestamptz", `"1970-01-01T00:00:00.001000Z"`},
	{logical("long", "local-timestamp-micros"), int64(1), "timestamp", `"1970-01-01T00:00:00.000001"`},
	{logical("long", "timestamp-nanos"), time.Unix(0, 1), "long", "1"},
	{logical("string", "date"), "x", "string", `"x"`},
}

func asField(schema string) string {
	return `{"type":"record","name":"Row","fields":[{"name":"c","type":` + schema + `}]}`
}

func mustCompile(t testing.TB, schema string, references ...registry.Reference) registry.Reader {
	t.Helper()
	r, err := compile(&registry.Source{Text: schema, References: references}, false)
	require.NoError(t, err)
	return r
}

// read returns the type and the value.
func read(t *testing.T, r registry.Reader, payload []byte) (string, error) {
	t.Helper()
	var d doc.Doc
	schema, err := r.Read(&d, payload)
	if err != nil {
		return "", err
	}
	formattest.Sound(t, d, new(schema.Declared()))
	return schema.Declared().String() + " " + formattest.JSON(d), nil
}

func TestReadsWhatAnotherWriterWrote(t *testing.T) {
	for _, c := range cases {
		payload, err := avro.MustParse(asField(c.schema)).Encode(object{"c": c.value})
		require.NoError(t, err, c.schema)
		r := mustCompile(t, asField(c.schema))
		for cut := range payload {
			_, err := read(t, r, payload[:cut])
			require.Error(t, err, c.schema)
		}
		_, err = read(t, r, append(payload[:len(payload):len(payload)], 0))
		require.ErrorIs(t, err, errLeftOver)
		got, err := read(t, r, payload)
		require.NoError(t, err, c.schema)
		require.Equal(t, "struct<c: "+c.kind+`> {"c":`+c.want+"}", got)
	}
}

func longs(numbers ...int64) (payload []byte) {
	for _, number := range numbers {
		payload = binary.AppendVarint(payload, number)
	}
	return payload
}

func TestSizedBlocksAndRepeatedKeys(t *testing.T) {
	got, err := read(t, mustCompile(t, `{"type":"map","values":"int"}`), []byte("\x03\x0c\x02a\x02\x02b\x04\x02\x02a\x06\x00"))
	require.NoError(t, err)
	require.Equal(t, `map<string, int> {"b":2,"a":3}`, got)
}

func TestBareBytesHaveNoLength(t *testing.T) {
	got, err := read(t, mustCompile(t, `"bytes"`), []byte{0, 255})
	require.NoError(t, err)
	require.Equal(t, `binary "AP8="`, got)
}

func TestBadRecords(t *testing.T) {
	for _, c := range []struct {
		schema  string
		payload []byte
		want    error
	}{
		{`"string"`, longs(1 << 60), typed.ErrShort},
		{`"bytes"`, longs(-1), typed.ErrShort},
		{`"string"`, []byte{2, 0xff}, values.ErrUTF8},
		{`"int"`, longs(1 << 31), values.ErrRange},
		{`"boolean"`, []byte{2}, values.ErrBoolean},
		{`["null","int"]`, longs(-1), errChoice},
		{`{"type":"enum","name":"e","symbols":["A"]}`, longs(1), errChoice},
		{`{"type":"array","items":"long"}`, longs(1<<60, 1), typed.ErrShort},
		{`{"type":"array","items":"null"}`, longs(math.MinInt64, 0), typed.ErrNodes},
		{list, []byte(strings.Repeat("\x00\x02", 1000)), typed.ErrDepth},
		{logical("long", "timestamp-millis"), longs(math.MaxInt64), values.ErrRange},
		{`{"type":"bytes","logicalType":"decimal","precision":2}`, []byte{2, 100}, values.ErrRange},
	} {
		_, err := read(t, mustCompile(t, asField(c.schema)), c.payload)
		bad := formattest.Bad(t, err)
		require.Equal(t, c.want.Error(), bad.Reason, c.schema)
		require.Regexp(t, `^c(\.|$)`, bad.Path)
	}
}

func TestReferences(t *testing.T) {
	r := mustCompile(t, `{"type":"record","name":"Row","namespace":"b","fields":[{"name":"x","type":"Pair"},{"name":"y","type":"a.Unit"}]}`,
		registry.Reference{Name: "a.Unit", Text: `{"type":"enum","name":"a.Unit","symbols":["KG"]}`},
		registry.Reference{Name: "b.Pair", Text: `{"type":"record","name":"b.Pair","fields":[{"name":"unit","type":"a.Unit"}]}`})
	got, err := read(t, r, []byte{0, 0})
	require.NoError(t, err)
	require.Equal(t, `struct<x: struct<unit: string>, y: string> {"x":{"unit":"KG"},"y":"KG"}`, got)
}

func TestUnusableSchemas(t *testing.T) {
	doubling := `{"type":"record","name":"T0","fields":[{"name":"a","type":"int"}]}`
	for i := range 40 {
		doubling = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s},{"name":"b","type":"T%d"}]}`, i+1, doubling, i)
	}
	_, err := compile(&registry.Source{Text: doubling}, false)
	require.ErrorIs(t, err, typed.ErrFields)
	_, err = compile(&registry.Source{Text: asField(`"Unknown"`)}, false)
	require.ErrorContains(t, err, "Unknown")
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		payload, err := avro.MustParse(asField(c.schema)).Encode(object{"c": c.value})
		require.NoError(f, err)
		f.Add(asField(c.schema), payload)
	}
	f.Fuzz(func(t *testing.T, schema string, payload []byte) {
		if r, err := compile(&registry.Source{Text: schema}, false); err == nil {
			first, _ := read(t, r, payload)
			second, _ := read(t, r, payload)
			require.Equal(t, first, second)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var fields []string
	row := object{}
	for i := range 18 {
		name := fmt.Sprint("c", i)
		fields, row[name] = append(fields, fmt.Sprintf(`{"name":%q,"type":["null",%q]}`, name, []string{"long", "string", "double"}[i%3])), []any{int64(i) << 20, "some text", 1.5}[i%3]
	}
	schema := `{"type":"record","name":"Row","fields":[` + strings.Join(fields, ",") + `]}`
	payload, err := avro.MustParse(schema).Encode(row)
	require.NoError(b, err)
	r := mustCompile(b, schema)
	var d doc.Doc
	for b.Loop() {
		d.Reset()
		if _, err := r.Read(&d, payload); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAFewBytesCannotStandForGigabytes(t *testing.T) {
	const count = 3000
	for items, one := range map[string][]byte{
		logical("bytes", "big-decimal"): slices.Concat(longs(5, 1), []byte{1}, longs(typed.MaxScale)),
		`{"type":"enum","name":"e","symbols":["` + strings.Repeat("A", typed.MaxScale) + `"]}`: longs(0),
	} {
		r := mustCompile(t, `{"type":"array","items":`+items+`}`)
		_, err := read(t, r, slices.Concat(longs(count), slices.Repeat(one, count), longs(0)))
		require.ErrorIs(t, err, typed.ErrRoom)
		_, err = read(t, r, slices.Concat(longs(1), one, longs(0)))
		require.NoError(t, err)
	}
}
