package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const twoTables = "CREATE TABLE a (id INT PRIMARY KEY, v MEDIUMTEXT); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1, ''); INSERT INTO b VALUES (1, '')"

func faultyKafka(t *testing.T) (*kfake.Cluster, outlet) {
	t.Helper()
	needTools(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster, newOutlet(t, cluster.ListenAddrs()[0], sharedServer(t).createDatabase(t, twoTables))
}

func TestOutputFindsOutWhatBecameOfACommit(t *testing.T) {
	t.Parallel()
	cluster, o := faultyKafka(t)
	n := newNode(t, o.database, o.with(""))
	n.catchUp(t)
	other, err := kgo.NewClient(kgo.SeedBrokers(o.address))
	require.NoError(t, err)
	defer other.Close()

	for i, lands := range []bool{true, false} {
		// It fails the first commit that has the row, after having carried it out or not.
		var armed, failed atomic.Bool
		_, before := o.ends(t, "a")
		cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			var written int64
			for _, partition := range cluster.PartitionInfos(o.topic("a")) {
				written += partition.HighWatermark
			}
			if written == before || armed.Swap(true) {
				return nil, nil, false
			}
			if lands {
				cluster.SleepControl(func() {
					_, err := other.Request(t.Context(), new(*request.(*kmsg.EndTxnRequest)))
					assert.NoError(t, err)
				})
			}
			failed.Store(true)
			response := request.ResponseKind().(*kmsg.EndTxnResponse)
			response.ErrorCode = kerr.InvalidTxnState.Code
			return response, nil, true
		})
		o.run(t, fmt.Sprintf("UPDATE a SET v = %d", i))
		n.catchUp(t)
		require.True(t, failed.Load())
		assert.Equal(t, map[string]string{`{"id":1}`: "r" + strings.Repeat("u", i+1)}, ops(o.messages(t, "json", "a")))
	}
}

func TestOutputStopsOnlyTheTableWithAMessageThatIsTooLarge(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, twoTables))
	n := newNode(t, o.database, o.with(""))
	n.catchUp(t)
	o.run(t, "BEGIN; UPDATE a SET v = 'x'; UPDATE a SET v = REPEAT('y', 1500000); UPDATE a SET v = 'z'; UPDATE b SET v = 'x'; COMMIT")
	message := n.fail(t, "run", "--until-caught-up")
	assert.Contains(t, message, o.topic("a")+" waits")
	assert.Contains(t, message, "max.message.bytes")
	assert.Contains(t, n.succeed(t, "incident", "list"), "max.message.bytes")
	assert.Equal(t, map[string]string{`{"id":1}`: "ru"}, ops(o.messages(t, "json", "a")))
	assert.Equal(t, map[string]string{`{"id":1}`: "ru"}, ops(o.messages(t, "json", "b")))

	p := n.start(t)
	p.awaitReady(t)
	altered, err := o.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000000")}}, o.topic("a"))
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	p.await(t, func() error {
		return expect(strings.Contains(p.output(t), "incident resolved"), "the incident is open")
	})
	assert.Equal(t, map[string]string{`{"id":1}`: "ruuu"}, ops(o.messages(t, "json", "a")))
}

func TestOutputThatHasLostItsCursorStopsUntilItIsRenamed(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, twoTables))
	n := newNode(t, o.database, o.with(""))
	n.catchUp(t)
	_, err := o.admin.DeleteTopic(t.Context(), "_weir.check."+o.name)
	require.NoError(t, err)
	o.run(t, "UPDATE a SET id = 2")
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "its cursor is gone")
	assert.Equal(t, map[string]string{`{"id":1}`: "r"}, ops(o.messages(t, "json", "a")))

	renamed := o.with("")
	renamed.pipelineKeys[0] = strings.Replace(renamed.pipelineKeys[0], "name: ", "name: new-", 1)
	n.configure(t, o.database, renamed)
	n.catchUp(t)
	assert.Equal(t, map[string]string{`{"id":1}`: "rd", `{"id":2}`: "r"}, ops(o.messages(t, "json", "a")))
}

func TestOutputKeepsTheJournalThroughAnOutageAndThenPausesThePipeline(t *testing.T) {
	t.Parallel()
	cluster, o := faultyKafka(t)
	var down atomic.Bool
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if cluster.KeepControl(); down.Load() {
			return nil, syscall.ECONNRESET, true
		}
		return nil, nil, false
	})
	n := newNode(t, o.database, o.with("", "maintenance: {journal_retention: 1s, journal_limit: 4s}"))
	n.catchUp(t)
	down.Store(true)
	p := n.start(t)
	updates := 0
	p.awaitStatus(t, func(s pipelineStatus) bool {
		updates++
		o.run(t, fmt.Sprintf("UPDATE a SET v = %d", updates))
		return s.State == "paused" && assert.Contains(t, s.Problem, "output "+o.name) && assert.Contains(t, s.Problem, "journal_limit")
	})
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	down.Store(false)
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "it is paused")
	n.succeed(t, "pipeline", "resume")
	n.catchUp(t)
	assert.Equal(t, map[string]string{`{"id":1}`: "r" + strings.Repeat("u", updates)}, ops(o.messages(t, "json", "a")))
}
