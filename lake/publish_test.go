package lake_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

// keyless has no key to make a repeated insert harmless.
func keyless() *cdc.Schema { return altered(simple(), func(s *cdc.Schema) { s.Key = nil }) }

// outside returns the table as another engine finds it.
func (r *rig) outside() (*store.Store, *catalog.Catalog, *catalog.Table) {
	r.t.Helper()
	files := store.New(r.warehouse, nil)
	tables, err := catalog.Open(r.t.Context(), files, false)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, tables.Close()) })
	loaded, err := tables.Load(r.t.Context(), r.name)
	require.NoError(r.t, err)
	return files, tables, loaded
}

func (r *rig) metadata() table.Metadata {
	r.t.Helper()
	_, _, loaded := r.outside()
	return loaded.Metadata
}

func (r *rig) meddle(updates ...table.Update) {
	r.t.Helper()
	_, tables, loaded := r.outside()
	_, err := tables.Commit(r.t.Context(), loaded, updates)
	require.NoError(r.t, err)
}

// meddleSnapshot commits another engine's snapshot with the same files.
func (r *rig) meddleSnapshot(operation table.Operation) {
	r.t.Helper()
	next := *r.metadata().CurrentSnapshot()
	next.ParentSnapshotID, next.Summary = new(next.SnapshotID), &table.Summary{Operation: operation}
	next.SnapshotID, next.SequenceNumber = next.SnapshotID/2, next.SequenceNumber+1
	r.meddle(table.NewAddSnapshotUpdate(&next), table.NewSetSnapshotRefUpdate(table.MainBranch, next.SnapshotID, table.BranchRef, -1, -1, -1))
}

func (r *rig) dataFiles() (data []iceberg.DataFile) {
	r.t.Helper()
	files, _, loaded := r.outside()
	require.NoError(r.t, snapshot.Files(files, loaded.Metadata.CurrentSnapshot(), func(entry iceberg.ManifestEntry) error {
		if entry.DataFile().ContentType() == iceberg.EntryContentData {
			data = append(data, entry.DataFile())
		}
		return nil
	}))
	return data
}

// countOpens counts the table's data files that are opened, as a rebuild of the index does.
func (r *rig) countOpens(during func()) (opens int) {
	r.intercept(func(operation, target string, do func() error) error {
		if operation == "open" && strings.Contains(target, "/data/") {
			opens++
		}
		return do()
	})
	defer r.intercept(nil)
	during()
	return opens
}

func TestAStaleWriterRepublishesNothing(t *testing.T) {
	r, schema := newRig(t), keyless()
	first, second, third := r.upserts(1, schema, "1|a"), r.upserts(2, schema, "2|b"), r.upserts(3, schema, "3|c")
	r.publish(first, second)
	r.publish(third)
	before := r.current()
	for _, stale := range [][]lake.Change{{second}, {third}, {first, second}} {
		require.NoError(t, r.publishWith(newIndex(t), stale...))
		r.expect(schema, "1|a", "2|b", "3|c")
	}
	assert.Equal(t, before, r.current())
}

func TestAWriterThatPausedBeforeItsCommitChangesNothing(t *testing.T) {
	for created := range 2 {
		r, schema := newRig(t), keyless()
		changes := []lake.Change{r.upserts(1, schema, "1|a"), r.upserts(2, schema, "2|b"), r.upserts(3, schema, "3|c")}
		if created == 1 {
			r.publish(changes[0])
		}
		r.intercept(func(operation, _ string, do func() error) error {
			if operation == "catalog-commit" {
				r.intercept(nil)
				require.NoError(t, r.publishWith(newIndex(t), changes...))
			}
			return do()
		})
		r.publish(changes[:2]...)
		r.expect(schema, "1|a", "2|b", "3|c")
		assert.Len(t, r.metadata().Snapshots(), created+1)
	}
}

func TestRacingWritersLeaveEachChangeOnce(t *testing.T) {
	r, schema := newRig(t), keyless()
	var changes []lake.Change
	var want []string
	for i := range uint64(4) {
		want = append(want, fmt.Sprint(i, "|a"))
		changes = append(changes, r.upserts(i+1, schema, want[i]))
	}
	var writers sync.WaitGroup
	for range 3 {
		index := newIndex(t)
		writers.Go(func() {
			for i := range changes {
				assert.NoError(t, r.publishWith(index, changes[i]))
			}
		})
	}
	writers.Wait()
	r.expect(schema, want...)
}

func TestEachOperationMayFail(t *testing.T) {
	for name, schema := range map[string]*cdc.Schema{"keyless": keyless(), "soft": simple(cdc.DeletedColumn)} {
		for _, tookEffect := range []bool{false, true} {
			t.Run(fmt.Sprint(name, tookEffect), func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				for operation, failed := int64(0), true; failed; operation++ {
					r.name.Name = fmt.Sprint("t", operation)
					r.publish(r.upserts(1, schema, "1|a", "2|b"))
					require.NoError(t, r.index.Forget(r.name))
					change, want := r.change(2, schema, event{rows(schema, "1|a")[0], rows(schema, "1|c")[0]}), []string{"1|c", "2|b"}
					if name == "soft" {
						change, want = resetting(r.upserts(2, schema, "1|c|false")), []string{"1|c|false", "2|b|true"}
					}
					failed = r.failing(operation, tookEffect, func() error { return r.publishWith(r.index, change) })
					r.publish(change)
					r.expect(schema, want...)
					require.Len(t, r.metadata().Snapshots(), 2)
				}
			})
		}
	}
}

