package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// node holds what one process opens: its place in the cluster, the API, the lake and the index.
type node struct {
	config  *Config
	options RunOptions
	lake    *lake.Lake
	index   *lake.Index
	closers []func() error
	catalog atomic.Pointer[http.Handler]

	verified verifications

	mu    sync.Mutex
	about api.Node
	tasks []*task
}

func newNode(config *Config, options RunOptions) *node {
	return &node{config: config, options: options, about: api.Node{StartedAt: time.Now().UTC()}}
}

// start opens everything and returns the tasks to run. The data directory comes first, since its
// lock guards the index, and a node that cannot start should leave the lake alone.
func (n *node) start(ctx context.Context) ([]*task, error) {
	member, err := cluster.Open(ctx, n.config.DataDir, n.options.Logger)
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, member.Close)
	n.about.ID = member.Node()
	if err := n.serveAPI(ctx); err != nil {
		return nil, err
	}
	if n.lake, err = lake.Open(ctx, n.config.Lake); err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.lake.Close)
	n.catalog.Store(new(n.lake.CatalogHandler()))
	if n.index, err = lake.OpenIndex(filepath.Join(n.config.DataDir, "index")); err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.index.Close)

	state, err := member.Start(definitions(n.config.Pipelines))
	if err != nil {
		return nil, err
	}
	var tasks []*task
	for _, assigned := range state.AssignedTo(member.Node()) {
		t := &task{name: assigned.Name}
		t.runner, tasks = n.newRunner(t, state.ID, assigned), append(tasks, t)
	}
	n.closers = append(n.closers, n.startVerifying(ctx, tasks))
	n.mu.Lock()
	n.about.Cluster, n.about.Ready, n.tasks = state.ID, true, tasks
	n.mu.Unlock()
	n.options.Logger.Info("node started", "api", "http://"+n.about.Address, "warehouse", n.config.Lake.Warehouse, "pipelines", len(tasks))

	stopWatching := context.AfterFunc(ctx, n.markStopping)
	n.closers = append(n.closers, func() error {
		stopWatching()
		n.markStopping()
		return nil
	})
	return tasks, nil
}

func definitions(pipelines []Pipeline) []cluster.Definition {
	all := make([]cluster.Definition, len(pipelines))
	for i, pipeline := range pipelines {
		all[i] = cluster.Definition{Name: pipeline.Name, Version: versionOf(pipeline.spec), Spec: string(pipeline.spec)}
	}
	return all
}

func (n *node) newRunner(t *task, clusterID string, assigned cluster.Pipeline) runner {
	// The cluster's spec has no secrets, so the settings come from the file that has the same one.
	i := slices.IndexFunc(n.config.Pipelines, func(p Pipeline) bool {
		return p.Name == assigned.Name && string(p.spec) == assigned.Spec
	})
	if i < 0 {
		return unstartable{assigned.Name, &cdc.Problem{
			Cause:     fmt.Sprintf("the cluster is at version %s, which is not in this node's file", assigned.Version),
			Remedy:    "bring the file up to date",
			Permanent: true,
		}}
	}
	pipeline, logger := n.config.Pipelines[i], n.options.Logger.With("pipeline", assigned.Name)
	t.running.Store(&pipeline)
	pipeline.Source.Stream = pipeline.Source.Stream.WithInlet(&t.inlet)
	logic, err := pipeline.logic(logger)
	if err != nil {
		return unstartable{assigned.Name, err}
	}
	t.followers = n.newFollowers(t, logger)
	w := worker.New(worker.Config{
		Pipeline: assigned.Name, Version: assigned.Version, Spec: json.RawMessage(assigned.Spec), File: n.config.fileID(),
		CheckFile: func(ctx context.Context, head *lineage.Checkpoint) error {
			return n.config.checkAtStart(ctx, n.lake, pipeline, head)
		},
		Build: func(spec json.RawMessage) (worker.Logic, error) {
			other, err := n.config.loader.otherVersion(pipeline, spec)
			if err != nil {
				return worker.Logic{}, err
			}
			other.Source.Stream = other.Source.Stream.WithInlet(&t.inlet)
			logic, err := other.logic(logger)
			logic.Adopted = func() { t.running.Store(&other) }
			return logic, err
		},
		MayFollow: mayFollow, Seek: moveBookmark,
		Cluster: clusterID, Node: assigned.Node, Assignment: assigned.Assignment,
		UntilCaughtUp: n.options.UntilCaughtUp, TakeOver: n.options.TakeOver,
		CommitInterval: logic.CommitInterval, TakeoverAfter: logic.TakeoverAfter, Maintenance: logic.Maintenance,
		Settings: logic.Settings, Source: logic.Source, Steps: logic.Steps, Breaker: logic.Breaker,
		Scratch: t.followers.scratch, Committed: t.followers.committed,
		Lake: n.lake, Index: n.index, Logger: logger,
	})
	t.inlet.NextCheckpoint = w.NextCheckpoint
	return w
}

func (n *node) markStopping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.about.Ready = false
}

func (n *node) status() Status {
	n.mu.Lock()
	about, tasks := n.about, n.tasks
	n.mu.Unlock()

	status := Status{Warehouse: n.config.Lake.Warehouse, Node: &about, Pipelines: []PipelineStatus{}}
	for _, t := range tasks {
		status.Pipelines = append(status.Pipelines, n.verified.show(t.status()))
	}
	if about.Cluster == "" {
		for _, pipeline := range n.config.Pipelines {
			status.Pipelines = append(status.Pipelines, bareStatus(pipeline.Name, worker.Starting))
		}
	}
	sortByName(status.Pipelines)
	return status
}

func (n *node) close() error {
	var errs []error
	for _, closer := range slices.Backward(n.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
