package worker

import (
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

var long = flag.Bool("long", false, "run the long tests too")

// diskTemp is TMPDIR as it was given.
var diskTemp = os.Getenv("TMPDIR")

// TestMain makes hundreds of short runs cheap. Faults are injected above the file
// system, so nothing here needs a real fsync.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	const memory, roomBytes = "/dev/shm", 2 << 30 // A container's is often 64 MiB.
	var room syscall.Statfs_t
	if diskTemp == "" && syscall.Statfs(memory, &room) == nil && room.Bavail*uint64(room.Bsize) >= roomBytes {
		_ = os.Setenv("TMPDIR", memory) // Without it the tests are only slower.
	}
	m.Run()
}

// patience is for what must happen. No test passes by running out of it.
const patience = time.Minute

type intercept = func(operation, target string, do func() error) error

// rig is a warehouse, and a view of it that meets no fault.
type rig struct {
	*testing.T
	warehouse string
	lake      *lake.Lake
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{T: t, warehouse: t.TempDir()}
	r.lake = r.openLake(nil)
	return r
}

func (r *rig) openLake(through intercept) *lake.Lake {
	opened, err := lake.Open(r.Context(), lake.Config{Warehouse: r.warehouse, Intercept: func(operation, target string, do func() error) error {
		if through == nil || operation == "catalog-open" {
			return do()
		}
		return through(operation, target, do)
	}})
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, opened.Close()) })
	return opened
}

func (r *rig) newIndex() *lake.Index {
	index, err := lake.OpenIndex(r.TempDir())
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, index.Close()) })
	return index
}

// worker returns a worker that is quick to retry and cuts only when its source does.
// By default it is of a cluster of its own, with a new index and a lake without faults.
func (r *rig) worker(config Config) *Worker {
	config.Pipeline, config.Version, config.Spec = "shop", "v1", json.RawMessage(`{}`)
	if config.Lake == nil {
		config.Lake = r.lake
	}
	if config.Index == nil {
		config.Index = r.newIndex()
	}
	if config.Cluster == "" {
		config.Cluster = r.TempDir()
	}
	if config.CommitInterval == 0 {
		config.CommitInterval = time.Hour
	}
	if config.TakeoverAfter == 0 {
		config.TakeoverAfter = time.Hour
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	w := New(config)
	w.pace.firstRetry, w.pace.firstPause, w.pace.mailbox = 10*time.Microsecond, time.Millisecond, time.Hour
	return w
}

func (r *rig) catchUp(source cdc.Source) error {
	return r.worker(Config{Source: source, UntilCaughtUp: true}).Run(r.Context())
}

// running is a worker on its own goroutine.
type running struct {
	*Worker
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (r *rig) start(w *Worker) *running {
	ctx, cancel := context.WithCancel(r.Context())
	run := &running{Worker: w, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(run.done)
		run.err = w.Run(ctx)
	}()
	r.Cleanup(func() { <-run.done })
	return run
}

func (r *rig) end(run *running) error {
	select {
	case <-run.done:
	case <-time.After(patience):
		r.Fatal("the worker does not end")
	}
	return run.err
}

func (r *rig) stop(run *running) {
	run.cancel()
	require.NoError(r, r.end(run))
}

func (r *rig) until(what string, condition func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "waiting until "+what)
	}
}

func (r *rig) untilShown(table cdc.TableName, cut int) {
	r.Helper()
	r.until(table.String()+" shows cut "+strconv.Itoa(cut), func() bool {
		shown, err := r.lake.Snapshot(r.Context(), table)
		return err == nil && shown.Position == strconv.Itoa(cut)
	})
}

func (r *rig) checkpoints() (all []*lineage.Checkpoint) {
	log, err := lineage.Open(r.Context(), r.lake, "shop")
	require.NoError(r, err)
	for checkpoint, err := range log.From(r.Context(), 1) {
		require.NoError(r, err)
		all = append(all, checkpoint)
	}
	return all
}

