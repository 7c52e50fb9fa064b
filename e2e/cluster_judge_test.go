package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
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
	// logs has the checkpoints of each by its table, and logTables that by its id.
	logs      map[string][]seenCheckpoint
	logTables map[string]string
	tables    map[string]*judgedTable

	violations                        []string
	snapshots, compactions, takeovers int
}

func newLakeJudge(sources map[string]*sourceRecord) *lakeJudge {
	j := &lakeJudge{logs: map[string][]seenCheckpoint{}, logTables: map[string]string{}, tables: map[string]*judgedTable{}}
	for name, source := range sources {
		j.tables[name] = &judgedTable{source: source, content: source.opening(), readers: map[string]*logReader{}, shown: map[int]map[int]bool{}}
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
		j.object("a stale epoch committed: %s has %d rows after %d checkpoints", log.Table, log.Rows, known)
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
