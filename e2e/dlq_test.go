package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

type listedLetter struct{ ID, Stage, Outcome, Position string }

func (n *node) letters(t *testing.T, flags ...string) (listed []listedLetter) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, append([]string{"dlq", "list", "--json", "--limit", "100000"}, flags...)...)), &listed))
	return listed
}

// outcomes counts the letters by what became of them, which is "" for those that are open.
func (n *node) outcomes(t *testing.T) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, letter := range n.letters(t, "--all") {
		counts[letter.Outcome]++
	}
	return counts
}

func castingV(to string) []string {
	return []string{"tables: [{match: app.events, steps: [{cast: {v: " + to + "}}]}]"}
}

func TestKafkaReplayNeitherOverwritesNorResurrects(t *testing.T) {
	t.Parallel()
	for stage, versions := range map[string][2]kafkaSettings{
		"schema": {{stream: "key: [id], columns: {v: long}"}, {stream: "key: [id], columns: {v: string}"}},
		"step":   {{stream: "key: [id], columns: {v: string}", pipeline: castingV("long")}, {stream: "key: [id], columns: {v: string}"}},
	} {
		t.Run(stage, func(t *testing.T) {
			t.Parallel()
			k := kafkaFor(t).createTopic(t, 1)
			n := k.newNode(t, versions[0])
			put := func(id int, v string) string { return fmt.Sprintf(`%d={"id": %[1]d, "v": %q}`, id, v) }
			// 1 and 2 are overtaken in the letter's own checkpoint, and 3 and 4 in a later one. 5 and 6 fail twice.
			k.produce(t, 0, put(1, "a"), put(1, "1"), put(2, "b"), "2=", put(3, "c"), put(4, "d"), put(5, "old"), put(5, "new"), put(6, "old"), put(7, "7"), put(7, "g"), put(8, "8"))
			n.catchUp(t)
			k.produce(t, 0, put(3, "3"), "4=", put(6, "new"))
			n.catchUp(t)
			require.Equal(t, map[string]int{"": 9}, n.outcomes(t))

			require.Contains(t, n.succeed(t, "dlq", "replay", "--all"), "waits for the next `weir run`")
			n.catchUp(t)
			open := n.letters(t)
			require.Len(t, open, 3, "those that failed again")
			require.Equal(t, 3, n.incidents(t)[0].Letters)

			k.configure(t, n, versions[1])
			n.succeed(t, "dlq", "replay", "--table", "app.events")
			n.catchUp(t)
			require.Equal(t, []string{"5 new", "6 new", "7 g"}, slices.DeleteFunc(n.appEvents(t, "id", "v"), func(row string) bool { return row[0] < '5' || row[0] > '7' }))
			require.Equal(t, []string{"1", "3", "5", "6", "7", "8"}, n.appEvents(t, "id"))
			outcomes := n.outcomes(t)
			require.Equal(t, []int{0, 3, 6}, []int{outcomes[""], outcomes["recovered"], outcomes["superseded"]})
			require.Empty(t, n.incidents(t))
		})
	}
}

func TestKafkaReplayHappensOnceUnderKills(t *testing.T) {
	t.Parallel()
	k, draw, count := kafkaFor(t).createTopic(t, 1), dice{seeded(t)}, quickOrLong(25_000, 95_000)
	n := k.newNode(t, kafkaSettings{stream: "columns: {v: long}"})
	records := []string{`{"id": 0, "v": 0}`}
	for id := range count {
		records = append(records, fmt.Sprintf(`{"id": %d, "v": "x"}`, id+1))
	}
	k.produce(t, 0, records...)
	n.catchUp(t)
	k.configure(t, n, kafkaSettings{stream: "columns: {v: string}"})
	for range 2 {
		n.succeed(t, "dlq", "replay", "--all")
	}
	for range quickOrLong(2, 8) {
		before, err := n.status(t)
		require.NoError(t, err)
		p := n.start(t)
		// The first checkpoints of a run take over, and apply the file.
		p.awaitStatus(t, func(s pipelineStatus) bool { return s.Checkpoint > before.Checkpoint })
		time.Sleep(time.Duration(draw.IntN(1500)) * time.Millisecond) // Any moment must do.
		if p.stop(t, syscall.SIGKILL); draw.oneIn(2) {
			n.loseDisk(t)
		}
	}
	n.catchUp(t)
	table, err := readTable(n.warehouse, "app", "events")
	require.NoError(t, err)
	require.Equal(t, []int{count + 1, count + 1}, []int{len(table.Rows), len(table.distinct("id"))})
	require.Equal(t, map[string]int{"recovered": count}, n.outcomes(t))
	require.Empty(t, n.incidents(t))
}

