package columnar

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func parse(t *testing.T, of arrow.DataType, cells string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, of, strings.NewReader(cells))
	require.NoError(t, err)
	return values
}

func TestCast(t *testing.T) {
	of := func(kind cdc.Kind) cdc.Type { return cdc.Type{Kind: kind} }
	decimal := func(precision, scale int) cdc.Type {
		return cdc.Type{Kind: cdc.Decimal, Precision: precision, Scale: scale}
	}
	long, double := arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64
	for _, c := range []struct {
		from  arrow.DataType
		cells string
		to    cdc.Type
		want  any
	}{
		{arrow.PrimitiveTypes.Int32, `[-1, null]`, of(cdc.Long), `[-1, null]`},
		{long, `[-2147483648, null]`, of(cdc.Int), `[-2147483648, null]`},
		{long, `[2147483648]`, of(cdc.Int), ErrLossy},
		{long, `[0, 1]`, of(cdc.Boolean), `[false, true]`},
		{long, `[2]`, of(cdc.Boolean), ErrLossy},
		{long, `[-999]`, decimal(5, 2), `["-999"]`},
		{long, `[-1000]`, decimal(5, 2), ErrLossy},
		{long, `[9223372036854775807]`, decimal(38, 30), ErrLossy},
		{decimal(5, 2).Arrow(), `["-1.25"]`, decimal(30, 2), `["-1.25"]`},
		{decimal(38, 10).Arrow(), `["-1.25"]`, decimal(3, 2), `["-1.25"]`},
		{decimal(38, 10).Arrow(), `["1.251"]`, decimal(30, 2), ErrLossy},
		{decimal(20, 0).Arrow(), `["9223372036854775808"]`, of(cdc.Long), ErrLossy},
		{double, `[1.1, 1.100000023841858]`, of(cdc.Float), `[1.1, 1.1]`},
		{double, `[1.00000000001]`, of(cdc.Float), ErrLossy},
		{double, `[1e300]`, of(cdc.Float), ErrLossy},
		{arrow.FixedWidthTypes.Time64us, `["00:00:01"]`, of(cdc.Long), `[1000000]`},
		{of(cdc.Timestamp).Arrow(), `[5]`, of(cdc.TimestampTZ), `[5]`},
		{arrow.BinaryTypes.LargeString, `["a", null]`, of(cdc.String), `["a", null]`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["AA=="]`, of(cdc.Binary), `["AA=="]`},
		{arrow.FixedWidthTypes.Timestamp_ns, `[]`, of(cdc.TimestampTZ), ErrNoCast},
		{double, `[]`, of(cdc.Long), ErrNoCast},
		{long, `[]`, of(cdc.Timestamp), ErrNoCast},
		{arrow.BinaryTypes.Binary, `[]`, of(cdc.String), ErrNoCast},
	} {
		got, err := Cast(parse(t, c.from, c.cells), c.to)
		if want, ok := c.want.(string); ok {
			require.NoError(t, err, c.cells)
			assert.True(t, array.Equal(parse(t, c.to.Arrow(), want), got), "%s became %s", c.cells, got)
		} else {
			assert.Equal(t, c.want, err, c.cells)
		}
	}
}

func TestFilterKeepsBooleansBesideTheirNulls(t *testing.T) {
	flags := parse(t, arrow.FixedWidthTypes.Boolean, `[null, true, true, false, null, true]`)
	kept, columns, err := Filter(t.Context(), 6, []arrow.Array{flags, nil}, func(row int) bool { return row != 1 })
	require.NoError(t, err)
	assert.Equal(t, 5, kept)
	assert.Equal(t, "[(null) true false (null) true]", columns[0].String())
	assert.Nil(t, columns[1])
}

func TestABatcherKeepsOrderAndFillsItsBatches(t *testing.T) {
	const maxBytes = 100
	draw := rand.New(rand.NewPCG(1, 1))
	var want, got []string
	lastSize := maxBytes
	batcher := Batcher{MaxBytes: maxBytes, Emit: func(columns []arrow.Array) error {
		size := 0
		for row := range columns[0].Len() {
			got = append(got, columns[0].ValueStr(row))
			size += 4 + len(columns[0].ValueStr(row))
		}
		assert.True(t, size <= maxBytes || columns[0].Len() == 1)
		assert.Greater(t, lastSize+4+len(columns[0].ValueStr(0)), maxBytes, "the batch before had room for this one's first row")
		lastSize = size
		return nil
	}}
	for range 300 {
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		for range draw.IntN(9) {
			want = append(want, strings.Repeat(string(rune('a'+len(want)%26)), draw.IntN(1+draw.IntN(150))))
			builder.Append(want[len(want)-1])
		}
		require.NoError(t, batcher.Add([]arrow.Array{builder.NewArray()}))
	}
	require.NoError(t, batcher.Flush())
	assert.Equal(t, want, got)
}
