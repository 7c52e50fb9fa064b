package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
)

// Scale has small tables take the ways of large ones. With a rowsPerStale of 0, stale entries stay.
func (x *Index) Scale(copyRows, rowsPerStale int64) *Index {
	x.copyRows, x.rowsPerStale = copyRows, rowsPerStale
	return x
}

// Indexed is what an index holds of a table.
type Indexed struct {
	// Current says that it is stamped with the table's snapshot.
	Current bool
	// Live has the key, file and position of each entry whose row the table has.
	Live []string
	// Stale counts the other entries in the table's files, and Admitted is what the index says of that.
	Stale, Admitted int64
}

// Inspect reads all of a table's entries.
func (l *Lake) Inspect(ctx context.Context, x *Index, name cdc.TableName) (found Indexed, err error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil || identityOf(t) == nil {
		return Indexed{Current: true}, err
	}
	inventory, err := l.inventory(name, t.Metadata.CurrentSnapshot(), nil)
	if err != nil {
		return found, err
	}
	deleted, err := inventory.deleted(ctx, inventory.holds)
	if err != nil {
		return found, err
	}
	entries, err := x.keys.Table(name)
	if err != nil {
		return found, err
	}
	view, err := x.keys.View(name)
	if err != nil {
		return found, err
	}
	defer view.Close()
	files, err := view.Files()
	if err != nil {
		return found, err
	}
	all := positions{}
	for _, file := range inventory.data {
		all[file.FilePath()] = roaring.Flip(roaring.New(), 0, uint64(file.Count()))
	}
	found.Current, found.Admitted = view.Stamp() == currentStamp(t, identityOf(t)), entries.Stale()
	err = view.Export(keys.SharingOf(identityOf(t)), all, func(entry keys.Entry) error {
		if file, position := files[entry.Row>>32], uint32(entry.Row); deleted.of(file).Contains(position) {
			found.Stale++
		} else {
			found.Live = append(found.Live, fmt.Sprintf("%x %s %d", entry.Key, file, position))
		}
		return nil
	})
	slices.Sort(found.Live)
	return found, err
}

// DescribeMain returns a table's properties, and all else that a reader of main goes by.
func (l *Lake) DescribeMain(ctx context.Context, name cdc.TableName) (map[string]any, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	m := t.Metadata
	described := map[string]any{
		"snapshot": currentID(t), "schema": m.CurrentSchema().String(), "spec": m.DefaultPartitionSpec(), "order": m.DefaultSortOrder(),
		"format": m.Version(), "history": slices.Collect(m.SnapshotLogs()),
	}
	for key, value := range m.Properties() {
		described[key] = value
	}
	tags, err := l.Tags(ctx, name)
	described["tags"] = slices.Sorted(slices.Values(tags))
	return described, err
}

// BranchAsAnother sets a branch as another engine would.
func (l *Lake) BranchAsAnother(ctx context.Context, name cdc.TableName, branch string, snapshot int64) error {
	t, err := l.catalog.Load(ctx, name)
	if err == nil {
		_, err = l.catalog.Commit(ctx, t, []table.Update{setRef(branch, snapshot, table.BranchRef)})
	}
	return err
}

// SpillAt has a small state take the ways of a large one.
func (s *State) SpillAt(bytes int64) { s.spillBytes = bytes }

// AwaitMerges returns once none is under way.
func (s *State) AwaitMerges() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.merges.running) > 0 {
		_ = s.awaitEnd(nil)
	}
}
