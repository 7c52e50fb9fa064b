package cluster

import (
	"slices"

	"github.com/hashicorp/raft"
)

type voterChange int

const (
	// enrol has a node sent the log, without a vote.
	enrol voterChange = iota + 1
	promote
	dismiss
)

// voterStep is a change to Raft's configuration, or an event that records one, or nothing.
type voterStep struct {
	change voterChange
	node   string
	event  *Event
}

// nextVoterStep keeps wanted voters in Raft, and no other node. One gets its vote only when it has caught up,
// since a voter that the leader cannot reach could cost the quorum. One that is down keeps its vote.
func nextVoterStep(state State, servers []raft.Server, wanted int, caughtUp func(id string) bool) voterStep {
	var voters, enrolled []string
	for _, server := range servers {
		if enrolled = append(enrolled, string(server.ID)); server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	for id, node := range state.Nodes {
		if node.Votes != slices.Contains(voters, id) {
			return voterStep{event: &Event{Voters: &voters}}
		}
	}
	for _, server := range servers {
		id := string(server.ID)
		node, member := state.Nodes[id]
		unwanted := !node.MayVote || node.Leaving && len(state.OwnedBy(id)) == 0
		switch {
		case !member, !node.Votes && (unwanted || node.Down || len(voters) >= wanted), node.Votes && unwanted && state.keepsQuorumWithout(id):
			return voterStep{change: dismiss, node: id}
		case server.Address != raftAddress(id, node.Address):
			return voterStep{change: enrol, node: id}
		case !node.Votes && caughtUp(id):
			return voterStep{change: promote, node: id}
		}
	}
	for _, id := range sortedKeys(state.Nodes) {
		switch node := state.Nodes[id]; {
		case slices.Contains(enrolled, id):
		case node.Leaving && len(state.OwnedBy(id)) == 0:
			return voterStep{event: &Event{Left: &id}}
		case node.MayVote && !node.Down && !node.Leaving && len(enrolled) < wanted:
			return voterStep{change: enrol, node: id}
		}
	}
	return voterStep{}
}
