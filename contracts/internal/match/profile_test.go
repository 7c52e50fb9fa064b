package match

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestAProfileIsTheSameHoweverItIsBatched(t *testing.T) {
	const columns = "id city created nothing"
	whole, pieces := profileOf(t, columns, 0, 6000), &Profile{}
	for from := 0; from < 6000; from += 750 {
		require.NoError(t, pieces.Add(batchOf(columns, from, 750)))
	}
	assert.Equal(t, whole, pieces)
	assert.InDelta(t, 1000+3000, summarize(whole)[0].quantile(0.5).Size, 300, "early and late rows are kept alike")
}

func TestColumnsComeAndGoBetweenBatches(t *testing.T) {
	p := profileOf(t, "id city", 0, 3)
	require.NoError(t, p.Add(batchOf("tax id", 3, 2)))
	filled := map[string]int{}
	for _, s := range summarize(p) {
		require.Len(t, s.cells, 5)
		filled[s.name] = len(s.filled)
	}
	assert.Equal(t, map[string]int{"id": 5, "city": 3, "tax": 2}, filled)

	var wide strings.Builder
	for i := range maxColumns {
		fmt.Fprintf(&wide, "c%d ", i)
	}
	assert.ErrorContains(t, p.Add(batchOf(wide.String(), 0, 1)), "too many")
	assert.Len(t, p.columns, 3)
}

func TestTypedValuesAndTheirTextGiveTheSameCells(t *testing.T) {
	values, _, err := array.FromJSON(memory.DefaultAllocator, arrow.StructOf(
		arrow.Field{Name: "at", Type: cdc.Type{Kind: cdc.TimestampTZ}.Arrow()},
		arrow.Field{Name: "day", Type: cdc.Type{Kind: cdc.Date}.Arrow()},
		arrow.Field{Name: "price", Type: cdc.Type{Kind: cdc.Decimal, Precision: 9, Scale: 2}.Arrow()},
		arrow.Field{Name: "ok", Type: cdc.Type{Kind: cdc.Boolean}.Arrow()},
	), strings.NewReader(`[{"at":"2024-03-01T10:00:00Z","day":"2024-03-01","price":"4000.50","ok":true},null]`))
	require.NoError(t, err)
	var p Profile
	require.NoError(t, p.Add(&cdc.Batch{Schema: &cdc.Schema{Columns: []cdc.Column{{Name: "o"}}}, After: cdc.Images{Columns: []arrow.Array{values}}}))
	assert.Equal(t, []column{
		{"o.at", []cell{parseCell("2024-03-01T11:00:00+01:00"), {}}},
		{"o.day", []cell{parseCell("3/1/24"), parseCell("NA")}},
		{"o.price", []cell{parseCell(" $4,000.5 "), {}}},
		{"o.ok", []cell{parseCell("TRUE"), {}}},
	}, p.columns)
}

func FuzzCell(f *testing.F) {
	for _, value := range []string{"-$1,200.5e3 %", "1e999", "Jan 2, 2024", "Inf", "\xff"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		c := parseCell(value)
		require.LessOrEqual(t, math.Abs(c.Size), math.MaxFloat64)
		require.Equal(t, c, parseCell(" "+value))
	})
}
