package coordinator

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/lake"
)

// node holds what one process opens: its place in the cluster, the API, the lake and the index.
type node struct {
	config  *Config
	options RunOptions
	member  *cluster.Member
	lake    *lake.Lake
	index   *lake.Index
	closers []func() error
	catalog atomic.Pointer[http.Handler]
	// joining says that the member has been started.
	joining atomic.Bool

	verified verifications

	mu    sync.Mutex
	about api.Node
	// tasks are those that it owns. The slice is replaced, and never changed.
	tasks []*task
}

func newNode(config *Config, options RunOptions) *node {
	return &node{config: config, options: options, about: api.Node{StartedAt: time.Now().UTC()}}
}

// start opens everything, and returns once the node is in its cluster. The data directory comes first,
// since its lock guards the index, and a node that cannot start should leave the lake alone.
func (n *node) start(ctx context.Context) error {
	options, err := n.config.memberOptions(n.options.Logger)
	if err != nil {
		return err
	}
	if n.member, err = cluster.Open(options); err != nil {
		return err
	}
	n.closers = append(n.closers, n.member.Close)
	n.about.ID = n.member.Node()
	if err := n.serveAPI(ctx); err != nil {
		return err
	}
	if err := n.despiteOutages(ctx, func() (err error) {
		n.lake, err = lake.Open(ctx, n.config.Lake)
		return err
	}); err != nil {
		return err
	}
	n.closers = append(n.closers, n.lake.Close)
	n.catalog.Store(new(n.lake.CatalogHandler()))
	if n.index, err = lake.OpenIndex(filepath.Join(n.config.DataDir, "index")); err != nil {
		return err
	}
	n.closers = append(n.closers, n.index.Close)
	if err := n.join(ctx); err != nil {
		return err
	}
	n.closers = append(n.closers, n.startVerifying(ctx), n.startRecording(ctx))
	return nil
}

// despiteOutages retries in a cluster, whose nodes are restarted at any time. A node that is alone has somebody to tell.
func (n *node) despiteOutages(ctx context.Context, attempt func() error) error {
	var said string
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := attempt()
		if problem, ok := errors.AsType[*cdc.Problem](err); err == nil || !n.config.clustered() || ok && problem.Permanent || ctx.Err() != nil {
			return err
		}
		if err.Error() != said {
			said = err.Error()
			n.options.Logger.WarnContext(ctx, "waiting for the lake", "problem", said)
		}
		if !pause(ctx, delay) {
			return ctx.Err()
		}
	}
}

func (n *node) join(ctx context.Context) error {
	start := cluster.Start{Loads: n.loads, Handler: n.peerRoutes()}
	for _, pipeline := range n.config.Pipelines {
		start.File = append(start.File, pipeline.definition())
	}
	if err := n.despiteOutages(ctx, func() (err error) {
		if n.config.clustered() {
			if start.Lake, err = n.proveLake(ctx); err == nil {
				err = n.config.bringAlong(n.lake)
			}
		}
		if err == nil {
			start.Sent, err = sentPipelines(n.lake, n.config.homeFolder())
		}
		return err
	}); err != nil {
		return err
	}
	if err := n.member.Join(ctx, start); err != nil {
		return err
	}
	n.joining.Store(true)
	for {
		_, joined, changed := n.member.View()
		if joined {
			return n.offerFile(ctx)
		}
		select {
		case <-changed:
		case <-n.member.Ended():
			return n.member.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// markReady lasts until ctx ends.
func (n *node) markReady(ctx context.Context) {
	n.mu.Lock()
	n.about.Cluster, n.about.Ready = n.view().ID, true
	address := n.about.Address
	n.mu.Unlock()
	n.options.Logger.InfoContext(ctx, "node started", "api", n.config.apiURL(address), "warehouse", n.config.Lake.Warehouse, "pipelines", len(n.view().Pipelines))
	stopWatching := context.AfterFunc(ctx, n.markStopping)
	n.closers = append(n.closers, func() error {
		stopWatching()
		n.markStopping()
		return nil
	})
}

func (n *node) markStopping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.about.Ready = false
}

func (n *node) view() cluster.State {
	state, _, _ := n.member.View()
	return state
}

func (n *node) ownTasks() []*task {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tasks
}

func (n *node) close() error {
	var errs []error
	for _, closer := range slices.Backward(n.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
