package lake_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/parquetfile"
)

// throughFiles does what a compaction does, with sizes that make every piece a slice:
// it writes row groups, reads them under a later type, and sorts them backwards on disk.
func throughFiles(t *testing.T, v inventor, c cdc.Column, groups ...int) {
	t.Helper()
	written, later := &cdc.Schema{Columns: []cdc.Column{c}}, &cdc.Schema{Columns: []cdc.Column{c}}
	later.Columns[0].Type = v.evolve(c.Type, false)
	var content bytes.Buffer
	var all []record
	writer := parquetfile.NewWriter(&content)
	for _, rows := range groups {
		records := make([]record, rows)
		for i := range records {
			records[i] = v.record(written.Columns)
		}
		all = append(all, records...)
		require.NoError(t, writer.Append([]parquetfile.Column{{Column: c, Values: v.arraysOf(written, records).Columns[0]}}))
	}
	_, err := writer.Close(nil)
	require.NoError(t, err)

	sorter, left := columnar.NewSorter(t.Context(), t.TempDir(), 64*len(all)/4), len(all)
	require.NoError(t, parquetfile.Read(t.Context(), bytes.NewReader(content.Bytes()), []int{c.ID}, func(rows int, read []arrow.Array) error {
		keys := array.NewBinaryBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.Binary)
		for range rows {
			left--
			keys.Append(binary.BigEndian.AppendUint64(nil, uint64(left)))
		}
		return sorter.Add([]arrow.Array{columnar.Widen(read[0], later.Columns[0].Type), keys.NewArray()})
	}))
	var got []string
	require.NoError(t, sorter.Drain(t.Context(), func(columns []arrow.Array) error {
		got = append(got, spellArrays(later, columns[:1])...)
		return nil
	}))
	slices.Reverse(got)
	require.Equal(t, spellRecords(later, all), got, c.Type)
}

func TestNestedValuesSurviveRowGroupsAndASortOnDisk(t *testing.T) {
	t.Parallel()
	for seed := range uint64(120) {
		v := newInventor(seed)
		throughFiles(t, v, v.field("c", 5), 1+v.IntN(3), 1+v.IntN(50), 1+v.IntN(9))
	}
	v := newInventor(0)
	throughFiles(t, v, holding(1, "c", cdc.List, holding(2, "element", cdc.List, column(3, "element", cdc.String))), 9000, 300)
}

func TestWhatIsUnderANullIsNotStored(t *testing.T) {
	list := holding(2, "l", cdc.List, column(3, "element", cdc.Int))
	for c, texts := range map[cdc.Column][2]string{
		list:                              {`[[1], [2, 3], [4]]`, `[[1], null, [4]]`},
		holding(1, "s", cdc.Struct, list): {`[{"l": [1]}, {"l": [2]}, {"l": []}]`, `[{"l": [1]}, null, {"l": []}]`},
	} {
		data := arrayOf(t, c, texts[0]).Data()
		buffers := append([]*memory.Buffer{memory.NewBufferBytes([]byte{0b101})}, data.Buffers()[1:]...)
		masked := array.MakeFromData(array.NewData(data.DataType(), 3, buffers, data.Children(), 1, 0))
		var content bytes.Buffer
		require.NoError(t, parquetfile.Write(&content, []parquetfile.Column{{Column: c, Values: masked}}))
		_, read, err := parquetfile.ReadAll(t.Context(), bytes.NewReader(content.Bytes()), []int{c.ID})
		require.NoError(t, err)
		assert.Equal(t, arrayOf(t, c, texts[1]).String(), read[0].String())
	}
}

func TestListsAndMapsHaveThreeLevelsAndEveryFieldItsID(t *testing.T) {
	c := holding(9, "s", cdc.Struct,
		holding(1_000_001, "l", cdc.List, column(7, "element", cdc.Int)),
		holding(6, "m", cdc.Map, column(5, "key", cdc.String), column(4, "value", cdc.Long)))
	var content bytes.Buffer
	require.NoError(t, parquetfile.Write(&content, []parquetfile.Column{{Column: c, Values: columnar.Nulls(c.Type, 1)}}))
	reader, err := file.NewParquetReader(bytes.NewReader(content.Bytes()))
	require.NoError(t, err)
	var printed strings.Builder
	schema.PrintSchema(reader.MetaData().Schema.Root().Field(0), &printed, 2)
	assert.Equal(t, strings.Fields(`optional group field_id=9 s {
		optional group field_id=1000001 l (List) { repeated group field_id=-1 list { optional int32 field_id=7 element; } }
		optional group field_id=6 m (Map) { repeated group field_id=-1 key_value {
			required byte_array field_id=5 key (String); optional int64 field_id=4 value; } } }`), strings.Fields(printed.String()))

	other := holding(9, "s", cdc.Struct, column(1, "l", cdc.Int))
	assert.ErrorContains(t, parquetfile.Write(&content, []parquetfile.Column{{Column: c, Values: columnar.Nulls(other.Type, 1)}}), "its values are")
}

func TestAnotherToolsNestedColumnIsCastByName(t *testing.T) {
	listOf := func(fields ...cdc.Column) cdc.Column {
		return holding(1, "l", cdc.List, holding(2, "element", cdc.Struct, fields...))
	}
	theirs := arrayOf(t, listOf(column(3, "a", cdc.Long), column(4, "b", cdc.Long)), fmt.Sprintf(`[[{"a": 1, "b": %d}, null], null]`, 1<<40))
	ours := listOf(column(3, "b", cdc.Long), column(4, "a", cdc.Int))
	cast, err := columnar.Cast(theirs, ours.Type)
	require.NoError(t, err)
	assert.True(t, array.Equal(arrayOf(t, ours, fmt.Sprintf(`[[{"a": 1, "b": %d}, null], null]`, 1<<40)), cast))
	_, err = columnar.Cast(theirs, listOf(column(3, "b", cdc.Int)).Type)
	assert.ErrorIs(t, err, columnar.ErrLossy)
	_, err = columnar.Cast(theirs, listOf(column(3, "c", cdc.Long)).Type)
	assert.ErrorIs(t, err, columnar.ErrNoCast)
}

func arrayOf(t *testing.T, c cdc.Column, json string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(memory.NewGoAllocator(), c.Type.Arrow(), strings.NewReader(json))
	require.NoError(t, err)
	return values
}
