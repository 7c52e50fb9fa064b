package worker

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

var enduranceCommits = flag.Int("commits", 10_000, "the commits of TestLakeTenThousandCommits")

const (
	updatesPerCommit = 100
	enduranceLimit   = 1.5
	// scanSamples are drawn from the last three tenths of the commits.
	scanSamples = 15
)

// churn is a table whose rows are updated at random.
type churn struct {
	schema *cdc.Schema
	format func(id int, value uint64) string
	draw   *rand.Rand
	values []uint64
}

func newChurn(rows int, schema *cdc.Schema, format func(int, uint64) string) *churn {
	c := &churn{schema, format, rand.New(rand.NewPCG(1, 1)), make([]uint64, rows)}
	for id := range c.values {
		c.values[id] = c.draw.Uint64()
	}
	return c
}

// narrowChurn is so cheap to read that what a scan pays for each file and each row shows most.
func narrowChurn() *churn {
	return newChurn(500_000, wider, func(id int, v uint64) string { return fmt.Sprintf("%09d,%x,note %d", id, v, v%1000) })
}

// wideChurn has a key and nine columns, from nearly constant to unique.
func wideChurn() *churn {
	schema := &cdc.Schema{Columns: textColumns("id", "token", "customer", "email", "state", "total", "placed", "street", "city", "note"), Key: keyed.Key}
	return newChurn(200_000, schema, func(id int, v uint64) string {
		return fmt.Sprintf("%09d,%x,customer %d,user%d@example.com,state %d,%d.%02d,2026-01-%02d %02d:%02d,%d Long Street,city %d,note %x",
			id, v, v%50_000, v%49_999, v%5, v%997, v%100, 1+v%28, v%23, v%59, v%9973, v%211, v>>24)
	})
}

func (c *churn) row(id int) string { return c.format(id, c.values[id]) }

func (c *churn) load(ctx context.Context, sink cdc.Sink, table cdc.TableName) error {
	sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: table, Schema: c.schema})
	rows := make([]string, len(c.values))
	for id := range rows {
		rows[id] = c.row(id)
	}
	return sink.Append(ctx, &cdc.Batch{Table: table, Schema: c.schema, After: images(c.schema, rows)})
}

func (c *churn) update(ctx context.Context, sink cdc.Sink) error {
	changes := make([]string, updatesPerCommit)
	for i := range changes {
		id := c.draw.IntN(len(c.values))
		before := c.row(id)
		c.values[id] = c.draw.Uint64()
		changes[i] = before + ">" + c.row(id)
	}
	return sink.Append(ctx, batchOf(orders, c.schema, changes...))
}

// source loads orders and a copy, and then updates orders. It calls after with the number of each cut.
func (c *churn) source(fresh cdc.TableName, commits int, after func(commit int)) cdc.Source {
	return scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
		if from.Position.ByGTID {
			return &cdc.Problem{Cause: "a session failed", Permanent: true}
		}
		err := errors.Join(c.load(ctx, sink, orders), c.load(ctx, sink, fresh))
		for commit := 0; commit <= commits && err == nil; commit++ {
			if err = c.update(ctx, sink); err == nil {
				err = sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(commit)}})
			}
			after(commit)
		}
		for err == nil {
			<-sink.Due()
			err = sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(commits)}})
		}
		return err
	})
}

func TestLakeTenThousandCommits(t *testing.T) {
	if !*long || !strings.Contains(flag.Lookup("test.run").Value.String(), "TestLake") {
		t.Skip("use -long -run TestLake")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	t.Run("narrow", func(t *testing.T) { newRig(t).endure(narrowChurn(), *enduranceCommits) })
	t.Run("wide", func(t *testing.T) { newRig(t).endure(wideChurn(), *enduranceCommits) })
}

// Commits come as fast as they can, so maintenance has no budget: it would get a fiftieth of its usual time for each.
func (r *rig) endure(table *churn, commits int) {
	fresh, tenth := cdc.TableName{Namespace: "shop", Name: "fresh"}, commits/10
	// A fixed stride could fall in step with compaction.
	sampled := rand.New(rand.NewPCG(2, 2)).Perm(3 * tenth)[:scanSamples]
	isSampled := func(commit int) bool { return slices.Contains(sampled, commits-1-commit) }
	paused, resumed := make(chan int), make(chan struct{})
	source := table.source(fresh, commits, func(commit int) {
		if commit%tenth == 0 || isSampled(commit) {
			select {
			case paused <- commit:
			case <-r.Context().Done():
			}
			select {
			case <-resumed:
			case <-r.Context().Done():
			}
		}
	})
	const retention = 2 * time.Second
	run := r.start(r.worker(Config{Source: source, Maintenance: Maintenance{
		Enabled: true, SnapshotRetention: retention, FullHistory: retention, JournalRetention: retention, JournalLimit: time.Hour, OrphanAge: time.Hour,
	}}))

	var costs []time.Duration
	var files []int
	var since time.Duration
	scans := r.newScanTimer(table, orders, fresh)
	for len(costs) < 10 {
		commit := <-paused
		if isSampled(commit) {
			since += scans.sample(run.Worker, commit)
		}
		if commit%tenth == 0 {
			r.untilShown(orders, commit)
			if commit > 0 {
				costs, files = append(costs, (processCPU()-since)/time.Duration(tenth)), append(files, len(r.filesBelow("")))
				r.Logf("commit %5d: %5.1f ms of CPU a commit, %4d files in the warehouse", commit, costs[len(costs)-1].Seconds()*1000, files[len(files)-1])
			}
			since = processCPU()
		}
		resumed <- struct{}{}
	}
	r.untilShown(orders, commits)
	r.stop(run)
	r.Logf("maintenance: %+v", run.Status().Maintenance)

	within := func(name string, ratio float64) {
		r.Logf("%s: %.2f (limit %.1f)", name, ratio, enduranceLimit)
		assert.LessOrEqual(r, ratio, enduranceLimit, name)
	}
	within("CPU a commit, last tenth to first", costs[9].Seconds()/costs[0].Seconds())
	within("files, most of the last three tenths to most of the first five", float64(slices.Max(files[7:]))/float64(slices.Max(files[:5])))
	for _, reader := range scans.readers {
		worst := slices.Max(reader.ratios)
		r.Logf("full scan by %s, to a fresh copy: median %.2f, worst %.2f", reader.name, median(reader.ratios), worst)
		if !reader.outside {
			within("worst full scan by "+reader.name, worst)
		}
	}
	require.NoError(r, r.catchUp(scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
		if err := table.load(ctx, sink, fresh); err != nil {
			return err
		}
		return sink.Cut(ctx, cdc.Cut{Bookmark: from, CaughtUp: true})
	})))
	assert.True(r, slices.Equal(r.scan(fresh, 0), r.scan(orders, 0)), "the table differs from its source")
	assert.Zero(r, run.Status().Maintenance.Failures)
}
