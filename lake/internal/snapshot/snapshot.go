// Package snapshot writes the manifests of one Iceberg v2 snapshot and reads them back.
//
// iceberg-go's transactions cannot make an empty snapshot and never merge
// delete manifests, so their commits grow dearer with every one before.
package snapshot

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/store"
)

// FormatVersion is the Iceberg format that is written.
const FormatVersion = 2

// Change is what a snapshot does to its parent.
type Change struct {
	// Schema is the table's current schema after the commit, with its id.
	Schema *iceberg.Schema
	// Replace removes every file of the parent.
	Replace bool
	Data    []iceberg.DataFile
	Deletes []iceberg.DataFile
	Summary iceberg.Properties
}

// Write stores the manifests of a new snapshot of main, and returns its id and
// the updates that commit it.
func Write(files *store.Store, base table.Metadata, change Change) (int64, []table.Update, error) {
	w := &manifestWriter{files: files, base: base, schema: change.Schema, snapshotID: 1 + rand.Int64N(1<<63-1)} //nolint:gosec // Not a secret.
	parent := base.CurrentSnapshot()
	manifests, err := w.writeAll(parent, change)
	if err != nil {
		return 0, nil, err
	}
	next := &table.Snapshot{
		SnapshotID:     w.snapshotID,
		SequenceNumber: base.LastSequenceNumber() + 1,
		// A clock that steps back must not reorder history.
		TimestampMs:  max(time.Now().UnixMilli(), base.LastUpdatedMillis()),
		ManifestList: fmt.Sprintf("%s/metadata/snap-%d-%s.avro", base.Location(), w.snapshotID, uuid.New()),
		Summary:      summarize(parent, change),
		SchemaID:     &change.Schema.ID,
	}
	next.Summary.Properties[summaryManifests] = strconv.Itoa(len(manifests))
	if parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
	}
	var list bytes.Buffer
	if err := iceberg.WriteManifestList(FormatVersion, &list, next.SnapshotID, next.ParentSnapshotID, &next.SequenceNumber, 0, manifests); err != nil {
		return 0, nil, err
	}
	if err := files.WriteFile(next.ManifestList, list.Bytes()); err != nil {
		return 0, nil, err
	}
	const unset = -1
	return next.SnapshotID, []table.Update{
		table.NewAddSnapshotUpdate(next),
		table.NewSetSnapshotRefUpdate(table.MainBranch, next.SnapshotID, table.BranchRef, unset, unset, unset),
	}, nil
}

func summarize(parent *table.Snapshot, change Change) *table.Summary {
	summary := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{}}
	// Iceberg Java's compaction looks for new deletes only in snapshots that are not appends.
	if len(change.Deletes) > 0 || change.Replace && parent != nil {
		summary.Operation = table.OpOverwrite
	}
	maps.Copy(summary.Properties, change.Summary)
	dataRows, dataBytes := measure(change.Data)
	deleteRows, deleteBytes := measure(change.Deletes)
	for name, added := range map[string]int64{
		"data-files": int64(len(change.Data)), "delete-files": int64(len(change.Deletes)), "files-size": dataBytes + deleteBytes,
		"records": dataRows, "position-deletes": deleteRows, "equality-deletes": 0,
	} {
		if added > 0 {
			summary.Properties["added-"+name] = strconv.FormatInt(added, 10)
		}
		before := "0"
		if parent != nil && parent.Summary != nil && !change.Replace {
			before = parent.Summary.Properties["total-"+name]
		}
		// A total that the parent lacks stays unknown.
		if total, err := strconv.ParseInt(before, 10, 64); err == nil {
			summary.Properties["total-"+name] = strconv.FormatInt(total+added, 10)
		}
	}
	return summary
}

func measure(files []iceberg.DataFile) (rows, size int64) {
	for _, file := range files {
		rows, size = rows+file.Count(), size+file.FileSizeBytes()
	}
	return rows, size
}
