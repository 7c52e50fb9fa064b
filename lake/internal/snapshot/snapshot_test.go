package snapshot

import (
	"fmt"
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake/internal/store"
)

type history struct {
	t        *testing.T
	files    *store.Store
	metadata table.Metadata
}

func newHistory(t *testing.T) *history {
	files := store.New(t.TempDir(), nil)
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int32})
	metadata, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, files.Location("t"), nil)
	require.NoError(t, err)
	return &history{t, files, metadata}
}

func (h *history) file(content iceberg.ManifestEntryContent, name string) []iceberg.DataFile {
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, content, name, iceberg.ParquetFile, nil, nil, nil, 3, 100)
	require.NoError(h.t, err)
	return []iceberg.DataFile{file.LowerBoundValues(map[int][]byte{1: []byte(name)}).Build()}
}

func (h *history) commit(change Change) *table.Snapshot {
	change.Schema = h.metadata.CurrentSchema()
	id, updates, err := Write(h.files, h.metadata, change)
	require.NoError(h.t, err)
	h.metadata, err = table.UpdateTableMetadata(h.metadata, updates, "")
	require.NoError(h.t, err)
	require.Equal(h.t, id, h.metadata.CurrentSnapshot().SnapshotID)
	return h.metadata.CurrentSnapshot()
}

// live returns the sequence number of each file, which decides what a delete applies to.
func (h *history) live(of *table.Snapshot) map[string]int64 {
	found := map[string]int64{}
	require.NoError(h.t, Files(h.files, of, func(entry iceberg.ManifestEntry) error {
		require.NotContains(h.t, found, entry.DataFile().FilePath())
		require.Equal(h.t, entry.DataFile().FilePath(), string(entry.DataFile().LowerBoundValues()[1]))
		found[entry.DataFile().FilePath()] = entry.SequenceNum()
		return nil
	}))
	return found
}

func TestMergingKeepsEveryFileAndItsSequenceNumber(t *testing.T) {
	h, want := newHistory(t), map[string]int64{}
	var last *table.Snapshot
	for sequence := int64(1); sequence <= 3*mergeWidth+2; sequence++ {
		data, deletes := fmt.Sprint("data", sequence), fmt.Sprint("deletes", sequence)
		last = h.commit(Change{Data: h.file(iceberg.EntryContentData, data), Deletes: h.file(iceberg.EntryContentPosDeletes, deletes)})
		want[data], want[deletes] = sequence, sequence
	}
	assert.Equal(t, want, h.live(last))
	manifests, err := last.Manifests(h.files)
	require.NoError(t, err)
	assert.Len(t, manifests, 2*(3+1), "three full ones of each content, and one that is filling up")
	assert.Equal(t, "150", last.Summary.Properties["total-records"])
	assert.Equal(t, "50", last.Summary.Properties["total-delete-files"])
}

func TestOperationsAndReplacement(t *testing.T) {
	h := newHistory(t)
	assert.Empty(t, h.live(nil))
	assert.Equal(t, table.OpAppend, h.commit(Change{Replace: true, Data: h.file(iceberg.EntryContentData, "a")}).Summary.Operation)
	assert.Equal(t, map[string]int64{"a": 1}, h.live(h.commit(Change{})))
	before := h.commit(Change{Deletes: h.file(iceberg.EntryContentPosDeletes, "b")})
	assert.Equal(t, table.OpOverwrite, before.Summary.Operation)

	replaced := h.commit(Change{Replace: true, Data: h.file(iceberg.EntryContentData, "c")})
	assert.Equal(t, table.OpOverwrite, replaced.Summary.Operation)
	assert.Equal(t, "3", replaced.Summary.Properties["total-records"])
	assert.Equal(t, map[string]int64{"c": 4}, h.live(replaced))
	assert.Equal(t, map[string]int64{"a": 1, "b": 3}, h.live(before))
	for of, want := range map[*table.Snapshot]int32{replaced: 2, h.commit(Change{}): 0} {
		manifests, err := of.Manifests(h.files)
		require.NoError(t, err)
		var removed int32
		for _, manifest := range manifests {
			if manifest.SnapshotID() == of.SnapshotID {
				removed += manifest.DeletedDataFiles()
			}
		}
		assert.Equal(t, want, removed, "a removal is recorded once")
	}
}

func TestNoCutManifestPassesForAShorterOne(t *testing.T) {
	h := newHistory(t)
	last := h.commit(Change{Data: h.file(iceberg.EntryContentData, "a")})
	manifests, err := last.Manifests(h.files)
	require.NoError(t, err)
	for _, location := range []string{manifests[0].FilePath(), last.ManifestList} {
		whole, err := h.files.ReadFile(location)
		require.NoError(t, err)
		for size := len(whole) - 1; size >= max(len(whole)-300, 0); size-- {
			require.NoError(t, os.Truncate(store.Path(location), int64(size)))
			err := Files(h.files, last, func(iceberg.ManifestEntry) error { return nil })
			require.ErrorIs(t, err, store.ErrDamaged, "%s at %d of %d bytes", location, size, len(whole))
		}
		require.NoError(t, os.WriteFile(store.Path(location), whole, 0o600))
	}
}

func TestARewriteRemovesSomeFilesAndKeepsTheTotalsRight(t *testing.T) {
	for _, cache := range []*Cache{nil, {}} {
		h := newHistory(t)
		a, b, deletes := h.file(iceberg.EntryContentData, "a"), h.file(iceberg.EntryContentData, "b"), h.file(iceberg.EntryContentPosDeletes, "d")
		h.commit(Change{Data: append(a, b...), Deletes: deletes, Cache: cache})
		last := h.commit(Change{Rewrite: true, Removed: append(a, deletes...), Data: h.file(iceberg.EntryContentData, "c"), Cache: cache})
		assert.Equal(t, map[string]int64{"b": 1, "c": 2}, h.live(last))
		assert.Equal(t, table.OpReplace, last.Summary.Operation)
		assert.Subset(t, last.Summary.Properties, iceberg.Properties{
			"total-records": "6", "total-data-files": "2", "total-delete-files": "0", "total-position-deletes": "0", "total-files-size": "200",
			"deleted-records": "3", "deleted-data-files": "1", "removed-delete-files": "1", "added-records": "3",
		})
		_, _, err := Write(h.files, h.metadata, Change{Schema: h.metadata.CurrentSchema(), Rewrite: true, Removed: a, Cache: cache})
		assert.ErrorIs(t, err, ErrGone)
	}
}
