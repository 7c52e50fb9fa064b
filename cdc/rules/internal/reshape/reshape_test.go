package reshape

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

func parse(t *testing.T, of cdc.Type, values string) arrow.Array {
	parsed, _, err := array.FromJSON(memory.DefaultAllocator, of.Arrow(), strings.NewReader(values))
	require.NoError(t, err)
	return parsed
}

var samples = []struct {
	of, wider cdc.Type
	values    string
	forms     []string
}{
	{of: cdc.Type{Kind: cdc.Boolean}, values: `[true, false, null]`, forms: []string{"1", "0"}},
	{cdc.Type{Kind: cdc.Int}, cdc.Type{Kind: cdc.Long}, `[-5, 2147483647, null]`, []string{"-5", "2147483647"}},
	{cdc.Type{Kind: cdc.Float}, cdc.Type{Kind: cdc.Double}, `[0.1, -0.0, null]`, []string{"0.10000000149011612", "0"}},
	{of: cdc.Type{Kind: cdc.Double}, values: `[1e21, -2.5, null]`, forms: []string{"1000000000000000000000", "-2.5"}},
	{cdc.Type{Kind: cdc.Decimal, Precision: 5, Scale: 2}, cdc.Type{Kind: cdc.Decimal, Precision: 38, Scale: 2}, `["-0.05", "12.50", null]`, []string{"-0.05", "12.50"}},
	{of: cdc.Type{Kind: cdc.Decimal, Precision: 20}, values: `["18446744073709551615", "0", null]`, forms: []string{"18446744073709551615", "0"}},
	{of: cdc.Type{Kind: cdc.Date}, values: `["1000-01-02", "9999-12-31", null]`, forms: []string{"1000-01-02", "9999-12-31"}},
	{of: cdc.Type{Kind: cdc.Timestamp}, values: `[-1, 1500000, null]`, forms: []string{"1969-12-31 23:59:59.999999", "1970-01-01 00:00:01.500000"}},
	{of: cdc.Type{Kind: cdc.TimestampTZ}, values: `[0, 1, null]`, forms: []string{"1970-01-01 00:00:00.000000", "1970-01-01 00:00:00.000001"}},
	{of: cdc.Type{Kind: cdc.String}, values: `["É ", "", null]`, forms: []string{"É ", ""}},
	{of: cdc.Type{Kind: cdc.Binary}, values: `["AP8=", "", null]`, forms: []string{"\x00\xff", ""}},
}

func TestHashIsOfTheDocumentedFormAtAnyWidth(t *testing.T) {
	key := []byte("key")
	for _, sample := range samples {
		columns := []arrow.Array{parse(t, sample.of, sample.values)}
		if sample.wider.Kind != "" {
			wide, err := new(column.Widener).Widen(t.Context(), columns[0], sample.of, sample.wider)
			require.NoError(t, err)
			require.True(t, arrow.TypeEqual(sample.wider.Arrow(), wide.DataType()))
			columns = append(columns, wide)
		}
		for _, values := range columns {
			hashes, err := hashed(key, values)
			require.NoError(t, err)
			for row, form := range sample.forms {
				mac := hmac.New(sha256.New, key)
				mac.Write([]byte(form))
				assert.Equal(t, hex.EncodeToString(mac.Sum(nil)), hashes.(*array.String).Value(row), "%s %q", values.DataType(), form)
			}
			assert.True(t, hashes.IsNull(2))
		}
	}
}

func TestImagesOfEveryTypeInterleaveWithTheirOrigins(t *testing.T) {
	for _, sample := range samples {
		values := parse(t, sample.of, sample.values)
		schema := &cdc.Schema{Columns: []cdc.Column{
			{ID: 1032, Type: sample.of}, {ID: 1033, Type: sample.of},
			{ID: OpColumn, Type: cdc.Type{Kind: cdc.String}}, {ID: SequenceColumn, Type: cdc.Type{Kind: cdc.Long}},
		}}
		plan := Plan{Schema: schema, Mode: ruleset.History, Inputs: map[int]Input{1032: {Type: schema.Columns[0].Type}}, Key: []int{0}}
		// The first value stays, the second is deleted, and null becomes the second before null is inserted.
		out, err := plan.Changes(t.Context(), &cdc.Batch{
			After:       cdc.Images{Columns: []arrow.Array{values}, Origins: []cdc.Origin{{Rows: 1, Position: "a"}, {Rows: 2, Position: "c"}}},
			Before:      cdc.Images{Columns: []arrow.Array{values}, Origins: []cdc.Origin{{Rows: 1, Position: "a"}, {Rows: 1, Position: "b"}, {Rows: 1, Position: "c"}}},
			Retractions: []cdc.Retraction{{At: 0, Update: true}, {At: 1}, {At: 1, Update: true}},
			NulledDates: 2,
		}, 7)
		require.NoError(t, err)
		for row, from := range []int64{0, 1, 2, 1, 2} {
			assert.True(t, array.SliceEqual(out.After.Columns[0], int64(row), int64(row+1), values, from, from+1), "%s, row %d", sample.of, row)
		}
		assert.Equal(t, 5, out.After.Columns[1].NullN())
		assert.Equal(t, `["update" "delete" "update_before" "update" "insert"]`, out.After.Columns[2].String())
		assert.Equal(t, "[7 8 9 10 11]", out.After.Columns[3].String())
		assert.Equal(t, []cdc.Origin{{Rows: 1, Position: "a"}, {Rows: 1, Position: "b"}, {Rows: 3, Position: "c"}}, out.After.Origins)
		assert.Equal(t, int64(2), out.NulledDates)
	}
}
