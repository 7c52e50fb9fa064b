// Package cluster is how nodes agree on who they are, which pipelines there are, and who runs what.
//
// [State] is a pure state machine: the same events give the same state on every node. [Member] is
// the shell that replicates events through Raft. A single node is a cluster of one.
//
// All of it is a cache, and none of it is needed for safety. A pipeline's log says which version
// runs and whether it is paused, and the lake fences an owner whatever it believes of the state.
package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// State is what the cluster has agreed on. A value is never changed once it is made.
type State struct {
	// ID is empty until the cluster is founded.
	ID string `json:"id"`
	// Sequence counts the events.
	Sequence uint64 `json:"sequence"`
	// Succeeds has the clusters that an operator has declared lost.
	Succeeds []string `json:"succeeds,omitempty"`
	// Alone says that it is a node without peers, whose decisions are all in its pipelines' logs.
	Alone bool `json:"alone,omitempty"`

	// Nodes is by id.
	Nodes map[string]Node `json:"nodes"`
	// Gone has the latest nodes to be removed. Their ids never come back.
	Gone      []Departure         `json:"gone,omitempty"`
	Pipelines map[string]Pipeline `json:"pipelines"`
	// Tasks is by [Task.Key].
	Tasks map[string]Task `json:"tasks"`
	// LastAssignment is the highest number given out. One counter serves all tasks, so that a
	// pipeline that is removed and added again does not start over.
	LastAssignment uint64 `json:"last_assignment"`

	// Decisions wait to be written to the lake, and follow the Logged ones that have been.
	Decisions []cdc.Decision `json:"decisions,omitempty"`
	Logged    uint64         `json:"logged,omitempty"`
	// Unlogged counts those that found no room in Decisions.
	Unlogged int `json:"unlogged,omitempty"`
}

// Node is a member of the cluster.
type Node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Boot tells its process from earlier ones. It is empty for a founder that has not reported yet.
	Boot    string `json:"boot,omitempty"`
	MayVote bool   `json:"may_vote,omitempty"`
	Votes   bool   `json:"votes,omitempty"`
	Down    bool   `json:"down,omitempty"`
	// Stopped says that the process has said goodbye, so a late heartbeat means nothing.
	Stopped  bool `json:"stopped,omitempty"`
	Draining bool `json:"draining,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
	// File has the version of each pipeline in the node's file when it last started.
	File map[string]string `json:"file,omitempty"`
}

// Departure is a node that is no member any more.
type Departure struct {
	Node string `json:"node"`
	// Replaced says that it did not leave, but that another came with its name or address.
	Replaced bool `json:"replaced,omitempty"`
}

// Definition is a pipeline as it is first made known.
type Definition struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Spec is JSON that holds no secret. As a string it stays the same to the byte.
	Spec string `json:"spec,omitempty"`
	// Private says that only a node whose file has the pipeline can run it.
	Private bool `json:"private,omitempty"`
	// SentBy is who sent it to the API, and is empty for a pipeline of a file.
	SentBy string `json:"sent_by,omitempty"`
	// Message is the sender's reason.
	Message string `json:"message,omitempty"`
}

// Pipeline has the version and the pause that its owner last reported from its log.
type Pipeline struct {
	// Definition loses its Spec and Message once the log has them.
	Definition
	Paused bool `json:"paused,omitempty"`
}

// Task is the unit of ownership: a pipeline, or some of its partitions.
type Task struct {
	Pipeline string `json:"pipeline"`
	Number   int    `json:"number,omitempty"`
	// Node is the owner, and is empty while no node can be.
	Node string `json:"node,omitempty"`
	// Assignment rises each time that the task is given to a process.
	Assignment uint64 `json:"assignment,omitempty"`
	// Epoch is the one that the owner began under Assignment, or 0.
	Epoch uint64 `json:"epoch,omitempty"`
	// Standby is next in line, and Warm says that it is ready.
	Standby string `json:"standby,omitempty"`
	Warm    bool   `json:"warm,omitempty"`
	// Moving is why the task is to go to Standby, if it is.
	Moving string `json:"moving,omitempty"`
	// FailedOn has the nodes that could not run it.
	FailedOn []string `json:"failed_on,omitempty"`
	// Load is in rows a second.
	Load int64 `json:"load,omitempty"`
}

// Key names a task.
func (t Task) Key() string {
	if t.Number == 0 {
		return t.Pipeline
	}
	return fmt.Sprintf("%s/%d", t.Pipeline, t.Number)
}

// Releasing reports whether the owner should commit and let go.
func (t Task) Releasing() bool { return t.Moving != "" && t.Warm }

// NodeNamed returns the id of the node with a name or an id.
func (s State) NodeNamed(name string) (id string, found bool) {
	for id, node := range s.Nodes {
		if node.Name == name || id == name {
			return id, true
		}
	}
	return "", false
}

// OwnedBy returns a node's tasks, sorted.
func (s State) OwnedBy(node string) (owned []Task) {
	for _, key := range sortedKeys(s.Tasks) {
		if task := s.Tasks[key]; task.Node == node {
			owned = append(owned, task)
		}
	}
	return owned
}

func (s State) departure(node string) (Departure, bool) {
	i := slices.IndexFunc(s.Gone, func(gone Departure) bool { return gone.Node == node })
	if i < 0 {
		return Departure{}, false
	}
	return s.Gone[i], true
}

func sortedKeys[V any](all map[string]V) []string { return slices.Sorted(maps.Keys(all)) }

func copyOf[V any](original map[string]V) map[string]V {
	duplicate := make(map[string]V, len(original))
	maps.Copy(duplicate, original)
	return duplicate
}
