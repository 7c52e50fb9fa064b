package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// seenLog is a version of a log. Bodies has those of its checkpoints that no earlier version had.
type seenLog struct {
	Table, ID string
	Rows      int
	Bodies    []string
}

type seenSnapshot struct {
	Table      string
	ID, Parent int64
	Summary    map[string]string
	Content    tableContent
}

// seenCheckpoint is the part of a checkpoint's body that is judged.
type seenCheckpoint struct {
	Number            int
	Previous, Version string
	Owner             struct {
		Epoch, Assignment int
		Cluster, Node     string
	}
	Position struct{ GTIDs, Text string }
	Requests []struct{ Cause string }

	hash string
	// seenAt is after it was committed, by the test's clock.
	seenAt time.Time
}

func (c seenCheckpoint) position() string { return c.Position.GTIDs + c.Position.Text }

// lakeJudge holds what the independent reader has seen against the workloads' records. It is for one goroutine.
type lakeJudge struct {
	sources map[string]*sourceRecord
	// logs has the checkpoints of each by its table, and logTables that by its id.
	logs      map[string][]seenCheckpoint
	logTables map[string]string
	tables    map[string]*judgedTable

	violations                        []string
	snapshots, compactions, takeovers int
}

type judgedTable struct {
	last seenSnapshot
	// marks has the last checkpoint that was published, by the log's id.
	marks map[string]int
	steps map[int]int
}

func newLakeJudge(sources map[string]*sourceRecord) *lakeJudge {
	j := &lakeJudge{sources: sources, logs: map[string][]seenCheckpoint{}, logTables: map[string]string{}, tables: map[string]*judgedTable{}}
	for name := range sources {
		j.tables[name] = &judgedTable{marks: map[string]int{}, steps: map[int]int{}}
	}
	return j
}

func (j *lakeJudge) object(format string, arguments ...any) {
	j.violations = append(j.violations, fmt.Sprintf(format, arguments...))
}

func (j *lakeJudge) judgeLog(log seenLog) {
	j.logTables[log.ID] = log.Table
	for _, body := range log.Bodies {
		next := seenCheckpoint{hash: fmt.Sprintf("%x", sha256.Sum256([]byte(body))), seenAt: time.Now()}
		if err := json.Unmarshal([]byte(body), &next); err != nil {
			j.object("%s: %v", log.Table, err)
			continue
		}
		j.judgeCheckpoint(log.Table, next)
	}
	if known := len(j.logs[log.Table]); log.Rows != known {
		j.object("%s has %d rows after %d checkpoints", log.Table, log.Rows, known)
	}
}

func (j *lakeJudge) judgeCheckpoint(table string, next seenCheckpoint) {
	earlier := j.logs[table]
	if next.Number <= len(earlier) {
		j.object("a stale epoch committed: checkpoint %d of %s was written by %+v and by %+v", next.Number, table, earlier[next.Number-1].Owner, next.Owner)
		return
	}
	var last seenCheckpoint
	if len(earlier) > 0 {
		last = earlier[len(earlier)-1]
	}
	j.logs[table] = append(earlier, next)
	switch was, is := last.Owner, next.Owner; {
	case next.Number != last.Number+1 || next.Previous != last.hash:
		j.object("checkpoint %d of %s does not follow from %d", next.Number, table, last.Number)
	case is.Epoch < was.Epoch, is.Epoch == was.Epoch && last.Number > 0 && is.Node != was.Node, is.Cluster == was.Cluster && is.Assignment < was.Assignment:
		j.object("a stale epoch committed: checkpoint %d of %s is by %+v, after %+v", next.Number, table, is, was)
	case was.Assignment > 0 && is.Epoch > was.Epoch:
		j.takeovers++
	}
}

// judgeSnapshot needs the checkpoint that the snapshot publishes to have been judged.
func (j *lakeJudge) judgeSnapshot(s seenSnapshot) {
	table := j.tables[s.Table]
	if table == nil {
		j.object("no workload writes %s", s.Table)
		return
	}
	j.snapshots++
	name := fmt.Sprintf("snapshot %d of %s (%s of checkpoint %s at %s)", s.ID, s.Table, s.Summary["operation"], s.Summary["weir.checkpoint"], s.Summary["weir.position"])
	if s.Parent != table.last.ID {
		j.object("a publication was overwritten: %s follows %d, and not %d", name, s.Parent, table.last.ID)
	}
	if table.last = s; s.Summary["operation"] == "replace" {
		j.compactions++
	} else {
		j.judgePublication(name, table, s)
	}
	if want, err := j.sources[s.Table].at(table.steps); err != nil {
		j.object("%s: %v", name, err)
	} else if s.Content != want {
		j.object("%s differs from the source: it has %+v, and not %+v", name, s.Content, want)
	}
}

func (j *lakeJudge) judgePublication(name string, table *judgedTable, s seenSnapshot) {
	id, position := s.Summary["weir.log"], s.Summary["weir.position"]
	first, _ := strconv.Atoi(s.Summary["weir.first-checkpoint"])
	mark, _ := strconv.Atoi(s.Summary["weir.checkpoint"])
	if first <= table.marks[id] {
		j.object("a checkpoint was published twice: %s begins at %d, and the table had %d", name, first, table.marks[id])
	}
	table.marks[id] = mark
	if log := j.logs[j.logTables[id]]; mark < 1 || mark > len(log) || log[mark-1].position() != position {
		j.object("%s is of no checkpoint in the log", name)
	}
	steps, err := j.sources[s.Table].parse(position)
	if err != nil {
		j.object("%s: %v", name, err)
	}
	for lane, step := range steps {
		if step < table.steps[lane] {
			j.object("a position went back: %s follows %v", name, table.steps)
		}
		table.steps[lane] = step
	}
}

// behind says which table has yet to show all that its source has.
func (j *lakeJudge) behind() error {
	for name, source := range j.sources {
		for lane, end := range source.end() {
			if at := j.tables[name].steps; at[lane] != end {
				return fmt.Errorf("%s is at %v, and its source at %v", name, at, source.end())
			}
		}
	}
	return nil
}
