package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKafkaUpsertsAndTombstones(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 2)
	n := k.newNode(t, kafkaSettings{stream: "key: [id]"})
	k.produce(t, 0, `1={"id": 1, "v": "a"}`, `3={"id": 3, "v": "c"}`, `1={"id": 1, "v": "A"}`, `5={"id": 5, "v": "e"}`, `5=`)
	k.produce(t, 1, `2={"id": 2, "v": "b"}`, `4=`)
	n.catchUp(t)
	require.Equal(t, []string{"1 A", "2 b", "3 c"}, n.appEvents(t, "id", "v"))
	require.NoError(t, k.lag(t))

	n.loseDisk(t)
	k.produce(t, 0, `{"id": 3}=`, `5={"id": 5, "v": "E"}`, `1=`, `1={"id": 1, "v": "again"}`)
	k.produce(t, 1, `2={"id": 2, "v": "B"}`)
	n.catchUp(t)
	require.Equal(t, []string{"1 again", "2 B", "5 E"}, n.appEvents(t, "id", "v"))
	require.NoError(t, k.lag(t))
}

func TestKafkaFindsNewTopicsAndPartitions(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := k.newNode(t, kafkaSettings{topics: `TOPIC, "TOPIC.*"`, kafka: "start: latest"})
	n.catchUp(t)
	k.produceIDs(t, 0, 2)
	p := n.start(t)
	p.awaitIDs(t, "2")

	_, err := k.admin.CreatePartitions(t.Context(), 1, k.name)
	require.NoError(t, err)
	k.awaitPartitions(t, 2)
	k.client = k.connect(t)
	k.produceIDs(t, 1, 3)
	other := &kafkaTopic{name: k.name + ".clicks", address: k.address}
	other.create(t, 1)
	other.produceIDs(t, 0, 4)
	p.awaitIDs(t, "2 3")
	p.await(t, func() error {
		table, err := readTable(n.warehouse, k.name, k.name+"_clicks")
		if err == nil && len(table.Rows) != 1 {
			return fmt.Errorf("the new topic's table has %v", table.lines("id"))
		}
		return err
	})
	p.await(t, func() error { return k.lag(t) })
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}

func TestKafkaShowsItsLagToKafkasOwnTool(t *testing.T) {
	needRealKafka(t)
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1, 2, 3)
	k.newNode(t, kafkaSettings{}).catchUp(t)
	k.produceIDs(t, 0, 4, 5)
	said, err := kafkaJava(t.Context(), "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
		"--bootstrap-server", k.address, "--describe", "--group", "weir."+k.name).CombinedOutput()
	require.NoError(t, err, "%s", said)
	require.Contains(t, strings.Join(strings.Fields(string(said)), " "), k.name+" 0 3 5 2 ", "the partition, the offset, the end and the lag")
}

func TestKafkaReprocessesAndRollsBackFromTheJournal(t *testing.T) {
	t.Parallel()
	for name, stream := range map[string]string{"append": "", "upsert": "key: [id]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := kafkaFor(t).createTopic(t, 1)
			times := func(factor int) kafkaSettings {
				return kafkaSettings{stream: stream, pipeline: []string{fmt.Sprintf(`tables: [{match: app.events, steps: [{compute: {n: "id * %d"}}]}]`, factor)}}
			}
			n := k.newNode(t, kafkaSettings{stream: stream})
			k.produceIDs(t, 0, 1, 2)
			n.catchUp(t)
			k.deleteBefore(t, 0, 2) // So nothing can come from Kafka again.

			k.configure(t, n, times(10))
			require.Contains(t, n.succeed(t, "pipeline", "apply", "--reprocess", "--trial", "0"), "app.events is made again from the journal")
			require.Equal(t, []string{"1 10", "2 20"}, n.appEvents(t, "id", "n"))

			k.configure(t, n, times(100))
			n.succeed(t, "pipeline", "apply", "--trial", "0")
			k.produceIDs(t, 0, 3)
			n.catchUp(t)
			k.deleteBefore(t, 0, 3)
			require.Equal(t, []string{"1 10", "2 20", "3 300"}, n.appEvents(t, "id", "n"))

			n.succeed(t, "pipeline", "rollback")
			k.produceIDs(t, 0, 4)
			n.catchUp(t)
			require.Equal(t, []string{"1 10", "2 20", "3 30", "4 40"}, n.appEvents(t, "id", "n"))
		})
	}
}

func TestKafkaIsRefusedWhatOnlyMySQLCanDo(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := k.newNode(t, kafkaSettings{})
	n.catchUp(t)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "change.sql"), []byte("ALTER TABLE app.events ADD x INT"), 0o600))
	for _, command := range []string{
		"table verify", "table verify app.events", "table resync app.events", "table adopt app.events", "schema plan change.sql",
		"table wait --gtid 3e11fa47-71ca-11e1-9e33-c80aa9429562:1",
	} {
		require.Contains(t, n.fail(t, strings.Fields(command)...), "reads a stream (kafka)", command)
	}

	config := fmt.Sprintf("listen: %s\nlake: {warehouse: ./lake}\npipelines: [{name: %s, source: {binlog_files: [none], tables: [app.events]}}]", n.address, k.name)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(config), 0o600))
	for _, command := range []string{"pipeline apply", "run --until-caught-up"} {
		require.Contains(t, n.fail(t, strings.Fields(command)...), "source is kafka, and cannot become mysql", command)
	}
	k.configure(t, n, kafkaSettings{})
	k.produceIDs(t, 0, 2)
	n.catchUp(t)
	require.Equal(t, []string{"1", "2"}, n.appEvents(t, "id"))
}

func TestKafkaInitWritesAFileThatRuns(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := &node{dir: t.TempDir()}
	require.Contains(t, n.fail(t, "init", "--kafka", k.address, "--topics", "none.*"), "no topic")
	n.succeed(t, "init", "--kafka", k.address, "--topics", k.name, "--name", "app")
	path := filepath.Join(n.dir, "weir.yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), "127.0.0.1:7420", freeAddress(t), 1)), 0o600))
	require.Contains(t, n.succeed(t, "check"), k.name+": 1 partition")
	n.catchUp(t)
	table, err := readTable(filepath.Join(n.dir, "lake"), "app", k.name)
	require.NoError(t, err)
	require.Equal(t, []string{"1"}, table.lines("id"))
}
