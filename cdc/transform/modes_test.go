package transform

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/history"
	"github.com/weir/weir/cdc/steps"
)

func TestAHistorysMarkersReachEachOfItsTables(t *testing.T) {
	schema := schemaOf(t, "0 id long", "1 qty int", "2 _weir_op string")
	schema.Key, schema.AppendOnly, schema.Columns[2].ID = nil, true, history.OpColumn
	list := []steps.Step{{Filter: "qty > 0"}, {Route: []steps.Route{{When: "qty > 9", Into: "shop.big"}, {Into: "shop.small"}}}}
	r := &rig{T: t}
	r.run(list, deciding(cdc.TableCreated, schema))
	hears := func(list []steps.Step, row string) []string {
		return r.run(list, func(to cdc.Sink) { require.NoError(t, to.Append(t.Context(), inserts(t, schema, row))) })
	}
	both := []string{"big gains 1 and loses 0", "small gains 1 and loses 0"}
	assert.Empty(t, hears(list, "(null),(null),insert"))
	assert.Equal(t, both, hears(list, "(null),(null),truncate"))
	assert.Equal(t, both, hears([]steps.Step{{Drop: []string{"absent"}}}, "(null),(null),reread"))
}

func TestAReadRemovesWhatIsFilteredFromASoftDeleteTable(t *testing.T) {
	schema := schemaOf(t, "0 id long", "1 qty int", "2 _weir_deleted boolean")
	schema.Columns[2].ID = cdc.DeletedColumn
	heard := (&rig{T: t}).run([]steps.Step{{Filter: "qty > 0"}}, func(to cdc.Sink) {
		deciding(cdc.ReadBegan, schema)(to)
		_, err := to.Stage(t.Context(), inserts(t, schema, "1,1,false", "2,0,false"))
		require.NoError(t, err)
	})
	assert.Contains(t, heard, "orders gains 1 and loses 1", "the row would stay, as if the source had deleted it")
}

func TestStepsThatReturnStillFollowARenamedColumn(t *testing.T) {
	r, _ := shop(t, double)
	renamed := schemaOf(t, "0 id long", "1 amount int", "2 note string")
	r.run(double, deciding(cdc.TableAltered, renamed))
	program := Program{Steps: func(cdc.TableName) []steps.Step { return double }}
	earlier, err := NewRebuild(program, r.bookmark.Steps)
	require.NoError(t, err)
	r.run(parse, deciding(cdc.TableTruncated, renamed))

	back, err := NewRebuild(program, r.bookmark.Steps)
	require.NoError(t, err)
	back.RecallNames(earlier)
	require.True(t, back.Reread(orders, "it goes back"))
	r.bookmark.Steps, _, err = back.Finish()
	require.NoError(t, err)
	assert.Equal(t, []string{"asked to reread orders"}, r.run(double, nil))
	r.run(double, deciding(cdc.ReadBegan, renamed))
	assert.Equal(t, "0 id long, 1 amount int, * note string", describe(r.schema))
	assert.NotContains(t, string(r.bookmark.Steps), "recalled")
}
