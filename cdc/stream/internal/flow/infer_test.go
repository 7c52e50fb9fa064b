package flow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// Each case's values are those of one field, in records of their own.
func TestAFieldGetsATypeThatHoldsItsValues(t *testing.T) {
	for _, c := range []struct {
		stream                  Stream
		cells                   bool
		values, kind, rows, bad string
	}{
		{values: `9223372036854775807|-1|2.0`, kind: "long", rows: `9223372036854775807|-1|2`},
		{values: `10|10.5`, kind: "decimal(38,9)", rows: `10.000000000|10.500000000`},
		{values: `1|18446744073709551615`, kind: "decimal(38,9)", rows: `1.000000000|18446744073709551615.000000000`},
		{values: `1|0.5|0.30000000000000004`, kind: "decimal(38,18)", rows: `1.000000000000000000|0.500000000000000000|0.300000000000000040`},
		{values: `0.5|1e-30|0.1234567890123456789012`, kind: "double", rows: `0.5|1e-30`, bad: `0.1234567890123456789012`},
		{values: `1e999|2`, kind: "string", rows: `"1e999"|"2"`},
		{values: `1|"1"|true|{}|[]`, kind: "long", rows: `1`, bad: `"1"|true|{}|[]`},
		{values: `"a"|1`, kind: "string", rows: `"a"`, bad: `1`},
		{values: `null|[]|{}|{"a":null}|true|false`, kind: "boolean", rows: `null|null|null|null|true|false`},
		{values: `[1,null]|[]|[2.5]|["a"]`, kind: "list<decimal(38,9)>", rows: `[1.000000000,null]|[]|[2.500000000]`, bad: `["a"]`},
		{values: `[{"a":1}]|[{"b":[]},{"a":0.5,"b":[true]}]|null`, kind: "list<struct<a: decimal(38,9), b: list<boolean>>>",
			rows: `[{"a":1.000000000,"b":null}]|[{"a":null,"b":[]},{"a":0.500000000,"b":[true]}]|null`},
		{values: `[1]|[1234567890123456789,1e-30]`, kind: "list<long>", rows: `[1]`, bad: `[1234567890123456789,1e-30]`},
		{values: `{"a":1,"A":2,"":3,"b.c":4,"_WEIR_x":5}`, kind: "struct<a: long, A_2: long, _empty: long, b_c: long, x_WEIR_x: long>",
			rows: `{"a":1,"A_2":2,"_empty":3,"b_c":4,"x_WEIR_x":5}`},
		{values: `"2026-01-02"|"2026-01-02T05:30:00+05:30"|"2026-02-30"`, kind: "timestamptz",
			rows: `"2026-01-02T00:00:00Z"|"2026-01-02T00:00:00Z"`, bad: `"2026-02-30"`},
		{values: `"Fri, 02 Jan 2026 00:00:00 GMT"|"02/Jan/2026:01:00:00 +0100"|"2026-01-02 00:00:00.000000999 +0000 UTC"|"2026-01-02T01:00+01:00[Europe/Paris]"|` +
			`1767312000|1767312000000|"1767312000000000"|1767312000000000999|7|"soon"|20260102030405|"123456789"|253402300799`,
			kind: "timestamptz", rows: strings.Repeat(`|"2026-01-02T00:00:00Z"`, 8)[1:], bad: `7|"soon"|20260102030405|"123456789"|253402300799`},
		{stream: Stream{Timezone: "Asia/Kolkata"}, values: `"2026-01-02 05:30:00"`, kind: "timestamptz", rows: `"2026-01-02T00:00:00Z"`},
		{stream: Stream{TimeFormats: map[string]string{"v": "unix_ms"}}, values: `1500|20260102`, kind: "timestamptz", rows: `"1970-01-01T00:00:01.500000Z"|"1970-01-01T05:37:40.102000Z"`},
		{stream: Stream{TimeFormats: map[string]string{"v": "%d/%m/%Y"}, Columns: map[string]string{"v": "date"}}, values: `"02/01/2026"|5`, kind: "date", rows: `"2026-01-02"`, bad: `5`},
		{stream: Stream{Columns: map[string]string{"v": "int"}}, values: `"12"|3.0|3.5|2147483648`, kind: "int", rows: `12|3`, bad: `3.5|2147483648`},
		{stream: Stream{Columns: map[string]string{"v": "string"}}, values: `1.50|{"a":["\n"]}`, kind: "string", rows: `"1.50"|"{\"a\":[\"\\n\"]}"`},
		{stream: Stream{Columns: map[string]string{"v": "map<int, float>"}}, values: `{"1":0.1}|{}|{"a":1}`, kind: "map<int, float>", rows: `{"1":0.1}|{}`, bad: `{"a":1}`},
		{stream: Stream{Columns: map[string]string{"v[].p": "decimal(4,2)"}}, values: `[{"p":"1.5","q":1}]|{}`, kind: "list<struct<p: decimal(4,2), q: long>>", rows: `[{"p":1.50,"q":1}]`, bad: `{}`},
		{stream: Stream{Compatibility: "forward", Evidence: 2}, values: `1|2|2.5`, kind: "long", rows: `1|2`, bad: `2.5`},
		{cells: true, values: `"007"|"8"`, kind: "string", rows: `"007"|"8"`},
		{cells: true, values: `"10001"|""|"02134"`, kind: "string", rows: `"10001"|null|"02134"`},
		{cells: true, values: `"10"|"10.5"|"N/A"`, kind: "decimal(38,9)", rows: `10.000000000|10.500000000`, bad: `"N/A"`},
		{cells: true, values: `".50"|"2"|"-.25"|"."`, kind: "decimal(38,9)", rows: `0.500000000|2.000000000|-0.250000000`, bad: `"."`},
		{cells: true, values: `"1e5"|"+49"`, kind: "string", rows: `"1e5"|"+49"`},
		{cells: true, values: `"TRUE"|"false"|"2"`, kind: "boolean", rows: `true|false`, bad: `"2"`},
	} {
		wrap := func(list string) (lines []string) {
			for value := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == '|' }) {
				lines = append(lines, `{"n":1,"v":`+value+`}`)
			}
			return lines
		}
		for _, apart := range []bool{false, true} {
			r := newRig(t, c.stream)
			if c.cells {
				r.decoder = cellDecoder()
			}
			if apart {
				r.tape.size, r.tape.hurry = func() int { return 1 }, func() bool { return true }
			}
			r.run("s", wrap(c.values)...)
			assert.ElementsMatch(t, []string{"n long", "v " + c.kind}, strings.SplitN(r.columns("p.s"), ", ", 2), c.values)
			assert.ElementsMatch(t, wrap(c.rows), r.rows("p.s"), c.values)
			var bad []string
			for _, letter := range r.letters {
				bad = append(bad, string(letter.Value))
			}
			assert.Equal(t, wrap(c.bad), bad)
		}
	}
}

