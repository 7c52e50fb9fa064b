package verify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func cellsOf(t *testing.T, of cdc.Type, json string) arrow.Array {
	t.Helper()
	cells, _, err := array.FromJSON(memory.NewGoAllocator(), of.Arrow(), strings.NewReader(json))
	require.NoError(t, err)
	return cells
}

type row struct {
	id   int64
	text string
}

func twoColumns(key ...int) *cdc.Schema {
	return &cdc.Schema{Key: key, Columns: []cdc.Column{{ID: 1032, Name: "id", Type: cdc.Type{Kind: cdc.Long}}, {ID: 1033, Name: "text", Type: cdc.Type{Kind: cdc.String}}}}
}

func imagesOf(rows ...row) cdc.Images {
	ids, texts := array.NewInt64Builder(memory.NewGoAllocator()), array.NewStringBuilder(memory.NewGoAllocator())
	for _, r := range rows {
		ids.Append(r.id)
		texts.Append(r.text)
	}
	return cdc.Images{Columns: []arrow.Array{ids.NewArray(), texts.NewArray()}}
}

func compared(t *testing.T, tally *tally, lake, source, after, before cdc.Images) Result {
	t.Helper()
	defer tally.records.close()
	require.NoError(t, tally.addLake(t.Context(), &cdc.Batch{After: lake}))
	require.NoError(t, tally.addChanges(t.Context(), &cdc.Batch{After: after, Before: before}))
	_, err := tally.addChunk(t.Context(), &cdc.Batch{After: lake}) // No cut lists it.
	require.NoError(t, err)
	chunk, err := tally.addChunk(t.Context(), &cdc.Batch{After: source})
	require.NoError(t, err)
	tally.count(chunk)
	result, err := tally.compare(t.Context())
	require.NoError(t, err)
	return result
}