func (r *rig) decisionsAbout(table cdc.TableName) (kinds []cdc.DecisionKind) {
	for _, checkpoint := range r.checkpoints() {
		for _, decision := range checkpoint.Decisions {
			if decision.Table == table {
				kinds = append(kinds, decision.Kind)
			}
		}
	}
	return kinds
}

func (r *rig) observe(table cdc.TableName) TableStatus {
	status, err := Observe(r.Context(), r.lake, "shop")
	require.NoError(r, err)
	return statusOf(status, table)
}

func statusOf(status Status, table cdc.TableName) TableStatus {
	if i := slices.IndexFunc(status.Tables, func(t TableStatus) bool { return t.Name == table }); i >= 0 {
		return status.Tables[i]
	}
	return TableStatus{}
}

// scan reads a snapshot, or with 0 the current one.
func (r *rig) scan(table cdc.TableName, snapshot int64, columns ...string) []string {
	scanned, err := r.lake.Scan(r.Context(), table, lake.ScanOptions{Snapshot: snapshot, Columns: columns})
	require.NoError(r, err)
	rows := []string{}
	for batch, err := range scanned.Batches {
		require.NoError(r, err)
		rows = append(rows, rowsOf(batch.Columns())...)
	}
	slices.Sort(rows)
	return rows
}

func (r *rig) catalog() *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(r.warehouse, "catalog.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(r, err)
	return db
}

type snapshotEntry struct {
	ID      int64             `json:"snapshot-id"`
	Summary map[string]string `json:"summary"`
}

func (r *rig) metadataLocation(table cdc.TableName) (location string) {
	db := r.catalog()
	defer db.Close()
	require.NoError(r, db.QueryRowContext(r.Context(), "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?", table.Name).Scan(&location))
	return location
}

func (r *rig) snapshots(table cdc.TableName) []snapshotEntry {
	content, err := os.ReadFile(strings.TrimPrefix(r.metadataLocation(table), "file://"))
	require.NoError(r, err)
	var metadata struct{ Snapshots []snapshotEntry }
	require.NoError(r, json.Unmarshal(content, &metadata))
	return metadata.Snapshots
}

func (r *rig) dropFromLake(table cdc.TableName) {
	db := r.catalog()
	defer db.Close()
	_, err := db.ExecContext(r.Context(), "DELETE FROM iceberg_tables WHERE table_name = ?", table.Name)
	require.NoError(r, err)
}

// overwrite empties a table, as a writer other than the pipeline's log.
func (r *rig) overwrite(table cdc.TableName, schema *cdc.Schema) {
	changes := []lake.Change{{Checkpoint: 1, Schema: schema, Reset: true}}
	index := r.newIndex()
	// Maintenance that keeps nothing can expire the snapshot that an attempt has loaded.
	r.until("another writer has committed", func() bool {
		return r.lake.Publish(r.Context(), index, lake.Publication{Table: table, Pipeline: "shop", Log: "another", Changes: changes}) == nil
	})
}

// requireEqualTo checks that every snapshot of each table is the source at a cut,
// later than the one before, and that the last is the source as it is now.
func (r *rig) requireEqualTo(s story, tables ...cdc.TableName) {
	r.Helper()
	for _, table := range tables {
		previous := 0
		for _, snapshot := range r.snapshots(table) {
			cut, err := strconv.Atoi(snapshot.Summary["weir.position"])
			require.NoError(r, err)
			require.Greater(r, cut, previous, "%s was published twice, or went back", table)
			require.Equal(r, s.rowsAt(table, cut), r.scan(table, snapshot.ID), "%s at cut %d", table, cut)
			previous = cut
		}
		require.Equal(r, s.rowsAt(table, len(s)), s.rowsAt(table, previous), "%s ends at cut %d", table, previous)
	}
}

// transcript collects what a worker logs.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) logger() *slog.Logger { return slog.New(slog.NewTextHandler(t, nil)) }

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(line)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
