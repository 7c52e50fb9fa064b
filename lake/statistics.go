package lake

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/snapshot"
)

// Statistics describe one snapshot of a table, from its metadata alone.
type Statistics struct {
	// Rows leaves out DeletedRows, which are still in the data files.
	Rows        int64 `json:"rows"`
	DeletedRows int64 `json:"deleted_rows"`
	DataFiles   int64 `json:"data_files"`
	DeleteFiles int64 `json:"delete_files"`
	Bytes       int64 `json:"bytes"`
	// CommittedAt is when the snapshot was made, by a publication or a compaction.
	CommittedAt time.Time `json:"committed_at,omitzero"`
}

// Statistics returns those of a snapshot, or cdc.ErrUnavailable if it is gone. The rows
// are exact unless another engine has left a delete file that is about several data files.
func (l *Lake) Statistics(ctx context.Context, name cdc.TableName, snapshotID int64) (Statistics, error) {
	_, of, err := l.findSnapshot(ctx, name, snapshotID)
	if err != nil {
		return Statistics{}, err
	}
	s := Statistics{CommittedAt: time.UnixMilli(of.TimestampMs).UTC()}
	live, deleted := map[string]bool{"": true}, map[string]int64{}
	err = snapshot.Files(l.store, of, func(entry iceberg.ManifestEntry) error {
		file := entry.DataFile()
		if s.Bytes += file.FileSizeBytes(); file.ContentType() == iceberg.EntryContentData {
			s.DataFiles, s.Rows, live[file.FilePath()] = s.DataFiles+1, s.Rows+file.Count(), true
			return nil
		}
		s.DeleteFiles++
		deleted[soleTarget(file)] += file.Count()
		return nil
	})
	for target, rows := range deleted {
		if live[target] {
			s.DeletedRows += rows
		}
	}
	s.DeletedRows = min(s.DeletedRows, s.Rows)
	s.Rows -= s.DeletedRows
	return s, err
}

// soleTarget returns the one data file that a delete file is about, or "".
func soleTarget(deletes iceberg.DataFile) string {
	if target := deletes.ReferencedDataFile(); target != nil {
		return *target
	}
	if low := deletes.LowerBoundValues()[idDeletePath]; bytes.Equal(low, deletes.UpperBoundValues()[idDeletePath]) {
		return string(low)
	}
	return ""
}

// Owner returns the pipeline that a table belongs to, or "" if it is not Weir's.
func (l *Lake) Owner(ctx context.Context, name cdc.TableName) (string, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return "", err
	}
	return t.Metadata.Properties()[propertyPipeline], nil
}

// Showing is the last snapshot that a table still has of those up to some checkpoint.
type Showing struct {
	// Snapshot is zero if there is none.
	Snapshot
	// SourceTime is the source's time up to which it has every change.
	SourceTime time.Time
	Current    bool
	// Gap says that the snapshots after it may have expired.
	Gap bool
	// Through is a checkpoint up to which the table is known to have had no other change.
	Through uint64
}

// SnapshotAt finds what a table showed of a log's checkpoints up to one.
func (l *Lake) SnapshotAt(ctx context.Context, name cdc.TableName, log string, checkpoint uint64) (Showing, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil || t.Metadata.CurrentSnapshot() == nil {
		return Showing{}, err
	}
	history := []table.Snapshot{*t.Metadata.CurrentSnapshot()}
	for _, past := range tenures(t.Metadata, snapshotsByID(t.Metadata)) {
		history = append(history, past.Snapshot)
	}
	at := slices.IndexFunc(history, func(s table.Snapshot) bool {
		made := describeSnapshot(t.Metadata, &s)
		return made.Log == log && made.Checkpoint <= checkpoint
	})
	if at < 0 {
		return Showing{Gap: history[len(history)-1].SequenceNumber > 1}, nil
	}
	showing := Showing{Snapshot: describeSnapshot(t.Metadata, &history[at]), Current: at == 0}
	if origin, expired := beforeRewrites(t.Metadata, &history[at]); !expired && origin.Summary != nil {
		showing.SourceTime, _ = time.Parse(time.RFC3339Nano, origin.Summary.Properties[summaryTime])
	}
	if showing.Through = showing.Checkpoint; showing.Current {
		return showing, nil
	}
	next := history[at-1]
	showing.Gap = !follows(&next, showing.ID)
	// A reset or restore passes over the changes before it.
	if summary := summaryOf(&next); !showing.Gap && summary[summaryReset] == "" && summary[summaryRestored] == "" {
		first, _ := strconv.ParseUint(summary[summaryFirst], 10, 64)
		showing.Through = max(first, showing.Through+1) - 1
	}
	return showing, nil
}
