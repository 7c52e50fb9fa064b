package lineage

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

var troubled = cdc.TableName{Namespace: "shop", Name: "orders"}

// timeline gives each checkpoint a number, and an hour.
type timeline struct {
	Incidents
	number uint64
}

func hour(n uint64) time.Time { return time.Unix(int64(n)*3600, 0).UTC() }

// next returns the open incidents after a checkpoint.
func (l *timeline) next(c Checkpoint) string {
	l.number++
	c.Number, c.Time = l.number, hour(l.number)
	l.Incidents = l.After(&c)
	var open []string
	for _, i := range l.Open {
		open = append(open, fmt.Sprint(i.Kind, " ", i.Severity, " ", i.Letters))
	}
	return strings.Join(open, "; ")
}

func deciding(kind cdc.DecisionKind, incident string, severe bool) Checkpoint {
	return Checkpoint{Decisions: []cdc.Decision{{Kind: kind, Table: troubled, Incident: incident, Severe: severe, Cause: "why"}}}
}

func withLetters(c Checkpoint, stage string, made, settled int64) Checkpoint {
	c.Letters = append(c.Letters, LetterCount{LetterGroup: LetterGroup{troubled, stage}, Count: made, Settled: settled})
	return c
}

func TestOneTroubleIsOneIncident(t *testing.T) {
	type step struct {
		checkpoint Checkpoint
		open       string
	}
	in := func(state TableState) Checkpoint {
		return Checkpoint{Tables: map[cdc.TableName]TableState{troubled: state}}
	}
	for name, steps := range map[string][]step{
		"a drift lasts until it has ended and its letters are settled": {
			{withLetters(deciding(cdc.Drifted, "a", false), "schema", 2, 0), "drift warning 2"},
			{withLetters(deciding(cdc.Drifted, "a", true), "schema", 1, 0), "drift critical 3"},
			{withLetters(Checkpoint{}, "schema", 0, 3), "drift critical 0"},
			{withLetters(deciding(cdc.DriftEnded, "a", false), "schema", 1, 0), "drift critical 1"},
			{withLetters(Checkpoint{}, "schema", 0, 1), ""},
		},
		"drifts end one by one": {
			{deciding(cdc.Drifted, "a", false), "drift warning 0"},
			{deciding(cdc.Drifted, "b", true), "drift warning 0; drift critical 0"},
			{deciding(cdc.DriftEnded, "a", false), "drift critical 0"},
		},
		"letters go by their stage": {
			{withLetters(withLetters(Checkpoint{}, "decode", 1, 0), "step 1", 2, 0), "dead_letters warning 1; dead_letters warning 2"},
			{withLetters(Checkpoint{}, "decode", 1, 1), "dead_letters warning 1; dead_letters warning 2"},
			{withLetters(Checkpoint{}, "decode", 0, 1), "dead_letters warning 2"},
		},
		"a table's condition": {
			{in(TableState{Stale: Reason{Cause: "it is being read"}}), ""},
			{in(TableState{Stale: Reason{"it is locked", "unlock it"}}), "table_paused critical 0"},
			{in(TableState{Hold: Review{ID: "r"}}), "table_held warning 0"},
			{in(TableState{Paused: Reason{Cause: "it is taken"}}), "table_paused critical 0"},
			{Checkpoint{}, ""},
		},
		"only a pause that nobody asked for": {
			{Checkpoint{Pause: &Pause{Asked: true}}, ""},
			{Checkpoint{Pause: &Pause{}}, "pipeline_paused critical 0"},
			{Checkpoint{}, ""},
		},
		"a difference outlasts an inconclusive comparison": {
			{deciding(cdc.TableDiffers, "v", false), "table_differs critical 0"},
			{deciding(cdc.TableVerified, "", false), "table_differs critical 0"},
			{deciding(cdc.TableVerified, "v", false), ""},
		},
		"only a rollback that nobody asked for": {
			{deciding(cdc.RolledBack, "", false), ""},
			{deciding(cdc.RolledBack, "", true), "rolled_back critical 0"},
			{deciding(cdc.VersionApplied, "", false), ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var l timeline
			ids := map[string]string{}
			for i, s := range steps {
				before, was := l.Incidents, fmt.Sprint(l.Incidents)
				require.Equal(t, s.open, l.next(s.checkpoint), "step %d", i+1)
				require.Equal(t, was, fmt.Sprint(before), "what was shared has changed")
				for _, open := range l.Open {
					ids[open.ID] = open.Runbook
				}
			}
			require.Len(t, ids, len(l.Open)+len(l.Resolved), "an id has changed, or is shared")
		})
	}
}

func TestAcknowledgementsAndSilences(t *testing.T) {
	var l timeline
	asking := func(r Request) Checkpoint { return Checkpoint{Requests: []Request{r}} }
	l.next(asking(Request{Kind: cdc.Silence, Table: troubled, Until: hour(3)}))
	l.next(deciding(cdc.Drifted, "a", false))
	l.next(deciding(cdc.RolledBack, "", true))
	require.Equal(t, []time.Time{hour(3), {}}, []time.Time{l.Open[0].SilencedUntil, l.Open[1].SilencedUntil})
	require.Empty(t, l.Silences)

	require.Equal(t, "drift warning 0", l.next(asking(Request{Kind: cdc.Acknowledge, Incident: l.Open[1].ID, By: "ann"})))
	l.next(asking(Request{Kind: cdc.Acknowledge, Incident: l.Open[0].ID, By: "bob"}))
	l.next(asking(Request{Kind: cdc.Silence, Incident: l.Open[0].ID, Until: hour(9)}))
	require.Equal(t, []any{"bob", hour(9)}, []any{l.Open[0].AcknowledgedBy, l.Open[0].SilencedUntil})
}

func TestIncidentsAreBounded(t *testing.T) {
	var l timeline
	var made, settled Checkpoint
	for i := range 2 * maxLetterGroups {
		group := LetterGroup{cdc.TableName{Namespace: "shop", Name: fmt.Sprint(i)}, "decode"}
		made.Letters = append(made.Letters, LetterCount{LetterGroup: group, Count: 1, Reason: strings.Repeat("é", 5000)})
		settled.Letters = append(settled.Letters, LetterCount{LetterGroup: group, Settled: 1})
	}
	require.Contains(t, l.next(made), "overflow")
	require.LessOrEqual(t, len(l.Open), maxOpenIncidents+2)
	require.Len(t, l.Letters, maxLetterGroups+1)
	require.EqualValues(t, 2*maxLetterGroups, l.OpenLetters())
	require.True(t, len(l.Open[1].Cause) <= maxIncidentText && utf8.ValidString(l.Open[1].Cause))

	require.Empty(t, l.next(settled))
	require.Empty(t, l.Letters)
	require.Len(t, l.Resolved, maxResolvedIncidents)
}
