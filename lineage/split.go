package lineage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// taskMark is in no pipeline's name.
const taskMark = "~"

// TaskName returns the name that a task's log and folder go by. For task 0 that is the pipeline's.
func TaskName(pipeline string, task int) string {
	if task == 0 {
		return pipeline
	}
	return fmt.Sprint(pipeline, taskMark, task)
}

// LogTable returns the table that holds the log of a pipeline, or of a [TaskName].
func LogTable(name string) cdc.TableName {
	if pipeline, task, found := strings.Cut(name, taskMark); found {
		return cdc.TableName{Namespace: Namespace, Name: "task" + task + "_" + pipeline}
	}
	return cdc.TableName{Namespace: Namespace, Name: "log_" + name}
}

// Split is what a task knows of the others of its pipeline. It is not changed once it is in a checkpoint.
type Split struct {
	// Peers has, for task 0, the tasks from 1 on, and for those task 0.
	Peers []Peer `json:"peers,omitempty"`

	// The next are task 0's. Tasks is how many are to share the partitions.
	Tasks int `json:"tasks,omitempty"`
	// Keeps has, by partition, the offset up to which it reads one that was handed back.
	Keeps map[string]int64 `json:"keeps,omitempty"`
	// Tried says that the source has made a cut since the last pause or change of version.
	Tried bool `json:"tried,omitempty"`
	// Shaped is the last checkpoint that changed a schema or replaced rows.
	Shaped uint64 `json:"shaped,omitempty"`
	// Model says that the tables are as this checkpoint's state has them, so that others may copy that.
	Model bool `json:"model,omitempty"`
	// SharedUntil is the last checkpoint at which others may have written rows, which this log's journal lacks.
	SharedUntil uint64 `json:"shared_until,omitempty"`

	// The rest are the other tasks'. Copied names the model that it works by, while it holds a partition.
	Copied string `json:"copied,omitempty"`
	// Letters is its last checkpoint with dead letters, and Records counts all that were not.
	Letters uint64 `json:"letters,omitempty"`
	Records int64  `json:"records,omitempty"`
	// Spent says that it is retired, and has handed over, published and cleared away all that it had.
	Spent bool `json:"spent,omitempty"`
}

// Peer is one task's dealings with another.
type Peer struct {
	// Log identifies the other's log.
	Log string `json:"log,omitempty"`
	// Released and Acquired count the hand-overs to it and from it.
	Released uint64 `json:"released,omitempty"`
	Acquired uint64 `json:"acquired,omitempty"`
	// Offered are those to it that it is not known to have acquired.
	Offered []Handover `json:"offered,omitempty"`

	// The rest is task 0's. Active says that the other may hold partitions, or rows or dead letters of them.
	Active bool `json:"active,omitempty"`
	// Holds counts its partitions, and Recall names those that it is to hand back.
	Holds  int      `json:"holds,omitempty"`
	Recall []string `json:"recall,omitempty"`
	// Collected is its checkpoint up to which its dead letters are in this log, and Records is its count as last seen.
	Collected uint64 `json:"collected,omitempty"`
	Records   int64  `json:"records,omitempty"`
	// Paused has the tables that it cannot publish to.
	Paused map[cdc.TableName]Reason `json:"paused,omitempty"`
}

// Handover is a release of partitions.
type Handover struct {
	// Sequence counts those from one task to another, and Checkpoint is the one that made it.
	Sequence   uint64          `json:"sequence"`
	Checkpoint uint64          `json:"checkpoint"`
	Partitions []cdc.Partition `json:"partitions"`
}

// Shared reports whether, by task 0's record, other tasks may be writing the tables.
func (s Split) Shared() bool {
	return slices.ContainsFunc(s.Peers, func(p Peer) bool { return p.Active })
}

// Running returns how many tasks have to run, by task 0's record.
func (s Split) Running() int {
	count := max(s.Tasks, 1)
	for i, peer := range s.Peers {
		if peer.Active {
			count = max(count, i+2)
		}
	}
	return count
}

// Reopened returns the log as it is now. That costs only a look at the catalog if it has not grown.
func (g *Log) Reopened(ctx context.Context) (*Log, error) {
	now, err := g.lake.Ledger(ctx, g.name)
	if err != nil {
		return nil, err
	}
	if now.ID() == g.ID() && now.Last() == g.head.Number {
		return g, nil
	}
	return open(ctx, g.lake, g.name)
}

// followPeers raises an incident for each table that another task cannot publish to.
func (f *follower) followPeers() {
	for i, peer := range f.at.Split.Peers {
		for _, table := range slices.SortedFunc(maps.Keys(peer.Paused), cdc.TableName.Compare) {
			f.raise(Incident{Kind: TablePaused, Table: table, Subject: peerSubject(i), Severity: Critical, Reason: peer.Paused[table]})
		}
	}
}

func peerSubject(place int) string { return fmt.Sprintf("task %d", place+1) }

// stopsPeer reports whether an incident is that of a table which another task still cannot publish to.
func (s Split) stopsPeer(incident Incident) bool {
	for i, peer := range s.Peers {
		if _, paused := peer.Paused[incident.Table]; paused && incident.Subject == peerSubject(i) {
			return true
		}
	}
	return false
}
