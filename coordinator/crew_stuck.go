package coordinator

import (
	"time"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
)

// stuckFailovers is how many times failover_after a worker may retry before its standby tries instead.
const stuckFailovers = 15

// watch gives up on a worker that gets nowhere for long. It may be only this node that cannot reach the source or the lake.
func (c *crew) watch(d *duty, task cluster.Task) {
	status, limit := d.task.status(), stuckFailovers*c.node.config.Cluster.FailoverAfter
	if status.State == worker.Retrying {
		d.retriedAt, d.retriedFrom = time.Now(), status.Checkpoint
	}
	switch {
	// A worker seems to run during each attempt, so only a checkpoint or a long calm shows that it does.
	case status.Checkpoint != d.retriedFrom || time.Since(d.retriedAt) > limit || task.Standby == "" || d.givenUp:
		d.stuckSince = time.Time{}
	case status.State != worker.Retrying:
	case d.stuckSince.IsZero():
		d.stuckSince = time.Now()
	case time.Since(d.stuckSince) > limit:
		c.node.options.Logger.Warn("the pipeline gets nowhere on this node, so another is to try", "pipeline", task.Key(), "problem", status.Problem)
		d.dismissed, d.givenUp = true, true
		d.stop()
	}
}
