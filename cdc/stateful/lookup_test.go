package stateful

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const byProfile = "steps: [lookup: {table: f.policies, as: p, on: {profile: profile}}]"

func policyRow(id, top int) row { return row{fmt.Sprint("g:", top), id, 1, 1, top} }

func (g *rig) createPolicies(rows ...row) {
	g.decide(cdc.TableCreated, policyTable, policySchema)
	g.give(inserts(policyTable, policySchema, rows...))
	g.cut()
}

// joined returns what one more event is joined to.
func (g *rig) joined(columns ...string) []string {
	clear(g.rows)
	g.send(0, "a", 1, 0)
	g.cut()
	return g.table(columns...)
}

func TestEventsWaitForTheFirstReadAndSeeOldRowsDuringAnother(t *testing.T) {
	g := newRig(t, byProfile)
	g.budget = 1
	g.restart()
	assert.Equal(t, []cdc.TableName{policyTable}, g.Missing())
	g.decide(cdc.TableAltered, policyTable, policySchema)
	g.cut()
	assert.Len(t, g.Missing(), 1)
	assert.Empty(t, g.decisions)

	g.decide(cdc.ReadBegan, policyTable, policySchema)
	require.NoError(t, g.Read(inserts(policyTable, policySchema, policyRow(1, 50))))
	g.give(inserts(eventTable, eventSchema, row{"t/0@0", 1, "a", nil, 0, 1, 1, 0.0}, row{"t/0@1", 2, "b", nil, 0, 1, 1, 0.0}))
	assert.EqualValues(t, 2, g.cut().Tables[outTable].Parked)
	assert.True(t, g.Awaits())
	assert.Empty(t, g.Missing())
	assert.Equal(t, []string{"its events wait for f.policies, which has not been read whole yet"}, g.told(DerivePaused))

	g.decide(cdc.ReadEnded, policyTable, nil)
	require.NoError(t, g.Read(inserts(policyTable, policySchema, policyRow(2, 60))))
	assert.True(t, g.cut().More)
	g.restart()
	assert.False(t, g.cut().More || g.Awaits())
	assert.Equal(t, []string{"a 50", "a 60", "b 50", "b 60"}, g.table("car", "p_top"))
	assert.Len(t, g.told(DeriveResumed), 1)

	g.decide(cdc.TableStale, policyTable, nil)
	g.decide(cdc.ReadBegan, policyTable, policySchema)
	g.give(deletes(policyTable, policySchema, policyRow(1, 0)))
	g.give(inserts(policyTable, policySchema, policyRow(3, 71)))
	g.cut()
	require.NoError(t, g.Read(inserts(policyTable, policySchema, policyRow(1, 51), policyRow(3, 70), policyRow(4, 80))))
	g.decide(cdc.ReadEnded, policyTable, nil)
	assert.Equal(t, []string{"50", "60"}, g.joined("p_top"))
	assert.Equal(t, []string{"71", "80"}, g.joined("p_top"), "changes count for more than chunks")

	g.decide(cdc.TableTruncated, policyTable, nil)
	g.cut()
	assert.Empty(t, g.joined())
	assert.Empty(t, g.entries())
}

func TestATableFromAStreamIsWholeAtTheStreamsEnd(t *testing.T) {
	g := newRig(t, byProfile)
	g.decide(cdc.TableCreated, policyTable, policySchema)
	g.give(inserts(policyTable, policySchema, row{"t/0@0", 1, 1, 1, 50}))
	assert.Empty(t, g.cut(false, true).Whole)
	assert.Equal(t, []cdc.TableName{policyTable}, g.cut(false, false).Whole)
}

func TestUnmatchedEvents(t *testing.T) {
	for policy, want := range map[string][]int{"drop": {0, 2, 0}, "keep": {2, 0, 0}, "dead_letter": {0, 0, 2}} {
		g := newRig(t, "steps: [lookup: {table: f.policies, on: {zone: zone}, unmatched: "+policy+"}]")
		g.createPolicies(row{"g:1", 1, 1, nil, 50})
		g.give(inserts(eventTable, eventSchema, row{"t/0@0", 1, "a", nil, 0, 1, nil, 0.0}, row{"t/0@1", 1, "a", nil, 0, 1, 5, 0.0}))
		g.cut()
		assert.Equal(t, want, []int{len(g.rows), int(g.total.Unmatched), len(g.letters)}, policy)
		assert.Equal(t, slices.Repeat([]string{"<nil>"}, want[0]), append([]string{}, g.table("policies_top")...))
	}
}

