package split

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Guest is what a task other than 0 goes by.
type Guest struct {
	Task       int
	Own        lineage.Split
	Partitions []cdc.Partition
	// Lead is task 0's record, and Paused says that its log has a pause.
	Lead   lineage.Split
	Paused bool
	// Unfit has the partitions that it cannot go on with, and the offset that task 0 is to read each up to.
	Unfit map[string]int64
}

// Exchange is its step in a checkpoint of that number, while it reads nothing. It acquires what it
// is offered, and hands back what is recalled or unfit. holds says that anything is left.
func (g Guest) Exchange(checkpoint uint64) (own lineage.Split, moves []Move, holds bool) {
	task, own, lead := g.Task, g.Own, g.Lead
	var peer, told lineage.Peer
	if len(own.Peers) > 0 {
		peer = own.Peers[0]
	}
	if task <= len(lead.Peers) {
		told = lead.Peers[task-1]
	}
	forgetTaken(&peer, told)
	moves = acquire(&peer, told, 0, task)
	recalled := map[string]bool{}
	for _, name := range told.Recall {
		recalled[name] = true
	}
	var back []cdc.Partition
	held := HeldBy(task, after(g.Partitions, moves))
	for _, p := range held {
		// Without a model it cannot read anything.
		if until, isUnfit := g.Unfit[p.Name()]; isUnfit || g.Paused || recalled[p.Name()] || own.Copied == "" && !lead.Model {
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
	return own, moves, len(back) < len(held)
}
