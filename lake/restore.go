package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
)

// A restore is a snapshot whose parent is the restored one. So the snapshots between the
// two are off main's ancestry, and every engine sees that what it planned on them is void.
const (
	// propertyRestored is the checkpoint of the table's last restore.
	propertyRestored = "weir.restored-at"
	// summaryRestored is the snapshot that was restored, and summaryAbandoned the one that was current.
	summaryRestored  = "weir.restored-snapshot"
	summaryAbandoned = "weir.abandoned-snapshot"
)

// baseOf returns the table that a step builds on. For a restore that is one which
// is never committed: it shows the restored snapshot, with its count of rows.
func (l *Lake) baseOf(ctx context.Context, t *catalog.Table, s *step) (*catalog.Table, error) {
	if s.restore == 0 {
		return t, nil
	}
	properties := iceberg.Properties{propertyRestored: strconv.FormatUint(s.restoreAt, 10)}
	var updates []table.Update
	switch restored, rows, err := l.restorable(ctx, t, s.restore); {
	case err == nil:
		// Which key the snapshot had is not recorded.
		properties[propertyRows], properties[propertyKey] = strconv.FormatInt(rows, 10), ""
		updates = append(updates, setRef(table.MainBranch, restored.SnapshotID, table.BranchRef))
	case !s.reset() || !errors.Is(err, ErrDiverged):
		return nil, err
	}
	metadata, err := table.UpdateTableMetadata(t.Metadata, append(updates, table.NewSetPropertiesUpdate(properties)), "")
	if err != nil {
		return nil, fmt.Errorf("restoring %s: %w", t.Name, err)
	}
	return &catalog.Table{Name: t.Name, Metadata: metadata, Location: t.Location}, nil
}

func (l *Lake) restorable(ctx context.Context, t *catalog.Table, id int64) (restored *table.Snapshot, rows int64, err error) {
	if restored = t.Metadata.SnapshotByID(id); restored == nil {
		return nil, 0, diverged(fmt.Sprintf("the snapshot %d of %s, which was to be restored, is gone", id, t.Name))
	}
	files, err := l.inventory(t.Name, restored, &l.cache)
	if err == nil {
		rows, err = files.liveRows(ctx)
	}
	if errors.Is(err, ErrDamaged) {
		err = diverged(fmt.Sprintf("the snapshot %d of %s, which was to be restored, is damaged: %v", id, t.Name, err))
	}
	return restored, rows, err
}

// restores reports whether a step builds on the snapshot that it names, which a reset can do without.
func (s *step) restores(base *catalog.Table) bool {
	return s.restore != 0 && currentID(base) == s.restore
}

// restoredType returns the type that a column had in the snapshot which a base shows, if it was there.
func restoredType(base table.Metadata, column cdc.Column) cdc.Type {
	for _, then := range columnsOf(schemaOf(base, base.CurrentSnapshot())) {
		if then.ID == column.ID {
			return then.Type
		}
	}
	return column.Type
}

func (c *commit) recordRestore(summary, properties iceberg.Properties) {
	if c.step.restore != 0 {
		properties[propertyRestored] = c.base.Metadata.Properties()[propertyRestored]
	}
	if c.step.restores(c.base) {
		summary[summaryRestored] = strconv.FormatInt(c.step.restore, 10)
		summary[summaryAbandoned] = strconv.FormatInt(currentID(c.loaded), 10)
	}
}

// forkTags returns the tags that keep a table's history known when it goes back to a snapshot now.
// Ancestry would no longer lead to the abandoned one, nor tell until when the restored one was current.
func forkTags(metadata table.Metadata, restored int64, now time.Time) (updates []table.Update) {
	abandoned := metadata.CurrentSnapshot()
	if abandoned == nil {
		return nil
	}
	for _, past := range tenures(metadata, snapshotsByID(metadata)) {
		if past.SnapshotID == restored && past.tag == "" {
			updates = append(updates, setRef(past.newTag(), restored, table.TagRef))
		}
	}
	for name, ref := range metadata.Refs() {
		// Another writer may have rolled back to a snapshot that had been given one.
		if _, _, own := parseTag(name, ref); own && ref.SnapshotID == abandoned.SnapshotID {
			updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
		}
	}
	last := tenure{Snapshot: *abandoned, until: now, landmark: true}
	return append(updates, setRef(last.newTag(), last.SnapshotID, table.TagRef))
}

// follows reports whether a snapshot became current directly after another.
func follows(next *table.Snapshot, previous int64) bool {
	if abandoned := summaryOf(next)[summaryAbandoned]; abandoned != "" {
		return abandoned == strconv.FormatInt(previous, 10)
	}
	return next.ParentSnapshotID != nil && *next.ParentSnapshotID == previous
}

func summaryOf(s *table.Snapshot) iceberg.Properties {
	if s.Summary == nil {
		return nil
	}
	return s.Summary.Properties
}
