package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

// The lake fails any test in which it is shown a value that holds "secret".

const users = "id int key, Email string, ssn string, phone string"

func concealUsers() rules.Rule {
	return rules.Rule{Match: "shop.users", ExcludeColumns: []string{"SSN"}, Mask: map[string]string{"email": "hash", "phone": "null"}}
}

func (r *rig) shows(table string, lines ...string) {
	r.t.Helper()
	assert.Equal(r.t, lines, r.lake.show(table))
}

// blocked returns why a table is blocked.
func (r *rig) blocked(table string) cdc.Decision {
	r.t.Helper()
	halt := r.lake.tables[table].halt
	require.Equal(r.t, cdc.ReadBlocked, halt.Kind, "%s: %s", table, halt.Cause)
	return halt
}

func (r *rig) rereads() (tables []string) {
	for _, request := range r.asked {
		if request.Kind == cdc.Reread {
			tables = append(tables, request.Table.String())
		}
	}
	r.asked = nil
	return tables
}

func TestColumnsAreConcealedInEveryImage(t *testing.T) {
	r := newRig(t, concealUsers())
	r.discover("shop.users", users, []any{1, "secret1", "secret", "secret"}, []any{2, "secret2"}, []any{3})
	r.catchUp()
	r.update("shop.users", 1, 1, "secret3", "secret", "secret")
	r.update("shop.users", 2)
	r.cut()
	r.shows("shop.users", "id int key, Email string, phone string", "1 "+hash("secret3")+" -", "3 - -")
	assert.NotContains(t, string(r.lake.last.Bookmark.State), maskKey)
}

func TestRulesAddUp(t *testing.T) {
	r := newRig(t,
		rules.Rule{Match: "shop.*", Columns: []string{"id", "addr_*"}, Mask: map[string]string{"addr_city": "null"}, Into: "old.*"},
		rules.Rule{Match: "shop.users", Columns: []string{"name"}, ExcludeColumns: []string{"addr_street"}, Mask: map[string]string{"addr_city": "hash"}, Into: "crm.*"})
	r.create("shop.users", "id int key, ADDR_city string, addr_street string, name string, note string")
	r.insert("shop.users", 1, "secret", "secret", "Ann", "secret")
	r.cut()
	r.shows("crm.users", "id int key, ADDR_city string, name string", "1 "+hash("secret")+" Ann")
}

func TestCompanionsFollowTheirColumn(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.t", ExcludeColumns: []string{"home", "*key*_"}, Mask: map[string]string{"code": "hash", "work": "null"}})
	r.create("shop.t", "code string key, home string, work string, key_ int, _weir_srid_home long, _weir_srid_work long, _weir_key_code string key")
	r.insert("shop.t", "secret1", "secret", "secret", 1, 4326, 4326, "secret2")
	r.alter("shop.t", "code>c string key, home>h string, work string, _weir_srid_home>_weir_srid_h long, _weir_srid_work long, _weir_key_code>_weir_key_c string key")
	r.insert("shop.t", "secret3", "secret", "secret", 4326, 4326, "secret4")
	r.change("shop.t", change{before: r.tables["shop.t"].rows[0]})
	r.cut()
	r.shows("shop.t", "c string key, work string, _weir_srid_work long, _weir_key_c string key", hash("secret3")+" - - "+hash("secret4"))
	assert.Empty(t, r.rereads())
}

func TestRenamedColumnStaysConcealedUntilItsRuleGoes(t *testing.T) {
	r := newRig(t, concealUsers())
	r.create("shop.users", users)
	r.alter("shop.users", "id int key, Email>mail string, ssn>tax string, phone string")
	r.cut()
	r.restart()
	r.insert("shop.users", 1, "secret", "t", "secret")
	r.rebuild("shop.users", "id int key, mail string, tax string, phone string")
	r.catchUp()
	r.shows("shop.users", "id int key, mail string, phone string", "1 "+hash("secret")+" -")

	r.apply(rules.Rule{Match: "shop.users", Mask: concealUsers().Mask})
	r.catchUp()
	r.shows("shop.users", "id int key, mail string, tax string, phone string", "1 "+hash("secret")+" t -")
}

