package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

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
		properties[propertyRows] = strconv.FormatInt(rows, 10)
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

// recordRestore notes a restore in its commit. It returns the tags that keep the
// history known: until when the restored snapshot was current, and the abandoned one.
func (c *commit) recordRestore(summary, properties iceberg.Properties) (tagging []table.Update) {
	if c.step.restore == 0 {
		return nil
	}
	properties[propertyRestored] = c.base.Metadata.Properties()[propertyRestored]
	if currentID(c.base) != c.step.restore {
		return nil
	}
	metadata := c.loaded.Metadata
	summary[summaryRestored] = strconv.FormatInt(c.step.restore, 10)
	abandoned := metadata.CurrentSnapshot()
	if abandoned == nil {
		return nil
	}
	summary[summaryAbandoned] = strconv.FormatInt(abandoned.SnapshotID, 10)
	for _, past := range tenures(metadata, snapshotsByID(metadata)) {
		if past.SnapshotID == c.step.restore && past.tag == "" {
			tagging = append(tagging, setRef(past.newTag(), past.SnapshotID, table.TagRef))
		}
	}
	last := tenure{Snapshot: *abandoned, until: time.Now(), landmark: true}
	return append(tagging, setRef(last.newTag(), last.SnapshotID, table.TagRef))
}
