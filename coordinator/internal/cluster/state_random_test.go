package cluster

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomEvent(random *rand.Rand, s State) Event {
	id, key := fmt.Sprint("n", random.IntN(5)), Task{Pipeline: fmt.Sprint("p", random.IntN(5)), Number: random.IntN(5) / 4}.Key()
	process, task := &Process{id, s.Nodes[id].Boot}, s.Tasks[key]
	return []Event{
		{Started: &Started{Process: Process{id, fmt.Sprint(s.Sequence)}, Name: id, Address: id, File: pipelines(random.IntN(6))}},
		{Silent: process}, {Stopped: process}, {Heard: process}, {Heard: process},
		{Steered: &Steered{Node: id, Drain: random.IntN(2) == 0}},
		{Warmed: &Warmed{key, task.Standby}},
		{Released: &Released{key, task.Assignment, random.IntN(3) == 0}},
		{Observed: &Observed{Task: key, Assignment: task.Assignment, Epoch: 1, Version: "1", Tasks: random.IntN(3)}},
		{Measured: &map[string]int64{key: random.Int64N(20_000)}},
		{Removed: &Removed{Pipeline: task.Pipeline}},
		{Logged: new(s.Logged + uint64(len(s.Decisions)))},
	}[random.IntN(12)]
}

func TestAnyHistoryKeepsThePlacementSound(t *testing.T) {
	for seed := range uint64(20) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t, []string{"n0", "n1", "n2"})
		var past []Event
		for range 150 {
			if past = append(past, randomEvent(random, w.State)); random.IntN(8) == 0 {
				past = append(past, past[random.IntN(len(past))])
			}
			before := w.State
			w.do(past[len(past)-1])
			checkPlacement(t, before, w.State, fmt.Sprint("seed ", seed))
		}
		for round := 0; round == 0 || w.finishMoves() > 0; round++ {
			require.Less(t, round, 20, "seed %d: the moves never end", seed)
			w.do(Event{Measured: &map[string]int64{}})
		}
	}
}

func checkPlacement(t *testing.T, before, after State, seed string) {
	anyUp, assignments := false, map[uint64]bool{}
	for _, node := range after.Nodes {
		anyUp = anyUp || !node.Down
	}
	for key, task := range after.Tasks {
		require.Contains(t, after.Pipelines, task.Pipeline, seed)
		if require.Equal(t, anyUp, task.Node != "", seed); task.Node == "" {
			continue
		}
		require.False(t, after.Nodes[task.Node].Down || assignments[task.Assignment], seed)
		assignments[task.Assignment] = true
		require.NotEqual(t, task.Node, task.Standby, seed)
		require.False(t, task.Standby == "" && (task.Moving != "" || task.Warm), seed)
		require.False(t, after.Nodes[task.Standby].Down || after.Nodes[task.Standby].Draining, seed)
		if was := before.Tasks[key]; was.Node != task.Node || before.Nodes[was.Node].Boot != after.Nodes[task.Node].Boot {
			require.Greater(t, task.Assignment, before.LastAssignment, "%s: a new process has an old assignment", seed)
		}
	}
}
