package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const splitPartitions = 6

// splitLoad produces numbered records to all of a topic's partitions, and now and then one that is not JSON.
type splitLoad struct {
	// fields counts the further ones that records have, each of which repeats the id.
	fields   atomic.Int64
	stop     func()
	pipeline string
	// rows has each record as its id and its first fields.
	rows [][]string
	bad  int
}

func startSplitLoad(t *testing.T, k *kafkaTopic) *splitLoad {
	ctx, cancel := context.WithCancel(t.Context())
	var producing sync.WaitGroup
	l := &splitLoad{pipeline: k.name, stop: func() { cancel(); producing.Wait() }}
	t.Cleanup(l.stop)
	producing.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			var records []*kgo.Record
			for partition := range int32(splitPartitions) {
				id := fmt.Sprint(len(l.rows))
				row, text := []string{id}, `{"id": `+id
				// Each partition has the fields in another order, so that tasks which numbered them would disagree.
				count := int(l.fields.Load())
				for i := range count {
					row, text = append(row, id), text+fmt.Sprintf(`, "f%d": %s`, (i+int(partition))%count, id)
				}
				l.rows, records = append(l.rows, row), append(records, &kgo.Record{Partition: partition, Value: []byte(text + "}")})
				if len(l.rows)%101 == 0 {
					l.bad, records = l.bad+1, append(records, &kgo.Record{Partition: partition, Value: []byte("not JSON")})
				}
			}
			assert.NoError(t, k.client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr())
		}
	})
	return l
}

// awaitOnce ends the load, and waits until pyiceberg finds each of its records once.
func (l *splitLoad) awaitOnce(t *testing.T, n *node) {
	t.Helper()
	l.stop()
	columns := []string{"id"}
	for i := range l.fields.Load() {
		columns = append(columns, fmt.Sprint("f", i))
	}
	var want []string
	for _, row := range l.rows {
		want = append(want, strings.Join(append(row, slices.Repeat([]string{null}, len(columns)-len(row))...), " "))
	}
	slices.Sort(want)
	var table lakeTable
	await(t, func() (err error) {
		if table, err = readTable(n.warehouse, "app", "events"); err == nil && len(table.Rows) < len(want) {
			return fmt.Errorf("the table has %d of %d rows", len(table.Rows), len(want))
		}
		return err
	})
	require.Equal(t, want, table.lines(columns...))
	await(t, func() error {
		letters, err := readTable(n.warehouse, "weir", "dead_letters_"+l.pipeline)
		if err == nil && len(letters.Rows) != l.bad {
			return fmt.Errorf("there are %d dead letters of %d", len(letters.Rows), l.bad)
		}
		return err
	})
}

type splitStatus struct {
	Task, Tasks int
	Totals      struct{ Inserts int }
	OtherTasks  []struct{ Partitions int } `json:"other_tasks"`
}

// awaitSpread waits until so many tasks have even shares, and each has since committed rows.
func (n *node) awaitSpread(t *testing.T, tasks int) {
	t.Helper()
	var first []splitStatus
	await(t, func() error {
		var status struct{ Pipelines []splitStatus }
		result := n.try(t, "status", "--json")
		if err := json.Unmarshal([]byte(result.stdout), &status); err != nil {
			return fmt.Errorf("weir status said: %s%s", result.stdout, result.stderr)
		}
		now := status.Pipelines
		uneven := func(task struct{ Partitions int }) bool { return task.Partitions != splitPartitions/tasks }
		switch {
		case len(now) != tasks || now[0].Tasks != tasks || slices.ContainsFunc(now[0].OtherTasks, uneven):
			first = nil
		case first == nil:
			first = now
		case slices.EqualFunc(first, now, func(a, b splitStatus) bool { return b.Totals.Inserts > 0 && b.Totals.Inserts != a.Totals.Inserts }):
			return nil
		}
		return fmt.Errorf("the status is %+v", now)
	})
}

func splitInto(tasks int) kafkaSettings {
	return kafkaSettings{commitInterval: "300ms", pipeline: []string{fmt.Sprint("tasks: ", tasks)}}
}

func TestSplitPipelineRescalesThroughKills(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, splitPartitions)
	n := k.newNode(t, splitInto(1))
	load := startSplitLoad(t, k)
	p := n.start(t)
	p.awaitState(t, "running")
	for _, tasks := range []int{3, 2, 1} {
		k.configure(t, n, splitInto(tasks))
		n.succeed(t, "pipeline", "apply")
		p.stop(t, syscall.SIGKILL) // Its partitions are about to move.
		p = n.start(t)
		n.awaitSpread(t, tasks)
		if tasks == 3 {
			load.fields.Store(2)
			require.Contains(t, n.succeed(t, "status"), "task 2 holds")
			for _, command := range []string{"savepoint create now", "pipeline seek --to earliest", "table replay app.events --into scratch.events", "table list --checkpoint latest"} {
				require.Contains(t, n.fail(t, strings.Fields(command)...), "task", command)
			}
			n.awaitSpread(t, tasks)
			p.stop(t, syscall.SIGKILL)
			n.loseDisk(t)
			p = n.start(t)
			p.awaitReady(t) // Or it might start with the next file.
		}
	}
	load.awaitOnce(t, n)
	p.await(t, func() error { return k.lag(t) })
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}

