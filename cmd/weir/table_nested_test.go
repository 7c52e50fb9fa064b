package main

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"

	"github.com/weir/weir/cdc"
)

func TestNestedCellsAreJSONInEveryFormat(t *testing.T) {
	inner := arrow.StructOf(fieldOf(`a"b`, cdc.Decimal), fieldOf("raw", cdc.Binary), fieldOf("x", cdc.Double))
	rows := rowsFrom(t, []arrow.Field{
		{Name: "l", Type: arrow.ListOf(inner), Nullable: true},
		{Name: "m", Type: arrow.MapOf(arrow.PrimitiveTypes.Int32, arrow.MapOf(arrow.FixedWidthTypes.Date32, arrow.BinaryTypes.String)), Nullable: true},
	}, `[{"l": [], "m": []}, {},
		{"l": [{"a\"b": "1.5", "raw": "yv4=", "x": "NaN"}, null], "m": [{"key": 7, "value": [{"key": "2024-02-29", "value": "<\n"}]}, {"key": 8}]}]`, nil)
	const list, entries = `[{"a\"b":"1.5000000000","raw":"yv4=","x":"NaN"},null]`, `{"7":{"2024-02-29":"<\n"},"8":null}`

	assert.JSONEq(t, `[{"l":[],"m":{}}, {"l":null,"m":null}, {"l":`+list+`,"m":`+entries+`}]`, rendered(t, writeJSONRows, rows))
	quoted := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	assert.Equal(t, "l,m\n[],{}\n,\n"+quoted(list)+","+quoted(entries)+"\n", rendered(t, csvIn(csvStyle{}), rows))
	assert.Equal(t, []string{"[]", "{}", "NULL", "NULL", list, entries, "(3", "rows)"}, strings.Fields(rendered(t, writeGridRows, rows))[4:])
}
