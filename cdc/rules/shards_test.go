package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

const shardColumn = ", _weir_shard string key"

// twoShards returns a rig with one row in each of s1.t and s2.t, merged into all.t.
func twoShards(t *testing.T, rule rules.Rule) *rig {
	rule.Match, rule.Into = "s?.t", "all.t"
	r := newRig(t, rule)
	r.discover("s1.t", "id int key, a int", []any{1, 10})
	r.discover("s2.t", "id int key, a int", []any{1, 20})
	r.catchUp()
	return r
}

func TestShardsMerge(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	assert.Equal(t, []string{
		"table_stale all.t", "table_created all.t", "table_stale all.t", "read_began all.t s1.t", "read_began all.t s2.t", "read_ended all.t",
	}, r.lake.decided())
	r.shows("all.t", "id int key, a int"+shardColumn, "1 10 s1.t", "1 20 s2.t")
	assert.Equal(t, []int{cdc.ShardColumn, cdc.FirstColumnID}, r.lake.tables["all.t"].schema.Key)

	r.truncate("s1.t")
	r.create("s3.t", "a int, id int key")
	r.insert("s3.t", 30, 1)
	r.drop("s2.t")
	r.cut()
	assert.Equal(t, []string{"table_truncated all.t s1.t", "table_created all.t s3.t", "table_dropped all.t s2.t"}, r.lake.decided())
	r.shows("all.t", "id int key, a int"+shardColumn, "1 30 s3.t")
}

func TestDDLReachesShardsAtDifferentTimes(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.insert("s2.t", 2, 21)
	r.alter("s1.t", "id long key, a>b long, c string")
	r.insert("s1.t", 1<<40, 11, "x")
	r.insert("s2.t", 3, 22)
	r.cut()
	rows := []string{"1 10 - s1.t", "1 20 - s2.t", "1099511627776 11 x s1.t", "2 21 - s2.t", "3 22 - s2.t"}
	assert.Equal(t, append([]string{"id long key, a long, c string" + shardColumn}, rows...), r.lake.show("all.t"))

	r.restart()
	r.alter("s2.t", "id long key, a>b long, c string")
	r.alter("s1.t", "id long key, b long")
	r.cut()
	assert.Equal(t, append([]string{"id long key, b long, c string" + shardColumn}, rows...), r.lake.show("all.t"))

	r.alter("s2.t", "id long key, b long")
	r.cut()
	assert.Equal(t, "id long key, b long"+shardColumn, r.lake.show("all.t")[0])
	assert.Empty(t, r.rereads())
}

func TestShardThatAddsBackAColumnLosesItsOldValues(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.alter("s1.t", "id int key")
	r.alter("s1.t", "id int key, a int")
	r.catchUp()
	r.shows("all.t", "id int key, a int"+shardColumn, "1 - s1.t", "1 20 s2.t")
	assert.Equal(t, []string{"s1.t"}, r.rereads())
}

func TestShardsThatDisagreeBlockAndHeal(t *testing.T) {
	for columns, cause := range map[string]string{
		"id int key, a string":  "column a is string in s1.t and int in s2.t",
		"id int key, a int key": "the key is (id, a) in s1.t and (id) in s2.t",
	} {
		r := twoShards(t, rules.Rule{})
		r.rebuild("s1.t", columns)
		r.catchUp()
		r.insert("s2.t", 2, 21)
		r.cut()
		assert.Equal(t, cause, r.blocked("all.t").Cause)
		assert.Equal(t, map[cdc.TableName]int64{name("all.t"): 1}, r.lake.last.Covered)

		r.rebuild("s2.t", columns)
		r.catchUp()
		assert.Equal(t, columns+shardColumn, r.lake.show("all.t")[0])
		assert.Len(t, r.lake.rows("all.t"), 3)
	}
	r := twoShards(t, rules.Rule{})
	r.create("s3.t", "id int, a int")
	r.cut()
	assert.Contains(t, r.blocked("all.t").Cause, "s3.t has no key")
	r.drop("s3.t")
	r.catchUp()
	r.shows("all.t", "id int key, a int"+shardColumn, "1 10 s1.t", "1 20 s2.t")
}