func TestKafkaReprocessingSettlesLettersAndARollbackOpensThemAgain(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{stream: "columns: {v: string}", pipeline: castingV("long")})
	k.produce(t, 0, `{"id": 1, "v": "1"}`, `{"id": 2, "v": "x"}`)
	n.catchUp(t)
	k.configure(t, n, kafkaSettings{stream: "columns: {v: string}"})
	n.apply(t, "--reprocess", "--trial", "0")
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 x"}, n.appEvents(t, "id", "v"))
	require.Empty(t, n.incidents(t))

	n.rollBack(t)
	require.Equal(t, []string{"1 1"}, n.appEvents(t, "id", "v"))
	require.Equal(t, map[string]int{"reprocessed": 1, "": 1}, n.outcomes(t))
}

func TestKafkaDeadLettersAreCopiedOnceTheirTopicIsThere(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: []string{"dead_letters: {topic: TOPIC.dead}"}})
	k.produce(t, 0, `{"id": 1}`, "k=\xffgarbage")
	p := n.start(t)
	p.awaitIDs(t, "1")
	k.produce(t, 0, `{"id": 2`, `{"id": 3}`)
	p.awaitIDs(t, "1 3")
	p.stop(t, syscall.SIGKILL)

	dead := &kafkaTopic{name: k.name + ".dead", address: k.address}
	dead.create(t, 1)
	p = n.start(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var copies []string
	for reader := dead.connect(t, kgo.ConsumeTopics(dead.name)); len(copies) < 2; {
		fetches := reader.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for _, record := range fetches.Records() {
			headers := map[string]string{}
			for _, header := range record.Headers {
				headers[header.Key] = string(header.Value)
			}
			require.NotEmpty(t, headers["weir.reason"])
			copies = append(copies, fmt.Sprintf("%s %s=%s", headers["weir.position"], record.Key, record.Value))
		}
	}
	require.ElementsMatch(t, []string{k.name + "/0@1 k=\xffgarbage", k.name + `/0@2 ={"id": 2`}, copies)
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	k.configure(t, n, kafkaSettings{topics: `"TOPIC*"`, pipeline: []string{"dead_letters: {topic: TOPIC.dead}"}})
	require.Contains(t, n.fail(t, "run"), "would read its own dead letters")
}

func TestDeadLettersOfMySQLAreReplayedFromTheSource(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE readings (id INT PRIMARY KEY, value VARCHAR(20)); INSERT INTO readings VALUES (1, '1'), (2, '-'), (3, '-'), (4, '-'), (5, 'x')`)
	n := newNode(t, d, withSteps("match: DB.readings, steps: [cast: {value: int}]"))
	n.catchUp(t)
	d.run(t, "UPDATE readings SET value = '3' WHERE id = 3; DELETE FROM readings WHERE id = 4")
	n.configure(t, d, withSteps(`match: DB.readings, steps: [compute: {value: "value == '-' ? '0' : value"}, cast: {value: int}]`))
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 0", "3 3"}, n.read(t, d, "readings").lines("id", "value"))
	require.Equal(t, map[string]int{"repaired": 4, "": 1}, n.outcomes(t))
	require.Equal(t, 1, n.incidents(t)[0].Letters)
}
