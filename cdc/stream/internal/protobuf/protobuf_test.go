package protobuf

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/registry"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

func mustCompile(t testing.TB, syntax, body string, references ...registry.Reference) *reader {
	t.Helper()
	r, err := compile(&registry.Source{References: references, Text: fmt.Sprintf(`syntax = %q;
		import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/wrappers.proto";
		import "google/protobuf/struct.proto"; import "google/protobuf/empty.proto";
		import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/date.proto";
		%s`, syntax, body)})
	require.NoError(t, err)
	return r.(*reader)
}

// encode has the library write the file's first message, given as text.
func encode(t testing.TB, r *reader, text string) []byte {
	t.Helper()
	m := dynamicpb.NewMessage(r.file.Messages().Get(0))
	require.NoError(t, prototext.Unmarshal([]byte(text), m))
	payload, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{0}, m)
	require.NoError(t, err)
	return payload
}

// read returns the type and the value.
func read(t *testing.T, r *reader, payload []byte) (string, error) {
	t.Helper()
	var d doc.Doc
	schema, err := r.Read(&d, payload)
	if err != nil {
		return "", err
	}
	formattest.Sound(t, d, new(schema.Declared()))
	return schema.Declared().String() + " " + formattest.JSON(d), nil
}

func TestReadsWhatTheLibraryWrote(t *testing.T) {
	for _, c := range []struct{ field, value, kind, want, unset string }{
		{"int32", "-1", "int", "-1", "0"},
		{"sint32", "-2147483648", "int", "-2147483648", "0"},
		{"sfixed32", "-1", "int", "-1", "0"},
		{"uint32", "4294967295", "long", "4294967295", "0"},
		{"sint64", "-9223372036854775808", "long", "-9223372036854775808", "0"},
		{"uint64", "18446744073709551615", "decimal(20,0)", "18446744073709551615", "0"},
		{"fixed64", "18446744073709551615", "decimal(20,0)", "18446744073709551615", "0"},
		{"float", "0.1", "float", "0.1", "0"},
		{"double", "-0.5", "double", "-0.5", "0"},
		{"bool", "true", "boolean", "true", "false"},
		{"string", `"é"`, "string", `"é"`, `""`},
		{"bytes", `"\xff"`, "binary", `"/w=="`, `""`},
		{"E", "B", "string", `"B"`, `"A"`},
		{"E", "-7", "string", `"-7"`, `"A"`},
		{"optional int32", "0", "int", "0", "null"},
		{"repeated sint32", "[1,-1]", "list<int>", "[1,-1]", "[]"},
		{"repeated string", `["a",""]`, "list<string>", `["a",""]`, "[]"},
		{"map<int64,E>", "[{key:-1 value:B},{key:0}]", "map<string, string>", `{"-1":"B","0":"A"}`, "{}"},
		{"M", "{c{}}", "string", `"{\"c\":{\"c\":null}}"`, "null"},
		{"google.protobuf.Empty", "{}", "boolean", "true", "null"},
		{"google.protobuf.Timestamp", "{seconds:-1 nanos:1999}", "timestamptz", `"1969-12-31T23:59:59.000001Z"`, "null"},
		{"google.protobuf.Duration", "{seconds:-1 nanos:-1000}", "long", "-1000001", "null"},
		{"google.protobuf.UInt64Value", "{}", "decimal(20,0)", "0", "null"},
		{"google.protobuf.Struct", `{fields{key:"a" value{list_value{values{null_value:0} values{number_value:1.5} values{struct_value{}}}}}}`, "string", `"{\"a\":[null,1.5,{}]}"`, "null"},
		{"google.protobuf.Value", `{string_value:"a"}`, "string", `"\"a\""`, "null"},
		{"confluent.type.Decimal", `{value:"\xff" scale:2}`, "string", `"-0.01"`, "null"},
		{"google.type.Date", `{year:2026}`, "struct<year: int, month: int, day: int>", `{"year":2026,"month":0,"day":0}`, "null"},
	} {
		r := mustCompile(t, "proto3", `message M { `+c.field+` c = 1 [(confluent.field_meta) = {doc: "x"}]; } enum E { A = 0; B = 1; }`)
		for text, want := range map[string]string{"c:" + c.value: c.want, "": c.unset} {
			got, err := read(t, r, encode(t, r, text))
			require.NoError(t, err, c)
			require.Equal(t, "struct<c: "+c.kind+`> {"c":`+want+"}", got)
		}
	}
}

func TestProto2(t *testing.T) {
	r := mustCompile(t, "proto2", `message M { optional sint32 a = 1 [default = -3]; optional string b = 2; repeated group G = 3 { required int32 n = 4; } }`)
	got, err := read(t, r, encode(t, r, "G{n:1}"))
	require.NoError(t, err)
	require.Equal(t, `struct<a: int, b: string, g: list<struct<n: int>>> {"a":-3,"b":null,"g":[{"n":1}]}`, got)
}

