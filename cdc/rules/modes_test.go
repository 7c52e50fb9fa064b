package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir/weir/cdc/rules"
)

const historyColumns = ", _weir_op string, _weir_sequence long"

// writeAll makes one batch with every kind of change to a table that has the rows 1 and 2.
func writeAll(r *rig) {
	of := func(values ...any) row { return rowOf(r.tables["shop.t"].schema, values) }
	r.change("shop.t",
		change{of(1, "a"), of(1, "A")}, change{after: of(3, "c")}, change{before: of(2, "b")},
		change{of(3, "c"), of(4, "d")}, change{after: of(5, "e")})
	r.cut()
}

func twoRows(t *testing.T, rule rules.Rule, columns string) *rig {
	rule.Match = "shop.t"
	r := newRig(t, rule)
	r.discover("shop.t", columns, []any{1, "a"}, []any{2, "b"})
	r.catchUp()
	r.lake.decided()
	return r
}

func TestSoftDelete(t *testing.T) {
	r := twoRows(t, rules.Rule{Mode: "soft-delete"}, "id int key, v string")
	writeAll(r)
	r.shows("shop.t", "id int key, v string, _weir_deleted boolean", "1 A false", "2 b true", "3 c true", "4 d false", "5 e false")
	r.insert("shop.t", 2, "back")
	r.update("shop.t", 5)
	r.cut()
	r.shows("shop.t", "id int key, v string, _weir_deleted boolean", "1 A false", "2 back false", "3 c true", "4 d false", "5 e true")

	r = twoRows(t, rules.Rule{Mode: "soft-delete"}, "id int, v string")
	assert.Contains(t, r.blocked("shop.t").Cause, "has no key")
}

func TestHistory(t *testing.T) {
	r := twoRows(t, rules.Rule{Mode: "history"}, "id int key, v string")
	writeAll(r)
	r.restart()
	r.truncate("shop.t")
	r.alter("shop.t", "id int key, v>w string")
	r.insert("shop.t", 6, "f")
	r.drop("shop.t")
	r.cut()
	r.shows("shop.t", "id int, w string"+historyColumns,
		"1 a read", "2 b read", "1 A update", "3 c insert", "2 b delete", "3 c update_before", "4 d update", "5 e insert",
		"- - truncate", "6 f insert", "- - truncate")
	assert.Equal(t, []string{"table_altered shop.t"}, r.lake.decided())
}

func TestHistoryOfAKeylessTableHasBothImages(t *testing.T) {
	r := twoRows(t, rules.Rule{Mode: "history"}, "id int, v string")
	r.update("shop.t", 1, 1, "A")
	r.cut()
	r.shows("shop.t", "id int, v string"+historyColumns, "1 a read", "2 b read", "1 a update_before", "1 A update")
}

func TestHistoryMarksEachReread(t *testing.T) {
	r := twoRows(t, rules.Rule{Mode: "history"}, "id int key, v string")
	r.spoil("shop.t")
	r.read("shop.t")
	r.read("shop.t")
	r.rebuild("shop.t", "id int key, v string, n int")
	r.read("shop.t")
	r.update("shop.t", 2, 2, "B", 1)
	r.cut()
	r.restart()
	r.catchUp()
	r.shows("shop.t", "id int, v string, n int"+historyColumns,
		"1 a - read", "2 b - read", "- - - reread", "1 a - read", "- - - reread", "1 a - read", "2 b - read", "2 B 1 update")
	assert.Equal(t, []string{"table_stale shop.t", "table_stale shop.t", "table_altered shop.t", "read_ended shop.t"}, r.lake.decided())
}

func TestHistoryOfShardsThatWereRoutedAwayAndBack(t *testing.T) {
	r := twoShards(t, rules.Rule{Mode: "history"})
	merged := r.config
	r.apply()
	r.catchUp()
	r.configure(merged)
	r.catchUp()
	r.shows("all.t", "id int, a int, _weir_shard string"+historyColumns,
		"1 10 s1.t read", "1 20 s2.t read", "- - s1.t reread", "1 10 s1.t read", "- - s2.t reread", "1 20 s2.t read")
}
