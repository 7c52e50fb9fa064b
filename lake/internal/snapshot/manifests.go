package snapshot

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/layout"
)

// Manifests of like size merge sixteen at a time, so that a snapshot lists few of
// them and an entry is rewritten rarely. The largest stay as they are. One of fewer than
// sixteen files joins the next that is written, since opening it costs a reader as much as a data file.
const (
	mergeWidthBits = 4
	mergeWidth     = 1 << mergeWidthBits
	mergeTiers     = 3
	maxEntries     = 1 << (mergeWidthBits * mergeTiers)
)

// class is what the files of one manifest have in common.
type class struct {
	content iceberg.ManifestContent
	spec    int32
}

func classOf(file iceberg.DataFile) class {
	if file.ContentType() == iceberg.EntryContentData {
		return class{iceberg.ManifestContentData, file.SpecID()}
	}
	return class{iceberg.ManifestContentDeletes, file.SpecID()}
}

type record struct {
	entry iceberg.ManifestEntry
	as    func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error
}

type manifestWriter struct {
	reader
	base       table.Metadata
	change     Change
	snapshotID int64

	// classes holds the keys of records, in a stable order.
	classes []class
	records map[class][]record
	// dissolved are the parent's manifests that the snapshot does not list.
	dissolved []iceberg.ManifestFile
	removed   []iceberg.DataFile
	written   map[string][]byte
}

// writeAll returns the manifests of the new snapshot, newest first.
func (w *manifestWriter) writeAll(parent *table.Snapshot) ([]iceberg.ManifestFile, error) {
	w.records, w.written = map[class][]record{}, map[string][]byte{}
	for _, file := range slices.Concat(w.change.Data, w.change.Deletes) {
		w.record(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.snapshotID, nil, nil, file), (*iceberg.ManifestWriter).Add)
	}
	inherited, err := w.liveManifests(parent)
	if err != nil {
		return nil, err
	}
	if inherited, err = w.remove(inherited); err != nil {
		return nil, err
	}
	if inherited, err = w.merge(inherited); err != nil {
		return nil, err
	}
	var manifests []iceberg.ManifestFile
	for _, c := range w.classes {
		for records := range slices.Chunk(w.records[c], maxEntries) {
			manifest, err := w.write(c, records)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
	}
	return append(manifests, inherited...), nil
}

func (w *manifestWriter) record(entry iceberg.ManifestEntry, as func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error) {
	c := classOf(entry.DataFile())
	if w.records[c] == nil {
		w.classes = append(w.classes, c)
	}
	w.records[c] = append(w.records[c], record{entry, as})
}

// remove records each removal, which expiry and changelog scans rely on, and returns the manifests without any.
func (w *manifestWriter) remove(manifests []iceberg.ManifestFile) (kept []iceberg.ManifestFile, err error) {
	doomed, affected := map[string]bool{}, map[class]bool{}
	for _, file := range w.change.Removed {
		doomed[Identity(file)], affected[classOf(file)] = true, true
	}
	goes := func(entry iceberg.ManifestEntry) bool { return w.change.Replace || doomed[Identity(entry.DataFile())] }
	for _, manifest := range manifests {
		var entries []iceberg.ManifestEntry
		if w.change.Replace || affected[class{manifest.ManifestContent(), manifest.PartitionSpecID()}] {
			if entries, err = w.liveEntries(manifest); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(entries, goes) {
			kept = append(kept, manifest)
			continue
		}
		w.dissolved = append(w.dissolved, manifest)
		for _, entry := range entries {
			if goes(entry) {
				w.removed = append(w.removed, entry.DataFile())
				w.record(entry, (*iceberg.ManifestWriter).Delete)
			} else {
				w.record(entry, (*iceberg.ManifestWriter).Existing)
			}
		}
	}
	if !w.change.Replace && len(w.removed) != len(doomed) {
		return nil, ErrGone
	}
	return kept, nil
}

func (w *manifestWriter) merge(manifests []iceberg.ManifestFile) (kept []iceberg.ManifestFile, err error) {
	type peers struct {
		class
		tier int
	}
	peersOf := func(m iceberg.ManifestFile) peers {
		files := uint32(m.AddedDataFiles() + m.ExistingDataFiles())
		return peers{class{m.ManifestContent(), m.PartitionSpecID()}, (bits.Len32(files) - 1) / mergeWidthBits}
	}
	counts := map[peers]int{}
	for _, manifest := range manifests {
		counts[peersOf(manifest)]++
	}
	busy := map[string]bool{}
	for _, file := range slices.Concat(w.change.Deletes, w.change.Removed) {
		busy[layout.PartitionOf(file)] = true
	}
	// Iceberg Java cannot retry a rewrite whose partition's delete files have moved to another manifest.
	quiet := func(entry iceberg.ManifestEntry) bool {
		return classOf(entry.DataFile()).content == iceberg.ManifestContentDeletes && !busy[layout.PartitionOf(entry.DataFile())]
	}
	for _, manifest := range manifests {
		p := peersOf(manifest)
		due, joins := counts[p] >= mergeWidth && p.tier < mergeTiers, p.tier == 0 && len(w.records[p.class]) > 0
		var entries []iceberg.ManifestEntry
		if due || joins {
			if entries, err = w.liveEntries(manifest); err != nil {
				return nil, err
			}
		}
		if !due && (!joins || slices.ContainsFunc(entries, quiet)) {
			kept = append(kept, manifest)
			continue
		}
		w.dissolved = append(w.dissolved, manifest)
		for _, entry := range entries {
			w.record(entry, (*iceberg.ManifestWriter).Existing)
		}
	}
	return kept, nil
}

func (w *manifestWriter) write(c class, records []record) (iceberg.ManifestFile, error) {
	spec := w.base.PartitionSpecByID(int(c.spec))
	if spec == nil {
		return nil, fmt.Errorf("the table has no partition spec %d", c.spec)
	}
	var encoded bytes.Buffer
	manifest, err := iceberg.NewManifestWriter(versionOf(w.base), &encoded, *spec, w.change.Schema, w.snapshotID, iceberg.WithManifestWriterContent(c.content))
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if err := r.as(manifest, r.entry); err != nil {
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
	w.written[location] = encoded.Bytes()
	return manifest.ToManifestFile(location, int64(encoded.Len()), iceberg.WithManifestFileContent(c.content))
}
