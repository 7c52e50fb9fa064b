package verify

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// nestedCells returns different values of one type, and how each is spelled.
func nestedCells(t *testing.T) (cdc.Column, arrow.Array, []string) {
	t.Helper()
	field := func(id int, name string, kind cdc.Kind, inner ...cdc.Column) cdc.Column {
		return cdc.Column{ID: id, Name: name, Type: cdc.Type{Kind: kind, Fields: cdc.FieldsOf(inner...)}}
	}
	column := field(1, "s", cdc.Struct, field(2, "l", cdc.List, field(3, "element", cdc.String)), field(4, "m", cdc.Map, field(5, "key", cdc.Int), field(6, "value", cdc.Boolean)))
	long := strings.Repeat("x", 200)
	cells := cellsOf(t, column.Type, `[{}, {"l": []}, {"m": []}, {"l": [null]}, {"l": [""]}, {"l": ["a", "b"]}, {"l": ["b", "a"]}, {"l": ["`+long+`", "ab"]},
		{"m": [{"key": 2}, {"key": 1, "value": true}]}, {"m": [{"key": 1}, {"key": 2, "value": true}]}]`)
	return column, cells, []string{
		"{l: NULL, m: NULL}", "{l: [], m: NULL}", "{l: NULL, m: {}}", "{l: [NULL], m: NULL}", "{l: [''], m: NULL}", "{l: ['a', 'b'], m: NULL}", "{l: ['b', 'a'], m: NULL}",
		"{l: ['" + long + "', 'ab'], m: NULL}", "{l: NULL, m: {1: true, 2: NULL}}", "{l: NULL, m: {1: NULL, 2: true}}",
	}
}

func TestANestedCellHoldsItsWholeValueButForTheOrderOfAMap(t *testing.T) {
	column, cells, want := nestedCells(t)
	for row := range want {
		assert.Equal(t, want[row], spell(column.Type, appendValue(nil, cells, row)))
	}
}

func TestASpoolKeepsSlicesOfNestedColumns(t *testing.T) {
	column, cells, spelled := nestedCells(t)
	schema := &cdc.Schema{Columns: []cdc.Column{column}}
	s, err := newSpool(t.TempDir(), schema)
	require.NoError(t, err)
	defer s.file.Close()
	var want, got []string
	for first := range spelled {
		for end := first + 1; end <= len(spelled); end++ {
			want = append(want, spelled[first:end]...)
			require.NoError(t, s.add(&cdc.Batch{Schema: schema, After: cdc.Images{Columns: []arrow.Array{array.NewSlice(cells, int64(first), int64(end))}}}))
		}
	}
	require.NoError(t, s.each(schema, func(rows *cdc.Batch) error {
		for row := range rows.After.Len() {
			got = append(got, spell(column.Type, appendValue(nil, rows.After.Columns[0], row)))
		}
		return nil
	}))
	assert.Equal(t, want, got)
}
