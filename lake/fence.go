package lake

import (
	"context"
	"errors"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
)

// propertySwept is when a sweep last found orphans.
const propertySwept = "weir.swept-at"

// WhileOwner returns a context under which each commit calls confirm, after it has loaded the version that it is
// conditional on. confirm fails once another owner has begun. So however long the caller sleeps, and
// wherever, it cannot commit to a table that its successor has changed.
func WhileOwner(ctx context.Context, confirm func() error) context.Context {
	return catalog.WithGuard(ctx, confirm)
}

// fence returns a version of a table with the same rows, after which no commit that was prepared
// by now can succeed. A writer that slept for long would otherwise commit files that were removed as orphans.
//
// The error is ErrDiverged if that would add to the history of a table that another writer has changed.
func (l *Lake) fence(ctx context.Context, t *catalog.Table) (_ *catalog.Table, err error) {
	// A commit to the held branch gets in the way, and is no fence itself.
	for range maxPublishAttempts {
		if t, err = l.fenceOnce(ctx, t); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return t, err
}

func (l *Lake) fenceOnce(ctx context.Context, t *catalog.Table) (*catalog.Table, error) {
	updates := []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{propertySwept: time.Now().UTC().Format(time.RFC3339)})}
	if l.catalog.ChoosesLocations() {
		// A REST catalog tells versions apart by their refs.
		if err := l.checkRows(ctx, t, t.Metadata.Properties()[summaryLog]); err != nil {
			return nil, err
		}
		_, empty, err := snapshot.Write(l.store, t.Metadata, snapshot.Change{Schema: t.Metadata.CurrentSchema(), Rewrite: true, Summary: inheritedSummary(t), Cache: &l.cache.manifests})
		if err != nil {
			return nil, err
		}
		updates = append(updates, empty...)
	}
	_, conflict := l.catalog.Commit(ctx, t, updates)
	if conflict != nil && !errors.Is(conflict, ErrConflict) {
		return nil, conflict
	}
	now, err := l.catalog.Load(ctx, t.Name)
	if err == nil && currentID(now) == currentID(t) && now.Metadata.TableUUID() == t.Metadata.TableUUID() {
		return now, conflict // Anybody else's snapshot would have done as well.
	}
	return now, err
}
