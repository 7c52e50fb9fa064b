package snapshot

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/store"
)

// Manifests of like size merge sixteen at a time, so that a snapshot lists few of
// them and an entry is rewritten three times at most.
const (
	mergeWidthBits = 4
	mergeWidth     = 1 << mergeWidthBits
	mergeTiers     = 3
)

type manifestWriter struct {
	files      *store.Store
	base       table.Metadata
	schema     *iceberg.Schema
	snapshotID int64
}

// writeAll returns the manifests of the new snapshot, newest first.
func (w *manifestWriter) writeAll(parent *table.Snapshot, change Change) ([]iceberg.ManifestFile, error) {
	var manifests []iceberg.ManifestFile
	for content, added := range [][]iceberg.DataFile{iceberg.ManifestContentData: change.Data, iceberg.ManifestContentDeletes: change.Deletes} {
		if len(added) == 0 {
			continue
		}
		entries := make([]iceberg.ManifestEntry, len(added))
		for i, file := range added {
			entries[i] = iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.snapshotID, nil, nil, file)
		}
		manifest, err := w.write(iceberg.ManifestContent(content), 0, entries, (*iceberg.ManifestWriter).Add)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	inherited, err := liveManifests(w.files, parent)
	if err != nil {
		return nil, err
	}
	carry := w.merge
	if change.Replace {
		carry = w.remove
	}
	inherited, err = carry(inherited)
	return append(manifests, inherited...), err
}

// remove records the removal of every file, which expiry and changelog scans rely on.
func (w *manifestWriter) remove(manifests []iceberg.ManifestFile) (removed []iceberg.ManifestFile, err error) {
	removed = make([]iceberg.ManifestFile, len(manifests))
	for i := range manifests {
		if removed[i], err = w.rewrite(manifests[i:i+1], (*iceberg.ManifestWriter).Delete); err != nil {
			return nil, err
		}
	}
	return removed, nil
}

func (w *manifestWriter) merge(manifests []iceberg.ManifestFile) ([]iceberg.ManifestFile, error) {
	type class struct {
		content iceberg.ManifestContent
		spec    int32
		tier    int
	}
	var kept []iceberg.ManifestFile
	var classes []class
	members := map[class][]iceberg.ManifestFile{}
	for _, manifest := range manifests {
		files := uint32(manifest.AddedDataFiles() + manifest.ExistingDataFiles())
		c := class{manifest.ManifestContent(), manifest.PartitionSpecID(), (bits.Len32(files) - 1) / mergeWidthBits}
		if members[c] == nil {
			classes = append(classes, c)
		}
		members[c] = append(members[c], manifest)
	}
	for _, c := range classes {
		if len(members[c]) < mergeWidth || c.tier >= mergeTiers {
			kept = append(kept, members[c]...)
			continue
		}
		merged, err := w.rewrite(members[c], (*iceberg.ManifestWriter).Existing)
		if err != nil {
			return nil, err
		}
		kept = append(kept, merged)
	}
	return kept, nil
}

type recordFunc func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error

func (w *manifestWriter) rewrite(manifests []iceberg.ManifestFile, record recordFunc) (iceberg.ManifestFile, error) {
	var entries []iceberg.ManifestEntry
	for _, manifest := range manifests {
		live, err := liveEntries(w.files, manifest)
		if err != nil {
			return nil, err
		}
		entries = append(entries, live...)
	}
	return w.write(manifests[0].ManifestContent(), int(manifests[0].PartitionSpecID()), entries, record)
}

func (w *manifestWriter) write(content iceberg.ManifestContent, specID int, entries []iceberg.ManifestEntry, record recordFunc) (iceberg.ManifestFile, error) {
	spec := w.base.PartitionSpecByID(specID)
	if spec == nil {
		return nil, fmt.Errorf("the table has no partition spec %d", specID)
	}
	var encoded bytes.Buffer
	manifest, err := iceberg.NewManifestWriter(FormatVersion, &encoded, *spec, w.schema, w.snapshotID, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if err := record(manifest, entry); err != nil {
			return nil, err
		}
	}
	if err := manifest.Close(); err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/metadata/%s-m0.avro", w.base.Location(), uuid.New())
	if err := w.files.WriteFile(location, encoded.Bytes()); err != nil {
		return nil, err
	}
	return manifest.ToManifestFile(location, int64(encoded.Len()), iceberg.WithManifestFileContent(content))
}
