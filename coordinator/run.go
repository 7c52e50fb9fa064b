package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/metric"

	"github.com/weir/weir/cdc"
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
	// is given may be called at any time, from any goroutine.
	OnReady func(status func() Status)
}

// Run runs a node with a configuration from [LoadConfig].
//
// A pipeline that fails is logged and leaves the others running. When all have ended, Run returns
// their errors, joined. Cancelling ctx makes the pipelines commit and end; Run then returns nil,
// unless one fails in doing so or UntilCaughtUp was not reached.
func Run(ctx context.Context, config *Config, options RunOptions) (err error) {
	if !config.loader.withSources || slices.ContainsFunc(config.Pipelines, func(p Pipeline) bool { return p.spec == nil }) {
		return errors.New("coordinator.Run needs a configuration from LoadConfig")
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n := newNode(config, options)
	defer func() {
		if closeErr := n.close(); err == nil {
			err = closeErr
		}
	}()

	tasks, err := n.start(ctx)
	switch {
	case err != nil && ctx.Err() == nil:
		return err
	case err != nil && options.UntilCaughtUp:
		return &cdc.Problem{Cause: "stopped before catching up", Remedy: "run it again to carry on", Err: ctx.Err()}
	case err != nil:
		return nil
	}
	if options.OnReady != nil {
		options.OnReady(n.status)
	}
	return supervise(ctx, tasks, options)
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

// supervise runs the tasks side by side until all have ended.
func supervise(ctx context.Context, tasks []*task, options RunOptions) error {
	type ending struct {
		index int
		err   error
		// stopping says that the node had been told to stop.
		stopping bool
	}
	endings := make(chan ending)
	for i, t := range tasks {
		go func() {
			err := t.run(ctx)
			endings <- ending{i, err, ctx.Err() != nil}
		}()
	}
	all, whileStopping := make([]error, len(tasks)), make([]error, len(tasks))
	for left := len(tasks) - 1; left >= 0; left-- {
		end := <-endings
		if end.err == nil {
			continue
		}
		name := tasks[end.index].name
		all[end.index] = inPipeline(name, end.err)
		if end.stopping {
			whileStopping[end.index] = all[end.index]
		} else if left > 0 {
			options.Logger.Error("the pipeline failed; the others go on", "pipeline", name, "problem", end.err)
		}
		if left == 0 && !end.stopping {
			return errors.Join(all...)
		}
	}
	if options.UntilCaughtUp {
		return errors.Join(all...)
	}
	return errors.Join(whileStopping...)
}
