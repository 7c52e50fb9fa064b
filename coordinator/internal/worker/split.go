package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/split"
	"github.com/weir/weir/lineage"
)

// In a split pipeline only task 0, the lead, decides anything about tables. The others are its guests: each works
// by a copy of the lead's state, adds rows to its tables, and leaves it the dead letters to collect. A guest whose
// source decides anything, such as a new column, drops what it has read since its last checkpoint and hands
// those partitions back. So schemas and field ids have one history, in one log.

// maxNamedPartitions bounds the cause of a decision. Its checkpoint has them all.
const maxNamedPartitions = 32

// crew is what a committer knows of its pipeline's other tasks.
type crew struct {
	// Split is for the next checkpoint.
	lineage.Split
	// logs has one for each of its peers, as last seen, or nil.
	logs   []*lineage.Log
	looked bool
	// steered says that the worker has the logic of the log's version, and not just that of its node's file.
	steered bool
	// due says that the session has to end for a hand-over or another model.
	due      bool
	reported string
	// unfit has the partitions that a guest is to hand back, with the offset that it has come to in each.
	unfit map[string]int64
	// overdue says that a guest's changes have waited for longer than the journal's limit.
	overdue bool
}

func (w *Worker) isGuest() bool { return w.Task > 0 }

// sharesTables reports whether other tasks may be adding rows.
func (c *committer) sharesTables() bool { return c.worker.isGuest() || c.crew.Shared() }

// isSplit reports whether there are, or are to be, other tasks.
func (c *committer) isSplit() bool {
	return c.worker.isGuest() || c.wantedTasks() > 1 || c.crew.Tasks > 1 || c.crew.Shared()
}

// wantedTasks is 1 in a run that is meant to end, which gathers all partitions.
func (c *committer) wantedTasks() int {
	switch {
	case !c.crew.steered:
		return max(c.crew.Tasks, 1)
	case c.worker.UntilCaughtUp:
		return 1
	}
	return max(c.worker.Tasks, 1)
}

// look reads the heads of the other tasks' logs. Where that fails, the last that was seen still holds.
func (c *committer) look(ctx context.Context) {
	w := c.worker
	count := max(len(c.crew.Peers), c.wantedTasks()-1)
	if c.crew.looked = true; w.isGuest() {
		count = 1
	}
	c.crew.logs = append(c.crew.logs, make([]*lineage.Log, max(count-len(c.crew.logs), 0))...)
	var failure error
	for i, seen := range c.crew.logs {
		task := i + 1
		if w.isGuest() {
			task = 0
		} else if task >= max(c.wantedTasks(), c.crew.Running()) {
			break
		}
		now, err := c.reopen(ctx, task, seen)
		if failure = errors.Join(failure, err); err == nil {
			c.crew.logs[i] = now
		}
	}
	c.reportOnce(ctx, failure)
}

func (c *committer) reopen(ctx context.Context, task int, seen *lineage.Log) (now *lineage.Log, err error) {
	name := lineage.TaskName(c.worker.pipeline, task)
	if seen == nil {
		now, err = lineage.Open(ctx, c.worker.Lake, name)
	} else {
		now, err = seen.Reopened(ctx)
	}
	if err != nil || now.Head().Number == 0 && !c.knowsAnother(task, "") {
		return nil, err
	}
	back := max(c.worker.Task-1, 0)
	if peers := now.Head().Split.Peers; c.knowsAnother(task, now.ID()) || back < len(peers) && peers[back].Log != "" && peers[back].Log != c.log.ID() {
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("the logs %s and %s do not belong together, since one was dropped", lineage.LogTable(c.worker.Pipeline), lineage.LogTable(name)),
			Remedy: "restore it, or drop the logs of all the pipeline's tasks so that Weir reads the source afresh", Permanent: true,
		}
	}
	return now, nil
}

// knowsAnother reports whether this task has had dealings with a task under another log.
func (c *committer) knowsAnother(task int, log string) bool {
	place := max(task-1, 0)
	return place < len(c.crew.Peers) && c.crew.Peers[place].Log != "" && c.crew.Peers[place].Log != log
}

func (c *committer) reportOnce(ctx context.Context, failure error) {
	if failure == nil {
		c.crew.reported = ""
	} else if failure.Error() != c.crew.reported && ctx.Err() == nil {
		c.crew.reported = failure.Error()
		c.worker.Logger.WarnContext(ctx, "another task's log cannot be followed", "problem", c.crew.reported)
	}
}

