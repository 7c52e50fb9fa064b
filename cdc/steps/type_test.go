package steps_test

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
)

var typeNames = []string{
	"timestamptz", "decimal(38,0)", "decimal(1,1)", "map<date, list<binary>>", "struct<odd name: int, b: struct<c: decimal(9,2)>>",
	strings.Repeat("list<", 16) + "int" + strings.Repeat(">", 16),
}

func TestParseType(t *testing.T) {
	for _, text := range typeNames {
		of, err := steps.ParseType(text)
		require.NoError(t, err)
		require.Equal(t, text, of.String())
	}
	of, err := steps.ParseType(" STRUCT < A:Decimal( 9 , 2 ) > ")
	require.NoError(t, err)
	require.Equal(t, "struct<A: decimal(9,2)>", of.String())

	for _, text := range []string{
		"", "text", "int int", "decimal", "decimal(9)", "decimal(39,0)", "decimal(2,3)", "decimal(0,0)", "list", "list<>", "list<int", "list<int, int>",
		"map<int>", "map<list<int>, int>", "struct<>", "struct<int>", "struct<a: int, A: int>", "struct<a: int,>", "struct<\xff: int>",
		strings.Repeat("list<", 17) + "int" + strings.Repeat(">", 17),
	} {
		_, err := steps.ParseType(text)
		require.Error(t, err, text)
	}
}

func FuzzParseType(f *testing.F) {
	for _, text := range typeNames {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if of, err := steps.ParseType(text); err == nil && len(text) < 8<<10 {
			require.NotNil(t, of.Arrow())
			again, err := steps.ParseType(of.String())
			require.NoError(t, err)
			require.Equal(t, of, again)
		}
	})
}

// What parse_json accepts is JSON, and has the members that package json finds.
func FuzzParseJSON(f *testing.F) {
	for _, text := range []string{`{"a": ["x", null], "b\n": []}`, ` {"a":["\ud83d\ude00", "\\"] , "":null}`, `{"a": [1.0, {"b": "}"}]}`, `{"a`} {
		f.Add(text)
	}
	in := tableOf(f, `c | string | ""`)
	all := stepsOf(f, `{parse_json: {c: "map<string, list<string>>"}}, {cast: {c: string}}`)
	f.Fuzz(func(t *testing.T, text string) {
		builder := array.NewStringBuilder(memory.NewGoAllocator())
		builder.Append(text)
		in.columns[0] = builder.NewArray()
		_, outcomes := in.outcomes(t, all)
		if strings.HasPrefix(outcomes[0], "!") {
			return
		}
		var raws map[string][]json.RawMessage
		var got map[string][]*string
		require.NoError(t, json.Unmarshal([]byte(text), &raws))
		require.NoError(t, json.Unmarshal([]byte(outcomes[0]), &got))
		require.Len(t, got, len(raws))
		for key, list := range raws {
			require.Len(t, got[key], len(list), strconv.Quote(key))
			for i, raw := range list {
				var want *string
				if json.Unmarshal(raw, &want) != nil {
					want = new(string(bytes.TrimSpace(raw)))
				}
				require.Equal(t, want, got[key][i])
			}
		}
	})
}
