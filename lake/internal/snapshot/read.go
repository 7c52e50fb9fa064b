package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/memo"
	"github.com/weir/weir/lake/internal/store"
)

// summaryManifests counts a snapshot's manifests, since an Avro file that is cut
// between two blocks reads as a whole one.
const summaryManifests = "weir.manifests"

var errCut = errors.New("its end is missing")

// About what a parsed manifest list's line, manifest entry and column of an entry take in memory.
const (
	listedBytes = 400
	entryBytes  = 1000
	columnBytes = 300
)

// Cache spares a writer reading back what it wrote. The zero value is empty.
type Cache struct {
	lists   memo.Cache[[]iceberg.ManifestFile]
	entries memo.Cache[[]iceberg.ManifestEntry]
}

// Files visits the live data and delete files of a snapshot, which may be nil.
func Files(files *store.Store, of *table.Snapshot, visit func(iceberg.ManifestEntry) error) error {
	return (*Cache)(nil).Files(files, of, visit)
}

// Files is [Files] through the cache, which may be nil.
func (c *Cache) Files(files *store.Store, of *table.Snapshot, visit func(iceberg.ManifestEntry) error) error {
	r := c.reader(files)
	manifests, err := r.liveManifests(of)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		entries, err := r.liveEntries(manifest)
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

// Identity tells a table's files apart, also the deletion vectors that share a Puffin file.
func Identity(file iceberg.DataFile) string {
	if offset := file.ContentOffset(); offset != nil {
		return fmt.Sprint(file.FilePath(), "#", *offset)
	}
	return file.FilePath()
}

type reader struct {
	files   *store.Store
	lists   *memo.Cache[[]iceberg.ManifestFile]
	entries *memo.Cache[[]iceberg.ManifestEntry]
}

func (c *Cache) reader(files *store.Store) reader {
	if c == nil {
		return reader{files: files}
	}
	return reader{files, &c.lists, &c.entries}
}

func (r reader) liveManifests(of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if of == nil {
		return nil, nil
	}
	if known, found := r.lists.Get(of.ManifestList); found {
		return known, nil
	}
	content, err := r.files.ReadFile(of.ManifestList)
	if err != nil {
		return nil, store.Damaged(of.ManifestList, err)
	}
	return r.parseList(of, content)
}

func (r reader) parseList(of *table.Snapshot, content []byte) ([]iceberg.ManifestFile, error) {
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err == nil && of.Summary != nil && len(manifests) < of.Summary.Properties.GetInt(summaryManifests, 0) {
		err = errCut
	}
	if err != nil {
		return nil, store.Unreadable(of.ManifestList, err)
	}
	manifests = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() })
	r.lists.Put(of.ManifestList, manifests, listedBytes*(1+len(manifests)))
	return manifests, nil
}

// cacheKey holds the first row id, which entries inherit and an upgrade assigns.
func cacheKey(manifest iceberg.ManifestFile) string {
	if first := manifest.FirstRowID(); first != nil {
		return fmt.Sprint(manifest.FilePath(), "#", *first)
	}
	return manifest.FilePath()
}

func (r reader) liveEntries(manifest iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	if known, found := r.entries.Get(cacheKey(manifest)); found {
		return known, nil
	}
	content, err := r.files.ReadFile(manifest.FilePath())
	if err != nil {
		return nil, store.Damaged(manifest.FilePath(), err)
	}
	return r.parseManifest(manifest, content)
}

func (r reader) parseManifest(manifest iceberg.ManifestFile, content []byte) ([]iceberg.ManifestEntry, error) {
	entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(content), true)
	if err == nil && int64(len(content)) < manifest.Length() {
		err = errCut
	}
	if err != nil {
		return nil, store.Unreadable(manifest.FilePath(), err)
	}
	if r.entries != nil && len(entries) > 0 {
		columns := len(entries[0].DataFile().ValueCounts())
		r.entries.Put(cacheKey(manifest), entries, len(entries)*(entryBytes+columns*columnBytes))
	}
	return entries, nil
}