func TestARowNamesItsEventAndEachTableRow(t *testing.T) {
	g := newRig(t, "steps: [lookup: {table: f.policies, as: p, on: {zone: id}}, lookup: {table: f.policies, as: q, where: q_top > p_top}]")
	g.createPolicies(policyRow(1, 50), policyRow(2, 60))
	assert.Equal(t, []string{`{"v":1,"table":"f.events","events":["t/0@1"],"rows":[{"table":"f.policies","position":"g:50","key":{"id":1}},` +
		`{"table":"f.policies","position":"g:60","key":{"id":2}}]}`}, g.joined(InputsColumn))
}

func TestLookupLimits(t *testing.T) {
	for text, want := range map[string]string{
		"limits: {matches: 1}\n" + byProfile:                                          "step 1: it matches more than 1 rows of f.policies; narrow the lookup, or raise limits.matches",
		"limits: {matches: 1}\nsteps: [lookup: {table: f.policies, where: true}]":     "step 1: it matches more than 1 rows of f.policies; narrow the lookup, or raise limits.matches",
		"limits: {candidates: 1}\nsteps: [lookup: {table: f.policies}]":               "step 1: more than 1 rows of f.policies would have to be tried; match more columns with on, or raise limits.candidates",
		"steps: [lookup: {table: f.policies, where: 'div(policies_top, speed) > 1'}]": "step 1: where: division by zero",
	} {
		g := newRig(t, text)
		g.createPolicies(policyRow(1, 50), policyRow(2, 60))
		assert.Empty(t, g.joined())
		require.Len(t, g.letters, 1)
		assert.Equal(t, want, g.letters[0].Reason)
	}
}

func TestAWideJoinComesInParts(t *testing.T) {
	g := newRig(t, "steps: [lookup: {table: f.policies, as: p, where: p_top <= id}, window: {tumble: 1s}]")
	var policies, events []row
	for i := range 300 {
		policies, events = append(policies, policyRow(i, i)), append(events, row{"g:1", i, "a", nil, 0, 1, 1, 0.0})
	}
	g.createPolicies(policies...)
	batch := inserts(eventTable, eventSchema, events...)
	batch.After.Origins = []cdc.Origin{{Rows: len(events), Position: "g:1", UnixMicros: 1}}
	g.give(batch)
	assert.EqualValues(t, 300*301/2, g.cut().Tables[outTable].Buffered)
}

func TestTheCopyFollowsItsTablesSchema(t *testing.T) {
	g := newRig(t, byProfile)
	g.createPolicies(policyRow(1, 50))
	assert.Equal(t, []string{"50"}, g.joined("p_top"))

	altered := schemaOf(1, "id long", "kind long", "zone long", "top long", "unit string")
	altered.Columns[4].Default = `"km/h"`
	altered.Columns = slices.Delete(altered.Columns, 2, 3)
	g.decide(cdc.TableAltered, policyTable, altered)
	g.give(inserts(policyTable, altered, row{"g:2", 2, 1, 60, "mph"}))
	assert.Equal(t, []string{"50 1"}, g.joined("p_top", "p_zone"))
	g.restart()
	assert.Equal(t, []string{"1 50 km/h", "1 60 mph"}, g.joined("p_profile", "p_top", "p_unit"), "a renamed column keeps its name")

	g.upgrade("steps: [lookup: {table: f.policies, as: p, on: {zone: kind}}]")
	assert.Equal(t, []string{"1 50", "1 60"}, g.joined("p_kind", "p_top"))
	g.upgrade("steps: [lookup: {table: f.policies, as: p, on: {zone: id}}]")
	assert.Equal(t, []string{"50"}, g.joined("p_top"))
	assert.Len(t, g.entries(), 2, "the index is dropped")
}

func TestShardsAndSoftDeletes(t *testing.T) {
	schema := schemaOf(2, "_weir_shard string", "id long", "_weir_deleted boolean")
	schema.Columns[0].ID, schema.Key[0], schema.Columns[2].ID = cdc.ShardColumn, cdc.ShardColumn, cdc.DeletedColumn
	g := newRig(t, "steps: [lookup: {table: f.policies, as: p}]")
	g.decide(cdc.TableCreated, policyTable, schema)
	g.give(inserts(policyTable, schema, row{"g:1", "x", 1, false}, row{"g:1", "y", 2, false}, row{"g:1", "y", 3, false}, row{"g:2", "y", 3, true}))
	g.cut()
	g.Decide(cdc.Decision{Kind: cdc.TableTruncated, Table: policyTable, Shard: "x"})
	assert.Equal(t, []string{"1", "2"}, g.joined("p_id"))
	assert.Equal(t, []string{"2"}, g.joined("p_id"))
}
