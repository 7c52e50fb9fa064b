package lake_test

import (
	"database/sql"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// expireAllBut keeps the current snapshot and those given.
func (r *rig) expireAllBut(held ...int64) (snapshots int) {
	r.t.Helper()
	return r.expireBy(lake.Retention{Held: held, Now: time.Now().Add(time.Hour)})
}

func (r *rig) expireBy(retention lake.Retention) (snapshots int) {
	r.t.Helper()
	expiry, err := r.Expire(r.t.Context(), r.name, "p", func() (lake.Retention, error) { return retention, nil })
	require.NoError(r.t, err)
	_, err = expiry.Purge(r.t.Context())
	require.NoError(r.t, err)
	return expiry.Snapshots()
}

func sweepOf(before time.Time, pending ...lake.File) lake.Sweep {
	return lake.Sweep{Before: before, Settle: func() ([]lake.File, error) { return pending, nil }}
}

func (r *rig) removeOrphans(sweep lake.Sweep) int64 {
	r.t.Helper()
	removed, err := r.RemoveOrphans(r.t.Context(), r.name, "p", sweep)
	require.NoError(r.t, err)
	return removed.Files
}

func (r *rig) storedData() (paths []string) {
	require.NoError(r.t, filepath.WalkDir(filepath.Join(r.warehouse, "shop", "orders", "data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestExpiryDeletesExactlyWhatNoSnapshotReaches(t *testing.T) {
	for seed := range uint64(3) {
		r, schema, draw := newRig(t), simple(), rand.New(rand.NewPCG(seed, 1))
		rowsAt := map[int64][]string{}
		for checkpoint := uint64(1); checkpoint <= 60; checkpoint++ {
			change := r.upserts(checkpoint, schema, fmt.Sprintf("%d|v%d", draw.IntN(8), checkpoint))
			if checkpoint > 1 && draw.IntN(20) == 0 {
				change = resetting(change)
			}
			r.publish(change)
			lines, err := r.read(r.current().ID, schema)
			require.NoError(t, err)
			rowsAt[r.current().ID] = slices.Sorted(slices.Values(lines))
			if checkpoint%10 > 0 {
				continue
			}
			var held []int64
			for _, s := range r.metadata().Snapshots() {
				if draw.IntN(3) == 0 || s.SnapshotID == r.current().ID {
					held = append(held, s.SnapshotID)
				}
			}
			r.expireAllBut(held...)
			require.Len(t, r.metadata().Snapshots(), len(held))
			require.Zero(t, r.removeOrphans(sweepOf(time.Now().Add(time.Hour))), "expiry left files behind")
			for _, id := range held {
				require.ElementsMatch(t, rowsAt[id], r.scan(lake.ScanOptions{Snapshot: id}))
			}
		}
	}
}

func TestExpiryKeepsTheLastSnapshotBeforeALoss(t *testing.T) {
	r, schema := newRig(t), simple()
	narrow := altered(schema, func(s *cdc.Schema) { s.Columns = s.Columns[:1] })
	var ids []int64
	for checkpoint := uint64(1); checkpoint <= 110; checkpoint++ {
		change := r.change(checkpoint, schema)
		if checkpoint == 3 {
			change = resetting(change)
		} else if checkpoint >= 6 {
			change.Schema = narrow
		}
		r.publish(change)
		ids = append(ids, r.current().ID)
	}
	require.Positive(t, r.expireBy(lake.Retention{Total: time.Hour, Now: time.Now()}))
	var landmarks []int64
	for name, ref := range r.metadata().Refs() {
		if strings.HasPrefix(name, "weir-before-") {
			landmarks = append(landmarks, ref.SnapshotID)
		}
	}
	require.ElementsMatch(t, []int64{ids[1], ids[4]}, landmarks)
}

func TestExpiryLeavesWhatIsNotItsOwn(t *testing.T) {
	for name, meddle := range map[string]func(*rig){
		"another writer's rows": func(r *rig) { r.meddleSnapshot(table.OpOverwrite) },
		"shared files":          func(r *rig) { r.meddle(table.NewSetPropertiesUpdate(iceberg.Properties{"gc.enabled": "false"})) },
		"another pipeline's":    func(r *rig) { r.meddle(table.NewSetPropertiesUpdate(iceberg.Properties{"weir.pipeline": "q"})) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.publish(r.upserts(1, simple(), "1|a"))
			r.publish(r.upserts(2, simple(), "1|b"))
			meddle(r)
			require.Zero(t, r.expireAllBut())
		})
	}
}

func TestOrphansAreOldAndNotAboutToBePublished(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	waiting := r.upserts(2, schema, "2|b")
	r.intercept(func(operation, _ string, do func() error) error {
		if operation == "catalog-commit" {
			return errInjected
		}
		return do()
	})
	require.Error(t, r.publishWith(r.index, waiting))
	r.intercept(nil)
	empty := filepath.Join(r.warehouse, "shop", "orders", "data", "day=1")
	require.NoError(t, os.Mkdir(empty, 0o777))

	require.Zero(t, r.removeOrphans(sweepOf(time.Now().Add(-time.Hour))))
	require.DirExists(t, empty)
	later := time.Now().Add(time.Hour)
	require.EqualValues(t, 3, r.removeOrphans(sweepOf(later, waiting.Segments[0].Files()...)), "a manifest, its list and the metadata")
	require.Len(t, r.storedData(), 2)
	require.NoDirExists(t, empty)
	require.EqualValues(t, 1, r.removeOrphans(sweepOf(later)))
	r.expect(schema, "1|a")
	r.publish(waiting)
	r.expect(schema, "1|a", "2|b")
}

func (r *rig) renameInCatalog(name string) {
	db, err := sql.Open("sqlite", filepath.Join(r.warehouse, "catalog.db"))
	require.NoError(r.t, err)
	defer db.Close()
	_, err = db.ExecContext(r.t.Context(), "UPDATE iceberg_tables SET table_name = ?", name)
	require.NoError(r.t, err)
}

func TestARenamedTablesFilesAreNoOrphans(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	old := r.name
	r.renameInCatalog("kept")
	r.publish(resetting(r.upserts(2, schema, "2|b")))
	require.Zero(t, r.removeOrphans(sweepOf(time.Now().Add(time.Hour))))
	r.name = cdc.TableName{Namespace: old.Namespace, Name: "kept"}
	r.expect(schema, "1|a")
}

func TestALedgersFilesLevelOffAndItKeepsEveryEntry(t *testing.T) {
	r := newRig(t)
	ledger, ctx := r.ledger(), t.Context()
	var all []lake.Entry
	for number := uint64(1); number <= 300; number++ {
		var merge *lake.Merge
		var err error
		if number%8 == 0 {
			merge, err = ledger.PrepareMerge(ctx)
			require.NoError(t, err)
		}
		all = append(all, entry(number))
		ledger, err = ledger.Append(ctx, entry(number))
		require.NoError(t, err)
		if merge != nil {
			var expiry lake.Expiry
			ledger, expiry, err = ledger.CommitMerge(ctx, merge)
			require.NoError(t, err)
			_, err = expiry.Purge(ctx)
			require.NoError(t, err)
		}
	}
	require.Less(t, len(r.storedData()), 3*lake.LedgerMergeWidth)
	removed, err := ledger.RemoveOrphans(ctx, sweepOf(time.Now().Add(time.Hour)))
	require.NoError(t, err)
	require.Zero(t, removed.Files)
	got, err := ledger.Read(ctx, 1, 300)
	require.NoError(t, err)
	require.Equal(t, all, got)
	require.Len(t, r.scan(lake.ScanOptions{}), 300)
	for _, number := range []uint64{1, 150, 300} {
		first, err := ledger.FirstSince(ctx, 1, entry(number).Time)
		require.NoError(t, err)
		require.Equal(t, number, first)
	}
}