func TestValuesThatCannotBeWrittenAgainStayBesideTheNewColumn(t *testing.T) {
	r := newRig(t)
	r.forgetful = true
	r.run("s", `{"price":10}`)
	r.run("s", `{"price":11}`, `{"price":10.5}`)
	r.run("s", `{"price":12,"price_long":"x"}`)
	assert.Equal(t, []string{
		`{"price":10.500000000,"price_long":null,"price_long_2":null}`, `{"price":12.000000000,"price_long":null,"price_long_2":"x"}`,
		`{"price":null,"price_long":10,"price_long_2":null}`, `{"price":null,"price_long":11,"price_long_2":null}`,
	}, r.rows("p.s"))

	r = newRig(t)
	r.run("s", `{"zip":"1"}`, `{"zip":"1-A"}`)
	r.streams = []Stream{{Columns: map[string]string{"zip": "long"}}}
	r.run("s", `{"zip":2}`)
	assert.Equal(t, []string{`{"zip":2,"zip_string":null}`, `{"zip":null,"zip_string":"1"}`, `{"zip":null,"zip_string":"1-A"}`}, r.rows("p.s"))

	r = newRig(t)
	r.forgetful, r.decoder = true, envelopeDecoder()
	r.run("s", `{"put":{"price":10}}`)
	r.produce("s", `{"put":{"price":10.5}}`)
	assert.ErrorContains(t, r.try(), "price identifies the rows", "a delete would no longer find the old ones")
}

func TestWhatLiesTooDeepIsKeptAsText(t *testing.T) {
	r := newRig(t)
	line := strings.Repeat(`{"a":`, 18) + "1" + strings.Repeat("}", 18)
	r.run("s", line, line)
	assert.Equal(t, strings.Repeat(`{"a":`, 16)+`"{\"a\":{\"a\":1}}"`+strings.Repeat("}", 16), r.rows("p.s")[1])
}

func TestAWritersSchemaGivesTypesUnderAPolicy(t *testing.T) {
	for policy, want := range map[string][2]string{"backward": {"long", "narrow"}, "forward": {"int", "wide"}, "full": {"int", "wide narrow"}} {
		r := newRig(t, Stream{Compatibility: policy, Evidence: 1})
		r.decoder = declaringDecoder(t, map[string]string{
			"first": "struct<a: int, b: double, c: list<date>>", "wide": "struct<a: long, b: double, c: list<date>>",
			"narrow": "struct<a: int, b: float, c: list<date>>", "other": "struct<a: string, b: double, c: list<date>>",
		})
		r.run("s", `first=>{"a":1,"b":null,"c":null}`, `wide=>{"a":2,"b":1,"c":[]}`, `narrow=>{"a":3,"b":1,"c":[]}`, `first=>{"a":4}`, `other=>{"a":null}`)
		assert.Equal(t, "a "+want[0]+", b double, c list<date>", r.columns("p.s"), policy)
		var bad []string
		for _, letter := range r.letters {
			bad = append(bad, string(letter.Key))
		}
		assert.Equal(t, want[1]+" other", strings.Join(bad, " "), policy)
	}
}

func TestAFaultOfTheFileIsNamed(t *testing.T) {
	for cause, s := range map[string]Stream{
		"similarity": {Similarity: "85%"}, "mode is": {Mode: "merge"}, "there is a key": {Mode: "append", Key: []string{"a"}},
		"twice": {Key: []string{"a", "a"}}, "compatibility": {Compatibility: "none"}, "out of range": {MaxColumns: -1}, "time zone": {Timezone: "Mars"},
		"not a path": {Optional: []string{"a..b"}}, "also required": {Optional: []string{"a"}, Key: []string{"a"}}, "not a type": {Columns: map[string]string{"a": "text"}},
		"does not lead": {Columns: map[string]string{"a": "long", "a.b": "long"}}, "renamed": {Rename: map[string]string{"a": "b", "b": "a"}},
		"namespace and a name": {Into: "orders"}, "reserved": {Into: "weir.x"}, "only letters": {Into: "a./b"}, "time format": {TimeFormats: map[string]string{"a": "%Q"}},
		"cannot become": {Key: []string{"a"}, Columns: map[string]string{"a": "list<long>"}},
	} {
		var problem *cdc.Problem
		require.ErrorAs(t, s.Validate(), &problem, cause)
		assert.Contains(t, problem.Cause, cause)
	}
	assert.ErrorContains(t, Config{Streams: []Stream{{Match: "a", Into: "x.y"}, {Match: "b", Into: "x.y", Key: []string{"id"}}}}.Validate(), "other settings")
}
