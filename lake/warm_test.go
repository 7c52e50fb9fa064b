package lake_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// rowsRead counts the rows of the table's current data files that are opened, and fails if an earlier one is.
func (r *rig) rowsRead(during func()) (rows int64) {
	r.t.Helper()
	sizes := map[string]int64{}
	for _, file := range r.dataFiles() {
		sizes[file.FilePath()] = file.Count()
	}
	r.intercept(func(operation, target string, do func() error) error {
		if operation == "open" && strings.Contains(target, "/data/") && !strings.Contains(target, "/deletes-") {
			assert.Contains(r.t, sizes, target)
			rows += sizes[target]
		}
		return do()
	})
	defer r.intercept(nil)
	during()
	return rows
}

func removals(schema *cdc.Schema, lines ...string) (events []event) {
	for _, gone := range rows(schema, lines...) {
		events = append(events, event{before: gone})
	}
	return events
}

func TestCatchingUpReadsOnlyWhatWasAdded(t *testing.T) {
	for _, schema := range []*cdc.Schema{simple(), keyless()} {
		r, standby := newRig(t), newIndex(t)
		read := func() int64 { return r.rowsRead(func() { r.warm(standby) }) }
		r.layout.PartitionBy = []string{"tag"}
		r.publish(r.upserts(1, schema, numbered(0, 1000, "a")...))
		assert.EqualValues(t, 1000, read())

		r.publish(r.upserts(2, schema, "1000|b", "1001|b"))
		r.publish(r.upserts(3, schema, "1002|b"))
		assert.EqualValues(t, 3, read(), "commits")
		require.NoError(t, r.prepared().Commit(t.Context(), nil))
		r.publish(r.change(4, schema, removals(schema, "5|a", "1000|b")...))
		saved := r.current().ID
		assert.EqualValues(t, 3, read(), "a compaction and deletes")

		r.publish(r.change(5, schema, removals(schema, "1001|b")...))
		assert.Zero(t, read(), "deletes")
		back := r.upserts(6, schema, "1003|c")
		back.Restore = saved
		r.publish(back)
		assert.EqualValues(t, 4, read(), "a restore")

		r.publish(r.change(7, schema, append(removals(schema, "6|a"), inserts(rows(schema, "1004|d")...)...)...))
		r.expireAllBut()
		assert.EqualValues(t, 1, read(), "an expiry")

		r.publish(r.change(8, schema, append(removals(schema, "7|a"), inserts(rows(schema, "1005|e")...)...)...))
		r.index = standby
		assert.EqualValues(t, 1, r.rowsRead(func() { r.publish(r.upserts(9, schema, "7|f")) }), "a takeover")
		r.checkFiles()

		r.index = newIndex(t)
		r.publish(resetting(r.upserts(10, schema, "1|g", "2|g")))
		assert.EqualValues(t, 2, read(), "a reset")
		assert.Zero(t, r.inspect(standby).Admitted, "keys from before the reset are left")
	}
}

func TestAnUnchangedTableCostsAStandbyOneRequest(t *testing.T) {
	r, standby := newRig(t), newIndex(t)
	r.publish(r.upserts(1, simple(), "1|a"))
	r.warm(standby)
	var requests []string
	r.intercept(func(operation, _ string, do func() error) error {
		requests = append(requests, operation)
		return do()
	})
	mark, changed, err := r.Warm(t.Context(), standby, r.name, "p")
	require.NoError(t, err)
	assert.Equal(t, []any{uint64(1), false, []string{"catalog-load"}}, []any{mark, changed, requests})
}

func TestStaleEntriesAreBoundedAndKnownAfterARestart(t *testing.T) {
	r, schema, dir := newRig(t), simple(), t.TempDir()
	standby, err := lake.OpenIndex(dir)
	require.NoError(t, err)
	r.publish(r.upserts(1, schema, numbered(0, 200, "a")...))
	var stale []int64
	for i := range 5 {
		r.warm(standby)
		stale = append(stale, r.inspect(standby).Stale)
		r.publish(r.change(uint64(2+i), schema, removals(schema, numbered(10*i, 10*i+10, "a")...)...))
	}
	assert.Equal(t, []int64{0, 10, 20, 0, 10}, stale)
	r.warm(standby)
	r.publish(r.change(7, schema, removals(schema, "50|a")...))
	r.warm(standby)
	require.Positive(t, r.inspect(standby).Stale)

	require.NoError(t, standby.Close())
	r.index, err = lake.OpenIndex(dir)
	require.NoError(t, err)
	defer r.index.Close()
	assert.Zero(t, r.rowsRead(func() { r.publish(r.upserts(8, schema, "50|a")) }))
	r.expect(schema, numbered(50, 200, "a")...)
	assert.Equal(t, "150", r.metadata().Properties()["weir.rows"], "a row was deleted twice")
}

func TestAStandbyFollowsNoOtherWriter(t *testing.T) {
	r, standby := newRig(t), newIndex(t)
	r.publish(r.upserts(1, simple(), "1|a"))
	_, _, err := r.Warm(t.Context(), standby, r.name, "q")
	assert.ErrorIs(t, err, lake.ErrRefused)
	r.meddleSnapshot(table.OpOverwrite)
	_, _, err = r.Warm(t.Context(), standby, r.name, "p")
	assert.ErrorIs(t, err, lake.ErrDiverged)
}

func TestAnInterruptedCatchUpLeavesTheIndexAsItWas(t *testing.T) {
	r, schema, standby := newRig(t), simple(), newIndex(t)
	r.publish(r.upserts(1, schema, numbered(0, 100, "a")...))
	r.warm(standby)
	r.publish(r.upserts(2, schema, "1|b"))
	ctx, cancel := context.WithCancel(t.Context())
	r.intercept(func(operation, target string, do func() error) error {
		if operation == "open" && !strings.Contains(target, "/deletes-") {
			cancel()
		}
		return do()
	})
	_, _, err := r.Warm(ctx, standby, r.name, "p")
	require.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 1, r.rowsRead(func() { r.warm(standby) }))
}

func TestReleasingAPipelineLeavesTheOthers(t *testing.T) {
	r, names := newRig(t), []cdc.TableName(nil)
	for i, pipeline := range []string{"p", "p", "q"} {
		r.name.Name = fmt.Sprint("t", i)
		names = append(names, r.name)
		require.NoError(t, r.Publish(t.Context(), r.index, lake.Publication{Table: r.name, Pipeline: pipeline, Log: r.log, Changes: []lake.Change{r.upserts(1, simple(), "1|a")}}))
	}
	require.NoError(t, r.index.Release("p", names[1]))
	for i, entries := range []int{0, 1, 1} {
		r.name = names[i]
		assert.Len(t, r.inspect(r.index).Live, entries, r.name)
	}
}
