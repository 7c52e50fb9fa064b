package verify

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
)

func notes() cdc.TableName { return cdc.TableName{Namespace: "shop", Name: "notes"} }

func programOf(list ...steps.Step) transform.Program {
	return transform.Program{Steps: func(cdc.TableName) []steps.Step { return list }}
}

// started returns the state of a pipeline that has begun a table under some steps, and the schema in the lake.
func started(t *testing.T, program transform.Program, input *cdc.Schema) ([]byte, *cdc.Schema) {
	t.Helper()
	rebuild, err := transform.NewRebuild(program, nil)
	require.NoError(t, err)
	require.NoError(t, rebuild.Restart(notes(), input))
	state, _, err := rebuild.Finish()
	require.NoError(t, err)
	return state, rebuild.Tables()[0].Made
}

func feedAt(t *testing.T, program transform.Program, state []byte, made *cdc.Schema) feed {
	t.Helper()
	all, err := newFeeds(program, state)
	require.NoError(t, err)
	return all.of(notes(), made)
}

func TestAFeedMakesTheLakesColumnsAndNoDeadLetters(t *testing.T) {
	program := programOf(steps.Step{Cast: map[string]string{"text": "long", "id": "string"}})
	state, schema := started(t, program, twoColumns(1032))
	f := feedAt(t, program, state, schema)
	require.True(t, f.stepped)
	require.False(t, f.outdated)

	read := &cdc.Batch{Table: notes(), Schema: twoColumns(1032), After: imagesOf(row{1, "10"}, row{2, "no number"})}
	read.Schema.Partial, read.After.Origins = true, []cdc.Origin{{Rows: 2}}
	made, err := f.make(t.Context(), read, schema)
	require.NoError(t, err)
	require.Equal(t, schema, made.Schema)

	lake := cdc.Images{}
	for i, cells := range []string{`["1", "2"]`, `[10, 20]`, `[1, 2]`} {
		lake.Columns = append(lake.Columns, cellsOf(t, schema.Columns[i].Type, cells))
	}
	result := compared(t, newTally(schema, nil, t.TempDir()), lake, made.After, cdc.Images{}, cdc.Images{})
	require.Equal(t, Summary{Outcome: Different, Equal: 1, Extra: 1}, result.Summary)
	require.Equal(t, []Cell{{"_weir_key_id", "2"}}, result.Differences[0].Key)
	require.Equal(t, []int{1032}, Repair(result).Keys.Schema.Key)

	_, err = f.make(t.Context(), read, twoColumns(1032))
	require.ErrorAs(t, err, new(*doubtError))
}

func TestAFeedIsOutdatedOnceItsStepsChange(t *testing.T) {
	none, renames := transform.Program{}, programOf(steps.Step{Rename: map[string]string{"text": "body"}})
	for _, versions := range [][2]transform.Program{{none, renames}, {renames, none}, {renames, programOf(steps.Step{Drop: []string{"text"}})}} {
		state, schema := started(t, versions[0], twoColumns(1032))
		require.False(t, feedAt(t, versions[0], state, schema).outdated)
		require.True(t, feedAt(t, versions[1], state, schema).outdated)
	}
	require.False(t, feedAt(t, none, nil, twoColumns(1032)).stepped)
}

func TestAFeedKnowsWhatItsStepsChange(t *testing.T) {
	text := &cdc.Schema{Columns: twoColumns().Columns[1:]}
	for _, c := range []struct {
		step     steps.Step
		recalls  bool
		decisive string
	}{
		{steps.Step{Rename: map[string]string{"text": "body"}}, true, ""},
		{steps.Step{Cast: map[string]string{"id": "string"}}, true, ""},
		{steps.Step{Cast: map[string]string{"text": "long"}}, false, "text"},
	} {
		state, schema := started(t, programOf(c.step), twoColumns(1032))
		f := feedAt(t, programOf(c.step), state, schema)
		require.Equal(t, c.recalls, f.recalls(notes(), text), c.step)
		unsupplied, decisive := f.unsupplied(map[string]map[int]bool{"a": {1033: true}, "b": {}})
		require.Equal(t, map[string]map[int]bool{"a": {schema.Columns[1].ID: true}}, unsupplied, c.step)
		require.Equal(t, c.decisive, decisive, c.step)
	}
}

func TestGroupedTallyAgainstAModel(t *testing.T) {
	for seed := range uint64(10) {
		draw, want := rand.New(rand.NewPCG(seed, 1)), Summary{Outcome: Different}
		var lake, source, before []row
		for id := range int64(300) {
			rows := []row{{id, "a"}, {id, "b"}, {id, "b"}, {id, ""}}[:1+draw.IntN(4)]
			switch draw.IntN(7) {
			case 0:
				source, want.Missing = append(source, rows...), want.Missing+1
			case 1:
				lake, want.Extra = append(lake, rows...), want.Extra+1
			case 2:
				lake, source, want.Changed = append(append(lake, rows...), rows[0]), append(source, rows...), want.Changed+1
			case 3:
				lake, source, want.Changed = append(append(lake, rows...), row{id, "a"}), append(append(source, rows...), row{id, "b"}), want.Changed+1
			case 4:
				lake, source, before, want.Changing = append(lake, rows...), append(source, rows[1:]...), append(before, row{id, ""}), want.Changing+1
			case 5:
				before = append(before, row{id, ""}) // It was never in this table.
			default:
				lake, source, want.Equal = append(lake, rows...), append(source, rows...), want.Equal+1
			}
		}
		draw.Shuffle(len(lake), func(i, j int) { lake[i], lake[j] = lake[j], lake[i] })
		schema := twoColumns(1032)
		schema.Grouped, schema.Sparse = true, true
		tally := newTally(schema, nil, t.TempDir())
		tally.records.runBytes = 4096
		result := compared(t, tally, imagesOf(lake...), imagesOf(source...), cdc.Images{}, imagesOf(before...))
		require.Equal(t, want, result.Summary)
		require.EqualValues(t, want.Missing+want.Extra+want.Changed, Repair(result).Keys.After.Len())
	}
}

func TestAGroupDiffersInHowItsValuesArePaired(t *testing.T) {
	schema := twoColumns(1032)
	schema.Grouped, schema.Columns = true, append(schema.Columns, cdc.Column{ID: 1034, Name: "place", Type: cdc.Type{Kind: cdc.Int}})
	group := func(texts, places string) cdc.Images {
		return cdc.Images{Columns: []arrow.Array{
			cellsOf(t, schema.Columns[0].Type, `[7, 7]`), cellsOf(t, schema.Columns[1].Type, texts), cellsOf(t, schema.Columns[2].Type, places),
		}}
	}
	against := func(source cdc.Images) []Difference {
		return compared(t, newTally(schema, nil, t.TempDir()), group(`["a", ""]`, `[0, 1]`), source, cdc.Images{}, cdc.Images{}).Differences
	}
	key := []Cell{{"id", "7"}}
	require.Empty(t, against(group(`["", "a"]`, `[1, 0]`)))
	require.Equal(t, []Difference{{Kind: Changed, Key: key, Rows: 1}}, against(group(`["", "a"]`, `[0, 1]`)))
	require.Equal(t, []Difference{{Kind: Changed, Key: key, Rows: 1, Columns: []string{"text"}}}, against(group(`["a", null]`, `[0, 1]`)))
}
