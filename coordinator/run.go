package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// RunOptions says how a node runs. The zero value runs it silently until it is cancelled.
type RunOptions struct {
	// UntilCaughtUp ends each pipeline once all that its source held at the start is published.
	UntilCaughtUp bool
	// TakeOver fences each pipeline's owner at once, without waiting for its lease.
	TakeOver bool
	Logger   *slog.Logger
	// MeterProvider is given the node's instruments, and Metrics is served at /metrics.
	MeterProvider metric.MeterProvider
	Metrics       http.Handler
	// OnReady is called once, as the pipelines start, and must not block. The function that it
	// is given returns this node's tasks, and may be called at any time, from any goroutine.
	OnReady func(status func() Status)
}

// Run runs a node with a configuration from [LoadConfig].
//
// A pipeline that fails is logged and leaves the others running. In a cluster it is tried again. A node that
// is alone ends with its last pipeline, and Run returns their errors, joined. Cancelling ctx makes the pipelines
// commit and end; Run then returns nil, unless one fails in doing so or UntilCaughtUp was not reached.
func Run(ctx context.Context, config *Config, options RunOptions) error {
	if !config.loader.withSources || slices.ContainsFunc(config.Pipelines, func(p Pipeline) bool { return p.spec == nil }) {
		return errors.New("coordinator.Run needs a configuration from LoadConfig")
	}
	if options.UntilCaughtUp && config.clustered() {
		return &cdc.Problem{Cause: "a node of a cluster does not end by itself", Remedy: "leave out --until-caught-up, and use `weir table wait`", Permanent: true}
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	var latest atomic.Pointer[node]
	for {
		n := newNode(config, options)
		err := n.run(ctx, func() {
			if latest.Swap(n) == nil && options.OnReady != nil {
				options.OnReady(func() Status { return latest.Load().ownStatus() })
			}
		})
		switch {
		case errors.Is(err, cluster.ErrLeft):
			options.Logger.InfoContext(ctx, "this node has left the cluster; if it is started again, it joins as a new one")
			return nil
		case !errors.Is(err, cluster.ErrSuperseded):
			return err
		}
		options.Logger.WarnContext(ctx, "another cluster has taken the place of this node's, so it joins that")
	}
}

func (n *node) run(ctx context.Context, ready func()) (err error) {
	defer func() {
		if closeErr := n.close(); err == nil {
			err = closeErr
		}
	}()
	switch err := n.start(ctx); {
	case err != nil && ctx.Err() == nil:
		return err
	case err != nil && n.options.UntilCaughtUp:
		return &cdc.Problem{Cause: "stopped before catching up", Remedy: "run it again to carry on", Err: ctx.Err()}
	case err != nil:
		return nil
	}
	return newCrew(n).supervise(ctx, ready)
}

// supervise follows the cluster until ctx or the member ends, or a node that is alone has nothing left to run.
func (c *crew) supervise(ctx context.Context, ready func()) error {
	n := c.node
	working, stop := context.WithCancel(ctx)
	defer stop()
	polls := time.NewTicker(crewPoll)
	defer polls.Stop()
	for first := true; first || ctx.Err() == nil && n.member.Err() == nil; first = false {
		state, joined, changed := n.member.View()
		if joined {
			c.follow(working, state)
		}
		if first {
			n.markReady(ctx)
			ready()
		}
		due := c.due(state)
		if c.report(working, due); !n.config.clustered() && !c.reporting && c.running() == 0 && (len(c.duties) > 0 || n.options.UntilCaughtUp) {
			return c.failures(time.Time{})
		}
		select {
		case <-changed:
		case <-c.wake:
		case <-polls.C:
		case ended := <-c.endings:
			if ctx.Err() != nil {
				return c.windDown(stop, ended)
			}
			ended()
		case <-ctx.Done():
		case <-n.member.Ended():
		}
	}
	return c.windDown(stop, func() {})
}

// windDown has every worker commit, and then hands their tasks over.
func (c *crew) windDown(stop func(), pending func()) error {
	n, since := c.node, time.Now()
	stop()
	n.markStopping()
	c.stopping = true
	for pending(); c.reporting || c.running() > 0; {
		(<-c.endings)()
	}
	if n.member.SayGoodbye(); n.member.Err() != nil {
		return n.member.Err()
	}
	if n.options.UntilCaughtUp {
		since = time.Time{}
	}
	return c.failures(since)
}

// failures joins those of the tasks that have ended since a time.
func (c *crew) failures(since time.Time) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(c.duties)) {
		d := c.duties[key]
		harmless := errors.Is(d.err, worker.ErrRemoved) || c.node.config.clustered() && (errors.Is(d.err, lineage.ErrFenced) || errors.Is(d.err, context.Canceled))
		if d.task != nil && d.err != nil && !d.dismissed && !harmless && !d.ended.Before(since) {
			errs = append(errs, inPipeline(key, d.err))
		}
	}
	return errors.Join(errs...)
}

// inPipeline names the pipeline in an error, or in each of several that are joined.
func inPipeline(name string, err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") { // One message may wrap several errors.
		return fmt.Errorf("pipeline %s: %w", name, err)
	}
	var named []error
	for _, cause := range joined.Unwrap() {
		named = append(named, inPipeline(name, cause))
	}
	return errors.Join(named...)
}
