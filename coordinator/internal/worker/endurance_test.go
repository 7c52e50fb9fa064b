package worker

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

var enduranceCommits = flag.Int("commits", 10_000, "the commits of TestLakeTenThousandCommits")

const (
	enduranceRows    = 200_000
	updatesPerCommit = 100
	enduranceLimit   = 1.5
)

// churn is a table whose rows are updated at random.
type churn struct {
	draw   *rand.Rand
	values []uint64
}

// row has a key and nine columns, from nearly constant to unique.
func (c *churn) row(id int) string {
	v := c.values[id]
	return fmt.Sprintf("%09d,%x,customer %d,user%d@example.com,state %d,%d.%02d,2026-01-%02d %02d:%02d,%d Long Street,city %d,note %x",
		id, v, v%50_000, v%49_999, v%5, v%997, v%100, 1+v%28, v%23, v%59, v%9973, v%211, v>>24)
}

func churnSchema() *cdc.Schema {
	return &cdc.Schema{Columns: textColumns("id", "token", "customer", "email", "state", "total", "placed", "street", "city", "note"), Key: keyed.Key}
}

func (c *churn) load(ctx context.Context, sink cdc.Sink, table cdc.TableName) error {
	sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: table, Schema: churnSchema()})
	rows := make([]string, len(c.values))
	for id := range rows {
		rows[id] = c.row(id)
	}
	return sink.Append(ctx, &cdc.Batch{Table: table, Schema: churnSchema(), After: images(churnSchema(), rows)})
}

func (c *churn) update(ctx context.Context, sink cdc.Sink) error {
	changes := make([]string, updatesPerCommit)
	for i := range changes {
		id := c.draw.IntN(len(c.values))
		before := c.row(id)
		c.values[id] = c.draw.Uint64()
		changes[i] = before + ">" + c.row(id)
	}
	return sink.Append(ctx, batchOf(orders, churnSchema(), changes...))
}

// timeScans returns the least CPU time of a few full scans: by Scan, and by Rows.
func (r *rig) timeScans(table cdc.TableName) (byScan, byRows time.Duration) {
	least := func(scan func() (rows int64)) time.Duration {
		least := time.Hour
		for range 3 {
			began := processCPU()
			require.EqualValues(r, enduranceRows, scan())
			least = min(least, processCPU()-began)
		}
		return least
	}
	byScan = least(func() (rows int64) {
		scanned, err := r.lake.Scan(r.Context(), table, lake.ScanOptions{})
		require.NoError(r, err)
		for batch, err := range scanned.Batches {
			require.NoError(r, err)
			rows += batch.NumRows()
		}
		return rows
	})
	return byScan, least(func() (rows int64) {
		current, err := r.lake.Snapshot(r.Context(), table)
		require.NoError(r, err)
		require.NoError(r, r.lake.Rows(r.Context(), table, current.ID, churnSchema(), func(batch *cdc.Batch) error {
			rows += int64(batch.After.Len())
			return nil
		}))
		return rows
	})
}

// Commits come as fast as they can, so maintenance has no budget: it would get a fiftieth of its usual time for each.
func TestLakeTenThousandCommits(t *testing.T) {
	if !*long || !strings.Contains(flag.Lookup("test.run").Value.String(), "TestLake") {
		t.Skip("use -long -run TestLake")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	r, table := newRig(t), &churn{rand.New(rand.NewPCG(1, 1)), make([]uint64, enduranceRows)}
	for id := range table.values {
		table.values[id] = table.draw.Uint64()
	}
	fresh := cdc.TableName{Namespace: "shop", Name: "fresh"}
	tenth, paused, resumed := *enduranceCommits/10, make(chan struct{}), make(chan struct{})
	source := scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
		if from.Position.ByGTID {
			return &cdc.Problem{Cause: "a session failed", Permanent: true}
		}
		err := errors.Join(table.load(ctx, sink, orders), table.load(ctx, sink, fresh))
		for commit := 0; commit <= *enduranceCommits && err == nil; commit++ {
			if err = table.update(ctx, sink); err == nil {
				err = sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(commit)}})
			}
			if commit%tenth == 0 {
				paused <- struct{}{}
				<-resumed
			}
		}
		for err == nil {
			<-sink.Due()
			err = sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(*enduranceCommits)}})
		}
		return err
	})
	const retention = 2 * time.Second
	run := r.start(r.worker(Config{Source: source, Maintenance: Maintenance{
		Enabled: true, SnapshotRetention: retention, FullHistory: retention, JournalRetention: retention, JournalLimit: time.Hour, OrphanAge: time.Hour,
	}}))

	var costs []time.Duration
	var files []int
	var scanRatio, rowsRatio float64
	var since time.Duration
	for part := 0; part <= 10; part++ {
		<-paused
		r.untilShown(orders, part*tenth)
		if part > 0 {
			costs, files = append(costs, (processCPU()-since)/time.Duration(tenth)), append(files, len(r.filesBelow("")))
			byScan, byRows := r.timeScans(orders)
			freshScan, freshRows := r.timeScans(fresh)
			scanRatio, rowsRatio = scanRatio+byScan.Seconds()/freshScan.Seconds()/10, rowsRatio+byRows.Seconds()/freshRows.Seconds()/10
			t.Logf("commit %5d: %5.1f ms of CPU a commit, %4d files in the warehouse, Scan %d ms (fresh %d), Rows %d ms (fresh %d)",
				part*tenth, costs[part-1].Seconds()*1000, files[part-1], byScan.Milliseconds(), freshScan.Milliseconds(), byRows.Milliseconds(), freshRows.Milliseconds())
		}
		since = processCPU()
		resumed <- struct{}{}
	}
	r.stop(run)
	t.Logf("maintenance: %+v", run.Status().Maintenance)

	require.NoError(t, r.catchUp(scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
		if err := table.load(ctx, sink, fresh); err != nil {
			return err
		}
		return sink.Cut(ctx, cdc.Cut{Bookmark: from, CaughtUp: true})
	})))
	ratios := map[string]float64{
		"CPU a commit, last tenth to first":                              costs[9].Seconds() / costs[0].Seconds(),
		"files, most of the last three tenths to most of the first five": float64(slices.Max(files[7:])) / float64(slices.Max(files[:5])),
		"full scan by Scan, mean of ten, to a fresh copy":                scanRatio,
		"full scan by Rows, mean of ten, to a fresh copy":                rowsRatio,
	}
	for _, name := range slices.Sorted(maps.Keys(ratios)) {
		t.Logf("%s: %.2f (limit %.1f)", name, ratios[name], enduranceLimit)
		assert.LessOrEqual(t, ratios[name], enduranceLimit, name)
	}
	assert.True(t, slices.Equal(r.scan(fresh, 0), r.scan(orders, 0)), "the table differs from its source")
	assert.Zero(t, run.Status().Maintenance.Failures)
}
