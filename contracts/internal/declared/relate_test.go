package declared

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// record is a row of id, a, b and boss, in which 0 is null.
type record [4]int32

type change struct{ before, after *record }

func columnsOf(records []record) (columns []arrow.Array) {
	for place := range len(record{}) {
		builder := array.NewInt32Builder(memory.NewGoAllocator())
		for _, r := range records {
			builder.AppendValues(r[place:place+1], []bool{r[place] != 0})
		}
		columns = append(columns, builder.NewArray())
	}
	return columns
}

func batchOf(schema *cdc.Schema, changes []change) *cdc.Batch {
	batch := &cdc.Batch{Table: orders, Schema: schema}
	var before, after []record
	for _, c := range changes {
		if c.before != nil {
			before = append(before, *c.before)
			batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(len(after)), Update: c.after != nil})
		}
		if c.after != nil {
			after = append(after, *c.after)
		}
	}
	batch.Before, batch.After = imagesOf(columnsOf(before)...), imagesOf(columnsOf(after)...)
	if len(schema.Key) > 0 {
		clear(batch.Before.Columns[1:])
	}
	return batch
}

// model applies the rules of the test below to one change at a time, by going through the whole table.
type model struct {
	schema  *cdc.Schema
	actions []Action
	rows    []record
}

func (m *model) apply(c change) (broken []int, quarantined bool) {
	remove := func(gone record) {
		if len(m.schema.Key) > 0 {
			m.rows = slices.DeleteFunc(m.rows, func(r record) bool { return r[0] == gone[0] })
		} else if at := slices.Index(m.rows, gone); at >= 0 {
			m.rows = slices.Delete(m.rows, at, at+1)
		}
	}
	if c.before != nil {
		remove(*c.before)
	}
	if c.after == nil {
		return nil, false
	}
	r := *c.after
	if len(m.schema.Key) > 0 && !m.schema.Grouped {
		remove(r)
	}
	some := func(test func(record) bool) bool { return slices.ContainsFunc(m.rows, test) }
	for rule, bad := range []bool{
		r[1] != 0 && some(func(o record) bool { return o[1] == r[1] }),
		r[2] != 0 && r[3] != 0 && some(func(o record) bool { return o[2] == r[2] && o[3] == r[3] }),
		r[3] != 0 && r[3] != r[0] && !some(func(o record) bool { return o[0] == r[3] }),
		r[2] > 2,
		r[1] > 4,
		some(func(o record) bool { return o[0] == r[0] }),
	} {
		if bad {
			broken, quarantined = append(broken, rule), quarantined || m.actions[rule] == Quarantine
		}
	}
	if !quarantined {
		m.rows = append(m.rows, r)
	}
	return broken, quarantined
}

func randomChanges(random *rand.Rand, appendOnly bool) (changes []change) {
	var written []*record
	for range 1 + random.IntN(60) {
		var c change
		if !appendOnly && len(written) > 0 && random.IntN(2) == 0 {
			c.before = written[random.IntN(len(written))]
		}
		if c.before == nil || random.IntN(2) == 0 {
			c.after = &record{1 + random.Int32N(6), random.Int32N(6), random.Int32N(4), random.Int32N(5)}
			if len(written) > 0 && random.IntN(4) == 0 {
				c.after = written[random.IntN(len(written))]
			}
			written = append(written, c.after)
		}
		changes = append(changes, c)
	}
	return changes
}

// withRemovals has a quarantined row remove that of its key, as the caller of Check must.
func withRemovals(schema *cdc.Schema, all, kept []change) (changes []change) {
	for i, c := range kept {
		if changes = append(changes, c); c.after == nil && all[i].after != nil && upserts(schema) {
			changes = append(changes, change{before: all[i].after})
		}
	}
	return changes
}

