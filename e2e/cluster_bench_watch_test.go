package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

const (
	watchPoll = 20 * time.Millisecond
	// loadPatience is enough for the first read of a large table.
	loadPatience = 20 * time.Minute
)

// watchedTable is the lake's accounts as a reader beside the cluster sees them.
type watchedTable struct {
	lake   *lake.Lake
	name   cdc.TableName
	source database
	lastID int

	mu sync.Mutex
	// advances are the times at which it was first seen at a new position of the source.
	advances []time.Time
}

func watchTable(t *testing.T, warehouse string, source database, rows int) *watchedTable {
	w := &watchedTable{name: cdc.TableName{Namespace: source.name, Name: "accounts"}, source: source, lastID: rows}
	await(t, func() (err error) {
		w.lake, err = lake.OpenExisting(t.Context(), lake.Config{Warehouse: warehouse})
		return err
	})
	var watcher sync.WaitGroup
	watcher.Go(func() { w.watch(t.Context()) })
	t.Cleanup(func() {
		watcher.Wait()
		require.NoError(t, w.lake.Close())
	})
	return w
}

func (w *watchedTable) watch(ctx context.Context) {
	for position := ""; ctx.Err() == nil; time.Sleep(watchPoll) {
		if shown, err := w.lake.Snapshot(ctx, w.name); err == nil && shown.Position != position {
			w.mu.Lock()
			position, w.advances = shown.Position, append(w.advances, time.Now())
			w.mu.Unlock()
		}
	}
}

func (w *watchedTable) advanced() []time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.advances
}

// longestGapSince includes the gap that had begun by then.
func (w *watchedTable) longestGapSince(began time.Time) (longest time.Duration) {
	all := w.advanced()
	for i := len(all) - 1; i > 0 && all[i].After(began); i-- {
		longest = max(longest, all[i].Sub(all[i-1]))
	}
	return longest
}

// awaitNewRow inserts a row at the source, and returns once a scan of the table finds it.
// Its id is above the bounds of every earlier file, so that scan is short.
func (w *watchedTable) awaitNewRow(t *testing.T) {
	t.Helper()
	seen, limit := len(w.advanced()), patience
	if w.lastID++; seen == 0 {
		limit = loadPatience
	}
	w.source.run(t, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 1, 'new')", w.lastID))
	for deadline := time.Now().Add(limit); ; time.Sleep(watchPoll / 4) {
		if now := len(w.advanced()); now > seen {
			if seen = now; w.holds(t, w.lastID) {
				return
			}
		}
		require.True(t, time.Now().Before(deadline), "a new row does not reach the table")
	}
}

func (w *watchedTable) holds(t *testing.T, id int) (found bool) {
	scanned, err := w.lake.Scan(t.Context(), w.name, lake.ScanOptions{Columns: []string{"id"}, Filter: fmt.Sprint("id = ", id)})
	require.NoError(t, err)
	for batch, err := range scanned.Batches {
		require.NoError(t, err)
		found = found || batch.NumRows() > 0
	}
	return found
}
