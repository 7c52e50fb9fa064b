// Package snapshot writes the manifests of one Iceberg snapshot and reads them back.
//
// iceberg-go's transactions cannot make an empty snapshot and never merge
// delete manifests, so their commits grow dearer with every one before.
package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/store"
)

// The Iceberg formats that are written.
const (
	// FormatVersion is the default, with position deletes.
	FormatVersion = 2
	// VectorVersion has deletion vectors, row lineage and column defaults.
	VectorVersion = 3
)

// ErrGone says that a file to be removed is not in the parent snapshot.
var ErrGone = errors.New("a file to be removed is no longer in the table")

// Change is what a snapshot does to its parent.
type Change struct {
	// Branch, if set, is moved instead of main, and the snapshot follows Parent instead of main's.
	Branch string
	Parent *table.Snapshot
	// Schema is the table's current schema after the commit, with its id.
	Schema *iceberg.Schema
	// Replace removes every file of the parent.
	Replace bool
	// Restore says that the parent is not the snapshot that readers saw last, so this is no mere append.
	Restore bool
	// Removed are data and delete files of the parent to remove.
	Removed []iceberg.DataFile
	// Rewrite says that the table's rows stay the same, which Iceberg calls `replace`.
	Rewrite bool
	Data    []iceberg.DataFile
	Deletes []iceberg.DataFile
	Summary iceberg.Properties
	// Cache may be nil.
	Cache *Cache
}

func versionOf(base table.Metadata) int { return max(base.Version(), FormatVersion) }

// Write stores the manifests of a new snapshot, and returns its id and
// the updates that commit it. base has the format and the partition specs of the new files.
func Write(files *store.Store, base table.Metadata, change Change) (int64, []table.Update, error) {
	w := &manifestWriter{reader: change.Cache.reader(files), base: base, change: change, snapshotID: 1 + rand.Int64N(1<<63-1)} //nolint:gosec // Not a secret.
	branch, parent := change.Branch, change.Parent
	if branch == "" {
		branch, parent = table.MainBranch, base.CurrentSnapshot()
	}
	manifests, err := w.writeAll(parent)
	if err != nil {
		return 0, nil, err
	}
	next := &table.Snapshot{
		SnapshotID:     w.snapshotID,
		SequenceNumber: base.LastSequenceNumber() + 1,
		// A clock that steps back must not reorder history.
		TimestampMs:  max(time.Now().UnixMilli(), base.LastUpdatedMillis()),
		ManifestList: fmt.Sprintf("%s/metadata/snap-%d-1-%s.avro", base.Location(), w.snapshotID, uuid.New()),
		Summary:      summarize(parent, change, w.removed),
		SchemaID:     &change.Schema.ID,
	}
	next.Summary.Properties[summaryManifests] = strconv.Itoa(len(manifests))
	if parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
	}
	list, err := encodeList(base, next, manifests)
	if err != nil {
		return 0, nil, err
	}
	if err := files.WriteFile(next.ManifestList, list); err != nil {
		return 0, nil, err
	}
	if change.Cache != nil {
		if err := w.remember(parent, next, list); err != nil {
			return 0, nil, err
		}
	}
	const unset = -1
	return next.SnapshotID, []table.Update{
		table.NewAddSnapshotUpdate(next),
		table.NewSetSnapshotRefUpdate(branch, next.SnapshotID, table.BranchRef, unset, unset, unset),
	}, nil
}

// encodeList also gives the snapshot its range of row ids, where the format has them.
func encodeList(base table.Metadata, next *table.Snapshot, manifests []iceberg.ManifestFile) ([]byte, error) {
	var list bytes.Buffer
	if versionOf(base) < VectorVersion {
		err := iceberg.WriteManifestList(FormatVersion, &list, next.SnapshotID, next.ParentSnapshotID, &next.SequenceNumber, 0, manifests)
		return list.Bytes(), err
	}
	first := base.NextRowID()
	writer, err := iceberg.NewManifestListWriterV3(&list, next.SnapshotID, next.SequenceNumber, first, next.ParentSnapshotID)
	if err != nil {
		return nil, err
	}
	err = errors.Join(writer.AddManifests(manifests), writer.Close())
	next.FirstRowID, next.AddedRows = &first, new(*writer.NextRowID()-first)
	return list.Bytes(), err
}

// remember parses what was written, so that the cache holds exactly what a reader would inherit.
func (w *manifestWriter) remember(parent, next *table.Snapshot, list []byte) error {
	if parent != nil {
		w.lists.Drop(parent.ManifestList)
	}
	for _, manifest := range w.dissolved {
		w.entries.Drop(cacheKey(manifest))
	}
	manifests, err := w.parseList(next, list)
	for i := 0; i < len(manifests) && err == nil; i++ {
		if content := w.written[manifests[i].FilePath()]; content != nil {
			_, err = w.parseManifest(manifests[i], content)
		}
	}
	return err
}
