package snapshot

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/store"
)

// summaryManifests counts a snapshot's manifests, since an Avro file that is cut
// between two blocks reads as a whole one.
const summaryManifests = "weir.manifests"

var errCut = errors.New("its end is missing")

// Files visits the live data and delete files of a snapshot, which may be nil.
func Files(files *store.Store, of *table.Snapshot, visit func(iceberg.ManifestEntry) error) error {
	manifests, err := liveManifests(files, of)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		entries, err := liveEntries(files, manifest)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func liveManifests(files *store.Store, of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if of == nil {
		return nil, nil
	}
	content, err := files.ReadFile(of.ManifestList)
	if err != nil {
		return nil, store.Damaged(of.ManifestList, err)
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err == nil && of.Summary != nil && len(manifests) < of.Summary.Properties.GetInt(summaryManifests, 0) {
		err = errCut
	}
	if err != nil {
		return nil, store.Unreadable(of.ManifestList, err)
	}
	return slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() }), nil
}

func liveEntries(files *store.Store, manifest iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	content, err := files.ReadFile(manifest.FilePath())
	if err != nil {
		return nil, store.Damaged(manifest.FilePath(), err)
	}
	entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(content), true)
	if err == nil && int64(len(content)) < manifest.Length() {
		err = errCut
	}
	if err != nil {
		return nil, store.Unreadable(manifest.FilePath(), err)
	}
	return entries, nil
}
