package lake_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/store"
)

func restoring(change lake.Change, snapshot int64) lake.Change {
	change.Restore = snapshot
	return change
}

// published returns the snapshot that shows some changes.
func (r *rig) published(changes ...lake.Change) int64 {
	r.t.Helper()
	r.publish(changes...)
	return r.current().ID
}

func (r *rig) summary() iceberg.Properties { return r.metadata().CurrentSnapshot().Summary.Properties }

func TestARestoreIsOneSnapshotThatVoidsWhatWasPending(t *testing.T) {
	r, schema := newRig(t), keyless()
	saved := r.published(r.upserts(1, schema, "1|a", "2|a"))
	r.publish(r.change(2, schema, event{before: rows(schema, "1|a")[0]}))
	r.meddleSnapshot(table.OpOverwrite)
	changes := []lake.Change{r.upserts(3, schema, "3|void"), restoring(r.upserts(4, schema, "4|b"), saved), r.upserts(5, schema, "5|b")}
	changes[0].DeadLetters, changes[1].DeadLetters, changes[2].DeadLetters = 1, 2, 4
	for range 2 {
		r.publish(changes...)
		r.expect(schema, "1|a", "2|a", "4|b", "5|b")
		assert.Len(t, r.metadata().Snapshots(), 4)
	}
	made := r.metadata().CurrentSnapshot()
	assert.Equal(t, saved, *made.ParentSnapshotID)
	assert.Equal(t, table.OpOverwrite, made.Summary.Operation, "a reader of appends would keep the abandoned rows")
	assert.Equal(t, fmt.Sprint(saved), r.summary()["weir.restored-snapshot"])
	assert.Equal(t, "6", r.summary()["weir.dead-letters"])
	r.checkFiles()

	r.compactAll()
	assert.NotContains(t, r.summary(), "weir.restored-snapshot")
	assert.NotContains(t, r.summary(), "weir.dead-letters")
	r.publish(r.change(6, schema))
	assert.NotContains(t, r.summary(), "weir.dead-letters")
}

func TestEachOperationOfARestoreMayFail(t *testing.T) {
	for _, tookEffect := range []bool{false, true} {
		t.Run(fmt.Sprint(tookEffect), func(t *testing.T) {
			t.Parallel()
			r, schema := newRig(t), simple()
			for operation, failed := int64(0), true; failed; operation++ {
				r.name.Name, r.layout.FormatVersion = fmt.Sprint("t", operation), 2+int(operation%2)
				saved := r.published(r.upserts(1, schema, "1|a", "2|a", "1|b"))
				r.publish(r.upserts(2, schema, "2|x", "3|x"))
				change := restoring(r.upserts(3, schema, "1|c"), saved)
				failed = r.failing(operation, tookEffect, func() error { return r.publishWith(r.index, change) })
				r.publish(change, r.upserts(4, schema, "3|d"))
				r.expect(schema, "1|c", "2|a", "3|d")
				r.checkFiles()
			}
		})
	}
}

func TestARestoreThatFailedLeavesTheIndexToTheCurrentRows(t *testing.T) {
	r, schema := newRig(t), simple()
	saved := r.published(r.upserts(1, schema, "1|a"))
	r.publish(r.upserts(2, schema, "1|b", "2|b"))
	r.intercept(func(operation, _ string, do func() error) error {
		if operation == "catalog-commit" {
			return errInjected
		}
		return do()
	})
	require.ErrorIs(t, r.publishWith(r.index, restoring(r.change(4, schema), saved)), errInjected)
	r.intercept(nil)
	r.publish(r.upserts(3, schema, "1|c", "2|c"))
	r.expect(schema, "1|c", "2|c")
}

func TestARestoreRebuildsTheIndexOnceAtMost(t *testing.T) {
	r, schema := newRig(t), simple()
	saved := r.published(r.upserts(1, schema, "1|a"))
	assert.Zero(t, r.countOpens(func() { r.publish(restoring(r.upserts(2, schema, "1|b"), saved)) }), "the index was of that snapshot")
	lost := restoring(r.upserts(3, schema, "2|c"), saved)
	r.intercept(func(operation, _ string, do func() error) error {
		if err := do(); err != nil || operation != "catalog-commit" {
			return err
		}
		return errInjected
	})
	require.ErrorIs(t, r.publishWith(r.index, lost), errInjected)
	assert.Zero(t, r.countOpens(func() { r.publish(lost, r.upserts(4, schema, "2|d")) }))
	r.expect(schema, "1|a", "2|d")
}

func TestARestoreIsConditionalOnTheCurrentSnapshot(t *testing.T) {
	r, schema := newRig(t), keyless()
	saved := r.published(r.upserts(1, schema, "1|a"))
	changes := []lake.Change{restoring(r.change(2, schema), saved), r.upserts(3, schema, "3|c")}
	r.intercept(func(operation, _ string, do func() error) error {
		if operation == "catalog-commit" {
			r.intercept(nil)
			require.NoError(t, r.publishWith(newIndex(t), changes...))
		}
		return do()
	})
	r.publish(changes[0])
	r.expect(schema, "1|a", "3|c")
}

func TestALostSnapshotDivergesUntilAReset(t *testing.T) {
	schema := simple()
	for cause, lose := range map[string]func(*rig, string){
		"is gone":    func(r *rig, _ string) { r.expireAllBut() },
		"is damaged": func(_ *rig, list string) { require.NoError(t, os.Remove(store.Path(list))) },
	} {
		r := newRig(t)
		saved := r.published(r.upserts(1, schema, "1|a"))
		r.publish(r.upserts(2, schema, "2|b"))
		lose(r, r.metadata().SnapshotByID(saved).ManifestList)
		change := restoring(r.change(3, schema), saved)
		err := r.publishWith(r.index, change)
		assert.ErrorIs(t, err, lake.ErrDiverged)
		assert.ErrorContains(t, err, cause)
		r.publish(change, resetting(r.upserts(4, schema, "4|d")))
		r.expect(schema, "4|d")
	}
}

