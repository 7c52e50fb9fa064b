package coordinator

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
)

func quietly() RunOptions { return RunOptions{Logger: slog.New(slog.DiscardHandler)} }

// startedInCluster is the only voter of a cluster, with no crew yet.
func startedInCluster(t *testing.T) *node {
	voter := spareAddress(t)
	config, err := LoadConfig(writeConfig(t, t.TempDir(), "listen: 127.0.0.1:0\nlake: {warehouse: lake}\n"+inCluster(voter, voter)+withInbox))
	require.NoError(t, err)
	n := newNode(config, quietly())
	require.NoError(t, n.start(t.Context()))
	t.Cleanup(func() { _ = n.close() }) // A test may have closed its lake.
	return n
}

func TestAnOwnerThatGetsNowhereForLongLetsItsStandbyTry(t *testing.T) {
	n := startedInCluster(t)
	c, state := newCrew(n), n.view()
	c.own = func(ctx context.Context, _ *task, _ cluster.State, _ bool, _ func()) error {
		<-ctx.Done()
		return ctx.Err()
	}
	c.follow(t.Context(), state)
	d, alone := c.duties["inbox"], state.Tasks["inbox"]
	backed := alone
	backed.Standby = "another"
	givesUp := func(of cluster.Task, after time.Duration) bool {
		if c.watch(d, of); !d.stuckSince.IsZero() {
			d.stuckSince = d.stuckSince.Add(-after)
		}
		c.watch(d, of)
		return d.givenUp
	}
	require.False(t, givesUp(backed, time.Hour), "it is not stuck")
	d.task.outage.Store(new("the lake is down"))
	require.False(t, givesUp(alone, time.Hour), "nobody else could try")
	require.False(t, givesUp(backed, 0), "it has only just begun")
	outage := d.task.outage.Swap(nil)
	d.retriedAt = d.retriedAt.Add(-time.Hour)
	require.False(t, givesUp(backed, time.Hour), "it has long been calm")
	d.task.outage.Store(outage)
	require.False(t, givesUp(backed, 0), "it has begun afresh")
	d.task.outage.Store(nil)
	require.False(t, givesUp(backed, stuckFailovers*n.config.Cluster.FailoverAfter+time.Second), "this attempt may work")
	d.task.outage.Store(outage)
	require.True(t, givesUp(backed, 0))

	defer func() { (<-c.endings)() }()
	require.Equal(t, []cluster.Event{{Released: &cluster.Released{Task: "inbox", Assignment: alone.Assignment, Failed: true}}}, c.due(state), "it does not wait for its worker to end")
}

func TestATaskThatCannotReachTheLakeBeforeItHasAWorkerIsRetrying(t *testing.T) {
	n := startedInCluster(t)
	require.NoError(t, n.lake.Close())
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	own := &task{name: "inbox"}
	running.Go(func() { _ = n.runTask(ctx, own, n.view(), false, func() {}) })
	eventually(t, func() bool { return own.status().State == worker.Retrying })
	require.NotEmpty(t, own.status().Problem)
}
