package split

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

const mostTasks = 5

// entry is a checkpoint. It is kept as JSON, so that nothing outlives a step but what a log would have.
type entry struct {
	Split    lineage.Split
	Progress []byte
}

// world has a log for each task. A task's step reads any checkpoint of another that is no older than the
// last one it acted on, and may crash before it commits.
type world struct {
	*testing.T
	draw *rand.Rand
	logs [mostTasks][][]byte
	seen [mostTasks][mostTasks]int
	// next has the offset after the last committed record of each partition.
	next          map[string]int64
	counts        map[string]int
	tasks         int
	paused, rough bool
	moved         int
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, draw: rand.New(rand.NewPCG(seed, 7)), next: map[string]int64{}, counts: map[string]int{}, tasks: 1}
	for task := range mostTasks {
		w.commit(task, lineage.Split{}, cdc.Bookmark{})
	}
	return w
}

func (w *world) at(task, place int) (lineage.Split, cdc.Bookmark) {
	var e entry
	require.NoError(w, json.Unmarshal(w.logs[task][place], &e))
	return e.Split, cdc.Bookmark{Progress: e.Progress}
}

func (w *world) head(task int) (lineage.Split, cdc.Bookmark) { return w.at(task, len(w.logs[task])-1) }

func (w *world) look(task, other int) lineage.Split {
	if behind := len(w.logs[other]) - 1 - w.seen[task][other]; w.rough {
		w.seen[task][other] += w.draw.IntN(behind + 1)
	} else {
		w.seen[task][other] += behind
	}
	record, _ := w.at(other, w.seen[task][other])
	return record
}

func (w *world) commit(task int, record lineage.Split, at cdc.Bookmark) (committed bool) {
	if w.rough && w.draw.IntN(4) == 0 {
		return false
	}
	encoded, err := json.Marshal(entry{record, at.Progress})
	require.NoError(w, err)
	w.logs[task] = append(w.logs[task], encoded)
	return true
}

func (w *world) partitions(at cdc.Bookmark) []cdc.Partition {
	all, err := Partitions(at)
	require.NoError(w, err)
	for i := range all {
		all[i].Unfollowed = all[i].Stream == "old" && w.counts["new"] > 0
	}
	return all
}

func (w *world) apply(task int, at cdc.Bookmark, moves []Move) cdc.Bookmark {
	at, err := Apply(at, task, moves)
	require.NoError(w, err)
	return at
}

func (w *world) place(task int, at cdc.Bookmark, partitions ...cdc.Partition) cdc.Bookmark {
	return w.apply(task, at, []Move{{To: task, Handover: lineage.Handover{Partitions: partitions}}})
}

func (w *world) discover(topic string) {
	record, at := w.head(0)
	if w.commit(0, record, w.place(0, at, cdc.Partition{Stream: topic, Number: w.counts[topic]})) {
		w.counts[topic]++
	}
}

// read is where a record would be lost or doubled.
func (w *world) read(task int) {
	record, at := w.head(task)
	held := HeldBy(task, w.partitions(at))
	if len(held) == 0 {
		return
	}
	require.True(w, task == 0 || record.Copied != "", "task %d holds partitions without a model", task)
	for i, p := range held {
		require.Equal(w, w.next[p.Name()], p.Offset, "where task %d goes on in %s", task, p.Name())
		held[i].Offset += w.draw.Int64N(3)
	}
	if w.commit(task, record, w.place(task, at, held...)) {
		for _, p := range held {
			w.next[p.Name()] = p.Offset
		}
	}
}

func (w *world) meet(task int) {
	record, at := w.head(task)
	all, number := w.partitions(at), uint64(len(w.logs[task]))
	var moves []Move
	if task == 0 {
		record.Tasks, record.Model = w.tasks, w.tasks > 1 && !w.paused && (!w.rough || w.draw.IntN(4) > 0)
		lead := Lead{Own: record, Partitions: all, Paused: w.paused}
		for other := 1; other < mostTasks; other++ {
			lead.Others = append(lead.Others, w.look(0, other))
		}
		record, moves = lead.Exchange(number)
	} else {
		lead, unfit := w.look(task, 0), map[string]int64{}
		for _, p := range HeldBy(task, all) {
			if w.rough && w.draw.IntN(8) == 0 {
				unfit[p.Name()] = p.Offset + w.draw.Int64N(4)
			}
		}
		var holds bool
		if record, moves, holds = (Guest{Task: task, Own: record, Partitions: all, Lead: lead, Unfit: unfit}).Exchange(number); !holds {
			record.Spent = record.Spent || task >= lead.Tasks && (!w.rough || w.draw.IntN(2) == 0)
		} else if lead.Model {
			record.Copied = "a model"
		}
	}
	if w.commit(task, record, w.apply(task, at, moves)) {
		w.moved += len(assigned(moves))
	}
}

