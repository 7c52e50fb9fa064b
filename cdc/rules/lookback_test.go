package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

func (r *rig) recall(table string, places ...int) (rows []row, err error) {
	schema := &cdc.Schema{}
	for _, place := range places {
		schema.Columns = append(schema.Columns, r.tables[table].schema.Columns[place])
	}
	err = r.sink.(cdc.Lookback).Recall(r.t.Context(), name(table), schema, func(b *cdc.Batch) error {
		assert.Equal(r.t, name(table), b.Table)
		rows = append(rows, rowsOf(b.Schema, b.After)...)
		return nil
	})
	return rows, err
}

func TestPinnedRowsPassTheDoorOfTheirNewTable(t *testing.T) {
	r := newRig(t, rules.Rule{Match: "shop.a", Mask: map[string]string{"v": "hash"}})
	r.discover("shop.a", "id int key, v string", []any{1, "x"})
	r.catchUp()
	// Without its mask, v has another id in the lake than in the source.
	r.apply()
	r.catchUp()
	schema := r.tables["shop.a"].schema
	require.NotEqual(t, schema, r.lake.tables["shop.a"].schema)
	r.rename("shop.a", "shop.b")
	pin, err := r.sink.(cdc.Lookback).Pin(t.Context(), name("shop.a"))
	require.NoError(t, err)
	r.cut()

	r.apply(rules.Rule{Match: "shop.b", Mask: map[string]string{"v": "hash"}})
	r.read("shop.b")
	require.NoError(t, r.sink.(cdc.Lookback).ReadPinned(t.Context(), name("shop.a"), pin, schema, func(b *cdc.Batch) error {
		assert.Equal(t, []row{{1032: int64(1), 1033: "x"}}, rowsOf(b.Schema, b.After))
		chunk, err := r.sink.Stage(t.Context(), &cdc.Batch{Table: name("shop.b"), Schema: r.tables["shop.b"].schema, After: b.After})
		r.open.Chunks = append(r.open.Chunks, chunk)
		return err
	}))
	r.decide(cdc.ReadEnded, "shop.b", nil)
	r.cut()
	r.shows("shop.b", "id int key, v string", "1 "+hash("x"))
}

func TestOnlyExactTablesArePinned(t *testing.T) {
	for want, tables := range map[error][]rules.Rule{
		nil: {{}, {Into: "crm.*"}, {OnSchemaChange: "review"}},
		cdc.ErrUnavailable: {
			{Mask: map[string]string{"v": "hash"}}, {Mask: map[string]string{"v": "null"}}, {ExcludeColumns: []string{"v"}},
			{Mode: "history"}, {Mode: "soft-delete"},
		},
	} {
		for _, rule := range tables {
			r := twoRows(t, rule, "id int key, v string")
			r.restart()
			_, err := r.sink.(cdc.Lookback).Pin(t.Context(), name("shop.t"))
			assert.Equal(t, want, err, "%+v", rule)
		}
	}
	_, err := twoShards(t, rules.Rule{}).sink.(cdc.Lookback).Pin(t.Context(), name("s1.t"))
	assert.ErrorIs(t, err, cdc.ErrUnavailable)
}

func TestRecall(t *testing.T) {
	r := twoShards(t, rules.Rule{Mask: map[string]string{"id": "hash"}})
	rows, err := r.recall("s2.t", 1)
	require.NoError(t, err)
	assert.Equal(t, []row{{1033: int64(20)}}, rows)
	_, err = r.recall("s2.t", 0, 1)
	assert.ErrorIs(t, err, cdc.ErrUnavailable, "a hashed column")

	r.alter("s1.t", "id int key, a long")
	r.cut()
	_, err = r.recall("s2.t", 1)
	assert.ErrorIs(t, err, cdc.ErrUnavailable, "a column that is wider in the lake")

	_, err = twoRows(t, rules.Rule{Mode: "soft-delete"}, "id int key, v string").recall("shop.t", 0)
	assert.ErrorIs(t, err, cdc.ErrUnavailable, "not a mirror")
}
