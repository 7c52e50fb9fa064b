package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/snapshot"
)

// Commit makes the new files the table's in one `replace` snapshot, with the deletes
// that were made since the plan, and moves their keys in the index. It must not run while
// the table is published with that index. Without one, publishing finds the keys later.
//
// It ends the compaction. After an error other than ErrOutdated or ErrConflict the
// outcome is unknown, which does not matter: the rows are the same either way.
func (c *Compaction) Commit(ctx context.Context, index *Index) (err error) {
	defer c.Discard()
	if !c.ran {
		return errors.New("a compaction is committed once, after it has run")
	}
	attempts := maxPublishAttempts
	if c.identity.AppendOnly {
		attempts = maxSharedAttempts // Other tasks may be adding rows.
	}
	for range attempts {
		if err = c.commitOnce(ctx, index); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}

// reload returns the table as it is now, if the compaction still applies to it.
func (c *Compaction) reload(ctx context.Context) (*catalog.Table, *inventory, error) {
	outdated := func(why string) error { return fmt.Errorf("%w: %s %s", ErrOutdated, c.base.Name, why) }
	t, err := c.lake.catalog.Load(ctx, c.base.Name)
	if errors.Is(err, ErrNoTable) || err == nil && t.Metadata.TableUUID() != c.base.Metadata.TableUUID() {
		return nil, nil, outdated("was dropped")
	} else if err != nil {
		return nil, nil, err
	}
	was, is := c.base.Metadata.Properties(), t.Metadata.Properties()
	if is[propertyKey] != was[propertyKey] || is[summaryLog] != was[summaryLog] || t.Metadata.Version() != c.base.Metadata.Version() ||
		t.Metadata.PartitionSpecByID(c.base.Metadata.DefaultPartitionSpec()) == nil {
		return nil, nil, outdated("has another key, log, format or spec")
	}
	// The same files may be there with fewer deletes.
	if is[propertyRestored] != was[propertyRestored] {
		return nil, nil, outdated("was restored")
	}
	if err := c.lake.checkTable(ctx, t, was[propertyPipeline], was[summaryLog]); err != nil {
		return nil, nil, err
	}
	files, err := c.lake.inventory(t.Name, t.Metadata.CurrentSnapshot(), &c.lake.cache)
	if err != nil {
		return nil, nil, err
	}
	needed := maps.Clone(c.inputs)
	for i := 0; i < len(c.merged) && !c.hasVectors(); i++ {
		needed[snapshot.Identity(c.merged[i])] = true
	}
	for _, file := range files.deletes {
		delete(needed, snapshot.Identity(file))
	}
	if maps.DeleteFunc(needed, func(location string, _ bool) bool { return files.holds(location) }); len(needed) > 0 {
		return nil, nil, outdated("no longer has all the files that were rewritten")
	}
	return t, files, nil
}

// checkOutput notices that another engine has taken the new files for orphans. Weir's own sweep fences the table instead.
func (c *Compaction) checkOutput() error {
	written := slices.Concat(c.data, c.deletes)
	if len(written) == 0 {
		return nil
	}
	// The oldest goes first.
	file, err := c.lake.store.Open(written[0].FilePath())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the new files of %s were removed as orphans", ErrOutdated, c.base.Name)
	} else if err != nil {
		return err
	}
	return file.Close()
}

func (c *Compaction) commitOnce(ctx context.Context, index *Index) error {
	t, files, err := c.reload(ctx)
	if err != nil {
		return err
	}
	edit := files.edit(t.Metadata)
	defer func() {
		if !c.offered {
			c.lake.removeUnused(edit.added)
		}
	}()
	late, err := c.carryDeletes(ctx, edit)
	if err != nil {
		return err
	}
	change := snapshot.Change{
		Schema: t.Metadata.CurrentSchema(), Rewrite: true, Data: c.data, Deletes: slices.Concat(c.deletes, edit.added), Removed: edit.removed,
		Summary: inheritedSummary(t), Cache: &c.lake.cache.manifests,
	}
	for _, file := range slices.Concat(c.groups...) {
		change.Removed = append(change.Removed, file.DataFile)
	}
	id, updates, err := snapshot.Write(c.lake.store, t.Metadata, change)
	if err == nil {
		err = c.checkOutput()
	}
	if err != nil {
		return err
	}
	_, err = c.lake.catalog.Commit(ctx, t, updates)
	if c.offered = !errors.Is(err, ErrConflict); err != nil {
		return err
	}
	edit.committed()
	if index == nil || c.identity.AppendOnly {
		return nil
	}
	if err := c.moveKeys(index, t, id, late); err != nil {
		slog.WarnContext(ctx, "the key index missed a compaction, and will catch up from the table", "table", t.Name, "cause", err)
	}
	return nil
}

