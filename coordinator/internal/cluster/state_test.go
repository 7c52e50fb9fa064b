package cluster

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func version(name, id string) Definition {
	return Definition{Name: name, Version: id, Spec: `{"v":` + id + `}`}
}

// world applies events to a state in which ids, names and addresses are the same.
type world struct {
	t *testing.T
	State
	boots int
}

func newWorld(t *testing.T, nodes []string, file ...Definition) *world {
	w, founders := &world{t: t}, map[string]string{}
	for _, id := range nodes {
		founders[id] = id
	}
	w.do(Event{Founded: &Founded{ID: "c", Founders: founders}})
	for _, id := range nodes {
		w.start(id, file...)
	}
	return w
}

// do also checks that the old state is left alone, and that the new one survives a snapshot.
func (w *world) do(event Event) {
	encode := func(s State) string {
		text, err := json.Marshal(s)
		require.NoError(w.t, err)
		return string(text)
	}
	before, old := encode(w.State), w.State
	var restored State
	require.NoError(w.t, json.Unmarshal([]byte(before), &restored))
	w.State = w.Apply(event)
	require.JSONEq(w.t, before, encode(old))
	require.JSONEq(w.t, encode(w.State), encode(restored.Apply(event)))
}

func (w *world) start(id string, file ...Definition) {
	w.boots++
	w.do(Event{Started: &Started{Process: Process{id, fmt.Sprint(w.boots)}, Name: id, Address: id, MayVote: true, File: file}})
}

func (w *world) process(id string) *Process { return &Process{id, w.Nodes[id].Boot} }

func (w *world) owners() map[string]string {
	owners := map[string]string{}
	for key, task := range w.Tasks {
		owners[key] = task.Node
	}
	return owners
}

func (w *world) observe(key, id string, tasks int) {
	w.do(Event{Observed: &Observed{Task: key, Assignment: w.Tasks[key].Assignment, Epoch: 1, Version: id, Tasks: tasks}})
}

// finishMoves plays the nodes' part, and returns how many tasks moved.
func (w *world) finishMoves() (moved int) {
	for _, key := range sortedKeys(w.Tasks) {
		if task := w.Tasks[key]; task.Moving != "" {
			w.do(Event{Warmed: &Warmed{key, task.Standby}})
			w.do(Event{Released: &Released{Task: key, Assignment: task.Assignment}})
			require.Equal(w.t, task.Standby, w.Tasks[key].Node)
			moved++
		}
	}
	return moved
}

func pipelines(count int) (file []Definition) {
	for i := range count {
		file = append(file, version(fmt.Sprint("p", i), "1"))
	}
	return file
}

var three = []string{"a", "b", "c"}

func TestFoundersShareTheTasksWithoutAMove(t *testing.T) {
	w := newWorld(t, three, pipelines(3)...)
	require.Equal(t, map[string]string{"p0": "a", "p1": "b", "p2": "c"}, w.owners())
	require.Equal(t, uint64(3), w.LastAssignment)
}

func TestAFounderThatNeverReportsHoldsNothingUp(t *testing.T) {
	w := &world{t: t}
	w.do(Event{Founded: &Founded{ID: "c", Founders: map[string]string{"a": "a", "b": "b"}}})
	w.start("a", pipelines(1)...)
	require.Empty(t, w.Tasks["p0"].Node)
	w.do(Event{Silent: w.process("b")})
	require.Equal(t, "a", w.Tasks["p0"].Node)
}

func TestOnlyASilentNodesTasksMoveAndToTheirStandbys(t *testing.T) {
	w := newWorld(t, three, pipelines(6)...)
	before := w.State
	w.do(Event{Silent: w.process("a")})
	for key, task := range before.Tasks {
		if task.Node == "a" {
			require.Equal(t, task.Standby, w.Tasks[key].Node)
			require.Greater(t, w.Tasks[key].Assignment, before.LastAssignment)
		} else {
			require.Equal(t, task.Assignment, w.Tasks[key].Assignment)
		}
	}
	require.Len(t, w.OwnedBy("b"), 3)

	owners := w.owners()
	w.do(Event{Heard: w.process("a")})
	require.Equal(t, owners, w.owners(), "a node that comes back gets work only once it has been steady")
	w.do(Event{Measured: &map[string]int64{}})
	require.Equal(t, 2, w.finishMoves())
	require.Len(t, w.OwnedBy("a"), 2)
}

func TestAMoveWaitsForTheStandbyAndTheOwner(t *testing.T) {
	w := newWorld(t, three, pipelines(1)...)
	w.do(Event{Steered: &Steered{Node: "a", Drain: true}})
	task := w.Tasks["p0"]
	require.False(t, task.Releasing())
	w.do(Event{Warmed: &Warmed{"p0", "c"}})
	require.False(t, w.Tasks["p0"].Releasing(), "c is not the standby")
	w.do(Event{Warmed: &Warmed{"p0", "b"}})
	require.True(t, w.Tasks["p0"].Releasing())
	w.do(Event{Released: &Released{Task: "p0", Assignment: task.Assignment + 1}})
	require.Equal(t, "a", w.Tasks["p0"].Node)
	w.do(Event{Released: &Released{Task: "p0", Assignment: task.Assignment}})
	require.Equal(t, Task{Pipeline: "p0", Node: "b", Assignment: task.Assignment + 1, Standby: "c"}, w.Tasks["p0"])
}

