package lake_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/store"
)

// prepared returns a compaction of everything, ready to commit.
func (r *rig) prepared() *lake.Compaction {
	r.t.Helper()
	c, err := r.PlanCompaction(r.t.Context(), r.name, lake.CompactionOptions{Everything: true})
	require.NoError(r.t, err)
	require.NotNil(r.t, c)
	require.NoError(r.t, c.Run(r.t.Context(), nil))
	return c
}

func (r *rig) compactAll() {
	r.t.Helper()
	for more := true; ; {
		c, err := r.PlanCompaction(r.t.Context(), r.name, lake.CompactionOptions{Everything: true})
		if require.NoError(r.t, err); c == nil {
			return
		}
		require.True(r.t, more, "the last compaction said that nothing was left")
		require.NoError(r.t, c.Run(r.t.Context(), nil))
		more = c.Summary().More
		require.NoError(r.t, c.Commit(r.t.Context(), r.index))
	}
}

func (r *rig) compactedFiles() []string {
	found, err := filepath.Glob(filepath.Join(r.warehouse, "shop/orders/data/compacted-*"))
	require.NoError(r.t, err)
	return found
}

func numbered(first, end int, tag string) (lines []string) {
	for id := first; id < end; id++ {
		lines = append(lines, fmt.Sprint(id, "|", tag))
	}
	return lines
}

func TestACompactionCarriesLateDeletesAndMovesTheKeys(t *testing.T) {
	for _, version := range []int{2, 3} {
		r, schema := newRig(t), simple()
		r.layout = lake.Layout{FormatVersion: version, SortBy: []string{"id desc"}}
		r.publish(r.upserts(1, schema, "1|a", "2|a", "3|a"))
		r.publish(r.upserts(2, schema, "2|b", "4|b"))
		c := r.prepared()
		r.publish(r.change(3, schema, event{before: row{colID: "4"}}, event{after: row{colID: "1", colTag: "c"}}))
		require.NoError(t, c.Commit(t.Context(), r.index))
		r.expect(schema, "1|c", "2|b", "3|a")
		assert.Equal(t, table.OpReplace, r.metadata().CurrentSnapshot().Summary.Operation)
		assert.Equal(t, uint64(3), r.current().Checkpoint)
		assert.Zero(t, r.countOpens(func() { r.publish(r.upserts(4, schema, "1|d", "3|d", "4|d")) }))
		r.compactAll()
		assert.Equal(t, []string{"4|d", "3|d", "2|b", "1|d"}, r.scan(lake.ScanOptions{}))
		r.checkFiles()
	}
}

func TestSmallFilesAreMergedBesideALongCompaction(t *testing.T) {
	for _, version := range []int{2, 3} {
		r, schema := newRig(t), simple()
		r.layout = lake.Layout{FormatVersion: version}
		r.publish(r.upserts(1, schema, "1|a", "2|a", "3|a", "4|a"))
		r.publish(r.upserts(2, schema, "2|b"))
		long := r.prepared()
		for i, line := range []string{"1|c", "2|c", "1|d", "5|c"} {
			r.publish(r.upserts(uint64(3+i), schema, line))
		}
		short, err := r.PlanCompaction(t.Context(), r.name, lake.CompactionOptions{Beside: long})
		require.NoError(t, err)
		require.Equal(t, 4, short.Summary().DataFiles)
		require.NoError(t, short.Run(t.Context(), nil))
		require.NoError(t, short.Commit(t.Context(), r.index))
		r.publish(r.upserts(7, schema, "3|e", "5|e"))
		require.NoError(t, long.Commit(t.Context(), r.index))
		r.expect(schema, "1|d", "2|c", "3|e", "4|a", "5|e")
		assert.Zero(t, r.countOpens(func() { r.publish(r.upserts(8, schema, "1|f", "4|f")) }))
		r.expect(schema, "1|f", "2|c", "3|e", "4|f", "5|e")
		r.checkFiles()
	}
}

