package worker

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/holds"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// keepNothing is maintenance that deletes all it may as soon as it may.
func keepNothing() Maintenance {
	return Maintenance{Enabled: true, SnapshotRetention: 1, JournalRetention: 1, JournalLimit: time.Hour}
}

// maintaining returns a worker whose jobs are always due, and whose checkpoints keep coming.
func (r *rig) maintaining(config Config) *Worker {
	if config.Maintenance == (Maintenance{}) {
		config.Maintenance = keepNothing()
		config.Maintenance.OrphanAge = time.Hour
	}
	config.TakeoverAfter = 150 * time.Millisecond
	w := r.worker(config)
	w.pace.settle, w.pace.idle, w.pace.mailbox = 20*time.Millisecond, 40*time.Millisecond, 5*time.Millisecond
	return w
}

// standIn returns a worker that compacts some tables and does all other maintenance once.
func (r *rig) standIn(config Config, compact ...cdc.TableName) *Worker {
	for _, table := range compact {
		_, err := mailbox.Open(r.lake, "shop").Submit(cdc.Request{Kind: cdc.Compact, Table: table})
		require.NoError(r, err)
	}
	if config.UntilCaughtUp = true; config.Maintenance == (Maintenance{}) {
		config.Maintenance = keepNothing()
	}
	w := r.worker(config)
	w.Index = nil // As for `weir table compact`. With one, it would serve orders instead.
	return w
}

func (r *rig) filesBelow(folder string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(r.warehouse, folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil // Maintenance may be at work.
	})
	return paths
}

func (r *rig) head() *lineage.Checkpoint {
	log, err := lineage.Open(r.Context(), r.lake, "shop")
	require.NoError(r, err)
	return log.Head()
}

// requireWhole checks that all that the log keeps is there, that each snapshot which is left is
// the source at its cut, and that the last is the source as it is now.
func (r *rig) requireWhole(s story, tables ...cdc.TableName) {
	r.Helper()
	all := r.checkpoints()
	kept := all[len(all)-1].Kept
	for _, checkpoint := range all {
		files := []lake.File{checkpoint.Spec}
		if checkpoint.Number >= kept.Journal {
			files = append(files, journalOf(checkpoint, &lineage.Checkpoint{})...)
		}
		if checkpoint.Number >= kept.Chunks {
			files = append(files, chunksOf(checkpoint, nil)...)
		}
		for _, file := range files {
			_, err := r.lake.Get(file)
			require.NoError(r, err, "checkpoint %d", checkpoint.Number)
		}
	}
	for _, table := range tables {
		for _, snapshot := range r.snapshots(table) {
			rows := r.scan(table, snapshot.ID)
			if cut, err := strconv.Atoi(snapshot.Summary["weir.position"]); err == nil {
				require.Equal(r, s.rowsAt(table, cut), rows, "%s at cut %d", table, cut)
			}
		}
		require.Equal(r, s.rowsAt(table, len(s)), r.scan(table, 0))
	}
}

// longShopStory goes on for long enough to have the log merged.
func longShopStory(more int) story {
	s := shopStory()
	for i := range more {
		s = append(s, []event{changed(orders, "+n"+strconv.Itoa(i)+",new", "4,d>4,e", "4,e>4,d")})
	}
	return s
}

func TestMaintenanceLeavesOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), longShopStory(40)
	run := r.start(r.maintaining(Config{Source: newTeller(s)}))
	r.untilShown(orders, len(s))
	r.until("only the current files are left", func() bool {
		return len(r.filesBelow("weir/pipelines/shop/journal"))+len(r.filesBelow("weir/pipelines/shop/chunks")) == 0 && len(r.filesBelow("weir/pipelines/shop/state")) == 5 &&
			len(r.snapshots(orders)) == 1 && len(r.filesBelow("shop/orders/data")) < 20 && len(r.filesBelow("weir/log_shop/data")) < int(run.Status().Checkpoint)-20
	})
	r.stop(run)
	r.requireWhole(s, orders, clicks)

	var logged lineage.Tally
	for _, checkpoint := range r.checkpoints() {
		logged = logged.Plus(checkpoint.Maintained)
	}
	require.Positive(t, min(logged.Compactions, logged.ExpiredSnapshots, logged.RemovedFiles))
	require.Zero(t, run.Status().Maintenance.Failures)
	log, err := lineage.Open(t.Context(), r.lake, "shop")
	require.NoError(t, err)
	_, err = lineage.NewJournal(log).Changes(t.Context(), map[cdc.TableName]uint64{orders: 2})
	require.ErrorIs(t, err, lineage.ErrExpired)
}