func TestColumnRenamedIntoTheKeptOnesStaysOutUntilItIsListed(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.t", Columns: []string{"id", "name", "addr_*"}})
	r.create("shop.t", "id int key, name string, addr_1 string, a string, b string")
	r.insert("shop.t", 1, "n", "x", "secret", "y")
	r.alter("shop.t", "id int key, addr_1 string, a>name string, b>addr_2 string")
	r.catchUp()
	r.shows("shop.t", "id int key, addr_1 string", "1 x")

	r.apply(rules.Rule{Match: "shop.t", Columns: []string{"id", "name", "addr_*", "addr_2"}})
	r.catchUp()
	r.shows("shop.t", "id int key, addr_1 string, addr_2 string", "1 x y")
}

func TestColumnRenamedUnderAMaskIsReadAgain(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.*", Mask: map[string]string{"email": "hash"}})
	r.create("shop.t", "id int key, mail string")
	r.insert("shop.t", 1, "a")
	r.alter("shop.t", "id int key, mail>email string")
	r.catchUp()
	r.shows("shop.t", "id int key, email string", "1 "+hash("a"))
}

func TestShadowTablesAreConcealedThroughTheSwap(t *testing.T) {
	for _, shadow := range []string{"shop._users_gho", "shop._users_new", "shop.__users_new"} {
		r := newRig(t, concealUsers())
		r.create("shop.users", users)
		r.alter("shop.users", "id int key, Email string, ssn>tax string, phone string")
		r.insert("shop.users", 1, "secret", "secret", "secret")
		r.create(shadow, "id int key, Email string, tax string, phone string")
		r.alter(shadow, "id int key, Email>mail string, tax string, phone string, age int")
		r.insert(shadow, 1, "secret", "secret", "secret", 30)
		r.rename("shop.users", "shop._users_20260102150405_del")
		r.rename(shadow, "shop.users")
		r.catchUp()
		r.shows("shop.users", "id int key, mail string, phone string, age int", "1 "+hash("secret")+" - 30")
		r.shows("shop._users_20260102150405_del", "id int key, Email string, phone string", "1 "+hash("secret")+" -")
	}
}

func TestShadowWithATruncatedNameIsConcealed(t *testing.T) {
	base := strings.Repeat("long", 16)
	for _, shadow := range []string{"_" + base[:59] + "_gho", "_" + base[:63]} {
		r := newRig(t, rules.Rule{Match: "shop." + base, ExcludeColumns: []string{"ssn"}})
		r.create("shop."+base, "id int key, ssn string")
		r.create("shop."+shadow, "id int key, ssn string")
		r.insert("shop."+shadow, 1, "secret")
		r.cut()
		r.shows("shop."+shadow, "id int key", "1")
	}
}

func TestRenamedTableStaysConcealed(t *testing.T) {
	r := newRig(t, concealUsers())
	r.create("shop.users", users)
	r.insert("shop.users", 1, "secret", "secret", "secret")
	r.rename("shop.users", "shop.people")
	r.cut()
	r.restart()
	r.rename("shop.people", "old.people")
	r.catchUp()
	r.shows("old.people", "id int key, Email string, phone string", "1 "+hash("secret")+" -")
}

func TestRebuildThatMayHaveRenamedASecretWaitsForAPerson(t *testing.T) {
	rule := rules.Rule{Match: "*.*", ExcludeColumns: []string{"ssn"}}
	begin := func(columns string) (*rig, cdc.Decision) {
		r := newRig(t, rule)
		r.create("shop.t", "id int key, ssn string")
		r.insert("shop.t", 1, "secret")
		r.rebuild("shop.t", columns)
		r.catchUp()
		r.restart()
		r.catchUp()
		return r, r.blocked("shop.t")
	}
	r, halt := begin("id int key, ssn>tax string")
	assert.Equal(t, "shop.t has lost the concealed ssn and gained tax, which may hold the same values", halt.Cause)
	r.wrapped.Request(cdc.Request{Kind: cdc.Reject, Review: halt.Review})
	r.catchUp()
	r.blocked("shop.t")
	r.apply(rule, rules.Rule{Match: "shop.t", ExcludeColumns: []string{"tax"}})
	r.catchUp()
	r.shows("shop.t", "id int key", "1")

	r, halt = begin("id int key, age int")
	r.wrapped.Request(cdc.Request{Kind: cdc.Approve, Review: halt.Review})
	r.catchUp()
	r.shows("shop.t", "id int key, age int", "1 -")
}

func TestShadowFoundInMidMigrationIsNotTrusted(t *testing.T) {
	r := newRig(t, concealUsers())
	r.discover("shop.users", users)
	r.discover("shop._users_gho", "id int key, mail string, ssn string, phone string", []any{1, "secret"})
	r.catchUp()
	assert.Contains(t, r.blocked("shop._users_gho").Cause, "lost the concealed email")
}

