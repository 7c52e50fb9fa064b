package coordinator

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/relay"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// task is one assignment of this node.
type task struct {
	// name is the pipeline's.
	name     string
	assigned cluster.Task
	// worker and followers are nil until its version has been built.
	worker    atomic.Pointer[worker.Worker]
	followers atomic.Pointer[followers]
	// running is the version that its worker runs, or is about to.
	running atomic.Pointer[Pipeline]
	failure atomic.Pointer[string]
	// outage is what keeps it from finding its version, before there is a worker.
	outage atomic.Pointer[string]
	// logged is what the cluster should know of its last checkpoint.
	logged atomic.Pointer[cluster.Event]
	// inlet is for every version, if the source is push.
	inlet stream.Inlet
	meter meter
	relay relay.Relay
}

func (t *task) status() PipelineStatus {
	status := bareStatus(t.name, worker.Starting)
	if w := t.worker.Load(); w != nil {
		status = w.Status()
	} else if outage := t.outage.Load(); outage != nil {
		status.State, status.Problem = worker.Retrying, *outage
	}
	status.Task, status.UndeliveredAlerts = t.assigned.Number, t.followers.Load().undelivered()
	if failure := t.failure.Load(); failure != nil {
		status.State, status.Problem = worker.Failed, *failure
	}
	return status
}

// observation is nil before the task's first checkpoint.
func (t *task) observation() *cluster.Event {
	logged := t.logged.Load()
	if logged == nil {
		return nil
	}
	observed := *logged.Observed
	observed.Tasks = t.worker.Load().Status().Tasks
	return &cluster.Event{By: logged.By, Observed: &observed}
}

// note reports whether a checkpoint is news for the cluster.
func (t *task) note(head *lineage.Checkpoint) bool {
	observed := cluster.Observed{Task: t.assigned.Key(), Assignment: t.assigned.Assignment, Epoch: head.Owner.Epoch, Version: head.Version, Paused: head.Pause != nil}
	if before := t.logged.Load(); before != nil && *before.Observed == observed {
		return false
	}
	event := cluster.Event{Observed: &observed}
	if len(head.Requests) > 0 {
		event.By = head.Requests[len(head.Requests)-1].By
	}
	t.logged.Store(&event)
	return true
}

// runTask calls changed when there is something to tell the cluster.
func (n *node) runTask(ctx context.Context, t *task, state cluster.State, takeOver bool, changed func()) error {
	logger := n.options.Logger.With("pipeline", t.assigned.Key())
	first := state.Pipelines[t.name].Definition
	pipeline, file, err := n.versionToBegin(ctx, t, first)
	if err != nil {
		return err
	}
	logic, err := t.logicOf(pipeline, logger)
	if err != nil {
		return err
	}
	n.loadResults(ctx, t)
	t.running.Store(&pipeline)
	followers := n.newFollowers(t, logger)
	config := worker.Config{
		Pipeline: t.name, Task: t.assigned.Number, Version: versionOf(pipeline.spec), Spec: pipeline.spec, File: file, SentBy: first.SentBy, Message: first.Message,
		CheckFile: func(ctx context.Context, head *lineage.Checkpoint) error {
			return n.config.checkAtStart(ctx, n.lake, pipeline, head)
		},
		Build: func(spec json.RawMessage, sent bool) (worker.Logic, error) {
			other, err := n.config.versionOf(t.name, spec, sent)
			if err != nil {
				return worker.Logic{}, err
			}
			return t.logicOf(other, logger)
		},
		MayFollow: mayFollow, Seek: moveBookmark,
		Cluster: state.ID, Succeeds: state.Succeeds, Node: n.config.Cluster.Node, Assignment: t.assigned.Assignment,
		UntilCaughtUp: n.options.UntilCaughtUp, TakeOver: takeOver,
		CommitInterval: logic.CommitInterval, TakeoverAfter: logic.TakeoverAfter, Maintenance: logic.Maintenance,
		Settings: logic.Settings, Source: logic.Source, Steps: logic.Steps, Derives: logic.Derives, Breaker: logic.Breaker, Tasks: logic.Tasks, Rules: logic.Rules,
		CaughtUp: followers.healer.caughtUp, Scratch: followers.scratch, Lake: n.lake, Index: n.index, Logger: logger, Outputs: &t.relay,
		Committed: func(news worker.News) {
			t.relay.Offer(news.Log)
			if followers.committed(news); t.note(news.Log.Head()) {
				changed()
			}
		},
	}
	if !n.config.clustered() {
		config.Node = n.member.Node()
	}
	w := worker.New(config)
	t.inlet.NextCheckpoint = w.NextCheckpoint
	t.relay.Pipeline, t.relay.Lake, t.relay.Logger, t.relay.Scratch, t.relay.Note = t.name, n.lake, logger, followers.scratch, w.Note
	t.relay.Adopt(pipeline.relayed())
	defer t.relay.Stop()
	t.worker.Store(w)
	t.followers.Store(followers)
	defer followers.start(ctx)()
	return w.Run(ctx)
}

func (t *task) logicOf(version Pipeline, logger *slog.Logger) (worker.Logic, error) {
	version = version.withInlet(&t.inlet)
	logic, err := version.logic(logger)
	logic.Adopted = func() {
		t.running.Store(&version)
		t.relay.Adopt(version.relayed())
	}
	return logic, err
}

func (c *Config) versionOf(name string, spec json.RawMessage, sent bool) (Pipeline, error) {
	if sent {
		return c.sentVersion(name, spec)
	}
	own, _ := c.own(name)
	return c.loader.otherVersion(own, spec)
}