func TestAnOvertakenCompactionLeavesNothing(t *testing.T) {
	schema := simple()
	for name, overtake := range map[string]func(*rig){
		"reset":   func(r *rig) { r.publish(resetting(r.upserts(3, schema, "1|b"))) },
		"key":     func(r *rig) { r.publish(r.change(3, keyless())) },
		"upgrade": func(r *rig) { r.layout.FormatVersion = 3; r.publish(r.change(3, schema)) },
		"orphan":  func(r *rig) { require.NoError(t, os.Remove(r.compactedFiles()[0])) },
	} {
		r := newRig(t)
		r.publish(r.upserts(1, schema, "1|a"))
		r.publish(r.upserts(2, schema, "1|b"))
		c := r.prepared()
		overtake(r)
		assert.ErrorIs(t, c.Commit(t.Context(), r.index), lake.ErrOutdated, name)
		assert.Empty(t, r.compactedFiles(), name)
		r.expect(schema, "1|b")
	}
}

func TestFilesLevelOffAndRowsAreRewrittenRarely(t *testing.T) {
	t.Parallel()
	const commits, batchRows = 40, 1100
	r, schema, rewritten := newRig(t), simple(), 0
	for i := range commits {
		r.publish(r.upserts(uint64(i+1), schema, numbered(i*batchRows, (i+1)*batchRows, "a")...))
		c, err := r.PlanCompaction(t.Context(), r.name, lake.CompactionOptions{MinFiles: 4})
		if require.NoError(t, err); c != nil {
			require.NoError(t, c.Run(t.Context(), nil))
			require.NoError(t, c.Commit(t.Context(), r.index))
			rewritten += r.metadata().CurrentSnapshot().Summary.Properties.GetInt("added-records", 0)
		}
		require.LessOrEqual(t, len(r.dataFiles()), 6)
	}
	assert.LessOrEqual(t, rewritten, 4*commits*batchRows)
}

func TestFilesEndAtTheTargetSizeAndTheirBoundsHold(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout = lake.Layout{TargetFileSize: "16KiB", SortBy: []string{"id"}}
	long := "0|" + strings.Repeat("z", 5000)
	r.publish(r.upserts(1, schema, slices.Concat(numbered(1, 3000, "b"), []string{long}, numbered(-3000, 0, "a"))...))
	r.compactAll()
	files := r.dataFiles()
	assert.Greater(t, len(files), 2)
	assert.Greater(t, len(files[0].SplitOffsets()), 1)
	for _, file := range files {
		assert.Less(t, file.FileSizeBytes(), int64(32<<10))
	}
	for where, want := range map[string][]string{"id = -2999": {"-2999|a"}, "id = -1": {"-1|a"}, "id = 1": {"1|b"}, "id > 2998": {"2999|b"}, "tag > 'y'": {long}} {
		assert.Equal(t, want, r.scan(lake.ScanOptions{Filter: where}), where)
	}
}

func TestRowsKeepTheirLineageThroughAnUpgradeAndCompactions(t *testing.T) {
	r, schema := newRig(t), simple()
	lineage := func() (lines []string) {
		files, _, loaded := r.outside()
		source := table.New(table.Identifier{"t"}, loaded.Metadata, loaded.Location, func(context.Context) (icebergio.IO, error) { return files, nil }, nil)
		_, batches, err := source.Scan(table.WithSelectedFields("id", iceberg.RowIDColumnName, iceberg.LastUpdatedSequenceNumberColumnName)).ToArrowRecords(t.Context())
		require.NoError(t, err)
		for batch, err := range batches {
			require.NoError(t, err)
			lines = append(lines, linesOf(batch.Columns())...)
		}
		return lines
	}
	r.publish(r.upserts(1, schema, "1|a", "2|a", "3|a"))
	r.publish(r.upserts(2, schema, "1|b"))
	r.layout.FormatVersion = 3
	r.publish(r.upserts(3, schema, "2|c"))
	want := []string{"2|0|3", "1|1|2", "3|4|1"}
	assert.ElementsMatch(t, want, lineage())
	r.compactAll()
	r.layout.PartitionBy = []string{"tag"}
	r.publish(r.change(4, schema))
	r.compactAll()
	assert.ElementsMatch(t, want, lineage())
}

