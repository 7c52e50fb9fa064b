package lineage

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// Register lists a pipeline's versions and savepoints, so that neither takes a scan of the log.
type Register struct {
	// Versions has each time that a version took over, oldest first.
	Versions   []Version   `json:"versions"`
	Savepoints []Savepoint `json:"savepoints,omitempty"`
	// Files has what each configuration file last had, by a digest of its machine and path.
	Files map[string]FileVersion `json:"files,omitempty"`
	// Served has the checkpoints that carried out the latest requests, by their ids.
	Served map[string]uint64 `json:"served,omitempty"`
	// Declined has the claims of the mends that people have rejected, oldest first.
	Declined []string `json:"declined,omitempty"`
}

// FileVersion is the version that a configuration file has been known to have since a checkpoint.
type FileVersion struct {
	ID    string `json:"version"`
	Since uint64 `json:"since"`
}

// Version is the start of one version's time.
type Version struct {
	// ID is the start of the spec's SHA-256.
	ID   string    `json:"version"`
	Spec lake.File `json:"spec"`
	// Checkpoint is the first of that version, and has no events.
	Checkpoint uint64    `json:"checkpoint"`
	Time       time.Time `json:"time"`
	By         string    `json:"by,omitempty"`
	Cause      string    `json:"cause"`
	// Sent says that it came through the API, and so may use only what a node offers.
	Sent bool `json:"sent,omitempty"`
	// Replaced is the Checkpoint of the version that a rollback returns to, or 0, and Savepoint is where it starts from.
	Replaced  uint64 `json:"replaced,omitempty"`
	Savepoint string `json:"savepoint,omitempty"`
}

// Savepoint keeps a checkpoint, with the tables as they were at it.
type Savepoint struct {
	Name       string    `json:"name"`
	Checkpoint uint64    `json:"checkpoint"`
	Time       time.Time `json:"time"`
	By         string    `json:"by,omitempty"`
	Version    string    `json:"version"`
	Position   string    `json:"position,omitempty"`
	// Automatic says that an upgrade took it, and that it goes by itself.
	Automatic bool `json:"automatic,omitempty"`
	// Tables is sorted by name.
	Tables []SavedTable `json:"tables"`
}

// SavedTable is one table of a savepoint.
type SavedTable struct {
	Name cdc.TableName `json:"name"`
	// Snapshot is 0 for a table that was behind for another reason than its contract.
	Snapshot int64 `json:"snapshot,string,omitempty"`
	// Lacks is the first checkpoint that Snapshot lacks, if contracts kept changes from it.
	Lacks uint64 `json:"lacks,omitempty"`
}

// Lacks returns the first checkpoint that a table's snapshot lacks.
func (s Savepoint) Lacks(table cdc.TableName) uint64 {
	if i, found := slices.BinarySearchFunc(s.Tables, table, func(t SavedTable, name cdc.TableName) int { return t.Name.Compare(name) }); found && s.Tables[i].Lacks != 0 {
		return s.Tables[i].Lacks
	}
	return s.Checkpoint + 1
}

// First returns the first checkpoint that going back to it takes.
func (s Savepoint) First() uint64 {
	first := s.Checkpoint
	for _, table := range s.Tables {
		if table.Lacks != 0 {
			first = min(first, table.Lacks)
		}
	}
	return first
}

// Tag returns the name of the Iceberg tag on each of its snapshots.
func (s Savepoint) Tag() string { return "weir-savepoint-" + s.Name }

// Trial is the time in which a new version is rolled back if it does badly.
type Trial struct {
	// LeftMillis counts down only while the version runs.
	LeftMillis int64 `json:"left_ms"`
	// MaxDeadLetters is the share of rows that may fail.
	MaxDeadLetters float64 `json:"max_dead_letters"`
	// Counts is about the steps, and Records about what a stream does before them.
	cdc.Counts
	Records cdc.Counts `json:"records,omitzero"`
	// Since is the first checkpoint that Records counts.
	Since uint64 `json:"since,omitempty"`
	// Excused are the tables that were paused before.
	Excused []cdc.TableName `json:"excused,omitempty"`
}

// Register returns the head's, which the caller may change. It is empty in an empty log.
func (g *Log) Register() (register Register, err error) {
	if g.head.Register == (lake.File{}) {
		return register, nil
	}
	content, err := g.lake.Get(g.head.Register)
	if err != nil {
		return register, err
	}
	if err := json.Unmarshal(content, &register); err != nil {
		return register, fmt.Errorf("reading the versions of checkpoint %d: %w", g.head.Number, err)
	}
	return register, nil
}

// FileChanged reports whether a configuration file has changed since it was last applied. One that is new to the log has, if its version is new too.
func (r Register) FileChanged(file, version string) bool {
	if last, known := r.Files[file]; known {
		return last.ID != version
	}
	return !slices.ContainsFunc(r.Versions, func(v Version) bool { return v.ID == version })
}

// FileLeads is FileChanged for one of many copies of a file. A copy that changes to a version which has
// taken over meanwhile only catches up, and must not undo what has followed that.
func (r Register) FileLeads(file, version string) bool {
	last := r.Files[file]
	return last.ID != version && !slices.ContainsFunc(r.Versions, func(v Version) bool { return v.ID == version && v.Checkpoint > last.Since })
}

// Savepoint finds one by its name.
func (r Register) Savepoint(name string) (Savepoint, bool) {
	i := slices.IndexFunc(r.Savepoints, func(s Savepoint) bool { return s.Name == name })
	if i < 0 {
		return Savepoint{}, false
	}
	return r.Savepoints[i], true
}

// At returns the version that wrote a checkpoint, unless that is too long ago.
func (r Register) At(checkpoint uint64) (Version, bool) {
	for _, version := range slices.Backward(r.Versions) {
		if version.Checkpoint <= checkpoint {
			return version, true
		}
	}
	return Version{}, false
}

// DeadLetterTable returns the name of a pipeline's table of dead letters, which exists from the first one on.
func DeadLetterTable(pipeline string) cdc.TableName {
	return cdc.TableName{Namespace: Namespace, Name: cdc.DeadLetterTable().Name + "_" + pipeline}
}