func TestACompactionFromBeforeARestoreIsOutdated(t *testing.T) {
	for _, version := range []int{2, 3} {
		r, schema := newRig(t), simple()
		r.layout.FormatVersion = version
		saved := r.published(r.upserts(1, schema, "1|a", "2|a"))
		// Twice, since the table has been restored before the second plan as well as after it.
		for checkpoint := uint64(2); checkpoint < 6; checkpoint += 2 {
			r.publish(r.change(checkpoint, schema, event{before: row{colID: "1"}}))
			c := r.prepared()
			r.publish(restoring(r.change(checkpoint+1, schema), saved))
			assert.ErrorIs(t, c.Commit(t.Context(), r.index), lake.ErrOutdated)
			r.expect(schema, "1|a", "2|a")
		}
	}
}

func TestASegmentThatIsPublishedAgainOutlivesItsAbandonedCopy(t *testing.T) {
	r, schema := newRig(t), simple()
	saved := r.published(r.upserts(1, schema, "1|a"))
	again := r.upserts(2, schema, "2|b")
	r.publish(again)
	again.Checkpoint = 3
	r.publish(restoring(again, saved))
	require.Equal(t, 1, r.expireAllBut(saved))
	r.expect(schema, "1|a", "2|b")
	assert.Len(t, r.storedData(), 2)
	assert.Zero(t, r.removeOrphans(sweepOf(time.Now().Add(time.Hour))))
}

func TestARestoreBringsBackColumnsAndNarrowTypes(t *testing.T) {
	r := newRig(t)
	r.layout.PartitionBy = []string{"id"}
	narrow := simple(cdc.DeletedColumn)
	wide := altered(narrow, func(s *cdc.Schema) { s.Columns = []cdc.Column{column(colID, "id", cdc.Long), s.Columns[2]} })
	saved := r.published(r.upserts(1, narrow, "1|a|false", "2|b|false"))
	r.publish(r.upserts(2, wide, "5000000000|false"))
	r.compactAll()
	r.publish(restoring(r.change(3, narrow), saved), resetting(r.upserts(4, narrow, "1|c|false")))
	r.expect(narrow, "1|c|false", "2|b|true")
}

func TestAPartitionColumnFollowsRestoresBackAndForth(t *testing.T) {
	r, bare := newRig(t), simple()
	with := func(kind cdc.Kind) *cdc.Schema {
		return altered(bare, func(s *cdc.Schema) { s.Columns = append(s.Columns, column(colMore, "more", kind)) })
	}
	before := r.published(r.upserts(1, bare, "1|a"))
	r.layout.PartitionBy = []string{"more"}
	r.publish(r.upserts(2, with(cdc.Long), "2|b|5000000000", "3|b|5000000000"))
	dropped := r.published(r.change(3, bare))
	r.publish(restoring(r.change(4, bare), before))
	r.publish(r.upserts(5, with(cdc.Int), "2|b|7"))
	r.expect(with(cdc.Int), "1|a|-", "2|b|7")
	r.publish(restoring(r.upserts(6, bare, "2|c"), dropped))
	r.expect(bare, "1|a", "2|c", "3|b")
	r.checkFiles()
}

func TestWhatATableShowedAroundARestore(t *testing.T) {
	r, schema := newRig(t), simple()
	saved, middle, last := r.published(r.upserts(1, schema, "1|a")), r.published(r.upserts(3, schema, "1|b")), r.published(r.upserts(5, schema, "1|c"))
	restored := r.published(r.upserts(6, schema, "1|void"), restoring(r.change(8, schema), saved))
	at := func(checkpoint uint64) []any {
		showing, err := r.SnapshotAt(t.Context(), r.name, r.log, checkpoint)
		require.NoError(t, err)
		return []any{showing.ID, showing.Through, showing.Gap}
	}
	assert.Equal(t, []any{saved, uint64(2), false}, at(2))
	assert.Equal(t, []any{middle, uint64(4), false}, at(3))
	assert.Equal(t, []any{last, uint64(5), false}, at(7))
	assert.Equal(t, []any{restored, uint64(8), false}, at(9))
	r.expireAllBut(saved)
	assert.Equal(t, []any{saved, uint64(1), true}, at(5), "its child did not come next")
}

func TestRestoredRowsKeepTheirLineageAndNewOnesGetNewIDs(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout.FormatVersion = 3
	saved := r.published(r.upserts(1, schema, "1|a", "2|a"))
	r.publish(r.upserts(2, schema, "1|b", "3|b"))
	next := r.metadata().NextRowID()
	r.publish(restoring(r.upserts(3, schema, "4|c"), saved))
	files, _, loaded := r.outside()
	source := table.New(table.Identifier{"t"}, loaded.Metadata, loaded.Location, func(context.Context) (icebergio.IO, error) { return files, nil }, nil)
	_, batches, err := source.Scan(table.WithSelectedFields("id", iceberg.RowIDColumnName, iceberg.LastUpdatedSequenceNumberColumnName)).ToArrowRecords(t.Context())
	require.NoError(t, err)
	var lineage []string
	for batch, err := range batches {
		require.NoError(t, err)
		lineage = append(lineage, linesOf(batch.Columns())...)
	}
	assert.ElementsMatch(t, []string{"1|0|1", "2|1|1", fmt.Sprintf("4|%d|3", next)}, lineage)
}
