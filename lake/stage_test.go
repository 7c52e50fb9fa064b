package lake_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func grouped() *cdc.Schema {
	return altered(simple(), func(s *cdc.Schema) { s.Grouped, s.Sparse = true, true })
}

func TestASparseTableLetsAnUnknownRowGo(t *testing.T) {
	r, schema := newRig(t), altered(keyless(), func(s *cdc.Schema) { s.Sparse = true })
	r.publish(r.change(1, schema, event{row{colID: "1"}, row{colID: "2"}}))
	r.expect(schema, "2|-")
}

func TestABeforeImageRemovesItsWholeGroupSoFar(t *testing.T) {
	r, schema := newRig(t), grouped()
	r.layout.PartitionBy = []string{"tag"}
	r.publish(r.upserts(1, simple(), "1|a", "2|a"), r.upserts(2, schema, "1|b", "1|a", "2|b", "3|a"))
	r.expect(schema, "1|a", "1|a", "1|b", "2|a", "2|b", "3|a")
	r.compactAsAnother()
	gone := func(id string) []event { return []event{{before: row{colID: id}}} }
	add := func(lines ...string) []event { return inserts(rows(schema, lines...)...) }
	r.publish(r.upserts(3, schema, "1|c"), r.change(4, schema, slices.Concat(add("1|d"), gone("1"), add("1|e", "1|f", "2|c"), gone("9"))...))
	r.expect(schema, "1|e", "1|f", "2|a", "2|b", "2|c", "3|a")
	assert.ErrorContains(t, r.publishWith(r.index, r.change(5, simple())), "holds a key twice")
}

// pair returns events, and what steps made of them: the id renamed, tag retyped, more dropped and a column added.
func (r *rig) pair() (events, made *cdc.Batch) {
	from := altered(simple(), func(s *cdc.Schema) { s.Columns = append(s.Columns, column(colMore, "more", cdc.Date)) })
	to := altered(simple(), func(s *cdc.Schema) {
		s.Columns = []cdc.Column{column(colMore+1, "added", cdc.Boolean), column(colTag, "tag", cdc.Long), column(colID, "key", cdc.Int)}
	})
	images := rows(from, "1|10|2024-02-29", "2|20|-", "3|-|1000-01-01", "1|11|-")
	events = r.batch(from, event{after: images[0]}, event{after: images[1]}, event{images[1], images[2]}, event{images[0], images[3]}, event{before: images[2]})
	events.NulledDates = 2
	made = &cdc.Batch{Table: r.name, Schema: to, Retractions: events.Retractions, After: imagesFrom(r.t, to, rows(to, "true|10|1", "false|20|2", "-|-|3", "true|11|1"))}
	made.After.Columns[2] = events.After.Columns[0]
	return events, made
}

func (r *rig) expectReplay(want *cdc.Batch, segment lake.Segment) {
	r.t.Helper()
	got, err := r.Replay(r.t.Context(), r.name, want.Schema, segment)
	require.NoError(r.t, err)
	describe := func(b *cdc.Batch) []any {
		return []any{linesOf(b.After.Columns), linesOf(b.Before.Columns), b.After.Origins, b.Before.Origins, b.Retractions, b.NulledDates}
	}
	assert.Equal(r.t, describe(want), describe(got))
}

func TestAPairServesTheJournalAndTheTable(t *testing.T) {
	r := newRig(t)
	events, made := r.pair()
	journal, output, err := r.StagePair(events, made, lake.Staging{Path: "staged/pair"})
	require.NoError(t, err)
	assert.Equal(t, lake.Segment{After: journal.After, Keys: journal.Keys, Inserts: 2, Updates: 2, Deletes: 1, NulledDates: 2}, output)
	assert.Len(t, journal.Files(), 4)
	r.expectReplay(events, journal)
	found, err := r.FindKey(events.Schema, journal, imagesFrom(t, simple(), rows(simple(), "2")).Columns[:1])
	require.NoError(t, err)
	assert.Equal(t, []lake.Image{{Row: 1}, {Before: true}}, found)

	change := r.change(1, made.Schema)
	change.Segments = []lake.Segment{output}
	r.publish(change)
	for _, file := range slices.Concat(journal.Files(), output.Files()) {
		require.NoError(t, r.Remove(file))
	}
	r.expect(made.Schema, "true|11|1")
}

func TestAPairStoresNoColumnTwice(t *testing.T) {
	r, schema := newRig(t), altered(keyless(), func(s *cdc.Schema) { s.AppendOnly = true })
	events := r.batch(schema, inserts(rows(schema, "1|a", "2|-")...)...)
	made := *events
	made.Schema = altered(schema, func(s *cdc.Schema) { s.Columns = []cdc.Column{column(colTag, "renamed", cdc.String), s.Columns[0]} })
	made.After.Columns = []arrow.Array{events.After.Columns[1], events.After.Columns[0]}
	journal, output, err := r.StagePair(events, &made, lake.Staging{Path: "staged/pair"})
	require.NoError(t, err)
	assert.Equal(t, []lake.File{output.After}, journal.Files())
	r.expectReplay(events, journal)
}

func TestAPairOfDeletesAlone(t *testing.T) {
	r := newRig(t)
	events := r.batch(simple(), event{before: row{colID: "1", colTag: "a"}})
	journal, output, err := r.StagePair(events, &cdc.Batch{Schema: simple()}, lake.Staging{Path: "staged/pair"})
	require.NoError(t, err)
	assert.Equal(t, []lake.File{journal.Keys}, output.Files())
	r.expectReplay(events, journal)
}

func TestWhatIsNoPair(t *testing.T) {
	r, one := newRig(t), inserts(row{colID: "1"})
	for name, pair := range map[string][2]*cdc.Batch{
		"fewer rows": {r.batch(simple(), one...), r.batch(simple())},
		"no key":     {r.batch(keyless(), one...), r.batch(keyless(), one...)},
		"groups":     {r.batch(simple(), one...), r.batch(grouped(), one...)},
	} {
		_, _, err := r.StagePair(pair[0], pair[1], lake.Staging{Path: "staged/pair"})
		assert.ErrorContains(t, err, "one to one", name)
	}
}

func TestAPairThatFailsLeavesNothing(t *testing.T) {
	r := newRig(t)
	events, made := r.pair()
	for _, tookEffect := range []bool{false, true} {
		for operation, failed := int64(0), true; failed; operation++ {
			folder := fmt.Sprint("staged", operation, tookEffect)
			failed = r.failing(operation, tookEffect, func() error {
				_, _, err := r.StagePair(events, made, lake.Staging{Path: folder + "/pair"})
				return err
			})
			left, _ := os.ReadDir(filepath.Join(r.warehouse, folder)) // The folder may not have been made.
			assert.Equal(t, failed, len(left) == 0, folder)
		}
	}
}