func TestAValueThatLeavesCanBeReferredToUntilTheStretchEnds(t *testing.T) {
	parents, children := schemaOf(t, "id int"), schemaOf(t, "parent long")
	contract, err := Compile(configOf(t, "reference: {columns: [parent], table: shop.customers, to: [id]}"), orders,
		map[cdc.TableName]*cdc.Schema{orders: children, customers: parents}, nil)
	require.NoError(t, err)
	index := emptyIndex(t, contract)
	dangling := func() []int32 {
		verdict, err := contract.Check(t.Context(), inserts(t, children, "1, 2, 3"), index)
		require.NoError(t, err)
		return verdict.Violations[0].Rows
	}
	changes := inserts(t, parents, "1, 2")
	changes.Table, changes.Before, changes.Retractions = customers, inserts(t, parents, "2").After, []cdc.Retraction{{At: 2}}
	require.NoError(t, index.Apply(changes, contract.Projections()...))
	assert.Equal(t, []int32{2}, dangling())
	require.NoError(t, index.EndStretch())
	assert.Equal(t, []int32{1, 2}, dangling())
}

func TestAnyBatchingAgreesWithTheModel(t *testing.T) {
	parents := schemaOf(t, "id long")
	config := configOf(t, "unique: [a]", "unique: [b, boss]", "reference: {columns: [boss], table: shop.orders, to: [id]}",
		"reference: {columns: [b], table: shop.customers, to: [id]}", "range: {column: a, max: 4}", "unique: [id]")
	index := NewIndex(t.TempDir())
	defer index.Close()
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := model{schema: schemaOf(t, "id int", "a int", "b int", "boss int")}
		if m.schema.Grouped, m.schema.AppendOnly = seed%4 == 1, seed%4 == 2; seed%4 < 2 {
			m.schema.Key = []int{cdc.FirstColumnID}
		}
		for i := range config.Rules {
			config.Rules[i].Action = []Action{Warn, Warn, Hold, Quarantine}[random.IntN(4)]
			m.actions = append(m.actions, config.Rules[i].Action)
		}
		contract, err := Compile(config, orders, map[cdc.TableName]*cdc.Schema{orders: m.schema, customers: parents}, nil)
		require.NoError(t, err)
		require.NoError(t, errors.Join(index.Drop(orders), index.Drop(customers)))
		for _, p := range contract.Projections() {
			require.NoError(t, index.Begin(p))
		}
		known := inserts(t, parents, "1, 2, 9")
		known.Table = customers
		require.NoError(t, index.Apply(known, contract.Projections()...))
		for changes := range slices.Chunk(randomChanges(random, m.schema.AppendOnly), 1+random.IntN(30)) {
			verdict, err := contract.Check(t.Context(), batchOf(m.schema, changes), index)
			require.NoError(t, err)
			got, want := map[int][]int32{}, map[int][]int32{}
			for _, violation := range verdict.Violations {
				got[violation.Rule] = violation.Rows
			}
			var quarantined []int32
			kept := slices.Clone(changes)
			row := int32(0)
			for i, c := range changes {
				broken, out := m.apply(c)
				for _, rule := range broken {
					want[rule] = append(want[rule], row)
				}
				if out {
					quarantined = append(quarantined, row)
					kept[i].after = nil
				}
				if c.after != nil {
					row++
				}
			}
			require.NoError(t, index.Apply(batchOf(m.schema, withRemovals(m.schema, changes, kept)), contract.Projections()...))
			require.Equal(t, want, got, "seed %d", seed)
			require.Equal(t, quarantined, verdict.Quarantined, "seed %d", seed)
		}
	}
}

func TestTuplesDifferWhereRowsDo(t *testing.T) {
	schema := schemaOf(t, "a string", "b string", "c list<struct<n: int>>", "d map<string, int>")
	batch := inserts(t, schema, `"ab", "a", "a", "a", "a", "a", "ab"`, `"", "b", "b", "b", "b", null, ""`,
		`[], [], [null], [{"n": null}], [], [], []`, `[], [], [], [], [{"key": "k", "value": 1}], [], []`)
	assert.Equal(t, []int32{0, 1, 2, 3, 4, 5, 0}, changesOf(batch).after)
}
