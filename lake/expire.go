package lake

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
)

const (
	// propertyCollect is Iceberg's switch for tables whose files are shared with others.
	propertyCollect = "gc.enabled"
	// removers overlaps the round trips to an object store.
	removers = 8
)

// Removed counts deleted files. Bytes leaves out those whose size is not at hand, which are small.
type Removed struct{ Files, Bytes int64 }

// Plus returns the sum of two counts.
func (r Removed) Plus(more Removed) Removed {
	return Removed{r.Files + more.Files, r.Bytes + more.Bytes}
}

// Expiry is the committed removal of some snapshots, whose files are still there. The zero value is of none.
type Expiry struct {
	lake    *Lake
	after   table.Metadata
	expired []table.Snapshot
}

// Snapshots returns how many were removed.
func (e Expiry) Snapshots() int { return len(e.expired) }

// Expire removes the snapshots of a pipeline's table that a retention does not keep. decide is
// called after the table is loaded, so what it finds out holds for the version that is changed.
//
// A table that another writer has changed is left alone: its history is the evidence, and the way back.
func (l *Lake) Expire(ctx context.Context, name cdc.TableName, pipeline string, decide func() (Retention, error)) (Expiry, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil || !collects(t) || !ownedAndIntact(t, pipeline) {
		return Expiry{}, err
	}
	retention, err := decide()
	if err != nil {
		return Expiry{}, err
	}
	expired, updates := retention.plan(t.Metadata)
	if len(expired) == 0 {
		return Expiry{}, nil
	}
	next, err := l.catalog.Commit(ctx, t, updates)
	if err != nil {
		return Expiry{}, err
	}
	if l.catalog.ChoosesLocations() {
		// A REST catalog takes the commit even if the table has gained a branch, whose files must stay.
		if next, err = l.catalog.Load(ctx, name); err != nil {
			return Expiry{}, err
		} else if next.Metadata.TableUUID() != t.Metadata.TableUUID() {
			return Expiry{}, ErrConflict
		}
	}
	return Expiry{l, next.Metadata, expired}, nil
}

// Expirable reports whether Expire would remove any snapshot under a retention.
func (l *Lake) Expirable(ctx context.Context, name cdc.TableName, pipeline string, retention Retention) (bool, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil || !collects(t) || !ownedAndIntact(t, pipeline) {
		return false, err
	}
	expired, _ := retention.plan(t.Metadata)
	return len(expired) > 0, nil
}

func collects(t *catalog.Table) bool { return t.Metadata.Properties().GetBool(propertyCollect, true) }

func ownedAndIntact(t *catalog.Table, pipeline string) bool {
	log := t.Metadata.Properties()[summaryLog]
	return t.Metadata.CurrentSnapshot() != nil && checkOwner(t, pipeline) == nil && checkHistory(t, log, markOf(t, log)) == nil
}

// Purge deletes the files in the table's folder that only the expired snapshots reached.
// No later commit can reach them, so it is safe however late it runs. What it leaves
// after an error are orphans.
func (e Expiry) Purge(ctx context.Context) (Removed, error) {
	if len(e.expired) == 0 {
		return Removed{}, nil
	}
	garbage, err := snapshot.Unreachable(ctx, e.lake.store, e.expired, e.after.Snapshots())
	if err != nil {
		return Removed{}, err
	}
	return e.lake.removeAll(ctx, slices.DeleteFunc(garbage, func(file snapshot.Suspect) bool { return !within(e.after.Location(), file.Location) }))
}

// within reports whether a location is below a folder, however the two spell their scheme.
func within(folder, location string) bool {
	bare := func(location string) string {
		if scheme, rest, found := strings.Cut(location, ":/"); found && !strings.Contains(scheme, "/") {
			location = rest
		}
		return strings.Trim(location, "/")
	}
	return strings.HasPrefix(bare(location), bare(folder)+"/") && !strings.Contains(location, "/../")
}

func (l *Lake) removeAll(ctx context.Context, garbage []snapshot.Suspect) (Removed, error) {
	var files, bytes atomic.Int64
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(removers)
	for _, file := range garbage {
		group.Go(func() error {
			err := going.Err()
			if err == nil {
				err = l.store.Remove(file.Location)
			}
			if err == nil {
				files.Add(1)
				bytes.Add(file.Size)
			}
			return err
		})
	}
	err := group.Wait()
	return Removed{files.Load(), bytes.Load()}, err
}

// RemoveAll deletes files that nothing needs.
func (l *Lake) RemoveAll(ctx context.Context, files []File) (Removed, error) {
	garbage := make([]snapshot.Suspect, len(files))
	for i, file := range files {
		location, err := l.locate(file)
		if err != nil {
			return Removed{}, err
		}
		garbage[i] = snapshot.Suspect{Location: location, Size: file.Size}
	}
	return l.removeAll(ctx, garbage)
}