// crewPoll is the time between two looks.
func (w *Worker) crewPoll() time.Duration {
	return min(w.pollEvery(min(w.pace.mailbox, w.CommitInterval)), w.renewAfter())
}

// watchCrew is for a running session. It reports whether there is news for a checkpoint, and may make the session's end due.
func (c *committer) watchCrew(ctx context.Context) (news bool) {
	if !c.isSplit() {
		return false
	}
	if c.look(ctx); c.worker.isGuest() {
		c.watchLead()
		return false
	}
	return c.watchGuests()
}

// meetCrew commits the hand-overs that are due. No session may be running.
func (c *committer) meetCrew(ctx context.Context) error {
	if c.crew.due = false; !c.isSplit() || !c.crew.steered && !c.worker.isGuest() {
		return nil
	}
	if c.look(ctx); c.worker.isGuest() {
		return c.meetLead(ctx)
	}
	return c.meetGuests(ctx)
}

// commitMoves commits the task's record, and with it the offsets of the partitions that come and go.
func (c *committer) commitMoves(ctx context.Context, at cdc.Bookmark, moves []split.Move, why string) (err error) {
	w := c.worker
	if at, err = split.Apply(at, w.Task, moves); err != nil {
		return err
	}
	for _, move := range moves {
		if which := namePartitions(move.Partitions); move.From == w.Task {
			c.decide(cdc.Decision{Kind: cdc.PartitionsReleased, Cause: fmt.Sprintf("hand-over %d gives task %d %s, since %s", move.Sequence, move.To, which, why)})
		} else {
			c.decide(cdc.Decision{Kind: cdc.PartitionsAcquired, Cause: fmt.Sprintf("hand-over %d, in checkpoint %d of task %d, gives this one %s", move.Sequence, move.Checkpoint, move.From, which)})
		}
	}
	return c.commit(ctx, stretch{Cut: cdc.Cut{Bookmark: at}})
}

func namePartitions(partitions []cdc.Partition) string {
	var names []string
	for _, p := range partitions[:min(len(partitions), maxNamedPartitions)] {
		names = append(names, fmt.Sprintf("%s:%d", p.Name(), p.Offset))
	}
	if more := len(partitions) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// recordSplit writes the task's record into a checkpoint that has its changes.
func (c *committer) recordSplit(s stretch, next *lineage.Checkpoint) (err error) {
	if c.isSplit() || c.worker.Tasks > 1 && next.Version != c.log.Head().Version {
		c.trial.begin(nil) // It would judge only this task's rows.
	}
	if c.worker.isGuest() {
		c.recordGuest(next)
	} else if c.isSplit() {
		err = c.recordLead(s, next)
	}
	for i, log := range c.crew.logs {
		if log != nil && i < len(c.crew.Peers) && c.crew.Peers[i].Log == "" {
			c.editPeer(i, func(peer *lineage.Peer) { peer.Log = log.ID() })
		}
	}
	next.Split = c.crew.Split
	return err
}

// editPeer leaves alone the record that a checkpoint has.
func (c *committer) editPeer(place int, change func(*lineage.Peer)) {
	c.crew.Peers = slices.Clone(c.crew.Peers)
	change(&c.crew.Peers[place])
}

// TaskStatus is one of a split pipeline's tasks from 1 on, as task 0 has it in its log.
type TaskStatus struct {
	Task       int `json:"task"`
	Partitions int `json:"partitions"`
	// Problem says why it cannot publish to a table.
	Problem string `json:"problem,omitempty"`
}

// showSplit takes task 0's record. alone says that it stands in for the others.
func (b *board) showSplit(record lineage.Split, alone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.Tasks, b.status.OtherTasks = record.Running(), nil; alone {
		b.status.Tasks = 1
	}
	for i, peer := range record.Peers[:min(len(record.Peers), record.Running()-1)] {
		task := TaskStatus{Task: i + 1, Partitions: peer.Holds}
		for _, table := range slices.SortedFunc(maps.Keys(peer.Paused), cdc.TableName.Compare) {
			task.Problem = TableStatus{Name: table, Condition: conditionPaused, Cause: peer.Paused[table].Cause, Remedy: peer.Paused[table].Remedy}.problem().Error()
			break
		}
		b.status.OtherTasks = append(b.status.OtherTasks, task)
	}
}
