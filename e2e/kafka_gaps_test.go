package e2e

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// expire has the records so far of a topic's partition 0 go by retention where there is a real broker, and otherwise by deletion.
func (k *kafkaTopic) expire(t *testing.T, end int64) {
	t.Helper()
	if !hasRealKafka() {
		k.deleteBefore(t, 0, end)
		return
	}
	retain := func(millis string) {
		_, err := k.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: &millis}}, k.name)
		require.NoError(t, err)
	}
	retain("1")
	await(t, func() error {
		starts, err := k.admin.ListStartOffsets(t.Context(), k.name)
		if starts[k.name][0].Offset != end {
			return errors.Join(errors.New("the records are still there"), err)
		}
		return nil
	})
	retain("-1")
}

func TestKafkaPausesAtARetentionGapUntilASeek(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 2)
	k.produceIDs(t, 0, 1)
	k.produceIDs(t, 1, 2)
	n := k.newNode(t, kafkaSettings{})
	n.catchUp(t)
	k.produceIDs(t, 0, 3, 4)
	k.expire(t, 3)
	k.produceIDs(t, 0, 5)
	k.produceIDs(t, 1, 6)

	gap := k.name + "/0 lost offsets 1 to 2 to retention"
	require.Contains(t, n.fail(t, "run", "--until-caught-up"), gap)
	n.loseDisk(t)
	status, err := n.status(t)
	require.NoError(t, err)
	require.Equal(t, "paused", status.State)
	require.Contains(t, status.Problem, gap)

	n.succeed(t, "pipeline", "resume")
	require.Contains(t, n.fail(t, "run", "--until-caught-up"), gap, "to resume decides nothing")
	require.Equal(t, []string{"1", "2"}, n.appEvents(t, "id"))

	require.Contains(t, n.fail(t, "pipeline", "seek", "--to", "2", "--gaps"), "choose from 3 to 4")
	require.Contains(t, n.succeed(t, "pipeline", "seek", "--to", "earliest", "--gaps", "-m", "accepted"), "accepted; "+k.name+"/0 skips offsets 1 to 2.")
	n.catchUp(t)
	require.Equal(t, []string{"1", "2", "5", "6"}, n.appEvents(t, "id"))
	log, err := readTable(n.warehouse, "weir", "log_"+k.name)
	require.NoError(t, err)
	require.Contains(t, strings.Join(log.lines("body"), ""), k.name+"/0 skips offsets 1 to 2")
}

func TestKafkaPausesAtARecreatedTopicUntilASeek(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := k.newNode(t, kafkaSettings{})
	p := n.start(t)
	p.awaitIDs(t, "1")

	k.delete(t)
	k.create(t, 2)
	k.produceIDs(t, 0, 2, 3)
	k.produceIDs(t, 1, 4)
	problem := p.awaitState(t, "paused").Problem
	require.Contains(t, problem, "topic "+k.name+" was deleted")
	require.Contains(t, problem, k.name+"/0:1")
	require.Equal(t, []string{"1"}, n.appEvents(t, "id"))

	require.Contains(t, n.succeed(t, "pipeline", "seek", "--to", "earliest"), "carries on")
	p.awaitIDs(t, "1 2 3 4")
	n.succeed(t, "pipeline", "seek", "--topic", k.name, "--partition", "0", "--to", "1")
	p.awaitIDs(t, "1 2 3 3 4")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}

func TestKafkaPauseOutlastsRestartsAndSeeks(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := k.newNode(t, kafkaSettings{})
	p := n.start(t)
	p.awaitIDs(t, "1")
	require.Contains(t, n.succeed(t, "pipeline", "pause", "-m", "test data"), "is paused")
	k.produceIDs(t, 0, 2)
	p.awaitState(t, "paused")

	p.stop(t, syscall.SIGKILL)
	n.loseDisk(t)
	require.Contains(t, n.fail(t, "run", "--until-caught-up"), "paused it: test data")
	p = n.start(t)
	p.awaitReady(t)
	require.Contains(t, n.succeed(t, "pipeline", "seek", "--to", "latest"), "is paused")
	k.produceIDs(t, 0, 3)
	require.Contains(t, p.awaitState(t, "paused").Problem, "test data")
	require.Equal(t, []string{"1"}, n.appEvents(t, "id"))

	n.succeed(t, "pipeline", "resume")
	p.awaitIDs(t, "1 3")
	p.awaitState(t, "running")
	require.Contains(t, n.succeed(t, "pipeline", "resume"), "was not paused")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}