func TestBalanceFollowsTheLoadAndIgnoresAWobble(t *testing.T) {
	w := newWorld(t, three, pipelines(6)...)
	w.do(Event{Measured: &map[string]int64{"p0": 50_000, "p3": 50_000, "p1": 50_000}})
	require.Equal(t, 1, w.finishMoves())
	require.Len(t, map[string]bool{w.Tasks["p0"].Node: true, w.Tasks["p1"].Node: true, w.Tasks["p3"].Node: true}, 3)
	for _, load := range []int64{55_000, 45_000, 56_000} {
		w.do(Event{Measured: &map[string]int64{"p0": load}})
		require.Zero(t, w.finishMoves())
	}
}

func TestAFailingTaskIsTriedOnEachNodeInTurn(t *testing.T) {
	w := newWorld(t, three, pipelines(1)...)
	var tried []string
	for range 4 {
		tried = append(tried, w.Tasks["p0"].Node)
		require.NotEmpty(t, w.Tasks["p0"].Standby)
		w.do(Event{Released: &Released{Task: "p0", Assignment: w.Tasks["p0"].Assignment, Failed: true}})
	}
	require.Equal(t, []string{"a", "b", "c", "a"}, tried)
}

func TestAPrivatePipelineStaysWithItsFile(t *testing.T) {
	w, private := newWorld(t, three), Definition{Name: "p", Version: "1", Spec: "{}", Private: true}
	w.start("c", private)
	require.Equal(t, Task{Pipeline: "p", Node: "c", Assignment: 1}, w.Tasks["p"])
	require.ErrorContains(t, w.Refusal(Event{Steered: &Steered{Node: "c", Drain: true}}), "no other node can take p from c")
	w.do(Event{Silent: w.process("c")})
	require.Empty(t, w.Tasks["p"].Node)
}

func TestASentPipelineIsPrivateOnlyWhileAFileHasIt(t *testing.T) {
	w := newWorld(t, three)
	w.do(Event{Declared: &Definition{Name: "p", Version: "1", Spec: "{}", SentBy: "somebody"}})
	w.observe("p", "1", 1)
	w.start("c", Definition{Name: "p", Version: "2", Spec: "{}", Private: true})
	require.Equal(t, "c", w.Tasks["p"].Node)
	w.start("c")
	require.NotEmpty(t, w.Tasks["p"].Node)
}

func TestAPipelineLastsWhileAFileHasItOrUntilItIsRemoved(t *testing.T) {
	w := newWorld(t, three, version("p", "1"))
	w.start("a")
	w.start("b")
	require.Contains(t, w.Pipelines, "p")
	w.do(Event{Removed: &Removed{Pipeline: "p", Assignment: 1}})
	require.Contains(t, w.Pipelines, "p", "an owner of long ago is not believed")
	w.do(Event{Removed: &Removed{Pipeline: "p"}})
	w.start("c", version("p", "1"))
	require.Empty(t, w.Pipelines, "an unchanged file undoes nothing")
	w.start("c", version("p", "2"))
	require.Contains(t, w.Tasks, "p")
	w.start("c")
	require.Empty(t, w.Tasks)
}

func TestTheOwnerSaysTheVersionAndTheNumberOfTasks(t *testing.T) {
	w := newWorld(t, three, version("p", "1"))
	w.observe("p", "2", 3)
	require.Equal(t, map[string]string{"p": "a", "p/1": "b", "p/2": "c"}, w.owners())
	w.observe("p/1", "1", 1)
	w.do(Event{Observed: &Observed{Task: "p", Assignment: 99, Version: "3"}})
	w.start("b", version("p", "1"))
	require.Equal(t, Pipeline{Definition: Definition{Name: "p", Version: "2"}}, w.Pipelines["p"])
	w.observe("p", "2", 2)
	require.Equal(t, map[string]string{"p": "a", "p/1": "b"}, w.owners())
}

func TestANodeWithANewDiskReplacesItsOldSelf(t *testing.T) {
	w := newWorld(t, three, pipelines(1)...)
	old := Event{Started: &Started{Process: Process{"a", "late"}, Name: "a", Address: "a"}}
	w.do(Event{Started: &Started{Process: Process{"a2", "1"}, Name: "a", Address: "a", File: pipelines(1)}})
	w.do(old)
	require.Equal(t, []string{"a2", "b", "c"}, sortedKeys(w.Nodes))
	require.Equal(t, "b", w.Tasks["p0"].Node)
	require.ErrorContains(t, w.Refusal(Event{Started: &Started{Process: Process{"d", "1"}, Name: "b", Address: "d"}}), "the node at b is also named b")
}

func TestAVoterMayNotLeaveWithTheQuorum(t *testing.T) {
	w := newWorld(t, three)
	w.do(Event{Silent: w.process("c")})
	require.ErrorContains(t, w.Refusal(Event{Steered: &Steered{Node: "a", Leave: true}}), "too few voters would be up")
	require.NoError(t, w.Refusal(Event{Steered: &Steered{Node: "c", Leave: true}}))
}

func TestDecisionsWaitForTheLakeWithinABound(t *testing.T) {
	w := newWorld(t, three)
	require.Equal(t, []cdc.DecisionKind{clusterFounded, nodeStarted}, []cdc.DecisionKind{w.Decisions[0].Kind, w.Decisions[1].Kind})
	for range maxDecisions {
		w.State = w.Apply(Event{Elected: new("a"), By: "somebody"})
	}
	require.Len(t, w.Decisions, maxDecisions)
	for range 2 {
		w.State = w.Apply(Event{Logged: new(uint64(maxDecisions - 1))})
	}
	require.Len(t, w.Decisions, 2)
	require.Equal(t, cdc.Decision{Kind: leaderElected, Node: "a", Cause: "it leads the cluster", By: "somebody"}, w.Decisions[0])
	require.Contains(t, w.Decisions[1].Cause, "4 decisions were made")
}
