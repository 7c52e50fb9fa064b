package coordinator

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/worker"
)

// runner is what a node needs of a worker.
type runner interface {
	Run(ctx context.Context) error
	Status() PipelineStatus
}

// task is a pipeline that is assigned to this node.
type task struct {
	name   string
	runner runner
	// running is the version that its worker runs, or is about to.
	running atomic.Pointer[Pipeline]
	failure atomic.Pointer[string]
	// followers is nil without a worker.
	followers *followers
	// inlet is for every version, if the source is push.
	inlet stream.Inlet
}

func (t *task) run(ctx context.Context) error {
	if t.followers != nil {
		defer t.followers.start(ctx)()
	}
	err := t.runner.Run(ctx)
	if err != nil {
		t.failure.Store(new(err.Error()))
	}
	return err
}

func (t *task) status() PipelineStatus {
	status := t.runner.Status()
	status.UndeliveredAlerts = t.followers.undelivered()
	if failure := t.failure.Load(); failure != nil {
		status.State, status.Problem = worker.Failed, *failure
	}
	return status
}

// unstartable takes the place of a worker that could not be made, so that it fails like any other.
type unstartable struct {
	name string
	err  error
}

func (u unstartable) Run(context.Context) error { return u.err }
func (u unstartable) Status() PipelineStatus    { return bareStatus(u.name, worker.Starting) }
