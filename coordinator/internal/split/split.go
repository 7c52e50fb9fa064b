// Package split decides how the tasks of a pipeline share its partitions. It does no I/O.
//
// A partition is a token that task 0 makes when it finds one. It moves only between task 0 and another
// task: by a release in one log, which is numbered, and then an acquire in the other, which counts it. Each
// step is one checkpoint together with the offsets, and rests only on what the other has committed. So a
// partition has at most one reader, however late either task learns of the other, and whenever it crashes.
//
// No function changes what it is given.
package split

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// MaxTasks bounds the tasks of a pipeline, which all commit to the same tables.
const MaxTasks = 16

// Move is a hand-over that a task's next checkpoint releases or acquires.
type Move struct {
	From, To int
	lineage.Handover
}

// assigned returns the partitions of some moves, in order and with their new tasks.
func assigned(moves []Move) (all []cdc.Partition) {
	for _, move := range moves {
		for _, p := range move.Partitions {
			p.Task = move.To
			all = append(all, p)
		}
	}
	return all
}

// HeldBy returns those of a task.
func HeldBy(task int, partitions []cdc.Partition) []cdc.Partition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p cdc.Partition) bool { return p.Task != task })
}

// After returns the partitions as some moves leave them.
func After(partitions []cdc.Partition, moves []Move) []cdc.Partition {
	all, places := slices.Clone(partitions), map[string]int{}
	for i, p := range all {
		places[p.Name()] = i
	}
	for _, p := range assigned(moves) {
		if i, known := places[p.Name()]; known {
			p.Unfollowed = all[i].Unfollowed
			all[i] = p
		} else {
			places[p.Name()], all = len(all), append(all, p)
		}
	}
	return all
}

// acquire takes what the other side offers and own has not taken yet.
func acquire(own *lineage.Peer, other lineage.Peer, from, to int) (moves []Move) {
	for _, offered := range other.Offered {
		if offered.Sequence == own.Acquired+1 {
			own.Acquired, moves = offered.Sequence, append(moves, Move{from, to, offered})
		}
	}
	return moves
}

func release(own *lineage.Peer, partitions []cdc.Partition, checkpoint uint64, from, to int) Move {
	own.Released++
	offered := lineage.Handover{Sequence: own.Released, Checkpoint: checkpoint, Partitions: partitions}
	own.Offered = append(slices.Clip(own.Offered), offered)
	return Move{from, to, offered}
}

// forgetTaken drops the offers that the other side has acquired.
func forgetTaken(own *lineage.Peer, other lineage.Peer) {
	for len(own.Offered) > 0 && own.Offered[0].Sequence <= other.Acquired {
		own.Offered = own.Offered[1:]
	}
	if len(own.Offered) == 0 {
		own.Offered = nil
	}
}

// Follow is the step of a task other than 0, in a checkpoint of that number. It hands back what
// task 0 recalls, and the partitions in unfit, which has the offset that task 0 is to read each up to.
func Follow(task int, own lineage.Split, partitions []cdc.Partition, lead lineage.Split, unfit map[string]int64, checkpoint uint64) (lineage.Split, []Move) {
	var peer, told lineage.Peer
	if len(own.Peers) > 0 {
		peer = own.Peers[0]
	}
	if task <= len(lead.Peers) {
		told = lead.Peers[task-1]
	}
	forgetTaken(&peer, told)
	moves := acquire(&peer, told, 0, task)
	recalled := map[string]bool{}
	for _, name := range told.Recall {
		recalled[name] = true
	}
	var back []cdc.Partition
	held := HeldBy(task, After(partitions, moves))
	for _, p := range held {
		// Without a model it cannot read anything.
		if until, isUnfit := unfit[p.Name()]; isUnfit || recalled[p.Name()] || own.Copied == "" && !lead.Model {
			p.Until = until
			back = append(back, p)
		}
	}
	if len(back) > 0 {
		moves = append(moves, release(&peer, back, checkpoint, task, 0))
	}
	if own.Peers = []lineage.Peer{peer}; len(back) == len(held) {
		own.Copied = "" // By the time that it holds any again, the tables may have been made afresh.
	}
	own.Spent = own.Spent && len(moves) == 0 && task >= lead.Tasks
	return own, moves
}
