package api

// Cluster is the body of GET /v1/cluster: the state as the node that answers has last heard it.
type Cluster struct {
	// ID is empty until the node is in a cluster.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Leader is a node's name, and empty if none has answered of late.
	Leader string `json:"leader"`
	// Nodes and Tasks are sorted by name.
	Nodes []Member `json:"nodes"`
	Tasks []Task   `json:"tasks"`
}

// Member is one node of a [Cluster].
type Member struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	// Role is "voter" or "worker", and State is "up", "down", "draining" or "drained".
	Role  string `json:"role"`
	State string `json:"state"`
	// Load is its tasks' rows a second.
	Load int64 `json:"load"`
}

// Task is a pipeline, or some of its partitions, and who runs it.
type Task struct {
	Pipeline string `json:"pipeline"`
	Task     int    `json:"task"`
	// Node and Standby are names, and empty where no node can be that.
	Node        string `json:"node"`
	Standby     string `json:"standby"`
	StandbyWarm bool   `json:"standby_warm"`
	Assignment  uint64 `json:"assignment"`
	// Epoch is 0 until the node has taken over.
	Epoch uint64 `json:"epoch"`
	// Moving says that it is going to its standby.
	Moving  bool   `json:"moving"`
	Version string `json:"version"`
	Paused  bool   `json:"paused"`
	Load    int64  `json:"load"`
}
