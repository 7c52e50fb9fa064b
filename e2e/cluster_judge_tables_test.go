package e2e

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// judgedTable is what a table should hold by the positions that its snapshots name.
type judgedTable struct {
	source  *sourceRecord
	last    int64
	content tableContent
	// shown has the steps of each lane that it should have. Tasks may publish theirs in any order.
	shown map[int]map[int]bool
	// readers is by the log's id.
	readers map[string]*logReader
}

// logReader is how far one log has been published to a table.
type logReader struct {
	mark int
	// held is the position at the mark, and reached also has the lanes that the task has handed over.
	held, reached map[int]int
}

// judgeSnapshot needs the checkpoint that the snapshot publishes to have been judged.
func (j *lakeJudge) judgeSnapshot(s seenSnapshot) {
	table := j.tables[s.Table]
	if table == nil {
		j.object("no workload writes %s", s.Table)
		return
	}
	j.snapshots++
	name := fmt.Sprintf("snapshot %d of %s (%s of checkpoint %s at %s)", s.ID, s.Table, s.Summary["operation"], s.says("checkpoint"), s.says("position"))
	if s.Parent != table.last {
		j.object("a publication was overwritten: %s follows %d, and not %d", name, s.Parent, table.last)
	}
	if table.last = s.ID; s.Summary["operation"] == "replace" {
		j.compactions++
	} else if err := j.judgePublication(table, s); err != nil {
		j.object("%v: %s", err, name)
	}
	if s.Content != table.content {
		j.object("%s differs from the source: it has %+v, and not %+v", name, s.Content, table.content)
	}
}

// says returns a key of the summary, for the task that made the snapshot.
func (s seenSnapshot) says(key string) string {
	if s.Summary["weir.task-log"] != "" {
		return s.Summary["weir.task-"+key]
	}
	return s.Summary["weir."+key]
}

func (j *lakeJudge) judgePublication(table *judgedTable, s seenSnapshot) error {
	id := s.says("log")
	reader, log := cmp.Or(table.readers[id], &logReader{reached: map[int]int{}}), j.logs[j.logTables[id]]
	table.readers[id] = reader
	mark, _ := strconv.Atoi(s.says("checkpoint"))
	if first, _ := strconv.Atoi(s.says("first-checkpoint")); cmp.Or(first, mark) <= reader.mark {
		return fmt.Errorf("a checkpoint was published twice, for the table had %d", reader.mark)
	}
	if mark <= reader.mark || mark > len(log) || log[mark-1].position() != s.says("position") {
		return fmt.Errorf("%s has no such checkpoint", j.logTables[id])
	}
	for ; reader.mark < mark; reader.mark++ {
		if err := table.advance(reader, log[reader.mark].position(), strings.HasPrefix(j.logTables[id], "weir.log_")); err != nil {
			return err
		}
	}
	return nil
}

// advance adds the steps of one checkpoint. A lane begins in the pipeline's own log, and is not read while it is handed over.
func (t *judgedTable) advance(reader *logReader, position string, ownLog bool) error {
	if position == "" {
		reader.held = nil
		return nil
	}
	steps, err := t.source.parse(position)
	if err != nil {
		return err
	}
	for lane, to := range steps {
		from, held := reader.held[lane]
		reached, known := reader.reached[lane]
		if to < reached {
			return fmt.Errorf("a position went back from %v to %v", reader.reached, steps)
		}
		if reader.reached[lane] = to; held || ownLog && !known {
			if err := t.show(lane, from, to); err != nil {
				return err
			}
		}
	}
	reader.held = steps
	return nil
}

func (t *judgedTable) show(lane, from, to int) error {
	change, err := t.source.between(lane, from, to)
	if t.content = t.content.plus(change); t.shown[lane] == nil {
		t.shown[lane] = map[int]bool{}
	}
	for step := from; step < to && err == nil; step++ {
		err = expect(!t.shown[lane][step], fmt.Sprintf("two tasks read %d at %d", lane, step))
		t.shown[lane][step] = true
	}
	return err
}

// behind says which table has yet to show all that its source has.
func (j *lakeJudge) behind() error {
	for name, table := range j.tables {
		for lane, steps := range table.source.steps() {
			if shown := len(table.shown[lane]); shown != steps {
				return fmt.Errorf("%s has %d of the %d steps of lane %d", name, shown, steps, lane)
			}
		}
	}
	return nil
}
