package lake_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/store"
)

func TestASnapshotNamesItsCheckpoint(t *testing.T) {
	r, schema := newRig(t), simple()
	_, err := r.Snapshot(t.Context(), r.name)
	assert.ErrorIs(t, err, lake.ErrNoTable)
	r.publish(r.upserts(1, schema, "1|a"), r.upserts(4, schema, "2|b"))
	own := r.current()
	assert.Equal(t, lake.Snapshot{ID: r.metadata().CurrentSnapshot().SnapshotID, Log: "log", Checkpoint: 4, Position: "binlog:4"}, own)

	r.meddleSnapshot(table.OpReplace)
	compacted := own
	compacted.ID /= 2
	assert.Equal(t, compacted, r.current())
	found, err := r.SnapshotByID(t.Context(), r.name, own.ID)
	require.NoError(t, err)
	assert.Equal(t, own, found)

	r.meddle(table.NewRemoveSnapshotsUpdate([]int64{own.ID}, false))
	assert.Equal(t, compacted, r.current())
	_, err = r.SnapshotByID(t.Context(), r.name, own.ID)
	assert.ErrorIs(t, err, cdc.ErrUnavailable)
	_, err = r.read(own.ID, schema)
	assert.ErrorIs(t, err, cdc.ErrUnavailable)

	r.publish(r.upserts(5, schema, "1|c"))
	r.expect(schema, "1|c", "2|b")
	r.meddleSnapshot(table.OpDelete)
	assert.Equal(t, lake.Snapshot{ID: r.metadata().CurrentSnapshot().SnapshotID}, r.current())
}

func TestRowsAreThoseOfTheSnapshotUnderAnySchema(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a", "22|b"))
	first := r.current().ID
	dropped := altered(schema, func(s *cdc.Schema) { s.Columns = s.Columns[:1] })
	r.publish(r.change(2, dropped, event{before: row{colID: "1"}}))
	second := r.current().ID

	asked := &cdc.Schema{Columns: []cdc.Column{column(colMore, "unknown", cdc.Date), column(colTag, "x", cdc.String), column(colID, "y", cdc.Long)}}
	var readers sync.WaitGroup
	for id, want := range map[int64][]string{first: {"-|a|1", "-|b|22"}, second: {"-|-|22"}} {
		readers.Go(func() {
			got, err := r.read(id, asked)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
	readers.Wait()
	err := r.Rows(t.Context(), r.name, first, asked, func(batch *cdc.Batch) error {
		assert.Equal(t, []cdc.Origin{{Rows: 1, Position: "at 1", UnixMicros: 1}, {Rows: 1, Position: "at 22", UnixMicros: 2}}, batch.After.Origins)
		for i, c := range asked.Columns {
			assert.True(t, arrow.TypeEqual(c.Type.Arrow(), batch.After.Columns[i].DataType()), c.Name)
		}
		return errInjected
	})
	assert.Equal(t, errInjected, err)

	_, err = r.read(first, &cdc.Schema{Columns: []cdc.Column{column(colID, "id", cdc.String)}})
	assert.ErrorIs(t, err, cdc.ErrUnavailable)
	require.NoError(t, os.Truncate(store.Path(r.dataFiles()[0].FilePath()), 100))
	_, err = r.read(first, schema)
	assert.ErrorIs(t, err, cdc.ErrUnavailable)
	assert.ErrorIs(t, err, lake.ErrDamaged)
}

func TestWideRowsComeInBoundedBatches(t *testing.T) {
	r, schema := newRig(t), simple(cdc.DeletedColumn)
	const narrow, wide = 3000, 40
	var all []row
	for id := range narrow + wide {
		if all = append(all, row{colID: fmt.Sprint(id)}); id >= narrow {
			all[id][colTag] = strings.Repeat("x", 1<<20)
		}
	}
	r.publish(r.change(1, schema, inserts(all...)...))
	r.publish(resetting(r.change(2, schema)))
	assert.Len(t, r.dataFiles(), 2, "rows that are kept as deleted are rewritten in bounded pieces too")
	rows, size := 0, 0
	require.NoError(t, r.Rows(t.Context(), r.name, r.current().ID, schema, func(batch *cdc.Batch) error {
		bytes := columnar.Bytes(batch.After.Columns, 0, batch.After.Len())
		assert.LessOrEqual(t, bytes, 16<<20)
		rows, size = rows+batch.After.Len(), size+bytes
		return nil
	}))
	assert.Equal(t, narrow+wide, rows)
	assert.Greater(t, size, wide<<20)
}

func TestReplayAndFindKey(t *testing.T) {
	r, schema := newRig(t), simple(cdc.ShardColumn)
	images := rows(schema, "1|a|x", "1|b|x", "2|-|x")
	staged := r.batch(schema, event{after: images[0]}, event{images[0], images[1]}, event{images[1], images[2]}, event{before: images[2]})
	staged.NulledDates = 3
	segment := r.stage(1, staged)
	assert.Equal(t, [3]int64{1, 2, 1}, [3]int64{segment.Inserts, segment.Updates, segment.Deletes})

	later := &cdc.Schema{Columns: []cdc.Column{column(colID, "n", cdc.Long), column(colMore, "new", cdc.String)}}
	replayed, err := r.Replay(t.Context(), r.name, later, segment)
	require.NoError(t, err)
	assert.Equal(t, []string{"1|-", "1|-", "2|-"}, linesOf(replayed.After.Columns))
	assert.Equal(t, arrow.INT64, replayed.Before.Columns[0].DataType().ID())
	replayed, err = r.Replay(t.Context(), r.name, schema, segment)
	require.NoError(t, err)
	assert.Equal(t, linesOf(staged.After.Columns), linesOf(replayed.After.Columns))
	assert.Equal(t, linesOf(staged.Before.Columns), linesOf(replayed.Before.Columns))
	assert.Equal(t, staged.Retractions, replayed.Retractions)
	assert.Equal(t, []cdc.Origin{{Rows: 2, Position: "at 1", UnixMicros: 1}, {Rows: 1, Position: "at 2", UnixMicros: 1}}, replayed.After.Origins)
	assert.Equal(t, "x", replayed.Shard)
	assert.EqualValues(t, 3, replayed.NulledDates)

	key := imagesFrom(t, schema, images[:1]).Columns
	found, err := r.FindKey(schema, segment, []arrow.Array{key[2], key[0]})
	require.NoError(t, err)
	assert.Equal(t, []lake.Image{{Row: 0}, {Row: 1}, {Before: true, Row: 1}}, found)
}
