package filter

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// sample returns rows with the ids 1 to 4. The last is null in every other column.
func sample(t testing.TB) (*iceberg.Schema, arrow.RecordBatch) {
	t.Helper()
	types := iceberg.PrimitiveTypes
	schema := iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: types.Int32},
		iceberg.NestedField{ID: 2, Name: "big", Type: types.Int64},
		iceberg.NestedField{ID: 3, Name: "price", Type: iceberg.DecimalTypeOf(22, 2)},
		iceberg.NestedField{ID: 4, Name: "name", Type: types.String},
		iceberg.NestedField{ID: 5, Name: "on", Type: types.Bool},
		iceberg.NestedField{ID: 6, Name: "ratio", Type: types.Float32},
		iceberg.NestedField{ID: 7, Name: "day", Type: types.Date},
		iceberg.NestedField{ID: 8, Name: "wall", Type: types.Timestamp},
		iceberg.NestedField{ID: 9, Name: "instant", Type: types.TimestampTz},
		iceberg.NestedField{ID: 10, Name: "raw", Type: types.Binary},
		iceberg.NestedField{ID: 11, Name: "a.b `c`", Type: types.Float64},
		iceberg.NestedField{ID: 12, Name: "größe", Type: types.UUID},
	)
	arrowSchema, err := table.SchemaToArrowSchema(schema, nil, false, false)
	require.NoError(t, err)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrowSchema, strings.NewReader(`[
		{"id": 1, "big": -5, "price": "-0.50", "name": "it's", "on": true, "ratio": 0.1, "day": "1969-12-31",
			"wall": "2024-01-01 00:00:00", "instant": "2024-01-01 00:00:00Z", "raw": "yv4=", "a.b `+"`c`"+`": 1e-9},
		{"id": 2, "big": 9007199254740992, "price": "99999999999999999999.98", "name": "", "on": false, "ratio": 2, "day": "2024-02-29",
			"wall": "2024-01-01 00:00:00.000001", "instant": "2024-01-01 01:00:00Z", "raw": ""},
		{"id": 3, "big": 9007199254740993, "price": "99999999999999999999.99", "name": "Zoë", "raw": "YWI="},
		{"id": 4}]`))
	require.NoError(t, err)
	return schema, batch
}

func TestMatch(t *testing.T) {
	schema, batch := sample(t)
	for text, want := range map[string][]int{
		"id = 2":                                 {2},
		"ID<>2":                                  {1, 3, 4},
		"id >= 2 and id < 4":                     {2, 3},
		"id = 1 OR id = 2 AND id = 3":            {1},
		"(id = 1 OR id = 2) AND id <= '2'":       {1, 2},
		"NOT id = 1 AND id != 2":                 {3, 4},
		"NOT (id = 1 OR big > 0)":                nil,
		"NOT (id = 4 AND big > 0)":               {1, 2, 3},
		"NOT NOT big<-1":                         {1},
		"id IN (4, 9, 1)":                        {1, 4},
		"big NOT IN (-5, 0)":                     {2, 3},
		"NOT big NOT IN (-5)":                    {1},
		"big = 9007199254740993":                 {3},
		"price > 99999999999999999999.98":        {3},
		"price = -.500":                          {1},
		"name = 'it''s'":                         {1},
		`name IN ("it's", '')`:                   {1, 2},
		"name = 'zoë'":                           nil,
		"name IS NULL":                           {4},
		"NOT name IS NOT NULL":                   {4},
		"on = TRUE":                              {1},
		"on < 1":                                 {2},
		"ratio = 0.1":                            {1},
		"day < '1970-01-01'":                     {1},
		"wall > '2024-01-01'":                    {2},
		"wall = '2024-01-01T00:00:00.000001'":    {2},
		"instant = '2024-01-01 01:00'":           {2},
		"instant <= '2024-01-01T01:00:00+01:00'": {1},
		"raw IN (0xCAFE, 'ab')":                  {1, 3},
		"raw = 0x":                               {2},
		"`a.b ``c``` = 1e-9":                     {1},
		"größe IS NULL AND\n\tid = 1":            {1},
	} {
		filter, err := Parse(text, schema)
		require.NoError(t, err, text)
		var got []int
		for row, passes := range filter.Match(batch) {
			if passes {
				got = append(got, row+1)
			}
		}
		assert.Equal(t, want, got, text)
		_, err = iceberg.BindExpr(schema, filter.Expression(), true)
		assert.NoError(t, err, text)
	}
}

func TestRefusals(t *testing.T) {
	schema, _ := sample(t)
	for text, want := range map[string]string{
		"":                              "ends where it needs a column",
		"namx = 'x'":                    `no column "namx"; the nearest is "name"`,
		"id":                            "ends where it needs one of =",
		"id == 1":                       "needs a value at character 5",
		"id = 1 name = 'x'":             "needs AND, OR or the end at character 8",
		"(id = 1":                       "a closing parenthesis",
		"id IN ()":                      "needs a value",
		"id IN 1":                       "a list in parentheses",
		"id = NULL":                     "write IS NULL",
		"id = 2147483648":               "a whole number of 32 bits",
		"id = 1.5":                      "a whole number",
		"price = 1.005":                 "2 after it",
		"price = 100000000000000000000": "at most 20 digits before",
		"price = .-5":                   "does not suit",
		"price = -":                     "does not suit",
		"ratio = 1e39":                  "does not suit",
		"ratio = NaN":                   "does not suit",
		"name = paid":                   "'single quotes'",
		"name = 'open":                  "never closes the ' at character 8",
		"name = ‘é’":                    `stray '‘' at character 8`,
		"day = '2023-02-29'":            "a date like",
		"wall = '2024-01-01T00:00:00Z'": "without a zone",
		"raw = 0xCAF":                   "bytes like",
		"größe = 'x'":                   "only be tested with IS NULL",

		strings.Repeat("(", 5000):    "nests more than",
		strings.Repeat("NOT ", 5000): "nests more than",
		strings.Repeat(" ", 1<<20):   "longer than 128 KiB",
	} {
		_, err := Parse(text, schema)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

// A filter that parses must bind and run, and no row may pass both it and its negation.
func FuzzParse(f *testing.F) {
	schema, batch := sample(f)
	f.Add("NOT (id IN (1, 2) OR `a.b ``c``` >= -1e3) AND name IS NOT NULL")
	f.Add("price < 1.50 OR raw NOT IN (0x00, 'a') OR on = true")
	f.Add("day = '2024-01-01' AND instant > '2024-01-01T00:00:00.5+01:00'")
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := Parse(text, schema)
		if err != nil {
			require.ErrorAs(t, err, new(*cdc.Problem))
			return
		}
		_, err = iceberg.BindExpr(schema, filter.Expression(), true)
		require.NoError(t, err)
		opposite, err := Parse("NOT ("+text+")", schema)
		if err != nil {
			t.Skip("at a limit")
		}
		refused := opposite.Match(batch)
		for row, passes := range filter.Match(batch) {
			require.False(t, passes && refused[row], "row %d", row)
		}
	})
}
