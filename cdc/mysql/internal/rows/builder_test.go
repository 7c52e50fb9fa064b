package rows

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

// handMade builds an event with full images from hexadecimal, for what no server at hand writes.
func handMade(types, metadata string, eventType byte, images string) logged {
	width := len(unhex(types))
	all := slices.Repeat([]byte{0xFF}, bitmapBytes(width))
	start := unhex("010000000000 0000")
	e := logged{
		tableMap:  slices.Concat(start, []byte("\x01d\x00\x01t\x00"), []byte{byte(width)}, unhex(types), []byte{byte(len(unhex(metadata)))}, unhex(metadata), all),
		eventType: eventType,
	}
	if eventType >= eventInsert {
		start = append(start, 2, 0)
	}
	if kindOf(eventType) == Update {
		all = append(all, all...)
	}
	e.body = slices.Concat(start, []byte{byte(width)}, all, unhex(images))
	return e
}

func pairEvent(eventType byte, images string) logged {
	return handMade("01 0f", "0900", eventType, images)
}

func pairLayout(t testing.TB) *Layout {
	return layoutOf(t, &tabledef.Table{Columns: []tabledef.Column{
		{Name: "n", Type: "tinyint"}, {Name: "s", Type: "varchar", Length: 9, Charset: "latin1"},
	}})
}

func TestBuilderKeepsOrderAndDropsAFailedEventWhole(t *testing.T) {
	l := pairLayout(t)
	b := NewBuilder(l)
	add := func(position string, eventType byte, images string) error {
		binding, event := pairEvent(eventType, images).bind(t, l)
		return b.AppendEvent(binding, event, position, 5)
	}
	for range 2 {
		require.NoError(t, add("a", eventInsertV1, "00 01 0161  02 02"))
		require.NoError(t, add("a", eventUpdateV1, "00 01 0161  00 ff 01e9"))
		size := b.Size()
		require.ErrorIs(t, add("x", eventUpdate, "01 0178  01 0178  03  00 09 0578"), ErrCorrupt)
		require.ErrorIs(t, b.AppendText([]byte("\xfb\x05x"), "x", 5), ErrCorrupt)
		require.Equal(t, size, b.Size())
		require.NoError(t, add("b", eventDeleteV1, "02 02"))
		require.NoError(t, b.AppendText([]byte("\x017\x00"), "b", 5))
		require.Equal(t, 6, b.Len())

		batch := b.Take()
		require.Equal(t, [][]string{{"1", "a"}, {"2", null}, {"-1", "é"}, {"7", ""}}, spell(t, batch.After))
		require.Equal(t, [][]string{{"1", "a"}, {"2", null}}, spell(t, batch.Before))
		require.Equal(t, []cdc.Retraction{{At: 2, Update: true}, {At: 3}}, batch.Retractions)
		require.Equal(t, []cdc.Origin{{Rows: 3, Position: "a", UnixMicros: 5}, {Rows: 1, Position: "b", UnixMicros: 5}}, batch.After.Origins)
		require.Zero(t, b.Size())
	}
	require.Equal(t, &cdc.Batch{}, b.Take())
}

func TestTemporalFormatsOfBefore56(t *testing.T) {
	l := layoutOf(t, &tabledef.Table{Columns: []tabledef.Column{
		{Name: "a", Type: "timestamp"}, {Name: "b", Type: "datetime"}, {Name: "c", Type: "time"},
	}})
	// 1000000000 seconds, 19991231235959 and -8385959, then zeros.
	event := handMade("07 0c 0b", "", eventInsertV1, "00 00ca9a3b 77873c922e120000 590a80  00 00000000 00000000 00000000 000000")
	require.Equal(t, [][]string{{"2001-09-09 01:46:40.000000", "1999-12-31 23:59:59.000000", "-3020399000000"}, {null, null, "0"}},
		spell(t, decodeEvents(t, l, []logged{event}).After))
}

func TestHiddenIndexColumnsAreSkipped(t *testing.T) {
	def := &tabledef.Table{Columns: []tabledef.Column{{Name: "n", Type: "tinyint"}}}
	// An expression, then arrays of VARCHAR and DECIMAL.
	event := handMade("01 02 14 14", "0f280000 f60602", eventInsert, "08 01 0200 02000000abcd  06 02 00000000")
	m, _ := event.parse(t)
	_, err := layoutOf(t, def).Bind(m)
	require.ErrorIs(t, err, ErrMismatch)

	def.Indexes = []tabledef.Index{{Name: "i", Parts: make([]tabledef.IndexPart, 3)}}
	require.Equal(t, [][]string{{"1"}, {"2"}}, spell(t, decodeEvents(t, layoutOf(t, def), []logged{event}).After))
}

func TestTypeMapping(t *testing.T) {
	for want, columns := range map[string][]tabledef.Column{
		"int":           {{Type: "tinyint"}, {Type: "mediumint", Unsigned: true}, {Type: "int"}, {Type: "year"}},
		"long":          {{Type: "int", Unsigned: true}, {Type: "bigint"}, {Type: "bit", Length: 2}, {Type: "bit", Length: 63}, {Type: "time"}},
		"decimal(20,0)": {{Type: "bigint", Unsigned: true}, {Type: "bit", Length: 64}},
		"decimal(38,9)": {{Type: "decimal", Length: 38, Scale: 9}},
		"boolean":       {{Type: "bit", Length: 1}},
		"float":         {{Type: "float", Length: 30, Scale: 2}},
		"double":        {{Type: "double"}},
		"date":          {{Type: "date"}},
		"timestamp":     {{Type: "datetime"}},
		"timestamptz":   {{Type: "timestamp"}},
		"string":        {{Type: "decimal", Length: 39}, {Type: "json"}, {Type: "enum"}, {Type: "text", Charset: "big5"}},
		"binary":        {{Type: "blob"}, {Type: "vector"}, {Type: "geometrycollection"}},
	} {
		for _, c := range columns {
			require.Equal(t, want, layoutOf(t, &tabledef.Table{Columns: []tabledef.Column{c}}).Fields()[0].Type.String(), c)
		}
	}
}

func TestColumnsThatCannotBeCopied(t *testing.T) {
	for _, c := range []tabledef.Column{
		{Name: "_Weir_x", Type: "int"}, {Name: "a", Type: "xmltype"}, {Name: "b", Type: "text", Charset: "ebcdic"},
		{Name: "c", Type: "decimal", Length: 2, Scale: 3}, {Name: "d", Type: "bit", Length: 65},
		{Name: "e", Type: "year", Length: 2}, {Name: "f", Type: "time", Scale: 7},
	} {
		_, err := NewLayout(&tabledef.Table{Columns: []tabledef.Column{c}})
		var problem *cdc.Problem
		require.ErrorAs(t, err, &problem)
		require.Contains(t, problem.Cause, `"`+c.Name+`"`)
	}
}

func TestEventsAreReadWithoutAllocating(t *testing.T) {
	e := pairEvent(eventUpdate, "00 01 0161  00 02 0161")
	binding, _ := e.bind(t, pairLayout(t))
	require.Zero(t, testing.AllocsPerRun(10, func() {
		event, _ := ParseEvent(e.eventType, e.body)
		if changes, err := binding.Changes(event, []int{1}); changes || err != nil {
			t.Fatal(changes, err)
		}
	}))
}
