package coordinator

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
)

func TestSupervise(t *testing.T) {
	errA, errB := errors.New("a broke"), errors.New("b broke")
	for name, test := range map[string]struct {
		untilCaughtUp bool
		// Pipeline a ends first. Then b ends, by itself or because the node is stopped.
		a, b error
		stop bool
		want string
	}{
		"none is left":               {a: errA, b: errB, want: "pipeline a: a broke\npipeline b: b broke"},
		"stopped after a failure":    {a: errA, stop: true},
		"the last commit fails":      {a: errA, b: errB, stop: true, want: "pipeline b: b broke"},
		"all catch up":               {untilCaughtUp: true},
		"one of two catches up":      {untilCaughtUp: true, a: errA, want: "pipeline a: a broke"},
		"stopped before catching up": {untilCaughtUp: true, a: errA, b: errB, stop: true, want: "pipeline a: a broke\npipeline b: b broke"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var log bytes.Buffer
			config := nodeConfig(t, t.TempDir(), [2]string{"a", brokenSource}, [2]string{"b", brokenSource})
			n := newNode(config, RunOptions{UntilCaughtUp: test.untilCaughtUp, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			require.NoError(t, n.start(ctx))
			crew, results := newCrew(n), map[string]chan error{"a": make(chan error), "b": make(chan error)}
			crew.own = func(ctx context.Context, t *task, _ cluster.State, _ bool, _ func()) error {
				select {
				case err := <-results[t.name]:
					return err
				case <-ctx.Done():
					return test.b
				}
			}
			ready, ended := make(chan struct{}), make(chan error, 1)
			go func() { ended <- crew.supervise(ctx, func() { close(ready) }) }()

			<-ready
			if results["a"] <- test.a; test.a != nil {
				require.Eventually(t, func() bool { return n.ownStatus().Pipelines[0].State == worker.Failed }, time.Minute, time.Millisecond)
				require.Equal(t, "a broke", n.ownStatus().Pipelines[0].Problem)
			}
			require.Empty(t, ended, "the node ended while a pipeline was running")
			if test.stop {
				stop()
			} else {
				results["b"] <- test.b
			}
			if err := <-ended; test.want == "" {
				require.NoError(t, err)
			} else {
				require.EqualError(t, err, test.want)
			}
			require.NoError(t, n.close())
			if test.a != nil {
				require.Contains(t, log.String(), "a broke")
			}
			require.NotContains(t, log.String(), "b broke", "an error that is returned at once is not logged too")
		})
	}
}

func TestALoadIsAMovingAverageOfChanges(t *testing.T) {
	var m meter
	began := time.Now()
	m.startAt(began, 600)
	require.Equal(t, int64(600), m.rate(began, worker.Totals{SnapshotRows: 1e9}))
	require.Equal(t, int64(853), m.rate(began.Add(time.Minute), worker.Totals{Inserts: 40_000, Deletes: 20_000, SnapshotRows: 1e9}))
	require.Zero(t, m.rate(began.Add(time.Hour), worker.Totals{Inserts: 40_000, Deletes: 20_000}))
}
