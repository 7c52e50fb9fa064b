// Package api is a node's HTTP interface: its routes, its metrics and its client.
package api

import (
	"time"

	"github.com/weir/weir/coordinator/internal/worker"
)

// Status is the body of GET /v1/status.
type Status struct {
	Warehouse string `json:"warehouse"`
	// Node is nil in a status that was read from the lake.
	Node *Node `json:"node"`
	// Refused says, of such a status, that a node answered but wanted a token.
	Refused bool `json:"-"`
	// Pipelines is sorted by name.
	Pipelines []worker.Status `json:"pipelines"`
}

// Node is the process that answered.
type Node struct {
	ID string `json:"id"`
	// Cluster is empty until the node has its assignments.
	Cluster   string    `json:"cluster"`
	Address   string    `json:"address"`
	StartedAt time.Time `json:"started_at"`
	// Ready says that the node has started its pipelines and has not been told to stop.
	Ready bool `json:"ready"`
}