func TestALostReplyCostsNoRebuild(t *testing.T) {
	r, schema := newRig(t), simple(cdc.ShardColumn)
	r.publish(r.upserts(1, schema, "1|a|x", "2|b|x"), r.upserts(2, schema, "1|a|y"))
	lost := resetting(r.upserts(3, schema, "1|c|x"), "x")
	r.intercept(func(operation, _ string, do func() error) error {
		if err := do(); err != nil || operation != "catalog-commit" {
			return err
		}
		return errInjected
	})
	require.ErrorIs(t, r.publishWith(r.index, lost), errInjected)
	assert.Zero(t, r.countOpens(func() { r.publish(lost, r.upserts(4, schema, "1|d|x")) }))
	require.NoError(t, r.index.Forget(r.name))
	assert.NotZero(t, r.countOpens(func() { r.publish(r.upserts(5, schema, "1|e|y")) }))
	r.expect(schema, "1|d|x", "1|e|y")
}

func TestOnlyAnotherKeyEndsASnapshot(t *testing.T) {
	r, narrow := newRig(t), simple()
	wide := altered(narrow, func(s *cdc.Schema) {
		s.Columns = []cdc.Column{column(colID, "number", cdc.Long), column(colMore, "tag", cdc.Int)}
	})
	late := r.upserts(2, narrow, "-5|b")
	late.Schema = wide
	r.publish(r.upserts(1, narrow, "1|a", "2|a"), late, r.upserts(3, wide, "2|9"))
	r.expect(wide, "-5|-", "1|-", "2|9")
	assert.Len(t, r.metadata().Snapshots(), 1)
	assert.Equal(t, []string{"-5|-"}, r.scan(lake.ScanOptions{Filter: "number < 0 AND tag IS NULL"}))
	for _, file := range r.dataFiles() {
		assert.Len(t, file.LowerBoundValues()[colID], 8)
		assert.NotContains(t, file.ValueCounts(), colTag)
	}

	rekeyed := altered(wide, func(s *cdc.Schema) { s.Key = []int{colMore, colID} })
	r.publish(r.upserts(4, wide, "1|1"), r.upserts(5, rekeyed, "1|2", "2|9"))
	r.expect(rekeyed, "-5|-", "1|1", "1|2", "2|9")
	assert.Len(t, r.metadata().Snapshots(), 3)
}

func TestAnAppendOnlyTableNeedsNoKeys(t *testing.T) {
	r, schema := newRig(t), altered(keyless(), func(s *cdc.Schema) { s.AppendOnly = true })
	first := r.upserts(1, schema, "1|a", "1|a")
	assert.Zero(t, first.Segments[0].Keys)
	r.publish(first)
	more := altered(schema, func(s *cdc.Schema) { s.Columns = append(s.Columns, column(colMore, "more", cdc.Int)) })
	assert.Zero(t, r.countOpens(func() {
		require.NoError(t, r.publishWith(newIndex(t), r.upserts(2, schema, "1|a"), r.upserts(3, more, "1|a|3")))
	}))
	r.expect(more, "1|a|-", "1|a|-", "1|a|-", "1|a|3")
	assert.Len(t, r.metadata().Snapshots(), 2)

	_, err := r.Stage(r.batch(schema, event{before: row{colID: "1"}}), lake.Staging{Path: "x"})
	assert.ErrorContains(t, err, "append-only")
}

func TestWhatATableCannotTake(t *testing.T) {
	schema := keyless()
	overwrite := func(r *rig, file lake.File) {
		require.NoError(r.t, os.WriteFile(filepath.Join(r.warehouse, file.Path), []byte("WEIRKEY\x01 and no more"), 0o600))
	}
	set := func(name, value string) func(*rig, *lake.Change) {
		return func(r *rig, _ *lake.Change) { r.meddle(table.NewSetPropertiesUpdate(iceberg.Properties{name: value})) }
	}
	for cause, c := range map[string]struct {
		spoil func(*rig, *lake.Change)
		want  error
	}{
		"was not created by Weir":   {set("weir.pipeline", ""), lake.ErrRefused},
		"belongs to the pipeline q": {set("weir.pipeline", "q"), lake.ErrRefused},
		"a later release":           {set("weir.format", "2"), lake.ErrRefused},
		"another writer changed":    {func(r *rig, _ *lake.Change) { r.meddleSnapshot(table.OpOverwrite) }, lake.ErrDiverged},
		"was dropped":               {func(r *rig, _ *lake.Change) { r.name.Name = "gone" }, lake.ErrDiverged},
		"a file of keys":            {func(r *rig, c *lake.Change) { overwrite(r, c.Segments[0].Keys) }, lake.ErrDiverged},
		"its digest":                {func(r *rig, c *lake.Change) { overwrite(r, c.Segments[0].After) }, lake.ErrDamaged},
		"its key has none":          {func(_ *rig, c *lake.Change) { c.ResetShards = []string{"x"} }, lake.ErrRefused},
		"does not hold":             {func(r *rig, c *lake.Change) { *c = r.change(2, schema, event{before: row{colID: "9"}}) }, lake.ErrDiverged},
	} {
		r := newRig(t)
		r.publish(r.upserts(1, schema, "1|a"))
		change := r.upserts(2, schema, "2|b")
		c.spoil(r, &change)
		err := r.publishWith(r.index, change)
		assert.ErrorIs(t, err, c.want, cause)
		assert.ErrorContains(t, err, cause)
		if c.want != lake.ErrRefused { //nolint:errorlint // The case's own value.
			r.publish(change, resetting(r.upserts(3, schema, "3|c")))
			r.expect(schema, "3|c")
		}
	}
}

func TestAPartialTableLetsAnUnknownRowGo(t *testing.T) {
	r, schema := newRig(t), altered(keyless(), func(s *cdc.Schema) { s.Partial = true })
	r.publish(r.change(1, schema, event{row{colID: "1"}, row{colID: "2"}}))
	r.expect(schema, "2|-")
}