func TestSplitPipelineCatchesUpAndSettlesEveryTasksLetters(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, splitPartitions)
	n := k.newNode(t, splitInto(3))
	load := startSplitLoad(t, k)
	p := n.start(t)
	p.await(t, func() error { // By then every record has had an id for long enough.
		if ends, err := k.admin.ListEndOffsets(t.Context(), k.name); err != nil || ends[k.name][0].Offset < 100 {
			return errors.Join(err, errors.New("there are few records yet"))
		}
		return nil
	})
	n.awaitSpread(t, 3)
	load.stop()
	for partition := range int32(splitPartitions) {
		k.produce(t, partition, `{"renamed": -1}`)
	}
	p.await(t, func() error { return k.lag(t) })
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	require.Equal(t, splitPartitions, strings.Count(n.succeed(t, "dlq", "list", "--json"), `"stage": "schema"`))

	mended := splitInto(3)
	mended.stream = "optional: [id]"
	k.configure(t, n, mended)
	n.succeed(t, "pipeline", "apply")
	n.succeed(t, "dlq", "replay", "--table", "app.events")
	for partition := range int32(splitPartitions) {
		k.produce(t, partition, `{"renamed": -2}`)
	}
	n.catchUp(t)
	want := slices.Repeat([]string{null + " -1", null + " -2"}, splitPartitions)
	for _, row := range load.rows {
		want = append(want, row[0]+" "+null)
	}
	slices.Sort(want)
	require.Equal(t, want, n.appEvents(t, "id", "renamed"))
	require.Contains(t, n.succeed(t, "dlq", "discard", "--all", "--json"), fmt.Sprintf(`"discarded": %d`, load.bad))
}

func TestSplitIsRefusedForKeyedTables(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	k.produceIDs(t, 0, 1)
	n := k.newNode(t, kafkaSettings{stream: "key: [id]"})
	n.catchUp(t)
	for want, settings := range map[string]kafkaSettings{
		"go to keyed tables":    {stream: "key: [id]", pipeline: []string{"tasks: 2"}},
		"app.events has a key":  {pipeline: []string{"tasks: 2"}},
		"changes of a database": {source: []string{"envelope: debezium"}, pipeline: []string{"tasks: 2"}},
		"the mode history":      {pipeline: []string{"tasks: 2", "tables: [{match: app.events, mode: history}]"}},
		"from 1 to 16":          {pipeline: []string{"tasks: 17"}},
		"cannot have 0 tasks":   {pipeline: []string{"tasks: 0"}},
	} {
		k.configure(t, n, settings)
		require.Contains(t, n.fail(t, "pipeline", "apply"), want)
	}
}

func TestClusterSplitRescalesThroughKills(t *testing.T) {
	needRealKafka(t)
	k := kafkaFor(t).createTopic(t, splitPartitions)
	pipeline := func(tasks int) string {
		return fmt.Sprintf("  - {name: %s, tasks: %d, commit_interval: 500ms, source: {kafka: {brokers: [%q], topics: [%[1]s]}, streams: [{into: app.events}]}}", k.name, tasks, k.address)
	}
	c := startCluster(t, clusterSettings{pipelines: pipeline(1)})
	load, draw := startSplitLoad(t, k), rand.New(rand.NewPCG(1, 7))
	for round, tasks := range []int{3, 2, 6, 1, 3} {
		asked := c.members[round%len(c.members)]
		asked.pipelines = pipeline(tasks)
		asked.writeFile(t)
		asked.succeed(t, "pipeline", "apply")
		victim := c.owner(t, k.name, 0) // Its partitions are about to move.
		victim.kill(t)
		victim.start(t)
		asked.awaitSpread(t, tasks)

		load.fields.Add(2)
		victim = c.owner(t, k.name, draw.IntN(tasks))
		if round%2 == 0 {
			victim.freeze(t)
		} else {
			victim.kill(t)
		}
		c.awaitStatus(t, func(s clusterStatus) bool { return len(s.tasksOn(victim)) == 0 })
		c.others(victim)[0].awaitSpread(t, tasks)
		if victim.frozen {
			victim.thaw(t)
		} else {
			victim.loseDisk(t)
			victim.start(t)
		}
		c.awaitWhole(t)
	}
	load.awaitOnce(t, c.members[0].node)
	await(t, func() error { return k.lag(t) })
	t.Logf("%d records and %d dead letters came through once each", len(load.rows), load.bad)
}
