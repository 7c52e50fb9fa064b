package rules_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// check holds after every cut: a table that is live equals its sources.
func (m *model) check() {
	for _, d := range m.lake.log {
		m.t.Logf("    %s %s %s: %s", d.Kind, d.Table, d.Shard, d.Cause)
	}
	m.lake.log = nil
	for _, id := range m.lake.last.Served {
		require.True(m.t, m.owed[id], "%s is served twice, or was never made", id)
		delete(m.owed, id)
	}
	if m.lake.last.CaughtUp {
		require.Empty(m.t, m.owed)
	}
	sources := map[string][]string{}
	for _, table := range slices.Sorted(maps.Keys(m.tables)) {
		sources[m.lakeName(table)] = append(sources[m.lakeName(table)], table)
	}
	for table, t := range m.lake.tables {
		if m.lake.last.CaughtUp && t.hold.Review == "" {
			require.NotEqual(m.t, cdc.TableStale, t.halt.Kind, "%s is stale in a source that has caught up", table)
		}
		if !t.live() {
			continue
		}
		if len(sources[table]) == 0 {
			delete(m.frozen, table)
			continue
		}
		require.True(m.t, t.followed, table)
		m.checkPolicy(table, t)
		rows := m.currentRows(table)
		for _, source := range sources[table] {
			require.False(m.t, m.tables[source].stale, "%s is live while %s is stale", table, source)
			m.checkRows(t.schema, source, slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return m.into == "crm.all" && r[cdc.ShardColumn] != source }))
		}
	}
}

func (m *model) checkPolicy(table string, t *lakeTable) {
	if frozen := m.frozen[table]; frozen != nil && m.policy != "evolve" && m.mode != "history" {
		require.Equal(m.t, frozen.Columns, t.schema.Columns, "%s changed against its policy", table)
	}
	// An approval takes effect once it is served.
	if len(m.owed) == 0 {
		m.frozen[table] = t.schema
	}
}

// currentRows reads a table as its mode's documentation says.
func (m *model) currentRows(table string) (current []row) {
	schema, rows := m.lake.tables[table].schema, m.lake.rows(table)
	if !schema.AppendOnly {
		return slices.DeleteFunc(rows, func(r row) bool { return r[cdc.DeletedColumn] == true })
	}
	id, _ := columnNamed(schema, "id")
	op, _ := columnNamed(schema, "_weir_op")
	sequence, _ := columnNamed(schema, "_weir_sequence")
	for i, r := range rows {
		if i > 0 && rows[i-1][sequence.ID] == r[sequence.ID] {
			require.Equal(m.t, []any{"read", "read"}, []any{rows[i-1][op.ID], r[op.ID]}, "two changes share a sequence number")
		}
		ends := r[op.ID] == "truncate" || r[op.ID] == "reread"
		current = slices.DeleteFunc(current, func(old row) bool {
			return (m.into != "crm.all" || old[cdc.ShardColumn] == r[cdc.ShardColumn]) && (ends || old[id.ID] == r[id.ID])
		})
		if !ends && r[op.ID] != "delete" && r[op.ID] != "update_before" {
			current = append(current, r)
		}
	}
	return current
}

// checkRows compares columns of values. While names may differ, each has to be there under some name.
func (m *model) checkRows(schema *cdc.Schema, source string, rows []row) {
	t := m.tables[source]
	require.Len(m.t, rows, len(t.rows), source)
	id, _ := columnNamed(schema, "id")
	cells := func(rows []row, cell func(row) (id, value any)) (out []string) {
		for _, r := range rows {
			id, value := cell(r)
			out = append(out, fmt.Sprint(id, "=", value))
		}
		slices.Sort(out)
		return out
	}
	have := map[string][]string{}
	for _, c := range schema.Columns {
		if !strings.HasPrefix(c.Name, cdc.ReservedPrefix) {
			have[c.Name] = cells(rows, func(r row) (any, any) { return r[id.ID], r[c.ID] })
		}
	}
	want := map[string][]string{}
	for _, c := range t.schema.Columns {
		if m.mask != "exclude" || !slices.Contains(secretNames, c.Name) {
			key := t.schema.Columns[0]
			want[c.Name] = cells(t.rows, func(r row) (any, any) { return m.masked(key, r), m.masked(c, r) })
		}
	}
	switch {
	case m.policy != "evolve":
		require.Equal(m.t, want["id"], have["id"], source)
	case m.into != "crm.all" || m.agree():
		require.Equal(m.t, want, have, source)
	default:
		for column, values := range want {
			require.Contains(m.t, slices.Collect(maps.Values(have)), values, "column %s of %s", column, source)
		}
	}
}

func (m *model) masked(c cdc.Column, r row) any {
	secret := slices.Contains(secretNames, c.Name)
	switch {
	case r[c.ID] == nil || secret && m.mask == "null":
		return nil
	case secret || c.Name == "id" && m.hashID:
		return hashWith(m.key, r[c.ID])
	}
	return r[c.ID]
}
