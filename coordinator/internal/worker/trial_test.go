package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

func TestATrialCountsTheRecordsThatFailBeforeTheSteps(t *testing.T) {
	table := cdc.TableName{Namespace: "app", Name: "events"}
	drifted := func(incident string) []cdc.Decision {
		return []cdc.Decision{{Kind: cdc.Drifted, Table: table, Incident: incident}}
	}
	const failed = "50 of 1050 records were dead letters, and the limit is 1%"
	for name, c := range map[string]struct {
		stage         string
		letters       int64
		before, since []cdc.Decision
		want          string
	}{
		"records that it cannot decode": {stage: "decode", letters: 50, before: drifted("old"), want: failed},
		"a few of them":                 {stage: "decode", letters: 10},
		"a drift that it begins":        {stage: "schema", letters: 50, since: drifted("new"), want: failed},
		"a drift that it finds":         {stage: "schema", letters: 50, before: drifted("old")},
		"one more":                      {stage: "schema", letters: 50, before: drifted("old"), since: drifted("new"), want: failed},
	} {
		committer := &committer{worker: &Worker{}, incidents: lineage.Incidents{}.After(&lineage.Checkpoint{Number: 1, Decisions: c.before})}
		committer.worker.Steps.Stream = true
		committer.trial.begin(&lineage.Trial{MaxDeadLetters: 0.01})
		group := lineage.LetterGroup{Table: table, Stage: c.stage}
		made := stretch{fromSource: true, segments: []*staged{{letters: map[lineage.LetterGroup]lineage.LetterCount{group: {LetterGroup: group, Count: c.letters}}}}}
		committer.recordLetters(made, &lineage.Checkpoint{
			Number: 2, Decisions: c.since, Changes: map[cdc.TableName]lineage.Change{table: {Segments: []lake.Segment{{Inserts: 1000}}}},
		})
		require.Equal(t, c.want, committer.trial.failure(nil, nil, time.Hour), name)
	}
}
