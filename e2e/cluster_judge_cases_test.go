package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
)

// TestClusterJudgeObjects spoils a sound history in one way at a time.
func TestClusterJudgeObjects(t *testing.T) {
	type history struct {
		owners, positions []string
		snapshots         []seenSnapshot
	}
	const first, second = `"epoch": 1, "assignment": 1, "node": "a"`, `"epoch": 2, "assignment": 2, "node": "b"`
	for symptom, spoil := range map[string]func(*history){
		"":                                 func(*history) {},
		"is by {Epoch:1":                   func(h *history) { h.owners[2] = first },
		"is by {Epoch:3 Assignment:1":      func(h *history) { h.owners[2] = `"epoch": 3, "assignment": 1, "node": "a"` },
		"is by {Epoch:2 Assignment:2":      func(h *history) { h.owners[2] = `"epoch": 2, "assignment": 2, "node": "a"` },
		"differs from the source":          func(h *history) { h.snapshots[1].Content = contentOf(1).plus(contentOf(1)) },
		"a publication was overwritten":    func(h *history) { h.snapshots[1].Parent = 0 },
		"a checkpoint was published twice": func(h *history) { h.snapshots[1].Summary["weir.first-checkpoint"] = "1" },
		"has no such checkpoint":           func(h *history) { h.positions[2] = "t/0:1" },
		"a position went back":             func(h *history) { h.positions[2], h.snapshots[1].Summary["weir.position"] = "t/0:0", "t/0:0" },
		"the source has never been at 3":   func(h *history) { h.positions[2], h.snapshots[1].Summary["weir.position"] = "t/0:3", "t/0:3" },
	} {
		summary := func(first, last, position string) map[string]string {
			return map[string]string{"weir.log": "id", "weir.first-checkpoint": first, "weir.checkpoint": last, "weir.position": position}
		}
		h := history{[]string{first, second, second}, []string{"t/0:1", "t/0:1", "t/0:2"}, []seenSnapshot{
			{eventsTable, 1, 0, summary("1", "1", "t/0:1"), contentOf(1)},
			{eventsTable, 2, 1, summary("3", "3", "t/0:2"), contentOf(1).plus(contentOf(2))},
		}}
		spoil(&h)

		source := &sourceRecord{parse: parseOffsets, lanes: [][]tableContent{{{}}}}
		source.step(0, contentOf(1))
		source.step(0, contentOf(2))
		judge, previous := newLakeJudge(map[string]*sourceRecord{eventsTable: source}), ""
		for i, owner := range h.owners {
			body := fmt.Sprintf(`{"number": %d, "previous": %q, "owner": {%s}, "position": {"text": %q}}`, i+1, previous, owner, h.positions[i])
			judge.judgeLog(seenLog{"weir.log_events", "id", i + 1, []string{body}})
			previous = fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
		}
		assert.Error(t, judge.behind())
		for _, snapshot := range h.snapshots {
			judge.judgeSnapshot(snapshot)
		}
		if assert.Contains(t, strings.Join(judge.violations, "\n"), symptom); symptom == "" {
			assert.Empty(t, judge.violations)
			assert.NoError(t, judge.behind())
		}
	}
}

func TestClusterJudgeObjectsToARecordThatTwoTasksRead(t *testing.T) {
	for acquired, sound := range map[string]bool{"t/0:2": true, "t/0:1": false} {
		source := &sourceRecord{parse: parseOffsets, lanes: [][]tableContent{{{}}}}
		for id := range 3 {
			source.step(0, contentOf(id))
		}
		judge := newLakeJudge(map[string]*sourceRecord{eventsTable: source})
		table, lead, other := judge.tables[eventsTable], &logReader{reached: map[int]int{}}, &logReader{reached: map[int]int{}}
		err := errors.Join(table.advance(other, acquired, false), table.advance(other, "t/0:3", false), table.advance(lead, "t/0:2", true))
		assert.Equal(t, sound, err == nil && table.content == source.total(), acquired)
	}
}

func TestClusterControlModelObjects(t *testing.T) {
	initial, applied := controlState{Base: 1, Version: "one"}, controlState{Base: 5, Version: "two"}
	during := func(from, to int64, kind string, result controlResult) porcupine.Operation {
		return porcupine.Operation{Call: from, Return: to, Input: controlCall{kind: kind, base: 1}, Output: result}
	}
	apply := during(2, 5, "apply", controlResult{controlState: applied})
	for name, c := range map[string]struct {
		other porcupine.Operation
		sound bool
	}{
		"the old version, read meanwhile":  {during(3, 4, "get", controlResult{controlState: initial}), true},
		"the old version, read afterwards": {during(6, 7, "get", controlResult{controlState: initial}), false},
		"a pause that nobody asked for":    {during(6, 7, "get", controlResult{controlState: controlState{5, "two", true}}), false},
		"a rival that is refused":          {during(3, 4, "apply", controlResult{stale: true}), true},
		"a rival that is not":              {during(3, 4, "apply", controlResult{controlState: controlState{Base: 6, Version: "three"}}), false},
		"a refusal without a rival":        {during(0, 1, "apply", controlResult{stale: true}), false},
	} {
		assert.Equal(t, c.sound, porcupine.CheckOperations(controlModel(initial), []porcupine.Operation{apply, c.other}), name)
	}
}
