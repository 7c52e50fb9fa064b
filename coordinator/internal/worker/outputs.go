package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

const outputsPoll = 20 * time.Millisecond

// Outputs follow the log, and send its changes elsewhere. No method blocks.
type Outputs interface {
	// Any reports whether the running version has one.
	Any() bool
	// Progress returns them for the checkpoint of a version that follows head.
	Progress(head *lineage.Checkpoint, version string) map[string]lineage.Output
	// CaughtUp reports whether they have sent all that they can. The error then says why that is not all.
	CaughtUp() (bool, error)
}

// OutputStatus is one output of a pipeline, as of the last checkpoint.
type OutputStatus struct {
	Name string `json:"name"`
	// Sent is the checkpoint that it had come to.
	Sent uint64 `json:"sent"`
	// Cause and Remedy are set while it is stopped, for one table or for all.
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

func outputStatuses(head *lineage.Checkpoint) (statuses []OutputStatus) {
	for _, name := range slices.Sorted(maps.Keys(head.Outputs)) {
		output := head.Outputs[name]
		statuses = append(statuses, OutputStatus{name, output.Sent, output.Stopped.Cause, output.Stopped.Remedy})
	}
	return statuses
}

func (w *Worker) hasOutputs() bool { return w.Outputs != nil && w.Outputs.Any() }

// recordOutputs also stops the reading when one has kept the journal for too long, since nothing could make up for its changes.
func (c *committer) recordOutputs(next *lineage.Checkpoint) {
	if next.Outputs = c.log.Head().Outputs; c.worker.Outputs == nil {
		return
	}
	next.Outputs = c.worker.Outputs.Progress(c.log.Head(), next.Version)
	c.upkeep.mu.Lock()
	overdue := c.upkeep.overdue
	c.upkeep.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(next.Outputs)) {
		// One that only waits for a table leaves it to that table to give up.
		output := next.Outputs[name]
		if c.paused == nil && output.Needs+1 < overdue && (output.Stopped.Cause != "" || output.Sent+1 < overdue) {
			c.pause(lineage.Pause{Reason: lineage.Reason{
				Cause:  "the changes for output " + name + " have waited in the journal for longer than maintenance.journal_limit",
				Remedy: "mend the output as `weir status` says, or apply a version without it, and run `weir pipeline resume`",
			}})
			next.Decisions = append(next.Decisions, c.undecided[len(c.undecided)-1])
		}
	}
}

// finishOutputs waits until they have sent the whole log, and logs how far they have come.
func (c *committer) finishOutputs(ctx context.Context) error {
	w := c.worker
	if !w.hasOutputs() {
		return nil
	}
	// Only a checkpoint tells them what is published.
	for err := c.commitDecisions(ctx); ; err = c.keepLease(ctx) {
		if err == nil {
			err = sleep(ctx, outputsPoll)
		}
		if err != nil {
			return err
		}
		if done, problem := w.Outputs.CaughtUp(); done {
			for len(w.notes) > 0 {
				c.decide(<-w.notes)
			}
			if err := c.commitDecisions(ctx); err != nil {
				return err
			}
			return problem
		}
	}
}

// withWholeRemovals returns rows whose before images can be stored, with nulls for the columns that they lack.
func withWholeRemovals(rows *cdc.Batch) *cdc.Batch {
	whole := *rows
	whole.Before.Columns = slices.Clone(rows.Before.Columns)
	for i, column := range whole.Before.Columns {
		if column == nil {
			whole.Before.Columns[i] = array.MakeArrayOfNull(memory.NewGoAllocator(), rows.Schema.Columns[i].Type.Arrow(), rows.Before.Len())
		}
	}
	return &whole
}
