package main

import (
	"bufio"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// rowsFrom makes a scan's result of one batch, and then failure if that is not nil.
func rowsFrom(t *testing.T, fields []arrow.Field, objects string, failure error) *lake.Rows {
	t.Helper()
	schema := arrow.NewSchema(fields, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(objects))
	require.NoError(t, err)
	return &lake.Rows{Schema: schema, Batches: func(yield func(arrow.RecordBatch, error) bool) {
		if yield(batch, nil) && failure != nil {
			yield(nil, failure)
		}
	}}
}

func fieldOf(name string, kind cdc.Kind) arrow.Field {
	return arrow.Field{Name: name, Type: cdc.Type{Kind: kind, Precision: 38, Scale: 10}.Arrow(), Nullable: true}
}

type rowWriter func(*bufio.Writer, *lake.Rows) error

func csvIn(style csvStyle) rowWriter {
	return func(out *bufio.Writer, rows *lake.Rows) error { return writeCSVRows(out, rows, style) }
}

func rendered(t *testing.T, write rowWriter, rows *lake.Rows) string {
	t.Helper()
	var text strings.Builder
	out := bufio.NewWriter(&text)
	require.NoError(t, write(out, rows))
	require.NoError(t, out.Flush())
	return text.String()
}

func TestEveryTypeIsWrittenExactly(t *testing.T) {
	rows := rowsFrom(t, []arrow.Field{
		fieldOf("b", cdc.Boolean), fieldOf("l", cdc.Long), fieldOf("f", cdc.Float), fieldOf("x", cdc.Double), fieldOf("n", cdc.Decimal),
		fieldOf("d", cdc.Date), fieldOf("t", cdc.Timestamp), fieldOf("z", cdc.TimestampTZ), fieldOf("raw", cdc.Binary),
	}, `[{"b": true, "l": -9223372036854775807, "f": 0.1, "x": -1e-9, "n": "-9999999999999999999999999999.0000000010",
		"d": "9999-12-31", "t": "9999-12-31 23:59:59.999999", "z": "1969-12-31T23:00:00.5-00:30", "raw": "yv4="},
		{"x": 12345678, "n": "-0.0000000001", "raw": ""}]`, nil)

	assert.Equal(t, `b,l,f,x,n,d,t,z,raw
true,-9223372036854775807,0.1,-1e-9,-9999999999999999999999999999.0000000010,9999-12-31,9999-12-31T23:59:59.999999,1969-12-31T23:30:00.5Z,0xcafe
,,,12345678,-0.0000000001,,,,0x
`, rendered(t, csvIn(csvStyle{}), rows))
	assert.Equal(t, `[
  {"b":true,"l":-9223372036854775807,"f":0.1,"x":-1e-9,"n":"-9999999999999999999999999999.0000000010","d":"9999-12-31","t":"9999-12-31T23:59:59.999999","z":"1969-12-31T23:30:00.5Z","raw":"yv4="},
  {"b":null,"l":null,"f":null,"x":12345678,"n":"-0.0000000001","d":null,"t":null,"z":null,"raw":""}
]
`, rendered(t, writeJSONRows, rows))
}

func TestTextStaysText(t *testing.T) {
	rows := rowsFrom(t, []arrow.Field{fieldOf("=a", cdc.String), fieldOf("id", cdc.Int)}, `[
		{"id": 1}, {"=a": "", "id": 2}, {"=a": "NULL", "id": 3}, {"=a": "数量", "id": 40}, {"=a": "\u001b[2J\n", "id": 5},
		{"=a": " @x", "id": 6}, {"=a": "-1+1", "id": 7}, {"=a": "-1.5", "id": 8}, {"=a": "a,\"b", "id": 9}]`, nil)

	assert.Equal(t, `=a         id
─────────  ──
NULL        1
""          2
"NULL"      3
数量       40
\x1b[2J\n   5
" @x"       6
-1+1        7
-1.5        8
a,"b        9
(9 rows)
`, rendered(t, writeGridRows, rows))

	const exact = "=a,id\n,1\n\"\",2\nNULL,3\n数量,40\n\"\x1b[2J\n\",5\n @x,6\n-1+1,7\n-1.5,8\n\"a,\"\"b\",9\n"
	assert.Equal(t, exact, rendered(t, csvIn(csvStyle{exact: true}), rows))
	defused := strings.NewReplacer("=a", "'=a", " @x", "' @x", "-1+1", "'-1+1").Replace(exact)
	assert.Equal(t, defused, rendered(t, csvIn(csvStyle{}), rows))
	assert.NotContains(t, rendered(t, csvIn(csvStyle{terminal: true}), rows), "\x1b")
}

func TestNoRows(t *testing.T) {
	rows := rowsFrom(t, []arrow.Field{fieldOf("id", cdc.Int)}, `[]`, nil)
	assert.Equal(t, "id\n──\n(0 rows)\n", rendered(t, writeGridRows, rows))
	assert.Equal(t, "id\n", rendered(t, csvIn(csvStyle{}), rows))
	assert.Equal(t, "[]\n", rendered(t, writeJSONRows, rows))
}

func TestRowsStreamAndAFailureIsReported(t *testing.T) {
	broken := errors.New("broken file")
	row := `{"s": "` + strings.Repeat("x", 1000) + `"}`
	rows := rowsFrom(t, []arrow.Field{fieldOf("s", cdc.String)}, "["+strings.Repeat(row+",", 2*gridSampleBytes/1000)+row+"]", broken)
	for _, write := range []rowWriter{writeGridRows, writeJSONRows, csvIn(csvStyle{})} {
		var text strings.Builder
		assert.ErrorIs(t, write(bufio.NewWriter(&text), rows), broken)
		assert.Greater(t, text.Len(), gridSampleBytes, "rows were held back until the end")
	}
}

func TestParseAsOf(t *testing.T) {
	now := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m": "2025-03-01T10:30:00Z", "2024-02-29": "2024-02-29T00:00:00Z", "2024-02-29 08:15": "2024-02-29T08:15:00Z",
		"2024-02-29T08:15:30.25+01:00": "2024-02-29T07:15:30.25Z",
	} {
		got, err := parseAsOf(text, now)
		require.NoError(t, err)
		assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano))
	}
	for _, text := range []string{"", "yesterday", "2023-02-29", "0001-01-01"} {
		_, err := parseAsOf(text, now)
		assert.ErrorContains(t, err, "write a time like")
	}
}

func TestScanRefusesContradictoryFlags(t *testing.T) {
	for line, want := range map[string]string{
		"orders":                       "write database.table",
		"a.b --format xml":             "choose table, csv or json",
		"a.b --json --format csv":      "contradicts",
		"a.b --limit 0":                "at least 1",
		"a.b --snapshot 1 --as-of 15m": "either",
	} {
		var said strings.Builder
		a := &app{stdout: &said, stderr: &said}
		assert.Equal(t, exitUsage, a.execute(t.Context(), strings.Fields("table scan "+line)), line)
		assert.Contains(t, said.String(), want)
	}
}