// carryDeletes removes each delete file that names an input, and returns the rows
// of the new files that were deleted from the old ones since the plan.
func (c *Compaction) carryDeletes(ctx context.Context, edit *deleteEdit) (positions, error) {
	merged := map[string]bool{}
	for _, file := range c.merged {
		merged[snapshot.Identity(file)] = true
	}
	for _, file := range edit.deletes {
		if merged[snapshot.Identity(file)] && !c.hasVectors() {
			edit.drop(file)
			continue
		}
		counts, err := edit.counts(ctx, file)
		if err == nil && (merged[snapshot.Identity(file)] || slices.ContainsFunc(slices.Collect(maps.Keys(counts)), func(target string) bool { return c.inputs[target] })) {
			err = edit.dissolve(ctx, file)
		}
		if err != nil {
			return nil, err
		}
	}
	since := positions{}
	for location := range c.inputs {
		since[location] = roaring.AndNot(edit.pending.of(location), c.deleted.of(location))
		delete(edit.pending, location)
		delete(edit.byPath, location)
	}
	late, err := c.moves.follow(since, c.data)
	if err != nil {
		return nil, err
	}
	edit.admit(c.data)
	maps.Copy(edit.pending, late)
	return late, edit.write(ctx)
}

// inheritedSummary says which checkpoint the rows are of, also once the snapshot that published it has expired.
func inheritedSummary(t *catalog.Table) iceberg.Properties {
	properties := t.Metadata.Properties()
	summary := iceberg.Properties{summaryLog: properties[summaryLog], summaryMark: properties[summaryMark], summaryPosition: properties[summaryPosition]}
	if origin, expired := beforeRewrites(t.Metadata, t.Metadata.CurrentSnapshot()); !expired {
		maps.Copy(summary, origin.Summary.Properties)
	}
	ofOneCommit := []string{summaryFirst, summaryAttempt, summaryReset, summaryRestored, summaryAbandoned, summaryDead}
	maps.DeleteFunc(summary, func(key, _ string) bool { return !strings.HasPrefix(key, "weir.") || slices.Contains(ofOneCommit, key) })
	return summary
}

// moveKeys leaves alone an index that does not describe the parent, which has other files to catch up on.
func (c *Compaction) moveKeys(index *Index, parent *catalog.Table, snapshotID int64, dead positions) error {
	entries, err := index.keys.Table(parent.Name)
	stamp := currentStamp(parent, c.identity)
	if err != nil || entries.Stamp() != stamp {
		return err
	}
	indexed, err := entries.Files()
	if err != nil {
		return err
	}
	update, err := entries.NewUpdate(keys.SharingOf(c.identity))
	if err != nil {
		return err
	}
	defer update.Close()
	move := keyindex.Relocation{From: map[uint32]bool{}, To: []keys.Run{c.moves.keys}, Trusted: true}
	for location, id := range indexed {
		if c.inputs[location] {
			move.From[id] = true
		}
	}
	deadIn := make([]*roaring.Bitmap, len(c.data))
	for i, file := range c.data {
		if base := update.AddFile(file.FilePath()); i == 0 {
			move.To[0].Base = base
		}
		deadIn[i] = dead.of(file.FilePath())
	}
	move.Dead = func(row uint64) bool { return deadIn[(row-move.To[0].Base)>>32].Contains(uint32(row)) }
	if err := update.Relocate(move); err != nil {
		return err
	}
	stamp.Snapshot = snapshotID
	return update.Commit(stamp)
}
