package worker

import (
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/lineage"
)

// State says what a pipeline's worker is doing.
type State string

// The states of a pipeline.
const (
	// Starting: taking over, finishing old work, or connecting.
	Starting State = "starting"
	// Standby: another node owns the pipeline.
	Standby State = "standby"
	// Running: reading and committing.
	Running State = "running"
	// Retrying: waiting out a failure of the source or the lake.
	Retrying State = "retrying"
	// Paused: the log says that the source is not to be read.
	Paused State = "paused"
	// Failed: stopped until somebody acts.
	Failed State = "failed"
	// Stopped: no worker runs it.
	Stopped State = "stopped"
	// Unknown: its owner is another node, which does not answer.
	Unknown State = "unknown"
)

// Status is a pipeline as `weir status` and the API show it.
type Status struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Version string `json:"version,omitempty"`
	// Task is which of a split pipeline's tasks this describes.
	Task int `json:"task,omitempty"`
	// Tasks is how many tasks must run now, retired ones included until they have handed everything over. Only task 0 says, once it knows.
	Tasks int `json:"tasks,omitempty"`
	// OtherTasks is in the status of a split pipeline's task 0, whose position leaves out their partitions.
	OtherTasks []TaskStatus `json:"other_tasks,omitempty"`
	// Owner is the node that runs it, in a cluster. A worker does not set it.
	Owner string `json:"owner,omitempty"`
	// OnTrial says that the version is new, and may yet be rolled back unasked.
	OnTrial bool `json:"on_trial,omitempty"`
	// Problem is the cause and remedy of Standby, Retrying, Paused or Failed.
	Problem string `json:"problem,omitempty"`
	// PausedSince is set while the log has a pause, whatever the state.
	PausedSince time.Time `json:"paused_since,omitzero"`
	// The last checkpoint, which is 0 before the first.
	Checkpoint  uint64    `json:"checkpoint"`
	Epoch       uint64    `json:"epoch"`
	CommittedAt time.Time `json:"committed_at,omitzero"`
	Position    string    `json:"position,omitempty"`
	// SourceTime is when the source committed the last transaction ingested.
	SourceTime time.Time `json:"source_time,omitzero"`
	// Tables is sorted by name.
	Tables []TableStatus `json:"tables"`
	// Outputs is sorted by name.
	Outputs []OutputStatus `json:"outputs,omitempty"`
	// Derived has the progress of each derived table, with the counts of the last checkpoint, and StateBytes the size of their state in the lake.
	Derived    map[cdc.TableName]stateful.Progress `json:"derived,omitempty"`
	StateBytes int64                               `json:"state_bytes,omitempty"`
	// Incidents are the open ones, oldest first.
	Incidents []lineage.Incident `json:"incidents,omitempty"`
	// OpenDeadLetters counts those that are neither replayed nor discarded.
	OpenDeadLetters int64 `json:"open_dead_letters,omitempty"`
	// UndeliveredAlerts counts the messages that wait for an endpoint. A worker does not set it.
	UndeliveredAlerts int `json:"undelivered_alerts,omitempty"`
	// Totals counts since the process began.
	Totals      Totals            `json:"totals"`
	Maintenance MaintenanceStatus `json:"maintenance,omitzero"`

	// Owned says, in what [Observe] returns, that a node runs the pipeline, paused or not.
	Owned bool `json:"-"`
}

// TableStatus is one table of a pipeline.
type TableStatus struct {
	Name cdc.TableName `json:"name"`
	// Condition is "live", "stale", "held" or "paused".
	Condition string `json:"condition"`
	Cause     string `json:"cause,omitempty"`
	Remedy    string `json:"remedy,omitempty"`
	// Read is set while the table is being read from the source.
	Read *cdc.ReadProgress `json:"read,omitempty"`
	// Branch is set while a contract holds its changes.
	Branch *BranchStatus `json:"branch,omitempty"`
	// Reviews are the open ones.
	Reviews []Review `json:"reviews,omitempty"`
	// Verified is its last comparison with the source, if it has had one. A worker does not set it.
	Verified *verify.Summary `json:"verified,omitempty"`

	reading bool
}

func (t TableStatus) problem() error {
	return &cdc.Problem{Cause: fmt.Sprintf("%s is %s: %s", t.Name, t.Condition, t.Cause), Remedy: t.Remedy}
}

// Review is an open question to a person about a table.
type Review struct {
	ID string `json:"id"`
	// Subject is what waits: the table's "changes", a "read" of it, changes that break its "contract", a version that would "mend" it, or its "baseline".
	Subject string `json:"subject"`
	Cause   string `json:"cause"`
	Remedy  string `json:"remedy"`
	// Position names the source transaction that led to it, if one did.
	Position string    `json:"position,omitempty"`
	OpenedAt time.Time `json:"opened_at"`
	// Branch shows what a review of a contract holds.
	Branch *BranchStatus `json:"branch,omitempty"`
}

// Totals are a worker's running counts.
type Totals struct {
	Inserts      int64 `json:"inserts"`
	Updates      int64 `json:"updates"`
	Deletes      int64 `json:"deletes"`
	SnapshotRows int64 `json:"snapshot_rows"`
	DeadLetters  int64 `json:"dead_letters"`
	Checkpoints  int64 `json:"checkpoints"`
	StagedBytes  int64 `json:"staged_bytes"`
	Retries      int64 `json:"retries"`
}
