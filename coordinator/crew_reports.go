package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

const (
	// failurePause is how long a failed task shows its cause before it is tried again, on another node if there is one.
	failurePause = 5 * time.Second
	// maxWarming is how long a move waits for a standby that does not get warm.
	maxWarming = 10 * time.Minute
)

// due returns what the state does not show yet.
func (c *crew) due(state cluster.State) (events []cluster.Event) {
	me := c.node.member.Node()
	for key, d := range c.duties {
		task := state.Tasks[key]
		if d.role.standby && task.Standby == me && !task.Warm && (d.warm.Load() || task.Moving != "" && time.Since(*d.cooled.Load()) > maxWarming) {
			events = append(events, cluster.Event{Warmed: &cluster.Warmed{Task: key, Node: me}})
		}
		if d.task == nil || task.Node != me || task.Assignment != d.role.assignment {
			continue
		}
		if seen := d.task.observation(); seen != nil && !state.Shows(*seen.Observed) {
			events = append(events, *seen)
		}
		failed := d.task.failure.Load() != nil
		switch {
		case d.givenUp: // Its last commit may hang for minutes, and the lake will fence it.
			events = append(events, cluster.Event{Released: &cluster.Released{Task: key, Assignment: task.Assignment, Failed: true}})
		case d.ended.IsZero():
		case errors.Is(d.err, worker.ErrRemoved) && task.Number == 0:
			events = append(events, cluster.Event{Removed: &cluster.Removed{Pipeline: key, Assignment: task.Assignment}})
		case c.node.config.clustered() && (!failed && d.dismissed || task.Releasing() || time.Since(d.ended) > d.pause()):
			events = append(events, cluster.Event{Released: &cluster.Released{Task: key, Assignment: task.Assignment, Failed: failed}})
		}
	}
	return events
}

// pause is how long an owner that has ended by itself waits to say so.
func (d *duty) pause() time.Duration {
	if errors.Is(d.err, lineage.ErrFenced) {
		return time.Second
	}
	return failurePause
}

// report sends one round at a time. What is lost is still due in the next.
func (c *crew) report(ctx context.Context, events []cluster.Event) {
	if c.reporting || len(events) == 0 {
		return
	}
	c.reporting = true
	go func() {
		ctx, cancel := context.WithTimeout(ctx, failurePause)
		defer cancel()
		for _, event := range events {
			if _, err := c.node.member.Submit(ctx, event); err != nil {
				pause(ctx, crewPoll)
				break
			}
		}
		c.endings <- func() { c.reporting = false }
	}()
}
