package jsonschema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/registry"
)

// read returns the type and the value.
func read(t *testing.T, schema, value string, references ...registry.Reference) (string, error) {
	t.Helper()
	r, err := compile(&registry.Source{Text: schema, References: references})
	require.NoError(t, err)
	var d doc.Doc
	described, err := r.Read(&d, []byte(value))
	if err != nil {
		return "", err
	}
	formattest.Sound(t, d, nil)
	return described.Declared().String() + " " + formattest.JSON(d), nil
}

func asField(schema string) string {
	return `{"type":"object","definitions":{"a/b c":{"properties":{"z":{"type":"boolean"},"a":{"type":"integer"}}}},"properties":{"c":` + schema + `}}`
}

var cases = []struct{ schema, value, kind, want string }{
	{`{"type":"integer"}`, "9007199254740993", "long", "9007199254740993"},
	{`{"type":"integer","connect.type":"int32"}`, "1", "int", "1"},
	{`{"type":"integer","maximum":18446744073709551615}`, "1", "decimal(38,0)", "1"},
	{`{"type":["number","integer","null"]}`, "1.10", "double", "1.10"},
	{`{"type":"number","multipleOf":0.01}`, "1.10", "decimal(38,2)", "1.10"},
	{`{"type":"string","format":"date-time"}`, `"2026-01-02T03:04:05Z"`, "timestamptz", `"2026-01-02T03:04:05Z"`},
	{`{"oneOf":[{"type":"null"},{"type":"string","format":"date"}]}`, "null", "date", "null"},
	{`{"anyOf":[{"type":"string","format":"date"},{"enum":["never"]}]}`, `"never"`, "string", `"never"`},
	{`{"type":"string","connect.type":"bytes"}`, `"AP8="`, "binary", `"AP8="`},
	{`{"type":"string","pattern":"^(?!a)"}`, `"b"`, "string", `"b"`},
	{`{"enum":[1,2]}`, "2", "long", "2"},
	{`{"type":["string","integer"]}`, `"1"`, "string", `"\"1\""`},
	{`true`, `{"a":[1.0]}`, "string", `"{\"a\":[1.0]}"`},
	{`{"type":"object"}`, `{}`, "string", `"{}"`},
	{`{"type":"array","items":[{"type":"integer"}]}`, `[1,"a"]`, "string", `"[1,\"a\"]"`},
	{`{"type":"array","items":{"$ref":"#/definitions/a~1b%20c"}}`, `[{"a":1,"more":2}]`, "list<struct<z: boolean, a: long>>", `[{"a":1,"more":2}]`},
	{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"k":1}`, "map<string, long>", `{"k":1}`},
	{`{"allOf":[{"properties":{"x":{"type":"integer"}}},{"properties":{"y":{"type":"string"}}}]}`, `{"x":1}`, "struct<x: long, y: string>", `{"x":1}`},
	{`{"$ref":"#"}`, `{"c":{}}`, "string", `"{\"c\":{}}"`},
}

func TestTypes(t *testing.T) {
	for _, c := range cases {
		got, err := read(t, asField(c.schema), `{"c":`+c.value+`}`)
		require.NoError(t, err, c)
		require.Equal(t, "struct<c: "+c.kind+`> {"c":`+c.want+"}", got)
	}
}

func TestRefusalsHoldNoValue(t *testing.T) {
	for _, c := range []struct{ schema, value, path, reason string }{
		{`{"type":"integer"}`, `"secret"`, "c", `"type"`},
		{`{"type":"string","pattern":"^a"}`, `"secret"`, "c", `"pattern"`},
		{`{"properties":{"id":{}},"required":["id"]}`, `{}`, "c.id", `"required"`},
		{`{"properties":{"id":{}},"additionalProperties":false}`, `{"secret":1}`, "c", `"additionalProperties"`},
		{`{"type":"object","additionalProperties":{"maximum":1}}`, `{"secret":2}`, "c", `"maximum"`},
		{`{"maximum":1}`, `1e999999999`, "", "exponent"},
	} {
		_, err := read(t, asField(c.schema), `{"c":`+c.value+`}`)
		require.ErrorContains(t, err, c.reason)
		require.NotContains(t, err.Error(), "secret")
		if c.path != "" {
			require.Equal(t, c.path, formattest.Bad(t, err).Path)
		}
	}
}

func TestValidationIsBounded(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"} {
		_, err := read(t, `{"$schema":"`+draft+`","allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`, strings.Repeat("[", 60)+strings.Repeat("]", 60))
		require.ErrorIs(t, err, errSteps)
	}
}

func TestReferences(t *testing.T) {
	for _, name := range []string{"parts/unit.json", "https://example.invalid/unit.json"} {
		for _, id := range []string{"", `"$id":"https://example.invalid/a/row.json",`} {
			got, err := read(t, fmt.Sprintf(`{%s"properties":{"c":{"$ref":%q}}}`, id, name), `{"c":{"kg":1}}`,
				registry.Reference{Name: name, Text: `{"$id":"https://example.invalid/other","properties":{"kg":{"type":"integer"}}}`})
			require.NoError(t, err)
			require.Equal(t, `struct<c: struct<kg: long>> {"c":{"kg":1}}`, got)
		}
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(file, []byte("{}"), 0o600))
	for _, address := range []string{server.URL + "/other.json", "file://" + file} {
		for _, keyword := range []string{"$ref", "$schema"} {
			_, err := compile(&registry.Source{Text: fmt.Sprintf(`{%q:%q}`, keyword, address)})
			require.ErrorContains(t, err, errUnlisted.Error())
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		f.Add(asField(c.schema), `{"c":`+c.value+`}`)
	}
	f.Fuzz(func(t *testing.T, schema, value string) {
		if _, err := compile(&registry.Source{Text: schema}); err == nil {
			_, _ = read(t, schema, value) // It checks what is not refused.
		}
	})
}