// compactAsAnother leaves what Spark does: a snapshot that says nothing of Weir's, and no other.
func (r *rig) compactAsAnother() {
	r.t.Helper()
	require.NoError(r.t, r.prepared().Commit(r.t.Context(), nil))
	r.meddleSnapshot(table.OpReplace)
	r.expireAllButCurrent()
}

func (r *rig) expireAllButCurrent() {
	metadata, expired := r.metadata(), []int64(nil)
	for _, s := range metadata.Snapshots() {
		if s.SnapshotID != metadata.CurrentSnapshot().SnapshotID {
			expired = append(expired, s.SnapshotID)
		}
	}
	r.meddle(table.NewRemoveSnapshotsUpdate(expired, false))
}

func TestAfterAnotherEnginesRewriteOnlyTheAddedFilesAreRead(t *testing.T) {
	for _, schema := range []*cdc.Schema{simple(), keyless()} {
		r := newRig(t)
		r.layout.PartitionBy = []string{"tag"}
		r.publish(r.upserts(1, schema, "1|a", "2|b", "3|c"))
		r.publish(r.upserts(2, schema, "4|a"))
		r.compactAsAnother()
		require.NoError(t, r.CheckTable(t.Context(), r.name, "p", r.log))
		gone := rows(schema, "1|a", "2|b")
		assert.Equal(t, 1, r.countOpens(func() { r.publish(r.change(3, schema, event{before: gone[0]}, event{before: gone[1]})) }))
		r.expect(schema, "3|c", "4|a")
	}
}

func TestAWriteThatARewriteAndAnExpiryHideIsNoticed(t *testing.T) {
	schema := simple()
	for cause, lines := range map[string][]string{"it has 1, and Weir left 2": {"2|a"}, "and then rewrote its files": {"1|b"}} {
		r := newRig(t)
		r.publish(r.upserts(1, schema, "1|a"))
		old := *r.metadata().CurrentSnapshot()
		r.publish(r.upserts(2, schema, lines...))
		if lines[0] == "1|b" {
			old = r.snapshotOfAnotherTable(schema, "7|x")
		}
		old.SnapshotID, old.ParentSnapshotID, old.SequenceNumber, old.Summary = 77, new(int64(76)), 9, &table.Summary{Operation: table.OpReplace}
		old.TimestampMs = r.metadata().LastUpdatedMillis()
		r.meddle(table.NewAddSnapshotUpdate(&old), table.NewSetSnapshotRefUpdate(table.MainBranch, old.SnapshotID, table.BranchRef, -1, -1, -1))
		r.expireAllButCurrent()
		if lines[0] != "1|b" {
			assert.ErrorContains(t, r.CheckTable(t.Context(), r.name, "p", r.log), cause)
		}
		err := r.publishWith(r.index, r.upserts(3, schema, "1|c"))
		assert.ErrorIs(t, err, lake.ErrDiverged)
		assert.ErrorContains(t, err, cause)
	}
}

func (r *rig) snapshotOfAnotherTable(schema *cdc.Schema, lines ...string) table.Snapshot {
	defer func(name string) { r.name.Name = name }(r.name.Name)
	r.name.Name = "other"
	r.publish(r.upserts(1, schema, lines...))
	return *r.metadata().CurrentSnapshot()
}

func TestAMissingInputFailsACompactionAsDamage(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	r.publish(r.upserts(2, schema, "2|b"))
	c, err := r.PlanCompaction(t.Context(), r.name, lake.CompactionOptions{Everything: true})
	require.NoError(t, err)
	require.NoError(t, os.Remove(store.Path(r.dataFiles()[0].FilePath())))
	assert.ErrorIs(t, c.Run(t.Context(), nil), lake.ErrDamaged)
	assert.ErrorContains(t, c.Commit(t.Context(), r.index), "after it has run")
}
