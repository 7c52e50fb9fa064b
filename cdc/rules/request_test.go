package rules_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

// repair asks for some of a lake table's keys, and returns what the source is asked.
func (r *rig) repair(table string, keys ...[]any) (asked []string) {
	lake := r.lake.tables[table].schema
	schema := &cdc.Schema{Key: lake.Key}
	for _, id := range lake.Key {
		schema.Columns = append(schema.Columns, lake.Columns[lake.Index(id)])
	}
	var rows []row
	for _, key := range keys {
		rows = append(rows, rowOf(schema, key))
	}
	r.asked = nil
	r.wrapped.Request(cdc.Request{ID: "mend", Kind: cdc.Repair, Table: name(table), Keys: &cdc.Batch{Table: name(table), Schema: schema, After: images(schema, rows)}})
	for _, request := range r.asked {
		line := fmt.Sprint(request.Kind, " ", request.Table)
		if request.Keys != nil {
			line += fmt.Sprint(" ", request.Keys.Table, " ", rowsOf(request.Keys.Schema, request.Keys.After))
		}
		asked = append(asked, line)
	}
	return asked
}

func TestRepairIsSplitByShardAndServedOnce(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.rebuild("s2.t", "id int key, a int")
	r.catchUp()
	assert.Equal(t, []string{"repair s1.t s1.t [map[1032:1] map[1032:3]]", "repair s2.t s2.t [map[1034:2]]"},
		r.repair("all.t", []any{"s1.t", 1}, []any{"s2.t", 2}, []any{"s1.t", 3}))
	second := r.requests[1:]
	r.requests = r.requests[:1]
	r.serve()
	r.cut()
	assert.Empty(t, r.lake.served)
	assert.False(t, r.lake.last.CaughtUp)
	r.requests = second
	r.catchUp()
	assert.Equal(t, []string{"mend"}, r.lake.served)
}

func TestRepairFallsBackToReading(t *testing.T) {
	hashed := twoShards(t, rules.Rule{Mask: map[string]string{"id": "hash"}})
	assert.Equal(t, []string{"reread s2.t"}, hashed.repair("all.t", []any{"s2.t", hash(1)}))
	soft := twoRows(t, rules.Rule{Mode: "soft-delete"}, "id int key, v string")
	assert.Equal(t, []string{"reread shop.t"}, soft.repair("shop.t", []any{1}))

	stray := twoShards(t, rules.Rule{})
	stray.lake.decided()
	assert.Equal(t, []string{"reread s1.t", "reread s2.t"}, stray.repair("all.t", []any{"nobody", 1}))
	stray.catchUp()
	assert.Equal(t, []string{"table_stale all.t", "read_began all.t", "read_began all.t s1.t", "read_began all.t s2.t", "read_ended all.t"}, stray.lake.decided())
}

func TestRequestsNameLakeTables(t *testing.T) {
	r := twoRows(t, rules.Rule{Into: "crm.u"}, "id int key, v string")
	r.stop()
	r.wrapped.Request(cdc.Request{ID: "early", Kind: cdc.Reread, Table: name("crm.u")})
	r.restart()
	r.wrapped.Request(cdc.Request{ID: "not in the lake", Kind: cdc.Reread, Table: name("shop.t")})
	r.catchUp()
	assert.Equal(t, []string{"shop.t"}, r.rereads())
	assert.ElementsMatch(t, []string{"early", "not in the lake"}, r.lake.served)
	assert.Equal(t, []string{"repair shop.t shop.t [map[1032:1]]"}, r.repair("crm.u", []any{1}))
}

func TestReviewOfTheSourceIsPassedOn(t *testing.T) {
	r := twoShards(t, rules.Rule{})
	r.spoil("s2.t")
	r.sink.Decide(cdc.Decision{Kind: cdc.ReadBlocked, Table: name("s2.t"), Cause: "it is large", Remedy: "approve", Review: "r1"})
	r.cut()
	assert.Equal(t, cdc.Decision{Kind: cdc.ReadBlocked, Table: name("all.t"), Cause: "s2.t: it is large", Remedy: "approve", Review: "r1"}, r.blocked("all.t"))
	r.wrapped.Request(cdc.Request{ID: "yes", Kind: cdc.Approve, Table: name("all.t"), Review: "r1"})
	require.Len(t, r.asked, 1)
	assert.Equal(t, cdc.Request{ID: r.asked[0].ID, Kind: cdc.Approve, Table: name("s2.t"), Review: "r1"}, r.asked[0])
	r.catchUp()
	assert.Equal(t, []string{"yes"}, r.lake.served)
	assert.True(t, r.lake.tables["all.t"].live())
}

func TestChangedRulesDisturbOnlyTheirTables(t *testing.T) {
	masked := rules.Rule{Match: "shop.*", Mask: map[string]string{"email": "hash"}}
	r := newRig(t, masked)
	r.discover("shop.a", "id int key, email string", []any{1, "secret"})
	r.discover("shop.b", "id int key", []any{1})
	r.discover("shop.c", "id int key", []any{1})
	r.catchUp()
	r.lake.decided()
	before := r.lake.tables["shop.a"].schema.Columns[1].ID

	r.configure(rules.Config{MaskKey: maskKey + "2", Tables: []rules.Rule{masked, {Match: "shop.c", Into: "crm.*"}, {Match: "shop.b", OnSchemaChange: "review"}}})
	r.requests = nil // The source has yet to see them, and thinks that it has caught up.
	r.cut()
	assert.False(t, r.lake.last.CaughtUp)
	assert.Equal(t, []string{"table_unfollowed shop.c", "table_stale crm.c", "table_stale shop.a"}, r.lake.decided())
	assert.Equal(t, []string{"shop.c", "shop.a"}, r.rereads())

	r.restart()
	r.catchUp()
	r.shows("shop.a", "id int key, email string", "1 "+hashWith(maskKey+"2", "secret"))
	r.shows("crm.c", "id int key", "1")
	assert.NotEqual(t, before, r.lake.tables["shop.a"].schema.Columns[1].ID)
	assert.Empty(t, r.lake.served)
}
