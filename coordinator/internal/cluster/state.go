// Package cluster is how nodes agree on the version of each pipeline and on who runs it.
//
// [State] is a pure state machine: the same events give the same state on every node. [Member] is
// the shell that replicates events through Raft. A single node is a cluster of one.
//
// All of it is a cache. A node that loses its disk founds a new cluster, with a new id, and the
// lake decides when that cluster may take over.
package cluster

import (
	"maps"
	"slices"
	"strings"
)

// State is what the cluster has agreed on. A value is never changed once it is made.
type State struct {
	// ID is empty until the first node has started.
	ID        string              `json:"id"`
	Nodes     map[string]Node     `json:"nodes"`
	Pipelines map[string]Pipeline `json:"pipelines"`
	// LastAssignment is the highest number given out. One counter serves all tasks, so that a
	// pipeline that is removed and added again does not start over.
	LastAssignment uint64 `json:"last_assignment"`
}

// Node is a member of the cluster.
type Node struct {
	// FileVersions holds the version of each pipeline in the node's file when it last started.
	FileVersions map[string]string `json:"file_versions"`
}

// Definition is one version of a pipeline.
type Definition struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Spec is JSON that holds no secret. As a string it stays the same to the byte.
	Spec string `json:"spec"`
}

// Pipeline is the version that should run, and the owner of its one task.
type Pipeline struct {
	Definition
	Node string `json:"node"`
	// Assignment rises each time that the task is given to a process.
	Assignment uint64 `json:"assignment"`
}

// Event is something that happened. Exactly one field is set.
type Event struct {
	Started *Started `json:"started,omitempty"`
}

// Started says that a node's process has started.
type Started struct {
	Node string `json:"node"`
	// NewClusterID names the cluster if it has no id yet.
	NewClusterID string `json:"new_cluster_id"`
	// File holds the pipelines of the node's configuration file.
	File []Definition `json:"file"`
}

// Apply returns the state after an event.
func (s State) Apply(event Event) State {
	s.Nodes, s.Pipelines = copyOf(s.Nodes), copyOf(s.Pipelines)
	if started := event.Started; started != nil {
		if s.ID == "" {
			s.ID = started.NewClusterID
		}
		s.applyFile(started.Node, started.File)
		s.assign(started.Node)
	}
	return s
}

// applyFile applies only what has changed in a node's file since its last start, so that an old
// file does not undo a later version.
func (s *State) applyFile(node string, file []Definition) {
	before, now := s.Nodes[node].FileVersions, map[string]string{}
	for _, definition := range file {
		now[definition.Name] = definition.Version
		pipeline := s.Pipelines[definition.Name]
		if definition.Version != before[definition.Name] && definition.Version != pipeline.Version {
			s.Pipelines[definition.Name] = Pipeline{Definition: definition, Node: pipeline.Node}
		}
	}
	for name := range before {
		if _, kept := now[name]; !kept {
			delete(s.Pipelines, name)
		}
	}
	s.Nodes[node] = Node{FileVersions: now}
}

// assign gives new numbers to new versions and to the tasks of a node that has started, which
// also gets the tasks that have no owner.
func (s *State) assign(started string) {
	for _, name := range slices.Sorted(maps.Keys(s.Pipelines)) {
		pipeline := s.Pipelines[name]
		if pipeline.Node == "" {
			pipeline.Node = started
		}
		if pipeline.Node == started || pipeline.Assignment == 0 {
			s.LastAssignment++
			pipeline.Assignment = s.LastAssignment
			s.Pipelines[name] = pipeline
		}
	}
}

// AssignedTo returns the pipelines that a node should run, sorted by name.
func (s State) AssignedTo(node string) []Pipeline {
	var assigned []Pipeline
	for _, pipeline := range s.Pipelines {
		if pipeline.Node == node {
			assigned = append(assigned, pipeline)
		}
	}
	slices.SortFunc(assigned, func(a, b Pipeline) int { return strings.Compare(a.Name, b.Name) })
	return assigned
}

func copyOf[V any](original map[string]V) map[string]V {
	duplicate := make(map[string]V, len(original))
	maps.Copy(duplicate, original)
	return duplicate
}
