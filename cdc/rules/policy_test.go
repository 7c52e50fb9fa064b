package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

func (r *rig) answer(kind cdc.RequestKind, table string) {
	r.t.Helper()
	review := r.lake.tables[table].hold.Review
	require.NotEmpty(r.t, review)
	r.wrapped.Request(cdc.Request{ID: review, Kind: kind, Table: name(table), Review: review})
	r.catchUp()
	assert.Contains(r.t, r.lake.served, review)
}

func TestApprovedChangeGoesAhead(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "review"}, "id int key, v string")
	r.alter("shop.t", "id long key, v>w string, n int")
	r.insert("shop.t", 3, "c", 7)
	r.cut()
	assert.Equal(t, []string{"table_held shop.t", "table_altered shop.t"}, r.lake.decided())
	hold := r.lake.tables["shop.t"].hold
	assert.Equal(t, "column id goes from int to long, column v is renamed to w, column n (int) is added", hold.Cause)
	assert.Equal(t, "weir review approve "+hold.Review, hold.Remedy)

	r.restart()
	r.answer(cdc.Approve, "shop.t")
	assert.Equal(t, []string{"review_approved shop.t"}, r.lake.decided())
	r.shows("shop.t", "id long key, w string, n int", "1 a -", "2 b -", "3 c 7")
	assert.Empty(t, r.asked)
}

func TestRejectedChangeIsNeverShown(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "review"}, "id int key, v string")
	r.alter("shop.t", "id int key, v>w string, n int")
	r.insert("shop.t", 3, "c", 7)
	r.cut()
	r.answer(cdc.Reject, "shop.t")
	r.shows("shop.t", "id int key, v string", "1 a", "2 b", "3 c")
	assert.Len(t, r.lake.tables["shop.t"].published, 1)

	r.alter("shop.t", "id int key, w string, n int, m int")
	r.cut()
	assert.Equal(t, "column m (int) is added", r.lake.tables["shop.t"].hold.Cause)
	r.answer(cdc.Approve, "shop.t")
	r.shows("shop.t", "id int key, v string, m int", "1 a -", "2 b -", "3 c -")
}

func TestApprovalCoversOnlyWhatWasSeen(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "review"}, "id int key, v string")
	r.alter("shop.t", "id int key, v string, n int")
	r.cut()
	first := r.lake.tables["shop.t"].hold.Review
	r.alter("shop.t", "id int key, n int")
	r.wrapped.Request(cdc.Request{Kind: cdc.Approve, Table: name("shop.t"), Review: first})
	r.catchUp()
	assert.Equal(t, "column v is dropped, column n (int) is added", r.lake.tables["shop.t"].hold.Cause)
}

func TestDropWaitsForReview(t *testing.T) {
	for kind, rows := range map[cdc.RequestKind]int{cdc.Approve: 0, cdc.Reject: 2} {
		r := twoRows(t, rules.Rule{OnSchemaChange: "review"}, "id int key, v string")
		r.drop("shop.t")
		r.cut()
		assert.Equal(t, "table shop.t is dropped", r.lake.tables["shop.t"].hold.Cause)
		r.restart()
		r.answer(kind, "shop.t")
		assert.Len(t, r.lake.show("shop.t")[1:], rows)

		r = twoShards(t, rules.Rule{OnSchemaChange: "review"})
		r.drop("s1.t")
		r.cut()
		r.answer(kind, "all.t")
		assert.Len(t, r.lake.show("all.t")[1:], 1+rows/2)
	}
}

func TestIgnoredChangesLeaveTheColumns(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "ignore"}, "id int key, v string, old int")
	r.alter("shop.t", "n int, id int key, v>w string")
	r.insert("shop.t", 7, 3, "c")
	r.cut()
	require.Len(t, r.lake.log, 1)
	assert.Equal(t, "column old is dropped, column n (int) is added, column v is renamed to w", r.lake.log[0].Cause)
	r.drop("shop.t")
	r.cut()
	assert.Equal(t, []string{"change_ignored shop.t", "change_ignored shop.t"}, r.lake.decided())
	r.shows("shop.t", "id int key, v string, old int", "1 a -", "2 b -", "3 c -")

	r.create("shop.t", "id int key, v string, n int")
	r.insert("shop.t", 4, "d", 8)
	r.cut()
	r.shows("shop.t", "id int key, v string, old int", "4 d -")
	assert.Empty(t, r.rereads())

	r.apply()
	r.catchUp()
	r.shows("shop.t", "id int key, v string, n int", "4 d 8")
}

func TestIgnoredRenameOutlivesARebuild(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "ignore"}, "id int key, v string")
	r.alter("shop.t", "id int key, v>w string")
	r.rebuild("shop.t", "id int key, w string")
	r.catchUp()
	r.shows("shop.t", "id int key, v string", "1 a", "2 b")
}

func TestChangeThatCannotBeIgnoredBlocks(t *testing.T) {
	for columns, cause := range map[string]string{
		"id long key, v string":           "column id is now long, and its values no longer fit the lake's int",
		"id int key, v int":               "column v is now int, and its values no longer fit the lake's string",
		"id int, v string":                "the key goes from (id) to (), which cannot be ignored",
		"id int key, v string, k int key": "the key goes from (id) to (id, k), which cannot be ignored",
	} {
		r := twoRows(t, rules.Rule{OnSchemaChange: "ignore"}, "id int key, v string")
		r.rebuild("shop.t", columns)
		r.catchUp()
		assert.Equal(t, cause, r.blocked("shop.t").Cause)
		r.rebuild("shop.t", "id int key, v string")
		r.catchUp()
		assert.Len(t, r.lake.show("shop.t"), 3)
		assert.Len(t, r.lake.tables["shop.t"].published, 1)
	}
}

func TestPolicyOutlivesADropInMidRead(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "ignore"}, "id int key, v string")
	r.spoil("shop.t")
	r.drop("shop.t")
	r.create("shop.t", "id int key, n int")
	r.cut()
	r.shows("shop.t", "id int key, v string")
}

func TestShadowTablesAreNotReviewed(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.*", OnSchemaChange: "review"})
	r.create("shop._t_gho", "id int key")
	r.alter("shop._t_gho", "id int key, n int")
	r.drop("shop._t_gho")
	r.cut()
	assert.Equal(t, []string{"table_created shop._t_gho", "table_altered shop._t_gho", "table_dropped shop._t_gho"}, r.lake.decided())
}

func TestKeylessTableThatIgnoresADropStillFindsItsRows(t *testing.T) {
	r := twoRows(t, rules.Rule{OnSchemaChange: "ignore"}, "id int, v string")
	r.alter("shop.t", "id int")
	r.catchUp()
	r.update("shop.t", 1)
	r.cut()
	r.shows("shop.t", "id int, v string", "2 -")
}