// holders checks that each partition is with exactly one task or on its way to one, which runs.
func (w *world) holders() (counts []int) {
	lead, _ := w.head(0)
	found := map[string]int{}
	for task := range mostTasks {
		record, at := w.head(task)
		mine := HeldBy(task, w.partitions(at))
		counts = append(counts, len(slices.DeleteFunc(slices.Clone(mine), unfollowed)))
		for i, peer := range record.Peers {
			to, back := 0, task-1
			if task == 0 {
				to, back = i+1, 0
			}
			other, _ := w.head(to)
			for _, offered := range peer.Offered {
				if back >= len(other.Peers) || offered.Sequence > other.Peers[back].Acquired {
					mine = append(mine, offered.Partitions...)
					require.True(w, lead.Peers[max(to, task)-1].Active)
				}
			}
		}
		for _, p := range mine {
			found[p.Name()]++
			require.True(w, task == 0 || lead.Peers[task-1].Active && task < lead.Running(), "task %d has %s, and counts as retired", task, p.Name())
		}
	}
	for topic, count := range w.counts {
		for i := range count {
			require.Equal(w, 1, found[fmt.Sprintf("%s/%d", topic, i)], "the holders of %s/%d", topic, i)
		}
	}
	return counts
}

// settle lets the tasks that have to run do so without faults.
func (w *world) settle() (counts []int) {
	w.rough = false
	for range 20 {
		lead, _ := w.head(0)
		for task := range lead.Running() {
			w.read(task)
			w.meet(task)
		}
	}
	return w.holders()
}

func TestEachRecordIsReadOnceWhateverCrashesOrLags(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			w.rough = true
			for step := range 250 {
				lead, _ := w.head(0)
				switch task, what := w.draw.IntN(min(lead.Running()+1, mostTasks)), w.draw.IntN(40); {
				case what < 2 || step < 6:
					w.discover([]string{"old", "clicks", "clicks", "new"}[w.draw.IntN(3+step/200)])
				case what < 4:
					w.tasks = 1 + w.draw.IntN(mostTasks)
				case what < 5:
					w.paused = w.draw.IntN(3) == 0
				case what < 15:
					w.read(task)
				default:
					w.meet(task)
				}
				w.holders()
			}
			w.paused = false
			counts := w.settle()
			require.LessOrEqual(t, slices.Max(counts[:w.tasks])-slices.Min(counts[:w.tasks]), 1, "%v", counts)
			require.Equal(t, make([]int, mostTasks-w.tasks), counts[w.tasks:])
			lead, _ := w.head(0)
			require.Equal(t, w.tasks, lead.Running())
		})
	}
}

func TestRescalingMovesNoMoreThanItHasTo(t *testing.T) {
	w := newWorld(t, 1)
	for range 12 {
		w.discover("clicks")
	}
	// A partition is counted when it is released and when it is acquired, and goes through task 0.
	for _, step := range []struct {
		tasks, hops int
		paused      bool
		counts      []int
	}{
		{3, 8, false, []int{4, 4, 4, 0, 0}}, {4, 5, false, []int{3, 3, 3, 3, 0}}, {2, 9, false, []int{6, 6, 0, 0, 0}},
		{2, 6, true, []int{12, 0, 0, 0, 0}}, {2, 6, false, []int{6, 6, 0, 0, 0}}, {1, 6, false, []int{12, 0, 0, 0, 0}},
	} {
		w.tasks, w.paused, w.moved = step.tasks, step.paused, 0
		require.Equal(t, step.counts, w.settle())
		require.Equal(t, 2*step.hops, w.moved, "to %d tasks", step.tasks)
	}
	lead, _ := w.head(0)
	require.False(t, lead.Shared())
}
