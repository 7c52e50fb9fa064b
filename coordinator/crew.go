package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

const crewPoll = 250 * time.Millisecond

// duty is what a node does for one task: own it, stand by for it, or forget it.
type duty struct {
	role role
	stop context.CancelFunc
	// task is set for an owner.
	task *task
	warm atomic.Bool
	// cooled is when a standby was last warm, or began.
	cooled atomic.Pointer[time.Time]
	// dismissed says that the crew has stopped it, so its outcome is no failure.
	dismissed bool
	// stuckSince is when its worker began to retry in vain, and givenUp says that another node is to try.
	stuckSince time.Time
	givenUp    bool
	// retriedAt is when it was last seen retrying, and retriedFrom was its checkpoint then.
	retriedAt   time.Time
	retriedFrom uint64
	// ended and err are set by the crew's own goroutine.
	ended time.Time
	err   error
}

// role is zero where a node has none.
type role struct {
	assignment uint64
	standby    bool
}

// crew makes a node do what the cluster's state says, and tells the cluster what comes of it. Each task has
// one duty at a time, since they share its key index. Only one goroutine uses a crew.
type crew struct {
	node *node
	// own runs a task, and is a field for the tests.
	own     func(ctx context.Context, t *task, state cluster.State, takeOver bool, changed func()) error
	duties  map[string]*duty
	endings chan func()
	wake    chan struct{}
	// owned has the tasks that this process has ever begun.
	owned     map[string]bool
	reporting bool
	// stopping says that errors are returned, and need not be logged.
	stopping bool
}

func newCrew(n *node) *crew {
	return &crew{node: n, own: n.runTask, duties: map[string]*duty{}, owned: map[string]bool{}, endings: make(chan func()), wake: make(chan struct{}, 1)}
}

func (c *crew) changed() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// follow begins and stops duties, and waits for none.
func (c *crew) follow(ctx context.Context, state cluster.State) {
	wanted := map[string]role{}
	for key, task := range state.Tasks {
		switch c.node.member.Node() {
		case task.Node:
			wanted[key] = role{assignment: task.Assignment}
		case task.Standby:
			wanted[key] = role{standby: true}
		}
	}
	for key, d := range c.duties {
		switch stale := d.role != wanted[key]; {
		case d.ended.IsZero() && (stale || d.task != nil && state.Tasks[key].Releasing()):
			d.dismissed = true
			d.stop()
		case d.ended.IsZero() && d.task != nil:
			c.watch(d, state.Tasks[key])
		case d.ended.IsZero():
		case wanted[key] == role{} && d.role != role{} && state.Tasks[key].Number == 0 && c.node.config.clustered():
			c.begin(ctx, key, &duty{}, func(context.Context) error { return cmp.Or(c.node.index.Release(key), c.node.index.ReleaseState(key)) })
		case stale || d.task == nil && d.dismissed || d.role == role{}:
			delete(c.duties, key)
		}
	}
	for key, role := range wanted {
		if c.duties[key] == nil && role.standby {
			c.standBy(ctx, state.Tasks[key])
		} else if c.duties[key] == nil {
			c.take(ctx, state, state.Tasks[key])
		}
	}
	var tasks []*task
	for _, key := range slices.Sorted(maps.Keys(c.duties)) {
		if d := c.duties[key]; d.task != nil && d.role == wanted[key] {
			tasks = append(tasks, d.task)
		}
	}
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	c.node.tasks = tasks
}

func (c *crew) begin(ctx context.Context, key string, d *duty, work func(context.Context) error) {
	ctx, d.stop = context.WithCancel(ctx)
	c.duties[key] = d
	go func() {
		err := work(ctx)
		d.stop()
		c.endings <- func() { c.end(key, d, err) }
	}()
}

func (c *crew) take(ctx context.Context, state cluster.State, assigned cluster.Task) {
	key, t := assigned.Key(), &task{name: assigned.Pipeline, assigned: assigned}
	t.meter.startAt(time.Now(), assigned.Load)
	// The operator's word holds once, or two clusters could take a task from each other for good.
	takeOver := c.node.options.TakeOver && !c.owned[key]
	c.owned[key] = true
	c.begin(ctx, key, &duty{role: role{assignment: assigned.Assignment}, task: t}, func(ctx context.Context) error {
		return c.own(ctx, t, state, takeOver, c.changed)
	})
}

func (c *crew) standBy(ctx context.Context, of cluster.Task) {
	n, d := c.node, &duty{role: role{standby: true}}
	d.cooled.Store(new(time.Now()))
	warm := func(warm bool) {
		d.cooled.Store(new(time.Now()))
		d.warm.Store(warm)
		c.changed()
	}
	c.begin(ctx, of.Key(), d, func(ctx context.Context) error {
		if of.Number > 0 { // It only appends, and so has no index.
			warm(true)
		} else {
			worker.KeepWarm(ctx, worker.StandbyConfig{Pipeline: of.Pipeline, Lake: n.lake, Index: n.index, Logger: n.options.Logger.With("pipeline", of.Pipeline), Warm: warm})
		}
		<-ctx.Done()
		return nil
	})
}

func (c *crew) end(key string, d *duty, err error) {
	d.ended, d.err = time.Now(), err
	logger := c.node.options.Logger
	switch {
	case d.task == nil || err == nil:
	case errors.Is(err, worker.ErrRemoved):
		logger.Info("the pipeline has been removed; `weir pipeline apply` brings it back", "pipeline", key)
	case errors.Is(err, lineage.ErrFenced) && c.node.config.clustered():
		logger.Info("another worker has taken over, so this one has stopped", "pipeline", key)
	case !d.dismissed:
		d.task.failure.Store(new(err.Error()))
		if !c.stopping && (c.node.config.clustered() || c.running() > 0) {
			logger.Error("the pipeline failed; the others go on", "pipeline", key, "problem", err)
		}
	}
}

func (c *crew) running() (count int) {
	for _, d := range c.duties {
		if d.ended.IsZero() {
			count++
		}
	}
	return count
}