func TestAReaderTellsAnExpiredJournalFromADamagedOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.catchUp(newTeller(shopStory())))
	log, err := lineage.Open(t.Context(), r.lake, "shop")
	require.NoError(t, err)
	read := func() error {
		_, err := lineage.NewJournal(log).Changes(t.Context(), map[cdc.TableName]uint64{orders: 2})
		return err
	}
	require.NoError(t, r.lake.Remove(r.checkpoints()[1].Schemas))
	require.ErrorIs(t, read(), lake.ErrDamaged)
	require.NoError(t, r.standIn(Config{}).Run(t.Context()))
	require.ErrorIs(t, read(), lineage.ErrExpired)
	require.NotErrorIs(t, read(), lake.ErrDamaged)
}

func TestACursorPinsTheJournalUpToTheLimit(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]time.Duration{"within": time.Hour, "beyond": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, s := newRig(t), countingStory(orders, 6)
			require.NoError(t, r.catchUp(newTeller(s[:2])))
			var broken atomic.Bool
			broken.Store(true)
			through := r.openLake(func(operation, target string, do func() error) error {
				if broken.Load() && operation == "catalog-commit" && target == orders.String() {
					return errInjected
				}
				return do()
			})
			source, settings := newTeller(s), keepNothing()
			settings.JournalLimit, settings.OrphanAge = limit, time.Hour
			run := r.start(r.maintaining(Config{Lake: through, Source: source, Maintenance: settings}))
			r.until("the journal is swept as far as it can be", func() bool {
				head := r.head()
				if limit == time.Hour {
					return head.Number > 15 && head.Unpublished != 0 && head.Swept.Journal == head.Unpublished
				}
				return head.Swept.Journal > 12
			})
			broken.Store(false)
			r.until("the table is live again", func() bool { return len(r.head().Tables) == 0 })
			r.stop(run)
			require.Equal(t, limit != time.Hour, slices.Contains(r.decisionsAbout(orders), cdc.RereadRequested))
			r.requireWhole(source.told(), orders)
		})
	}
}

func TestAHeldSnapshotOutlivesTheRetention(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 4)
	require.NoError(t, r.catchUp(newTeller(s)))
	all := r.snapshots(orders)
	for i, hold := range []holds.Hold{{Until: time.Now().Add(time.Hour)}, {Until: time.Now().Add(-time.Minute)}, {Checkpoint: 99}} {
		hold.Snapshot = all[i].ID
		_, err := holds.Place(r.lake, "shop", hold)
		require.NoError(t, err)
	}
	require.NoError(t, r.standIn(Config{}).Run(t.Context()))
	require.Equal(t, []snapshotEntry{all[0], all[2], all[3]}, r.snapshots(orders))
	require.Len(t, r.filesBelow("weir/pipelines/shop/holds"), 2)
	r.requireWhole(s, orders)
}

func TestStagedFilesOfAFencedEpochAreOrphansUnlessTheLogNamesThem(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), shopStory()
	require.Error(t, r.catchUp(newTeller(s[:1])), "its read has not ended")
	named := r.filesBelow("weir/pipelines/shop")
	for _, folder := range stagedFolders() {
		_, err := r.lake.Put(r.worker(Config{}).stagedPath(folder, 1, 3)+".parquet", []byte("half"))
		require.NoError(t, err)
	}
	empty := filepath.Join(r.warehouse, "weir/pipelines/shop/journal/7")
	require.NoError(t, os.Mkdir(empty, 0o777))
	require.NoError(t, os.Chtimes(empty, time.Time{}, time.Now().Add(-time.Hour)))
	tidy := r.standIn(Config{Maintenance: Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Hour, JournalLimit: time.Hour, OrphanAge: time.Hour}})
	require.NoError(t, tidy.Run(t.Context()))
	require.Equal(t, named, r.filesBelow("weir/pipelines/shop"))
	require.EqualValues(t, 3, tidy.Status().Maintenance.Orphans)
	require.NoDirExists(t, empty)
	require.NoError(t, r.catchUp(newTeller(s)))
	r.requireWhole(s, orders, clicks)
}