func TestMessageIndexesAndReferences(t *testing.T) {
	r := mustCompile(t, "proto3", `import "lib/unit.proto";
		message A { int32 a = 1; }
		message B { map<string,int32> m = 1; message C { int32 c = 1; } message D { lib.Unit d = 1; } }
		message Registered { repeated MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } message E { int32 e = 1; } }`,
		registry.Reference{Name: "lib/unit.proto", Text: `syntax = "proto3"; package lib; enum Unit { KG = 0; }`})
	for payload, want := range map[string]string{
		"\x00": `{"a":0}`, "\x02\x00": `{"a":0}`, "\x04\x02\x00": `{"c":0}`, "\x04\x02\x02": `{"d":"KG"}`, "\x04\x04\x02": `{"e":0}`,
		"\x02\x04\x0a\x03\x0a\x01k": `struct<m: map<string, int>> {"m":{"k":0}}`,
	} {
		got, err := read(t, r, []byte(payload))
		require.NoError(t, err)
		require.Contains(t, got, want)
	}
	for _, payload := range []string{"", "\x01", "\x02", "\x02\x06", "\x02\x01", "\x04\x00\x00", "\xfe\xff\xff\xff\x0f\x00"} {
		_, err := read(t, r, []byte(payload))
		require.ErrorIs(t, err, errIndexes)
	}
}

const varied = `message M {
	int32 n = 1; string s = 2; M m = 3; repeated sint64 list = 4; map<int32,N> pairs = 5;
	oneof choice { N a = 6; uint64 b = 7; }
	google.protobuf.Timestamp at = 8; google.protobuf.Value any = 9;
	message N { bool x = 1; bytes y = 2; }
}`

func TestBadRecords(t *testing.T) {
	r := mustCompile(t, "proto3", varied)
	var deep []byte
	for range 100 {
		deep = protowire.AppendBytes([]byte{0x1a}, deep)
	}
	for payload, want := range map[string]error{
		"\x12\xff\xff\xff\xff\x0f": typed.ErrShort, "\x08": typed.ErrShort, "\x22\x01\x80": typed.ErrShort, "\x0d1234": errWire, "\x12\x01\xff": values.ErrUTF8,
		string(deep): typed.ErrDepth, string(protowire.AppendBytes([]byte{0x22}, make([]byte, doc.MaxNodes))): typed.ErrNodes,
		string(bytes.Repeat([]byte{8, 0}, doc.MaxNodes+1)):   typed.ErrNodes,
		string(encode(t, r, "at{seconds:300000000000}")[1:]): values.ErrRange,
	} {
		_, err := read(t, r, append([]byte{0}, payload...))
		require.EqualError(t, err, want.Error())
	}
}

func TestUnusableSchemas(t *testing.T) {
	_, err := compile(&registry.Source{Text: `syntax = "proto3"; import "protobuf_test.go";`})
	require.ErrorContains(t, err, "does not exist")
	doubling := ""
	for i := range 40 {
		doubling += fmt.Sprintf("message T%d { T%d a = 1; T%[2]d b = 2; }", i, i+1)
	}
	_, err = read(t, mustCompile(t, "proto3", doubling+"message T40 {}"), []byte{0})
	require.ErrorContains(t, err, typed.ErrFields.Error())
}

// Whatever the order, repeats and packing of a payload, it has to read as the library's own writing of it does.
func FuzzAgreesWithTheLibrary(f *testing.F) {
	r := mustCompile(f, "proto3", varied)
	texts := []string{`n:1 s:"a" list:[1,-1] a{x:true}`, `n:2 b:7 m{n:1 a{y:"y"}} at{seconds:1}`, `a{y:"y"} m{s:"s" a{x:true}} list:3 any{bool_value:true}`, `pairs{key:1 value{x:true}}`, `pairs{key:1}`}
	for _, first := range texts {
		for _, second := range texts {
			f.Add(bytes.Join([][]byte{encode(f, r, first)[1:], encode(f, r, second)[1:], encode(f, r, first)[1:], {0x20, 5, 0x78, 1}}, nil))
			f.Add(append(encode(f, r, first)[1:], encode(f, r, second)[1:]...))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var got, want doc.Doc
		schema, err := r.Read(&got, append([]byte{0}, payload...))
		if err != nil {
			return
		}
		formattest.Sound(t, got, new(schema.Declared()))
		m := dynamicpb.NewMessage(r.file.Messages().Get(0))
		if proto.Unmarshal(payload, m) != nil {
			return // A value that a later one replaces is not looked at.
		}
		canonical, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{0}, m)
		require.NoError(t, err)
		_, err = r.Read(&want, canonical)
		require.NoError(t, err)
		// The library sorts maps, which changes the text of those inside JSON, but not its bytes.
		require.ElementsMatch(t, []byte(formattest.JSON(want)), []byte(formattest.JSON(got)))
		for _, name := range []string{"n", "s", "list", "pairs", "a", "b", "at"} {
			require.JSONEq(t, formattest.JSON(want.Member(name)), formattest.JSON(got.Member(name)))
		}
	})
}

func TestAFewBytesCannotStandForGigabytes(t *testing.T) {
	long := strings.Repeat("A", typed.MaxScale)
	for field, one := range map[string]string{"confluent.type.Decimal c = 1": `c{value:"\x01" scale:16384}`, "E c = 1 [packed = true]": "c:0 ", "D c = 1": "c{}"} {
		r := mustCompile(t, "proto2", fmt.Sprintf(`message M { repeated %s; } enum E { %s = 0; } message D { optional string s = 1 [default = %[2]q]; }`, field, long))
		_, err := read(t, r, encode(t, r, strings.Repeat(one, 3000)))
		require.ErrorContains(t, err, typed.ErrRoom.Error(), field)
		_, err = read(t, r, encode(t, r, one))
		require.NoError(t, err)
	}
}
