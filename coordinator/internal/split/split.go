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

// after returns the partitions as some moves leave them.
func after(partitions []cdc.Partition, moves []Move) []cdc.Partition {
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
