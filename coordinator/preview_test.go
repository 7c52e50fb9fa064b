package coordinator

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

func (j *journaled) preview(events int) TablePreview {
	preview, err := PreviewApply(j.t.Context(), j.config, "", events)
	require.NoError(j.t, err)
	require.Len(j.t, preview.Tables, 1)
	return preview.Tables[0]
}

func (j *journaled) head() uint64 {
	log, err := lineage.Open(j.t.Context(), j.lake, "shop")
	require.NoError(j.t, err)
	return log.Head().Number
}

func TestAPreviewSortsEachEventAndChangesNothing(t *testing.T) {
	j := newJournaled(t, `{filter: "id != 2"}`)
	j.commit("+1=5 +2=6 +3=7 +4=x")
	j.commit("+5=8 -1=5 +6=9 6=9>10")
	j.setSteps(`{cast: {amount: long}}, {filter: "id != 3"}, {rename: {id: number}}, {route: [{when: "amount < 10", into: shop.orders}, {into: shop.large}]}`)
	head := j.head()

	table := j.preview(1000)
	require.Equal(t, head, j.head())
	require.Equal(t, []ColumnChange{{Change: "renamed", Column: "number", Type: "long", Was: "id"}, {Change: "retyped", Column: "amount", Type: "long", Was: "string"}}, table.Columns)
	require.Equal(t, []cdc.TableName{shopOrders, {Namespace: "shop", Name: "large"}}, table.Into)
	require.Equal(t, "its steps route it to other tables", table.Reread)
	examples := table.Rows.Examples
	table.Rows.Examples = nil
	require.Equal(t, &RowDifferences{Rows: 7, Changed: 3, NewlyFiltered: 1, NewlyPassing: 1, NewDeadLetters: 1, Moved: 1, Columns: map[string]int{"amount": 4}}, table.Rows)
	moved, err := json.Marshal(examples[3])
	require.NoError(t, err)
	require.JSONEq(t, `{"kind":"moved","row":{"id":6},"old":{"into":"shop.orders","rows":1},"new":{"into":"shop.large","rows":1},
		"values":[{"column":"amount","old":"10","new":10}]}`, string(moved))

	newest := j.preview(4).Rows
	require.Equal(t, []int{4, 2, 1, 1}, []int{newest.Rows, newest.Changed, newest.Moved, newest.NewDeadLetters})
}

func TestAPreviewFallsBackOnRowsThatNoStepHasTouched(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+9=9")
	j.read("+1=5 +2=6 +3=7")
	j.setSteps(`{filter: "id != 2"}`)
	table := j.preview(1000)
	require.Equal(t, "table", table.Sample)
	require.Equal(t, []int{3, 2, 1}, []int{table.Rows.Rows, table.Rows.Same, table.Rows.NewlyFiltered})
	require.Empty(t, table.Reread)
	require.Equal(t, 2, j.preview(2).Rows.Rows)

	j.apply(ApplyOptions{})
	j.setSteps(`{filter: "id != 3"}`)
	table = j.preview(1000)
	require.Nil(t, table.Rows)
	require.Contains(t, table.Note, "only as steps made them")
}

func TestAPreviewSaysWhatItCannotDo(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=5")
	j.setSteps("{drop: [amuont]}")
	_, err := PreviewApply(t.Context(), j.config, "", 10)
	require.ErrorContains(t, err, "weir.yaml:7: step 1 does not fit shop.orders")

	j.setKeys("tables: [{match: shop.orders, mask: {amount: hash}}]\n    mask_key: ${WEIR_TEST_UNSET}")
	table := j.preview(10)
	require.Nil(t, table.Rows)
	require.Contains(t, table.Note, "its rules change")

	j.setKeys("takeover_after: 1h")
	preview, err := PreviewApply(t.Context(), j.config, "", 10)
	require.NoError(t, err)
	require.Contains(t, preview.Diff, "+    takeover_after: 1h0m0s\n")
	require.Empty(t, preview.Tables)
}