func TestAFailingJobBacksOffAndHoldsUpNoCommit(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 8)
	var broken atomic.Bool
	broken.Store(true)
	source := newTeller(s[:4])
	run := r.start(r.maintaining(Config{Source: source, Lake: r.openLake(func(operation, target string, do func() error) error {
		if broken.Load() && operation == "list" && strings.HasSuffix(target, "/holds") {
			return errInjected
		}
		return do()
	})}))
	var failing MaintenanceFailure
	r.until("it has failed again", func() bool {
		for _, failing = range run.Status().Maintenance.Failing {
			return failing.Failures >= 3
		}
		return false
	})
	require.Equal(t, []any{"expiring snapshots", orders, errInjected.Error()}, []any{failing.Job, failing.Table, failing.Cause})
	source.add(s[4:]...)
	r.untilShown(orders, len(s))
	broken.Store(false)
	r.until("it works", func() bool { return len(run.Status().Maintenance.Failing) == 0 && len(r.snapshots(orders)) == 1 })
	r.stop(run)
}

func TestTheAgendaGoesByCommitsAndTime(t *testing.T) {
	start := time.Unix(0, 0)
	a, j, beat := newAgenda(start), job{sweepTable, orders}, rhythm{burst: 3, first: time.Second, settle: time.Minute, idle: time.Hour}
	dueAfter := func() time.Duration {
		for _, rest := range []time.Duration{0, time.Second, 2 * time.Second, time.Minute, time.Hour} {
			if due, _ := a.due(j, beat, start.Add(rest)); due {
				return rest
			}
		}
		return -1
	}
	ran := func(failure error) {
		commits, ok := a.begin(j)
		require.True(t, ok)
		_, ok = a.begin(job{expireSnapshots, orders})
		require.False(t, ok, "two jobs have one table")
		a.end(j, commits, start, failure, time.Second)
	}
	require.Equal(t, time.Second, dueAfter())
	ran(nil)
	require.Equal(t, time.Hour, dueAfter())
	a.note(orders, 1)
	require.Equal(t, time.Minute, dueAfter())
	a.note(orders, 2)
	require.Zero(t, dueAfter())
	ran(errInjected)
	a.note(orders, 9)
	require.Equal(t, time.Second, dueAfter())
	ran(errInjected)
	require.Equal(t, 2*time.Second, dueAfter())
}

func TestTheBudgetSpreadsWorkOutAndSavesNothingUp(t *testing.T) {
	b, start := &budget{Maintenance: Maintenance{CPUShare: 0.25, BytesPerSecond: 100}}, time.Unix(0, 0)
	b.spend(start, time.Second, 100)
	b.spend(start, time.Second, 1000)
	require.Equal(t, start.Add(14*time.Second), b.paidAt)
	b.spend(start.Add(time.Hour), time.Second, 0)
	require.Equal(t, start.Add(time.Hour+4*time.Second), b.paidAt)
}

func TestAnotherWriterIsNoticedInAnIdleTable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source := newTeller(countingStory(orders, 2))
	run := r.start(r.maintaining(Config{Source: source}))
	r.until("the table is idle", func() bool { return r.head().Number > 3 && len(r.head().Tables) == 0 })
	r.overwrite(orders, keyed)
	r.untilShown(orders, 3)
	r.stop(run)
	require.Contains(t, source.requested()[0].Cause, "another writer changed")
	require.Equal(t, []string{"0,2", "2,x"}, r.scan(orders, 0))
}
