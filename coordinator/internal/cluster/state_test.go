package cluster

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func version(name, version string) Definition {
	return Definition{Name: name, Version: version, Spec: `{"url": "a&b<` + version + `"}`}
}

func started(node string, file ...Definition) Event {
	return Event{Started: &Started{Node: node, NewClusterID: "founded by " + node, File: file}}
}

func after(events ...Event) State {
	var state State
	for _, event := range events {
		state = state.Apply(event)
	}
	return state
}

func TestTheFirstNodeNamesTheCluster(t *testing.T) {
	require.Equal(t, "founded by a", after(started("a"), started("b")).ID)
}

func TestEveryStartRaisesTheAssignments(t *testing.T) {
	file := []Definition{version("shop", "1"), version("crm", "1")}
	require.Equal(t, []Pipeline{{file[1], "a", 1}, {file[0], "a", 2}}, after(started("a", file...)).AssignedTo("a"))
	require.Equal(t, []Pipeline{{file[1], "a", 3}, {file[0], "a", 4}}, after(started("a", file...), started("a", file...)).AssignedTo("a"))
}

func TestAnotherNodesStartLeavesATaskAlone(t *testing.T) {
	state := after(started("a", version("shop", "1")), started("b", version("shop", "1")))
	require.Equal(t, []Pipeline{{version("shop", "1"), "a", 1}}, state.AssignedTo("a"))
	require.Empty(t, state.AssignedTo("b"))
}

func TestOnlyAChangeToAFileChangesAPipeline(t *testing.T) {
	state := after(started("a", version("shop", "1")), started("b", version("shop", "2")))
	require.Equal(t, Pipeline{version("shop", "2"), "a", 2}, state.Pipelines["shop"])

	state = state.Apply(started("a", version("shop", "1"), version("crm", "1")))
	require.Equal(t, "2", state.Pipelines["shop"].Version, "an unchanged pipeline undid a later version")

	state = state.Apply(started("a", version("shop", "3")))
	require.Equal(t, "3", state.Pipelines["shop"].Version)

	state = state.Apply(started("a", version("shop", "1")))
	require.Equal(t, "1", state.Pipelines["shop"].Version, "going back is a change too")
}

func TestARemovedPipelineStopsAndReturnsWithAHigherAssignment(t *testing.T) {
	state := after(started("a", version("shop", "1")), started("a"))
	require.Empty(t, state.AssignedTo("a"))
	require.Equal(t, uint64(2), state.Apply(started("a", version("shop", "1"))).Pipelines["shop"].Assignment)
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var state State
		restored := &machine{}
		highest := map[string]uint64{}
		for range 30 {
			var file []Definition
			for _, name := range []string{"x", "y", "z"} {
				if v := random.IntN(4); v > 0 {
					file = append(file, version(name, fmt.Sprint(v)))
				}
			}
			event := started(fmt.Sprint("node", random.IntN(3)), file...)

			before, printed := state, fmt.Sprint(state)
			state = before.Apply(event)
			require.Equal(t, printed, fmt.Sprint(before), "seed %d: Apply changed its input", seed)
			for name, pipeline := range state.Pipelines {
				if pipeline != before.Pipelines[name] || pipeline.Node == event.Started.Node {
					require.Greater(t, pipeline.Assignment, highest[name], "seed %d", seed)
				}
				highest[name] = pipeline.Assignment
			}

			record, err := encodeRecord(event)
			require.NoError(t, err)
			require.Equal(t, state, restored.Apply(&raft.Log{Data: record}), "seed %d", seed)
			taken, err := restored.Snapshot()
			require.NoError(t, err)
			restored = &machine{}
			require.NoError(t, restored.Restore(io.NopCloser(bytes.NewReader(taken.(snapshot)))))
		}
	}
}

func TestTheMachineStopsAtARecordThatItCannotRead(t *testing.T) {
	good, err := encodeRecord(started("a"))
	require.NoError(t, err)
	for name, test := range map[string]struct {
		record []byte
		want   error
	}{
		"newer format": {seal(recordFormat+1, []byte(`{}`)), errUnknownFormat},
		"newer event":  {seal(recordFormat, []byte(`{"paused":{}}`)), errUnknownFormat},
		"changed byte": {bytes.Replace(good, []byte(`"a"`), []byte(`"b"`), 1), errChecksum},
		"empty":        {nil, errChecksum},
	} {
		t.Run(name, func(t *testing.T) {
			m := &machine{}
			require.ErrorIs(t, m.Apply(&raft.Log{Data: test.record}).(error), test.want)
			require.ErrorIs(t, m.Apply(&raft.Log{Data: good}).(error), test.want)
			_, err := m.Snapshot()
			require.ErrorIs(t, err, test.want)
			require.ErrorIs(t, new(machine).Restore(io.NopCloser(bytes.NewReader(test.record))), test.want)
		})
	}
}