func TestNewShardKeepsARenamedColumnConcealed(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "s?.t", Into: "all.t", ExcludeColumns: []string{"ssn"}})
	r.create("s1.t", "id int key, ssn string")
	r.alter("s1.t", "id int key, ssn>tax string")
	r.create("s2.t", "id int key, tax string")
	r.insert("s2.t", 1, "secret")
	r.cut()
	r.shows("all.t", "id int key"+shardColumn, "1 s2.t")
}

func TestRulesThatNameOneTableMerge(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "a.x", Into: "all.t"}, rules.Rule{Match: "b.y", Into: "all.t"}, rules.Rule{Match: "c.z", Into: "one.t"})
	for _, table := range []string{"a.x", "b.y", "c.z"} {
		r.discover(table, "id int key", []any{1})
	}
	r.catchUp()
	r.shows("all.t", "id int key"+shardColumn, "1 a.x", "1 b.y")
	r.shows("one.t", "id int key", "1")
}

func TestTablesThatCollideAreRefused(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "old.*", Into: "shop.*"})
	r.discover("shop.t", "id int key", []any{1})
	r.catchUp()
	r.discover("old.t", "id int key", []any{2})
	r.catchUp()
	assert.Equal(t, "old.t and shop.t would both become shop.t", r.blocked("shop.t").Cause)

	r.apply()
	r.catchUp()
	r.shows("shop.t", "id int key", "1")
	r.shows("old.t", "id int key", "2")
}

func TestShardThatIsNoLongerFollowedLeaves(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.lake.decided()
	r.decide(cdc.TableUnfollowed, "s1.t", nil)
	r.cut()
	r.shows("all.t", "id int key, a int"+shardColumn, "1 20 s2.t")
	r.decide(cdc.TableUnfollowed, "s2.t", nil)
	r.cut()
	assert.Equal(t, []string{"table_dropped all.t s1.t", "table_unfollowed all.t"}, r.lake.decided())
}

func TestProgressAndCountsAddUp(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.sink.Report(name("s1.t"), cdc.ReadProgress{Rows: 1, EstimatedRows: 10})
	r.sink.Report(name("s2.t"), cdc.ReadProgress{Rows: 2, EstimatedRows: 20})
	r.sink.Report(name("s1.t"), cdc.ReadProgress{Rows: 5, EstimatedRows: 10})
	assert.Equal(t, map[string]cdc.ReadProgress{"all.t": {Rows: 7, EstimatedRows: 30}}, r.lake.progress)
	r.open.Covered, r.open.Filtered = map[cdc.TableName]int64{name("s1.t"): 1, name("s2.t"): 2, name("x.y"): 4}, 8
	r.cut()
	assert.Equal(t, map[cdc.TableName]int64{name("all.t"): 3, name("x.y"): 4}, r.lake.last.Covered)
	assert.Equal(t, int64(8), r.lake.last.Filtered)
}

func TestResetOfTheWholeWaitsForACutWithoutRows(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.insert("s2.t", 2, 21)
	r.create("s3.t", "id int key, a string")
	r.drop("s3.t")
	r.truncate("s1.t")
	assert.Empty(t, r.asked)
	r.catchUp()
	r.shows("all.t", "id int key, a int"+shardColumn, "1 20 s2.t", "2 21 s2.t")
}

func TestNewKeyOfTheShardsResetsTheWhole(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.drop("s2.t")
	r.cut()
	r.lake.decided()
	r.alter("s1.t", "id int key, a int key")
	r.catchUp()
	assert.Equal(t, []string{"table_stale all.t", "read_began all.t", "read_began all.t s1.t", "read_ended all.t"}, r.lake.decided())
	r.shows("all.t", "id int key, a int key"+shardColumn, "1 10 s1.t")
}

func TestShardsWithTheSameNamesUniteByName(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "s?.t", Into: "all.t"})
	r.discover("s1.t", "id int key, a int, b int", []any{1, 10, 11})
	r.discover("s2.t", "id int key, a int, b int", []any{1, 20, 21})
	r.catchUp()
	r.alter("s2.t", "id int key, a>b int, b>a int")
	r.catchUp()
	r.shows("all.t", "id int key, a int, b int"+shardColumn, "1 10 11 s1.t", "1 21 20 s2.t")
}