func TestFaultyRuleBlocksItsTableAlone(t *testing.T) {
	for cause, rule := range map[string]rules.Rule{
		`names "emial"`:         {Mask: map[string]string{"emial": "hash"}},
		`names "e_*"`:           {ExcludeColumns: []string{"e_*"}},
		`names "nick"`:          {Columns: []string{"id", "nick"}},
		"id is in the key":      {ExcludeColumns: []string{"id", "email"}},
		"column id is in the":   {Mask: map[string]string{"id": "null", "email": "null"}},
		"in the key of shop.t,": {Columns: []string{"email"}, Mask: map[string]string{"email": "null"}},
	} {
		rule.Match = "shop.t"
		r := newRig(t, rule)
		r.create("shop.fine", "id int key")
		r.discover("shop.t", "id int key, email string", []any{1, "secret"})
		r.catchUp()
		r.create("shop._t_gho", "id int key, email string")
		r.insert("shop._t_gho", 1, "secret")
		r.insert("shop.t", 2, "secret")
		r.update("shop.t", 2, 2, "secret2")
		r.update("shop.t", 1)
		r.insert("shop.fine", 1)
		r.cut()
		assert.Contains(t, r.blocked("shop.t").Cause, cause)
		assert.Equal(t, int64(3), r.lake.last.Covered[name("shop.t")])
		r.shows("shop.fine", "id int key", "1")

		r.apply(rules.Rule{Match: "shop.t", Mask: map[string]string{"id": "hash", "email": "null"}})
		r.catchUp()
		r.shows("shop.t", "id string key, email string", hash(2)+" -")
	}
}

func TestDroppingAConcealedColumnDecidesNothing(t *testing.T) {
	r := newRig(t, concealUsers())
	r.create("shop.users", users)
	r.cut()
	r.lake.decided()
	r.alter("shop.users", "id int key, Email string, phone string")
	r.cut()
	r.restart()
	r.catchUp()
	assert.Empty(t, r.lake.decided())
}

func TestLateChunkOfAnOlderSchemaLeaksNothing(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.*", ExcludeColumns: []string{"ssn"}})
	r.discover("shop.t", "id int key, ssn string", []any{1, "secret"})
	r.read("shop.t")
	late := r.batch("shop.t", r.tables["shop.t"].rows)
	for _, next := range []func(){func() { r.alter("shop.t", "id int key") }, func() { r.rebuild("shop.t", "id int key"); r.read("shop.t") }} {
		next()
		_, err := r.sink.Stage(t.Context(), late)
		require.NoError(t, err)
	}
	chunk, err := r.sink.Stage(t.Context(), late)
	require.NoError(t, err)
	assert.ErrorContains(t, r.sink.Cut(t.Context(), cdc.Cut{Chunks: []cdc.Chunk{chunk}}), "not staged under its table's schema")
}

func TestDoor(t *testing.T) {
	r := newRig(t, concealUsers(), rules.Rule{Match: "log.*", Mode: "history"})
	door := r.sink.(cdc.Door)
	concealed := func(table string, columns ...string) (names []string) {
		for _, column := range columns {
			if door.Conceals(name(table), cdc.Column{Name: column}) {
				names = append(names, column)
			}
		}
		return names
	}
	for _, table := range []string{"shop.users", "shop._users_old"} {
		assert.Equal(t, []string{"EMAIL", "ssn", "_weir_key_phone"}, concealed(table, "id", "EMAIL", "ssn", "_weir_key_phone"))
	}
	assert.Empty(t, concealed("shop.orders", "email"))
	r.create("shop.users", users)
	assert.True(t, door.Conceals(name("shop.users"), cdc.Column{ID: r.tables["shop.users"].schema.Columns[2].ID, Name: "renamed"}))
	assert.Equal(t, "true false", fmt.Sprint(door.KeepsDeleted(name("log.t")), door.KeepsDeleted(name("shop.users"))))
}

func TestEventsOfATableThatWasSwappedInAreConcealed(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.private", ExcludeColumns: []string{"note"}}, rules.Rule{Match: "shop.public", Mode: "history"})
	r.create("shop.private", "id int key, note string")
	r.create("shop.public", "id int key, note string")
	schema := r.tables["shop.public"].schema
	r.rename("shop.private", "shop.public")
	r.tables["shop.public"] = table{schema: schema, stale: true} // The source keeps the ids of the name.
	r.insert("shop.public", 1, "secret")
	r.catchUp()
	r.shows("shop.public", "id int"+historyColumns, "- reread", "1 read")
}
