package codec

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

var samples = map[string]any{
	"boolean": true, "int": int64(-7), "long": int64(math.MinInt64), "float": 0.5, "double": -1e300, "decimal(38,2)": decimal128.GetMaxValue(38).Negate(),
	"date": int64(-86_400e6), "timestamp": int64(1), "timestamptz": int64(-1), "string": "a\x00b", "binary": "\xff",
	"map<string, struct<a: list<int>>>": []any{[]any{"k", []any{[]any{int64(1), nil}}}},
}

func TestColumnsAndBoxedValuesAreSpelledAlike(t *testing.T) {
	for spelled, value := range samples {
		of, err := steps.ParseType(spelled)
		require.NoError(t, err)
		write := WriterOf(Column(of.Arrow(), []any{nil, value}), true)
		r := Reader{Rest: write(write(nil, 1), 0)}
		require.Equal(t, Append(Append(nil, value, of.Scale, true), nil, 0, true), r.Rest, spelled)
		require.Equal(t, []any{value, nil}, r.Row(2), spelled)
		require.NoError(t, r.Err)
		require.Empty(t, r.Rest)
	}
}

func TestNestedFieldsAreFollowedByID(t *testing.T) {
	list := func(fields ...cdc.Column) []cdc.Column {
		element := cdc.Column{ID: 2, Type: cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(fields...)}}
		return []cdc.Column{{ID: 1, Type: cdc.Type{Kind: cdc.List, Fields: cdc.FieldsOf(element)}}}
	}
	long := func(id int) cdc.Column { return cdc.Column{ID: id, Type: cdc.Type{Kind: cdc.Long}} }
	reshape := Reshaper(list(long(3), long(4)), list(long(4), long(5)))
	require.Equal(t, []any{[]any{[]any{int64(4), nil}, nil}}, reshape([]any{[]any{[]any{int64(3), int64(4)}, nil}}))
}

func FuzzReader(f *testing.F) {
	for _, value := range samples {
		f.Add(Append(nil, value, 2, false))
	}
	f.Add(bytes.Repeat([]byte{byte(List), 1}, 1000))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := Reader{Rest: data}
		value := r.Boxed()
		if r.Err != nil {
			return
		}
		spelled := Append(nil, value, 0, false)
		again := Reader{Rest: spelled}
		require.Equal(t, spelled, again.Value().Raw)
		for length := range spelled {
			cut := Reader{Rest: spelled[:length]}
			cut.Boxed()
			require.ErrorIs(t, cut.Err, ErrDamaged)
		}
	})
}
