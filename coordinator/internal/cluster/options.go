package cluster

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"
)

// Options say how a node takes part. Without Listen it is alone.
type Options struct {
	DataDir string
	// Cluster and Name are what people call the cluster and the node.
	Cluster, Name     string
	Listen, Advertise string
	// Peers are addresses. Those that DNS, a name and a port, resolves to are added to them.
	Peers []string
	DNS   string
	// Voters is how many the cluster is founded with, and keeps.
	Voters  int
	MayVote bool
	// FailoverAfter is how long a node may be silent. Raft's timers follow from it.
	FailoverAfter time.Duration
	// ServerTLS and ClientTLS are both nil, or both for mutual TLS.
	ServerTLS, ClientTLS *tls.Config
	Logger               *slog.Logger
}

func (o Options) alone() bool { return o.Listen == "" }

// pulse is the longest time between two heartbeats, and Raft's election timeout.
func (o Options) pulse() time.Duration { return o.FailoverAfter / 4 }

// Start is what a node brings once it has opened the lake.
type Start struct {
	// Lake is the same for nodes that share both catalog and warehouse.
	Lake       string
	File, Sent []Definition
	// Loads returns the rows a second of each task that the node runs.
	Loads func() map[string]int64
	// Handler serves what other nodes send through [Member.Transport].
	Handler http.Handler
}
