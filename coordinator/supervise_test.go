package coordinator

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/worker"
)

// scripted is a worker that ends when it is sent a result, or with onStop when it is cancelled.
type scripted struct {
	result chan error
	onStop error
}

func (s *scripted) Status() PipelineStatus { return bareStatus("", worker.Running) }

func (s *scripted) Run(ctx context.Context) error {
	select {
	case err := <-s.result:
		return err
	case <-ctx.Done():
		return s.onStop
	}
}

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
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				a, b := &scripted{result: make(chan error)}, &scripted{result: make(chan error), onStop: test.b}
				tasks := []*task{{name: "a", runner: a}, {name: "b", runner: b}}
				var log bytes.Buffer
				ended := make(chan error, 1)
				go func() {
					ended <- supervise(ctx, tasks, RunOptions{UntilCaughtUp: test.untilCaughtUp, Logger: slog.New(slog.NewTextHandler(&log, nil))})
				}()

				a.result <- test.a
				synctest.Wait()
				require.Empty(t, ended, "the node ended while a pipeline was running")
				require.Equal(t, worker.Running, tasks[1].status().State)
				if test.a != nil {
					require.Equal(t, worker.Failed, tasks[0].status().State)
					require.Equal(t, "a broke", tasks[0].status().Problem)
					require.Contains(t, log.String(), "a broke")
				}

				if test.stop {
					stop()
				} else {
					b.result <- test.b
				}
				if err := <-ended; test.want == "" {
					require.NoError(t, err)
				} else {
					require.EqualError(t, err, test.want)
				}
				require.NotContains(t, log.String(), "b broke", "an error that is returned at once is not logged too")
			})
		})
	}
}
