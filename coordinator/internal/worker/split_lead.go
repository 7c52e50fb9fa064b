package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/split"
	"github.com/weir/weir/lineage"
)

// maxGatherRounds bounds the turns that a run which is meant to end gives each other task.
const maxGatherRounds = 100

// lead returns what task 0 goes by at a bookmark.
func (c *committer) lead(at cdc.Bookmark) (l split.Lead, err error) {
	l.Own, l.Paused = c.crew.Split, c.paused != nil
	l.Own.Tasks, l.Own.Peers = c.wantedTasks(), slices.Clone(l.Own.Peers)
	l.Own.Model = c.isModel(l.Own)
	l.Others = make([]lineage.Split, len(c.crew.logs))
	for i, log := range c.crew.logs {
		if log != nil {
			if l.Others[i] = log.Head().Split; i < len(l.Own.Peers) {
				l.Own.Peers[i].Paused = pausedIn(log.Head())
			}
		}
	}
	l.Partitions, err = split.Partitions(at)
	return l, err
}

func pausedIn(head *lineage.Checkpoint) (paused map[cdc.TableName]lineage.Reason) {
	for table, state := range head.Tables {
		if state.Paused.Cause == "" {
			continue
		}
		if paused == nil {
			paused = map[cdc.TableName]lineage.Reason{}
		}
		paused[table] = state.Paused
	}
	return paused
}

// isModel reports whether the lake's tables are as the lead's state has them, so that rows made by a copy of it may be added.
func (c *committer) isModel(own lineage.Split) bool {
	for _, state := range c.tables.states {
		if withheld(state) || state.Reread.Cause != "" || state.Cursor != 0 && state.Cursor <= own.Shaped {
			return false
		}
	}
	return own.Tried && own.Tasks > 1 && c.paused == nil && c.keyedTable() == (cdc.TableName{})
}

func (c *committer) keyedTable() cdc.TableName {
	for table, schema := range c.tables.schemas {
		if !schema.AppendOnly {
			return table
		}
	}
	return cdc.TableName{}
}

func (c *committer) watchGuests() (news bool) {
	l, err := c.lead(c.bookmark)
	if err != nil {
		return false // The source reports it.
	}
	for table, state := range c.tables.states {
		if l.Own.Tasks > 1 && state.Cursor != 0 && state.Cursor <= l.Own.Shaped {
			c.hurry(table) // There is no model until it is published.
		}
	}
	c.countGuestRecords()
	_, moves := l.Exchange(0)
	c.crew.due = len(moves) > 0
	return c.hasNews(l) || !l.Own.Tried && l.Own.Tasks > 1
}

// hasNews reports whether the guests wait for the lead's next checkpoint.
func (c *committer) hasNews(l split.Lead) bool {
	now, logged := l.Review(), c.log.Head().Split
	for i := range min(len(now.Peers), len(logged.Peers)) {
		now.Peers[i].Records = logged.Peers[i].Records // It can wait.
	}
	return !reflect.DeepEqual(now, logged) || c.anyUncollected()
}

func (c *committer) meetGuests(ctx context.Context) error {
	if err := c.publish(ctx); err != nil {
		return err
	}
	l, err := c.lead(c.bookmark)
	if err != nil {
		return err
	}
	record, moves := l.Exchange(c.log.Head().Number + 1)
	if len(moves) == 0 && !c.hasNews(l) {
		return nil
	}
	c.crew.Split = record
	return c.commitMoves(ctx, c.bookmark, moves, fmt.Sprintf("%d tasks share the partitions", record.Tasks))
}

func (c *committer) recordLead(s stretch, next *lineage.Checkpoint) error {
	own, head := &c.crew.Split, c.log.Head()
	if own.Shared() {
		own.SharedUntil = next.Number
	}
	// Nobody has kept track while there was one task.
	fresh := head.Split.Tasks <= 1
	if c.tables.schemasChanged || fresh || replacesRows(next) {
		own.Shaped = next.Number
	}
	own.Tried = (own.Tried && !fresh || s.fromSource) && next.Version == head.Version && c.paused == nil
	if !c.crew.steered {
		own.Model = false // The rest waits for a worker with the running logic.
		return nil
	}
	l, err := c.lead(s.Bookmark)
	if err == nil {
		*own = l.Review()
	}
	return err
}

func replacesRows(next *lineage.Checkpoint) bool {
	for _, change := range next.Changes {
		if change.Reset || change.Restore != 0 || len(change.ResetShards) > 0 {
			return true
		}
	}
	return false
}

// countGuestRecords keeps the breaker from weighing all tasks' dead letters against one task's records.
func (c *committer) countGuestRecords() {
	for i, log := range c.crew.logs[:min(len(c.crew.logs), len(c.crew.Peers))] {
		if log != nil && log.Head().Split.Records > c.crew.Peers[i].Records {
			c.window.add(c.worker.Breaker, log.Head().Time, 0, log.Head().Split.Records-c.crew.Peers[i].Records)
			c.editPeer(i, func(peer *lineage.Peer) { peer.Records = log.Head().Split.Records })
		}
	}
}

// gather stands in for the other tasks until they have handed everything over, so that a run
// which is meant to end needs no other worker.
func (c *committer) gather(ctx context.Context) error {
	for round := 0; c.isSplit(); round++ {
		if err := c.meetCrew(ctx); err != nil || !c.crew.Shared() {
			return err
		}
		for i, peer := range c.crew.Peers {
			if c.crew.reported != "" {
				return errors.New(c.crew.reported)
			}
			if round == maxGatherRounds && peer.Active {
				return &cdc.Problem{Cause: fmt.Sprintf("task %d has not handed over all that it has", i+1), Remedy: "run it again to carry on", Permanent: true}
			}
			if err := c.standInFor(ctx, i+1); err != nil {
				return fmt.Errorf("task %d: %w", i+1, err)
			}
		}
	}
	return nil
}

func (c *committer) standInFor(ctx context.Context, task int) error {
	if !c.crew.Peers[task-1].Active {
		return nil
	}
	config := c.worker.Config
	config.Pipeline, config.Task, config.Cluster, config.TakeOver = c.worker.pipeline, task, uuid.NewString(), true
	config.Source, config.Committed, config.Logger = nil, nil, config.Logger.With("task", task)
	return New(config).Run(ctx)
}

// admitSplit refuses a version that cannot take over because of other tasks, be they the ones that run or those that it asks for.
func (c *committer) admitSplit(ctx context.Context, next Logic, remakes bool) error {
	const unsplit = "first apply the running version with `tasks: 1`, and wait until `weir status` shows no other task"
	if table := c.keyedTable(); next.Tasks > 1 && table != (cdc.TableName{}) {
		return refuse(fmt.Sprintf("%s has a key, so one task has to write it", table), "remove `tasks`, or give its topics a pipeline of their own")
	}
	if !c.crew.Shared() {
		return nil
	}
	if remakes {
		return c.refuseWhileShared("rows cannot be made again")
	}
	// The others would go on by the old rules for a while, and so might show what the new ones conceal.
	if running, err := c.logicOf(ctx, c.version); err == nil && running.Rules != next.Rules {
		return refuse("`tables` cannot change while several tasks run", unsplit)
	}
	return nil
}

// refuseWhileShared is for what takes one log to have all of the tables' rows.
func (c *committer) refuseWhileShared(what string) error {
	if !c.crew.Shared() {
		return nil
	}
	return refuse(what+" while several tasks write the tables", "apply a version with `tasks: 1`, and wait until `weir status` shows no other task")
}
