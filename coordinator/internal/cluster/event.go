package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

// maxDecisions bounds those that wait while the lake is down.
const maxDecisions = 4096

// The decisions that only a cluster makes. It also records those of workers that bear on it.
const (
	clusterFounded   cdc.DecisionKind = "cluster_founded"
	leaderElected    cdc.DecisionKind = "leader_elected"
	votersChanged    cdc.DecisionKind = "voters_changed"
	nodeStarted      cdc.DecisionKind = "node_started"
	nodeDown         cdc.DecisionKind = "node_down"
	nodeUp           cdc.DecisionKind = "node_up"
	nodeSteered      cdc.DecisionKind = "node_steered"
	nodeRemoved      cdc.DecisionKind = "node_removed"
	pipelineDeclared cdc.DecisionKind = "pipeline_declared"
	pipelineRemoved  cdc.DecisionKind = "pipeline_removed"
	pipelineRescaled cdc.DecisionKind = "pipeline_rescaled"
	taskAssigned     cdc.DecisionKind = "task_assigned"
	moveBegan        cdc.DecisionKind = "move_began"
	decisionsLost    cdc.DecisionKind = "decisions_lost"
)

// Event is something that happened. Exactly one pointer is set. One that comes twice or late does no harm.
type Event struct {
	// Time is the leader's, and is only for the record.
	Time time.Time `json:"time,omitzero"`
	By   string    `json:"by,omitempty"`

	Founded *Founded `json:"founded,omitempty"`
	// Elected is the id of a new leader, and Voters has those of all voters.
	Elected *string   `json:"elected,omitempty"`
	Voters  *[]string `json:"voters,omitempty"`
	Started *Started  `json:"started,omitempty"`
	// Silent and Heard are the leader's word, and Stopped is the process's own.
	Silent  *Process `json:"silent,omitempty"`
	Heard   *Process `json:"heard,omitempty"`
	Stopped *Process `json:"stopped,omitempty"`
	Steered *Steered `json:"steered,omitempty"`
	// Left is the id of a leaving node that has neither a task nor a vote any more.
	Left *string `json:"left,omitempty"`

	Declared *Definition `json:"declared,omitempty"`
	Removed  *Removed    `json:"removed,omitempty"`
	Observed *Observed   `json:"observed,omitempty"`
	Warmed   *Warmed     `json:"warmed,omitempty"`
	Released *Released   `json:"released,omitempty"`
	// Measured has the loads that have changed, by task. It is the only event that evens out the load.
	Measured *map[string]int64 `json:"measured,omitempty"`
	// Logged is how many decisions the lake has.
	Logged *uint64 `json:"logged,omitempty"`
}

// Founded begins a cluster.
type Founded struct {
	ID       string   `json:"id"`
	Succeeds []string `json:"succeeds,omitempty"`
	Alone    bool     `json:"alone,omitempty"`
	// Founders has the address of each first voter, by id.
	Founders map[string]string `json:"founders"`
}

// Process is one run of a node.
type Process struct {
	Node string `json:"node"`
	Boot string `json:"boot"`
}

// Started says that a node's process has started. It is also how a node joins.
type Started struct {
	Process
	Name    string `json:"name"`
	Address string `json:"address"`
	MayVote bool   `json:"may_vote,omitempty"`
	// File holds the pipelines of its file, and Sent those that the lake lists as sent to the API.
	File []Definition `json:"file,omitempty"`
	Sent []Definition `json:"sent,omitempty"`
}

// Steered is an operator's order for a node. With neither flag, it takes work again.
type Steered struct {
	Node  string `json:"node"`
	Drain bool   `json:"drain,omitempty"`
	Leave bool   `json:"leave,omitempty"`
}

// Removed says that a pipeline's log has its removal.
type Removed struct {
	Pipeline string `json:"pipeline"`
	// Assignment is that of the owner that says so, if one does.
	Assignment uint64 `json:"assignment,omitempty"`
}

// Observed is what an owner has committed to its log. All but Epoch counts only from a pipeline's first task.
type Observed struct {
	Task       string `json:"task"`
	Assignment uint64 `json:"assignment"`
	Epoch      uint64 `json:"epoch"`
	Version    string `json:"version"`
	Paused     bool   `json:"paused,omitempty"`
	// Tasks is how many the pipeline needs, or 0 if that is not known.
	Tasks int `json:"tasks,omitempty"`
}

// Warmed says that a standby is ready.
type Warmed struct {
	Task string `json:"task"`
	Node string `json:"node"`
}

// Released says that an owner's worker has ended.
type Released struct {
	Task       string `json:"task"`
	Assignment uint64 `json:"assignment"`
	// Failed says that it could not run there.
	Failed bool `json:"failed,omitempty"`
}

// transition is a state that is being changed by an event.
type transition struct {
	State
	event Event
}

// Apply returns the state after an event.
func (s State) Apply(event Event) State {
	s.Nodes, s.Pipelines, s.Tasks = copyOf(s.Nodes), copyOf(s.Pipelines), copyOf(s.Tasks)
	s.Decisions, s.Gone = slices.Clip(s.Decisions), slices.Clip(s.Gone)
	s.Sequence++
	t := &transition{s, event}
	switch {
	case event.Founded != nil:
		t.found(*event.Founded)
	case event.Elected != nil:
		t.decide(leaderElected, "", *event.Elected, "it leads the cluster")
	case event.Voters != nil:
		t.noteVoters(*event.Voters)
	case event.Started != nil:
		t.start(*event.Started)
	case event.Silent != nil:
		t.markDown(*event.Silent, false)
	case event.Stopped != nil:
		t.markDown(*event.Stopped, true)
	case event.Heard != nil:
		t.markUp(*event.Heard)
	case event.Steered != nil:
		t.steer(*event.Steered)
	case event.Left != nil && t.Nodes[*event.Left].Leaving:
		t.removeNode(Departure{Node: *event.Left}, "it has left")
	case event.Declared != nil:
		t.declare(*event.Declared)
	case event.Removed != nil:
		t.remove(*event.Removed)
	case event.Observed != nil:
		t.observe(*event.Observed)
	case event.Warmed != nil:
		t.noteWarm(*event.Warmed)
	case event.Released != nil:
		t.release(*event.Released)
	case event.Measured != nil:
		t.balance(*event.Measured)
	case event.Logged != nil:
		t.forgetLogged(*event.Logged)
	}
	t.place()
	return t.State
}

func (t *transition) decide(kind cdc.DecisionKind, task, node, cause string) {
	switch {
	case t.Alone:
	case len(t.Decisions) >= maxDecisions:
		t.Unlogged++
	default:
		t.Decisions = append(t.Decisions, cdc.Decision{Kind: kind, Task: task, Node: t.Nodes[node].Name, Cause: cause, By: t.event.By, Time: t.event.Time})
	}
}

func (t *transition) forgetLogged(count uint64) {
	if count <= t.Logged || count > t.Logged+uint64(len(t.Decisions)) {
		return
	}
	t.Decisions, t.Logged = t.Decisions[count-t.Logged:], count
	if lost := t.Unlogged; lost > 0 {
		t.Unlogged = 0
		t.decide(decisionsLost, "", "", fmt.Sprintf("%d decisions were made while %d waited for the lake, and are not recorded", lost, maxDecisions))
	}
}
