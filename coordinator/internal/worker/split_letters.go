package worker

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// A guest's dead letters wait in its journal until the lead has copied them into a checkpoint of its
// own. So a pipeline has one table of them, which one log counts, alerts on, replays and settles.

// maxCollected is how many segments of a guest make a checkpoint stop collecting from it.
const maxCollected = 64

func (c *committer) anyUncollected() bool {
	for i, log := range c.crew.logs[:min(len(c.crew.logs), len(c.crew.Peers))] {
		if log != nil && log.Head().Split.Letters > c.crew.Peers[i].Collected {
			return true
		}
	}
	return false
}

// collect adds the guests' dead letters to the stretch of the next checkpoint. Those that cannot be read now wait.
func (c *committer) collect(ctx context.Context, s *stretch) {
	if c.worker.isGuest() || !c.crew.Shared() {
		return
	}
	if !c.crew.looked {
		c.look(ctx)
	}
	c.countGuestRecords()
	for i, log := range c.crew.logs[:min(len(c.crew.logs), len(c.crew.Peers))] {
		if log == nil {
			continue
		}
		copies, through, err := c.copyLetters(ctx, i+1, log)
		if err == nil {
			s.segments = slices.Concat(s.segments, copies)
			c.editPeer(i, func(peer *lineage.Peer) { peer.Collected = through })
			continue
		}
		c.reportOnce(ctx, err)
		for _, item := range copies {
			_, _ = c.worker.Lake.RemoveAll(ctx, item.segment.Files()) // A file left behind only takes room.
		}
	}
}

func (c *committer) copyLetters(ctx context.Context, task int, from *lineage.Log) (copies []*staged, through uint64, _ error) {
	w, number := c.worker, c.log.Head().Number+1
	through = c.crew.Peers[task-1].Collected
	err := eachWaiting(ctx, w.Lake, lineage.TaskName(w.pipeline, task), from, through, func(at *lineage.Checkpoint, batch *cdc.Batch) (bool, error) {
		if len(copies) >= maxCollected && at.Number > through {
			return false, nil
		}
		batch.Table = lineage.DeadLetterTable(w.Pipeline)
		segment, err := w.Lake.Stage(batch, lake.Staging{Path: w.stagedPath("journal", c.owner.Epoch, number), Checkpoint: number, Version: at.Version})
		copies, through = append(copies, &staged{table: batch.Table, segment: segment, letters: letters.Count(batch)}), at.Number
		return true, err
	})
	return copies, through, err
}

// eachWaiting visits a guest's batches of dead letters after a checkpoint, for as long as visit says.
func eachWaiting(ctx context.Context, in *lake.Lake, task string, log *lineage.Log, after uint64, visit func(*lineage.Checkpoint, *cdc.Batch) (bool, error)) error {
	table, head := lineage.DeadLetterTable(task), log.Head()
	if head.Split.Letters <= after {
		return nil
	}
	for checkpoint, err := range log.From(ctx, max(after+1, head.Tables[table].Cursor)) {
		if err != nil || checkpoint.Number > head.Split.Letters {
			return err
		}
		for _, segment := range checkpoint.Changes[table].Segments {
			batch, err := in.Replay(ctx, table, cdc.DeadLetterSchema(), segment)
			if err != nil {
				return err
			}
			if more, err := visit(checkpoint, batch); err != nil || !more {
				return err
			}
		}
	}
	return nil
}

// EachUncollected visits the dead letters of a pipeline's other tasks that are not in its own log as of a checkpoint.
func EachUncollected(ctx context.Context, in *lake.Lake, pipeline string, at *lineage.Checkpoint, visit func(made *lineage.Checkpoint, letter cdc.DeadLetter) error) error {
	for i, peer := range at.Split.Peers {
		if !peer.Active {
			continue
		}
		task := lineage.TaskName(pipeline, i+1)
		log, err := lineage.Open(ctx, in, task)
		if err != nil {
			return err
		}
		if err := eachWaiting(ctx, in, task, log, peer.Collected, func(made *lineage.Checkpoint, batch *cdc.Batch) (_ bool, err error) {
			for _, letter := range cdc.ReadDeadLetters(batch) {
				if err == nil {
					err = visit(made, letter)
				}
			}
			return true, err
		}); err != nil {
			return err
		}
	}
	return nil
}

// forgetCollected frees a guest's journal of the dead letters that the lead has.
func (c *committer) forgetCollected() {
	var collected uint64
	if peers := c.crew.logs[0].Head().Split.Peers; c.worker.Task <= len(peers) {
		collected = peers[c.worker.Task-1].Collected
	}
	c.tables.update(c.tables.uncollected, func(state *lineage.TableState) {
		if state.Cursor = max(state.Cursor, collected+1); collected >= c.crew.Letters {
			state.Cursor = 0
		}
	})
}