func TestSorterMergesRunsOfRuns(t *testing.T) {
	s, draw := sorter{folder: t.TempDir(), runBytes: 200}, rand.New(rand.NewPCG(1, 2))
	defer s.close()
	var want []string
	for range 2 {
		for range 1500 {
			key := fmt.Sprint(draw.IntN(1000))
			require.NoError(t, s.add(t.Context(), []byte(key), bytes.Repeat([]byte(key), len(key)-1)))
			want = append(want, key)
		}
		var got []string
		require.NoError(t, s.each(t.Context(), func(key, value []byte) error {
			require.Equal(t, strings.Repeat(string(key), len(key)-1), string(value))
			got = append(got, string(key))
			return nil
		}))
		require.Equal(t, slices.Sorted(slices.Values(want)), got)
	}
	require.Positive(t, s.runs[0].merges)
	require.Less(t, len(s.runs), 2*fanIn)
	left, err := os.ReadDir(s.folder)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestKeyedTallyAgainstAModel(t *testing.T) {
	for seed := range uint64(20) {
		draw, want := rand.New(rand.NewPCG(seed, 0)), Summary{Outcome: Different}
		var lake, source, after, before []row
		var wrong []int64
		for id := int64(-200); id < 200; id++ {
			text := strings.Repeat("x", draw.IntN(40))
			switch draw.IntN(8) {
			case 0:
				source, wrong, want.Missing = append(source, row{id, text}), append(wrong, id), want.Missing+1
			case 1:
				lake, wrong, want.Extra = append(lake, row{id, text}), append(wrong, id), want.Extra+1
			case 2:
				lake, source, wrong, want.Changed = append(lake, row{id, text + "a"}), append(source, row{id, text + "b"}), append(wrong, id), want.Changed+1
			case 3:
				lake, before, want.Changing = append(lake, row{id, text}), append(before, row{id, ""}), want.Changing+1
			case 4:
				source, after, want.Changing = append(source, row{id, text}), append(after, row{id, "earlier"}), want.Changing+1
			default:
				lake, source, want.Equal = append(lake, row{id, text}), append(source, row{id, text}), want.Equal+1
			}
		}
		draw.Shuffle(len(lake), func(i, j int) { lake[i], lake[j] = lake[j], lake[i] })
		tally := newTally(twoColumns(1032), nil, t.TempDir())
		tally.records.runBytes = 4096
		result := compared(t, tally, imagesOf(lake...), imagesOf(source...), imagesOf(after...), imagesOf(before...))
		require.Equal(t, want, result.Summary)
		require.Len(t, result.Differences, maxNamed)
		require.Equal(t, []Cell{{"id", fmt.Sprint(wrong[0])}}, result.Differences[0].Key)
		request := Repair(result)
		require.Equal(t, cdc.Repair, request.Kind)
		require.Equal(t, wrong, request.Keys.After.Columns[0].(*array.Int64).Int64Values())
	}
}

func TestRowsWithoutAKeyAreCounted(t *testing.T) {
	a, b, c, never := row{1, "a"}, row{1, "b"}, row{2, "c"}, row{3, "never held"}
	result := compared(t, newTally(twoColumns(), nil, t.TempDir()), imagesOf(a, a, a, b, b), imagesOf(a, b, c, c, c), imagesOf(c), imagesOf(b, never))
	require.Equal(t, Summary{Outcome: Different, Equal: 3, Missing: 2, Extra: 2}, result.Summary)
	require.ElementsMatch(t, []Difference{
		{Kind: Extra, Rows: 2, Key: []Cell{{"id", "1"}, {"text", "'a'"}}}, {Kind: Missing, Rows: 2, Key: []Cell{{"id", "2"}, {"text", "'c'"}}},
	}, result.Differences)
	require.Equal(t, cdc.Reread, Repair(result).Kind)
}

func TestWhenOnlyARereadRepairs(t *testing.T) {
	var many []row
	for id := range int64(maxRepairKeys + 1) {
		many = append(many, row{id: id})
	}
	none, twice := cdc.Images{}, imagesOf(many[0], many[0])
	for name, c := range map[string]struct {
		lake, changes cdc.Images
		want          cdc.RequestKind
	}{
		"the most keys":                     {imagesOf(many[1:]...), none, cdc.Repair},
		"too many keys":                     {imagesOf(many...), none, cdc.Reread},
		"a key twice, even one that is hot": {twice, twice, cdc.Reread},
	} {
		result := compared(t, newTally(twoColumns(1032), nil, t.TempDir()), c.lake, none, c.changes, none)
		require.EqualValues(t, c.lake.Len(), result.Extra, name)
		require.Equal(t, c.want, Repair(result).Kind, name)
	}
}

func TestEveryTypeAsAKey(t *testing.T) {
	for _, c := range []struct {
		of      cdc.Type
		json    string
		spelled []string
	}{
		{cdc.Type{Kind: cdc.Boolean}, `[null, false, true]`, []string{"NULL", "false", "true"}},
		{cdc.Type{Kind: cdc.Int}, `[-2147483648, 0, 7]`, []string{"-2147483648", "0", "7"}},
		{cdc.Type{Kind: cdc.Long}, `[-1, 9223372036854775807]`, []string{"-1", "9223372036854775807"}},
		{cdc.Type{Kind: cdc.Float}, `[0.1]`, []string{"0.1"}},
		{cdc.Type{Kind: cdc.Double}, `[0.1, 1e300]`, []string{"0.1", "1e+300"}},
		{cdc.Type{Kind: cdc.Decimal, Precision: 30, Scale: 2}, `["-0.05", "123456789012345678901234.50"]`, []string{"-0.05", "123456789012345678901234.50"}},
		{cdc.Type{Kind: cdc.Date}, `["1969-12-31"]`, []string{"'1969-12-31'"}},
		{cdc.Type{Kind: cdc.Timestamp}, `["2026-01-02T03:04:05.000006"]`, []string{"'2026-01-02T03:04:05.000006'"}},
		{cdc.Type{Kind: cdc.TimestampTZ}, `["2026-01-02T03:04:05Z"]`, []string{"'2026-01-02T03:04:05Z'"}},
		{cdc.Type{Kind: cdc.String}, `[null, "", "it's longer than a digest"]`, []string{"NULL", "''", "'it''s longer than a digest'"}},
		{cdc.Type{Kind: cdc.Binary}, `["", "AP8="]`, []string{"0x", "0x00ff"}},
	} {
		keys, none := cellsOf(t, c.of, c.json), cdc.Images{}
		schema := &cdc.Schema{Columns: []cdc.Column{{ID: 1032, Name: "k", Type: c.of}}, Key: []int{1032}}
		result := compared(t, newTally(schema, nil, t.TempDir()), none, cdc.Images{Columns: []arrow.Array{keys}}, none, none)
		var spelled []string
		for _, difference := range result.Differences {
			spelled = append(spelled, difference.Key[0].Value)
		}
		require.Equal(t, c.spelled, spelled)
		require.True(t, array.Equal(keys, result.keys.After.Columns[0]), "%s came back as %s", keys, result.keys.After.Columns[0])
	}
}

func TestNullIsNotEmptyButZerosAreEqual(t *testing.T) {
	schema := twoColumns(1032)
	schema.Columns = append(schema.Columns, cdc.Column{ID: 1034, Name: "x", Type: cdc.Type{Kind: cdc.Double}})
	rows := func(text, x string) cdc.Images {
		return cdc.Images{Columns: []arrow.Array{cellsOf(t, schema.Columns[0].Type, "[1]"), cellsOf(t, schema.Columns[1].Type, text), cellsOf(t, schema.Columns[2].Type, x)}}
	}
	result := compared(t, newTally(schema, nil, t.TempDir()), rows("[null]", "[0.0]"), rows(`[""]`, "[-0.0]"), cdc.Images{}, cdc.Images{})
	require.Equal(t, []Difference{{Kind: Changed, Rows: 1, Key: []Cell{{"id", "1"}}, Columns: []string{"text"}}}, result.Differences)
}
