package parquetfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
)

const null = array.NullValueStr

func of(kind cdc.Kind) cdc.Type { return cdc.Type{Kind: kind} }

func decimal(precision int) cdc.Type { return cdc.Type{Kind: cdc.Decimal, Precision: precision} }

func column(tb testing.TB, id int, kind cdc.Type, cells ...string) Column {
	tb.Helper()
	builder := array.NewBuilder(memory.DefaultAllocator, kind.Arrow())
	for _, cell := range cells {
		require.NoError(tb, builder.AppendValueFromString(cell))
	}
	return Column{Column: cdc.Column{ID: id, Name: fmt.Sprint("c.", id), Type: kind}, Values: builder.NewArray()}
}

func written(tb testing.TB, columns ...Column) []byte {
	tb.Helper()
	var content bytes.Buffer
	require.NoError(tb, Write(&content, columns))
	return content.Bytes()
}

func extremes() map[cdc.Type][]string {
	values := map[cdc.Type][]string{
		of(cdc.Boolean): {"true", "false"}, of(cdc.Int): {"-2147483648", "2147483647"}, of(cdc.Long): {"-9223372036854775808", "9223372036854775807"},
		of(cdc.Float): {"-3.4028235e38", "1e-45", "0"}, of(cdc.Double): {"1.7976931348623157e308", "-5e-324"}, of(cdc.Date): {"0001-01-01", "9999-12-31"},
		of(cdc.Timestamp): {"0001-01-01T00:00:00", "9999-12-31T23:59:59.999999"}, of(cdc.TimestampTZ): {"1969-12-31T23:59:59.999999Z"},
		of(cdc.String): {"", "\x00", "😀", strings.Repeat("long", 20)}, of(cdc.Binary): {"", "AA==", "//8="},
	}
	for _, precision := range []int{1, 9, 10, 18, 19, 20, 38} {
		values[decimal(precision)] = []string{strings.Repeat("9", precision), "-" + strings.Repeat("9", precision), "0", "-1"}
	}
	return values
}

func TestEveryTypeComesBackAsItWent(t *testing.T) {
	draw := rand.New(rand.NewPCG(1, 1))
	for kind, values := range extremes() {
		for _, rows := range []int{1, 2*blockRows + 77} {
			// Without nulls, with some, and with nothing else; each a slice, as a source may hand over.
			var columns []Column
			for id, choices := range [][]string{values, append(slices.Clone(values), null), {null}} {
				cells := make([]string, rows+3)
				for i := range cells {
					cells[i] = choices[draw.IntN(len(choices))]
				}
				columns = append(columns, column(t, id+1, kind, cells...))
				columns[id].Values = array.NewSlice(columns[id].Values, 3, int64(rows+3))
			}
			content, first := written(t, columns...), 0
			require.NoError(t, Read(t.Context(), bytes.NewReader(content), []int{3, 2, 1, 9}, func(rows int, read []arrow.Array) error {
				for i, c := range columns {
					require.True(t, array.Equal(array.NewSlice(c.Values, int64(first), int64(first+rows)), read[2-i]), "%s, column %d, from row %d", kind, i, first)
				}
				require.Nil(t, read[3])
				first += rows
				return nil
			}))
			require.Equal(t, rows, first)
			_, read, err := ReadAll(t.Context(), bytes.NewReader(content), []int{2})
			require.NoError(t, err)
			require.True(t, array.Equal(columns[1].Values, read[0]), kind)
		}
	}
}

func TestRepeatsStandForRows(t *testing.T) {
	texts := column(t, 1, of(cdc.String), "a", "never", "b")
	texts.Repeats = []int{blockRows + 1, 0, 2}
	rows, read, err := ReadAll(t.Context(), bytes.NewReader(written(t, texts)), []int{1})
	require.NoError(t, err)
	assert.Equal(t, blockRows+3, rows)
	assert.True(t, array.Equal(Strings(append(slices.Repeat([]string{"a"}, blockRows+1), "b", "b")...), read[0]))
	assert.Error(t, Write(&bytes.Buffer{}, []Column{texts, column(t, 2, of(cdc.Int), "1")}), "columns of different lengths")
}

func TestWideValuesAreReadAFewAtATime(t *testing.T) {
	const rows, width = 400, 100 << 10
	for _, distinct := range []int{1, rows} {
		cells := make([]string, rows)
		for i := range cells {
			cells[i] = fmt.Sprint(i%distinct, strings.Repeat("x", width))
		}
		total := 0
		require.NoError(t, Read(t.Context(), bytes.NewReader(written(t, column(t, 1, of(cdc.String), cells...))), []int{1}, func(rows int, read []arrow.Array) error {
			total += rows
			assert.LessOrEqual(t, columnar.Bytes(read, 0, rows), readBytes+width)
			return nil
		}))
		assert.Equal(t, rows, total)
	}
}

func TestAnotherWritersArrowTypesAreIgnored(t *testing.T) {
	values, _, err := array.FromJSON(memory.DefaultAllocator, arrow.BinaryTypes.LargeString, strings.NewReader(`["a", "b", "c"]`))
	require.NoError(t, err)
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: values.DataType(), Metadata: arrow.MetadataFrom(map[string]string{"PARQUET:field_id": "5"})}}, nil)
	var content bytes.Buffer
	const groupRows = 2
	require.NoError(t, pqarrow.WriteTable(array.NewTableFromSlice(schema, [][]arrow.Array{{values}}), &content, groupRows, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	_, read, err := ReadAll(t.Context(), bytes.NewReader(content.Bytes()), []int{5})
	require.NoError(t, err)
	assert.True(t, array.Equal(Strings("a", "b", "c"), read[0]))
}

func TestACutFileIsAnError(t *testing.T) {
	content := written(t, column(t, 1, of(cdc.String), "a", null))
	for size := range content {
		_, _, err := ReadAll(t.Context(), bytes.NewReader(content[:size]), []int{1})
		require.Error(t, err)
		_, err = Describe(content[:size], nil)
		require.Error(t, err)
	}
}
