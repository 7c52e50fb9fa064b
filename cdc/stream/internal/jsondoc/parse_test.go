package jsondoc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func tree(nodes []doc.Node) any {
	members, elements := map[string]any{}, []any{}
	for i := 1; i <= int(nodes[0].Size); i += int(nodes[i].Size) + 1 {
		child := tree(nodes[i:])
		members[nodes[i].Name], elements = child, append(elements, child)
	}
	return map[doc.Kind]any{doc.Bool: nodes[0].Int == 1, doc.Number: json.Number(nodes[0].Text), doc.String: nodes[0].Text,
		doc.Object: members, doc.Array: elements}[nodes[0].Kind]
}

// count returns how many values a tree has.
func count(value any) int {
	n := 1
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			n += count(member)
		}
	case []any:
		for _, element := range value {
			n += count(element)
		}
	}
	return n
}

func wide(members int) string {
	var text strings.Builder
	for i := range members {
		fmt.Fprintf(&text, `"k%d":[%d],`, i, i)
	}
	return text.String()
}

func FuzzParseAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":1,"b":[true,false,null,{}],"c":{"a":-0.5e+10}}`, ` "é\u00e9\ud83d\ude00\n\/ and a longer tail" `,
		`{"a":1,"\u0061":2}`, `"\ud83d"`, "\"\xff\"", `01`, `[1,]`, `1.`, "\"12345678\x1f\"", `{` + wide(120) + `"":""}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got doc.Doc
		err := Parse(&got, text)
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		if !json.Valid(text) || !utf8.Valid(text) {
			require.Error(t, err)
			return
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&want))
		if err != nil {
			require.Regexp(t, "twice|surrogate|nested", err.Error())
			return
		}
		require.Equal(t, want, tree(got.Nodes))
		require.Len(t, got.Nodes, count(want), "a name is there twice")
	})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                           "empty",
		`{"a":`:                      "cut short after 5 bytes",
		`{'a':1}`:                    "double quotes is expected at byte 2",
		`{"a":1}{"a":2}`:             "more after",
		`{"a":{"b":1},"b":1,"a":2}`:  "same name twice at byte 20",
		`{` + wide(200) + `"k3":1}`:  "twice",
		`{` + wide(99) + `"k98":1}`:  "twice",
		`"\ude00\ud83d"`:             "surrogate",
		"\"caf\xe9\"":                "UTF-8",
		"\xff\xfe{\x00":              "UTF-16",
		"\x00\x00\x00\x00\x01{}":     "registry",
		strings.Repeat("[", 100_000): "nested more than 64",
		"[" + strings.Repeat("0,", doc.MaxNodes) + "0]": "more than 1048576 values",
		strings.Repeat(" ", doc.MaxBytes) + "1":         "16 MiB",
	} {
		var bad *doc.Bad
		require.ErrorAs(t, Parse(&doc.Doc{}, []byte(text)), &bad, cause)
		assert.Contains(t, bad.Reason, cause)
	}
	for _, text := range []string{`{` + wide(200) + `"k":{"k":1}}`, `"\ud83d\ude00\ufffd"`, strings.Repeat("[", 64) + strings.Repeat("]", 64)} {
		assert.NoError(t, Parse(&doc.Doc{}, []byte(text)))
	}
}

func TestKeysAndTombstones(t *testing.T) {
	for key, want := range map[string]doc.Node{
		`12`: {Kind: doc.Number, Text: "12"}, `"a"`: {Kind: doc.String, Text: "a"}, `007`: {Kind: doc.String, Text: "007"},
		`12 `:  {Kind: doc.String, Text: "12 "}, //nolint:gocritic // The space makes it another key.
		`null`: {Kind: doc.String, Text: "null"}, ``: {Kind: doc.String},
		"\xff": {Kind: doc.Bytes, Text: "\xff"}, `{"id":1}`: {Kind: doc.Object, Size: 1},
	} {
		changes, err := NewDecoder().Decode(t.Context(), &record.Record{Key: []byte(key)})
		require.NoError(t, err)
		assert.Equal(t, doc.Delete, changes[0].Op)
		assert.Equal(t, want, changes[0].Key.Nodes[0])
	}
	_, err := NewDecoder().Decode(t.Context(), &record.Record{Value: []byte(`[1]`)})
	assert.ErrorContains(t, err, "not an object")
}

func TestTheSteadyStateAllocatesNothing(t *testing.T) {
	decoder, ctx := NewDecoder(), t.Context()
	r := &record.Record{Key: []byte("1f-2"), Value: []byte(`{"a":"x\ny","b":[1,{"c":null}]}`)}
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = decoder.Decode(ctx, r) }))
}
