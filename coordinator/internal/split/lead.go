package split

import (
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Lead is what task 0 goes by.
type Lead struct {
	Own        lineage.Split
	Partitions []cdc.Partition
	// Others has the record of each task from 1 on, as of any of its checkpoints. It is zero where none is known.
	Others []lineage.Split
	// Paused calls all partitions home, where a seek can move them.
	Paused bool
}

func (l Lead) other(place int) (lineage.Split, bool) {
	if place >= len(l.Others) || len(l.Others[place].Peers) == 0 {
		return lineage.Split{}, false
	}
	return l.Others[place], true
}

// share is how many partitions a task is to hold. The last tasks get what is left over, since task 0 has other work.
func (l Lead) share(task int) int {
	count, tasks := 0, max(l.Own.Tasks, 1)
	for _, p := range l.Partitions {
		if !p.Unfollowed {
			count++
		}
	}
	if task >= tasks || l.Paused && task > 0 {
		return 0
	}
	return (count + task) / tasks
}

// spread picks some of the partitions at even steps, so that a task gets its part of each stream.
func spread(from []cdc.Partition, count int) (picked, rest []cdc.Partition) {
	for i, p := range from {
		if (i+1)*count/len(from) > i*count/len(from) {
			picked = append(picked, p)
		} else {
			rest = append(rest, p)
		}
	}
	return picked, rest
}

func unfollowed(p cdc.Partition) bool { return p.Unfollowed }

// Review returns task 0's record with all that follows from the others' without a move.
func (l Lead) Review() lineage.Split {
	own := l.Own
	own.Peers, own.Keeps = slices.Clone(own.Peers), nil
	for len(own.Peers) < own.Tasks-1 {
		own.Peers = append(own.Peers, lineage.Peer{})
	}
	for _, p := range l.Partitions {
		if until := l.Own.Keeps[p.Name()]; until > p.Offset && !l.Paused && !p.Unfollowed {
			own.Keeps = keeping(own.Keeps, p.Name(), until)
		}
	}
	for i := range own.Peers {
		peer, held := &own.Peers[i], HeldBy(i+1, l.Partitions)
		peer.Holds, peer.Recall = len(held), recall(held, l.share(i+1))
		if other, known := l.other(i); known {
			forgetTaken(peer, other.Peers[0])
			// A record from before its last partitions would show fewer hand-overs.
			settled := other.Peers[0].Acquired == peer.Released && other.Peers[0].Released == peer.Acquired
			peer.Active = peer.Active && (!other.Spent || !settled)
		}
	}
	return own
}

func keeping(keeps map[string]int64, name string, until int64) map[string]int64 {
	if keeps == nil {
		keeps = map[string]int64{}
	}
	keeps[name] = until
	return keeps
}

func recall(held []cdc.Partition, share int) (names []string) {
	followed := slices.DeleteFunc(slices.Clone(held), unfollowed)
	surplus, _ := spread(followed, max(len(followed)-share, 0))
	for _, p := range append(surplus, slices.DeleteFunc(held, func(p cdc.Partition) bool { return !p.Unfollowed })...) {
		names = append(names, p.Name())
	}
	return names
}

// Exchange is task 0's step in a checkpoint of that number, while it reads nothing. It acquires what
// has been handed back and, if its state is a model, gives each task that is ready what it lacks of its share.
func (l Lead) Exchange(checkpoint uint64) (_ lineage.Split, moves []Move) {
	l.Own = l.Review()
	own := &l.Own
	own.Keeps = maps.Clone(own.Keeps)
	for i := range own.Peers {
		if other, known := l.other(i); known {
			moves = append(moves, acquire(&own.Peers[i], other.Peers[0], i+1, 0)...)
		}
	}
	for _, p := range assigned(moves) {
		if p.Until > p.Offset {
			own.Keeps = keeping(own.Keeps, p.Name(), p.Until)
		}
	}
	l.Partitions = after(l.Partitions, moves)
	// Those that it has to keep for now will be given away later, and none other in their place.
	free := slices.DeleteFunc(HeldBy(0, l.Partitions), func(p cdc.Partition) bool { return p.Unfollowed || own.Keeps[p.Name()] != 0 })
	var grants []Move
	for i := range own.Peers {
		peer := &own.Peers[i]
		count := min(l.share(i+1)-len(slices.DeleteFunc(HeldBy(i+1, l.Partitions), unfollowed)), len(free)-l.share(0))
		if other, known := l.other(i); count <= 0 || !own.Model || !known || other.Spent || len(peer.Paused) > 0 {
			continue
		}
		var given []cdc.Partition
		given, free = spread(free, count)
		for j := range given {
			given[j].Until = 0
		}
		peer.Active, grants = true, append(grants, release(peer, given, checkpoint, 0, i+1))
	}
	l.Partitions = after(l.Partitions, grants)
	return l.Review(), append(moves, grants...)
}
