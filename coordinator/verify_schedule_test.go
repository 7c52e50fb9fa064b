package coordinator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/coordinator/internal/worker"
)

func TestTheVerifySection(t *testing.T) {
	require.Equal(t, VerifySchedule{Every: time.Hour, Repair: true}, mustParse(t, sampleFile+"    verify: {every: 1h, repair: true}\n").Pipelines[0].Verify)
	require.Equal(t, VerifySchedule{Every: time.Hour}, mustParse(t, sampleFile+"    verify: {every: 1h, repair: false}\n").Pipelines[0].Verify)
	for want, text := range map[string]string{
		"line 8: verify has repair but no schedule": sampleFile + "    verify: {repair: true}\n",
		"line 8: repair must be true or false":      sampleFile + "    verify: {every: 1h, repair: yes}\n",
		"line 8: archived binlogs have no tables":   edited("mysql: "+sampleURL, `binlog_files: ["binlog.*"]`) + "    verify: {every: 1h}\n",
	} {
		_, err := parseFile(text)
		require.ErrorContains(t, err, want)
	}
}

func TestWhichTableIsDue(t *testing.T) {
	named := func(name string) cdc.TableName { return cdc.TableName{Namespace: "shop", Name: name} }
	ago := func(hours int, outcome string) verify.Summary {
		return verify.Summary{Time: time.Now().Add(-time.Duration(hours) * time.Hour), Outcome: outcome}
	}
	status := PipelineStatus{Name: "shop", State: worker.Standby, Tables: []TableStatus{{Name: named("stale"), Condition: "stale"}}}
	for _, name := range []string{"fresh", "old", "undecided", "new"} {
		status.Tables = append(status.Tables, TableStatus{Name: named(name), Condition: "live"})
	}
	tasks := []*task{{name: "shop"}}
	statusOf := func(*task) PipelineStatus { return status }
	n := newNode(mustParse(t, sampleFile+"    verify: {every: 24h}\n"), RunOptions{})
	tasks[0].running.Store(&n.config.Pipelines[0])
	n.verified.merge(tasks[0], map[cdc.TableName]verify.Summary{
		named("fresh"): ago(23, verify.Different), named("old"): ago(25, verify.Equal), named("undecided"): ago(3, verify.Inconclusive),
	})
	owner, _, _ := n.longestDue(tasks, statusOf, nil)
	require.Nil(t, owner, "a standby verifies nothing")

	status.State = worker.Running
	for _, want := range []string{"new", "undecided", "old"} {
		_, _, table := n.longestDue(tasks, statusOf, nil)
		require.Equal(t, named(want), table)
		n.verified.merge(tasks[0], map[cdc.TableName]verify.Summary{table: ago(0, verify.Equal)})
	}
	n.verified.merge(tasks[0], map[cdc.TableName]verify.Summary{named("old"): ago(25, verify.Equal)})
	owner, _, _ = n.longestDue(tasks, statusOf, nil)
	require.Nil(t, owner, "an earlier result replaced a later one")
}
