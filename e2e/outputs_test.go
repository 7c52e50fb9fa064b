package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputsFoldToTheirTables(t *testing.T) {
	for _, format := range []string{"json", "debezium"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `
				CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 1), (2, 2), (3, 3), (4, 4);
				CREATE TABLE bag (v INT); INSERT INTO bag VALUES (1), (1), (2);
				CREATE TABLE rekeyed (id INT PRIMARY KEY, v INT NOT NULL); INSERT INTO rekeyed VALUES (1, 7), (2, 8);
				CREATE TABLE private (id INT PRIMARY KEY); INSERT INTO private VALUES (1)`))
			n := newNode(t, o.database, o.with(`exclude_tables: ["DB.private"], format: `+format))
			step := func(sql string) map[string]string {
				t.Helper()
				o.run(t, sql)
				n.catchUp(t)
				o.requireFolds(t, n, format, "items", "bag", "rekeyed")
				return ops(o.messages(t, format, "items"))
			}
			d := map[string]string{"json": "d", "debezium": "dx"}[format]
			assert.Contains(t, n.succeed(t, "check"), "its brokers answer")
			n.catchUp(t)

			assert.Equal(t, map[string]string{`{"id":1}`: "ru", `{"id":2}`: "r" + d, `{"id":3}`: "r", `{"id":4}`: "r", `{"id":5}`: "c"},
				step(`UPDATE items SET v = 9 WHERE id = 1; UPDATE items SET id = 5 WHERE id = 2; UPDATE bag SET v = 3 WHERE v = 2; DELETE FROM bag WHERE v = 1 LIMIT 1;
					ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (v); UPDATE rekeyed SET id = 3 WHERE id = 1`))

			// A re-read deletes only the rows that are gone.
			n.succeed(t, "table", "resync", o.topic("items"))
			assert.Equal(t, map[string]string{`{"id":1}`: "rur", `{"id":2}`: "r" + d, `{"id":3}`: "r" + d, `{"id":4}`: "rr", `{"id":5}`: "cr"},
				step(`SET sql_log_bin = 0; DELETE FROM items WHERE id = 3; SET sql_log_bin = 1; ALTER TABLE rekeyed RENAME COLUMN v TO w; DELETE FROM rekeyed WHERE id = 2`))

			n.loseDisk(t)
			assert.Equal(t, "rur"+d+"c", step(`TRUNCATE items; INSERT INTO items VALUES (1, 1); TRUNCATE bag; INSERT INTO bag VALUES (4)`)[`{"id":1}`])
			assert.Empty(t, o.messages(t, format, "private"))
			assert.Contains(t, n.succeed(t, "status"), "output "+o.name+" has come to checkpoint")
		})
	}
}

func TestOutputBeginsWithTheRowsThatTablesHave(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1, 1), (2, 2);
		CREATE TABLE b LIKE a; INSERT INTO b VALUES (1, 1); CREATE TABLE c LIKE a; INSERT INTO c VALUES (1, 1)`))
	n := newNode(t, o.database, settings{})
	n.catchUp(t)
	o.run(t, "DELETE FROM a WHERE id = 1")
	n.catchUp(t)
	for _, keys := range []string{`tables: ["DB.a"]`, `tables: ["DB.a", "DB.b"]`, "existing_rows: skip"} {
		n.configure(t, o.database, o.with(keys))
		n.catchUp(t)
	}
	o.run(t, "UPDATE a SET v = 5; UPDATE b SET v = 5; INSERT INTO c VALUES (2, 2)")
	n.catchUp(t)
	assert.Equal(t, map[string]string{`{"id":2}`: "ru"}, ops(o.messages(t, "json", "a")))
	assert.Equal(t, map[string]string{`{"id":1}`: "ru"}, ops(o.messages(t, "json", "b")))
	assert.Equal(t, map[string]string{`{"id":2}`: "c"}, ops(o.messages(t, "json", "c")))
}

func TestOutputWaitsForAHeldTableAndSendsNoMaskedValue(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `CREATE TABLE held (id INT PRIMARY KEY, v INT); INSERT INTO held VALUES (1, 1);
		CREATE TABLE free (id INT PRIMARY KEY, secret VARCHAR(9) NOT NULL)`))
	n := newNode(t, o.database, o.with("format: debezium", `tables: [{match: DB.held, on_schema_change: review}, {match: DB.free, exclude_columns: [secret]}]`))
	n.catchUp(t)
	o.run(t, "ALTER TABLE held RENAME COLUMN v TO u; INSERT INTO held VALUES (2, 2); INSERT INTO free VALUES (1, 'hush')")
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "held is held")
	assert.Equal(t, map[string]string{`{"id":1}`: "r"}, ops(o.messages(t, "debezium", "held")))
	free := o.messages(t, "debezium", "free")
	require.Len(t, free, 1)
	assert.Len(t, free[0].after, 1)

	status, err := n.status(t)
	require.NoError(t, err)
	n.succeed(t, "review", "approve", status.table("held").Reviews[0].ID)
	n.catchUp(t)
	held := o.messages(t, "debezium", "held")
	assert.Equal(t, map[string]string{`{"id":1}`: "r", `{"id":2}`: "c"}, ops(held))
	assert.Contains(t, fold(held, "id", "u"), "2 2")
}

func TestOutputThatComesWithAMaskSendsNoRowFromBeforeIt(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `CREATE TABLE people (id INT PRIMARY KEY, secret VARCHAR(9)); INSERT INTO people VALUES (1, 'hush')`))
	inbox := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(inbox, "1.json"), []byte(`{"id": 1, "secret": "hush"}`), 0o600))
	for table, source := range map[string]string{
		"people": fmt.Sprintf("{mysql: mysql://root@%s, tables: [%s]}", o.server.Addr, o.topic("people")),
		"filed":  fmt.Sprintf("{files: {path: %q, settle: 1ms}, streams: [{into: %s, key: [id]}]}", inbox, o.topic("filed")),
	} {
		n := newNode(t, o.database, settings{})
		config := fmt.Sprintf("lake: {warehouse: ./lake}\npipelines:\n  - name: %s\n    commit_interval: 200ms\n    source: %s\n", table, source)
		n.writeConfig(t, config)
		n.catchUp(t)
		n.writeConfig(t, config+fmt.Sprintf("    tables: [{match: %s, mask: {secret: \"null\"}}]\n    %s\n", o.topic(table), o.with("").pipelineKeys[0]))
		n.succeed(t, "pipeline", "apply")
		n.catchUp(t)
		messages := o.messages(t, "json", table)
		assert.NotContains(t, fmt.Sprint(messages), "hush", table)
		assert.Equal(t, []string{"1 NULL"}, fold(messages, "id", "secret"), table)
	}
}

func TestOutputFollowsStepsThroughARollbackAndReprocessing(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, "CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 1), (2, 20), (3, 30)"))
	steps := func(list string) settings {
		return o.with("format: debezium", "tables: [{match: DB.items, steps: ["+list+"]}]")
	}
	n := newNode(t, o.database, steps(`compute: {w: "v * 2"}`))
	step := func(sql string) {
		t.Helper()
		o.run(t, sql)
		n.catchUp(t)
		o.requireFolds(t, n, "debezium", "items")
	}
	n.catchUp(t)
	step("DELETE FROM items WHERE id = 2; UPDATE items SET id = 4 WHERE id = 3")
	n.configure(t, o.database, steps(`compute: {w: "v * 3"}, filter: "v < 100"`))
	n.apply(t)
	step("INSERT INTO items VALUES (5, 50), (6, 600), (7, 7); UPDATE items SET v = 100 WHERE id = 1; DELETE FROM items WHERE id = 7")
	n.rollBack(t)
	step("DO 0")
	assert.Equal(t, []string{"1 200", "4 60", "5 100", "6 1200"}, fold(o.messages(t, "debezium", "items"), "id", "w"))
	n.configure(t, o.database, steps(`compute: {w: "v * 4"}, filter: "v < 100"`))
	n.apply(t, "--reprocess")
	step("DO 0")
	assert.Equal(t, []string{"4 120", "5 200"}, fold(o.messages(t, "debezium", "items"), "id", "w"))
}

func TestOutputOfAStreamNeverFeedsItsOwnSource(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	to := func(topic string) kafkaSettings {
		return kafkaSettings{pipeline: []string{`outputs: [{kafka: {brokers: ["` + k.address + `"]}, topic: ` + topic + `}]`}}
	}
	k.produce(t, 0, `{"id": 1, "tags": ["a"]}`, `{"id": 2}`)
	n := k.newNode(t, to("TOPIC"))
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "the pipeline itself reads its topic")
	k.configure(t, n, to("TOPIC.copy"))
	n.catchUp(t)
	o := newOutlet(t, k.address, database{name: k.name})
	assert.Equal(t, []string{"1", "2"}, fold(o.messages(t, "json", "copy"), "id"))
}

func TestOutputFollowsAWindowThatALateEventChanges(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{stream: "columns: {at: timestamptz, who: string}", pipeline: []string{
		`derive: [{into: app.visits, from: app.events, time: {column: at, delay: 1s, late: update}, steps: [window: {by: [who], tumble: 1m, aggregates: {n: "count()"}}]}]`,
		`outputs: [{kafka: {brokers: ["` + k.address + `"]}, tables: [app.visits], topic: TOPIC.visits, format: debezium}]`,
	}})
	o := newOutlet(t, k.address, database{name: k.name})
	k.produce(t, 0, `{"who": "a", "at": "2020-01-01T00:00:10Z"}`, `{"who": "b", "at": "2020-01-01T00:00:20Z"}`, `{"who": "a", "at": "2020-01-01T00:05:00Z"}`)
	n.catchUp(t)
	assert.Equal(t, []string{"a 1", "b 1"}, fold(o.messages(t, "debezium", "visits"), "who", "n"))
	k.produce(t, 0, `{"who": "a", "at": "2020-01-01T00:00:30Z"}`)
	n.catchUp(t)
	assert.Equal(t, []string{"a 2", "b 1"}, fold(o.messages(t, "debezium", "visits"), "who", "n"))
}

func TestOutputFollowsShardsThatKeepDeletedRows(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `CREATE TABLE s1 (id INT PRIMARY KEY, v INT); CREATE TABLE s2 LIKE s1;
		INSERT INTO s1 VALUES (1, 1), (2, 2); INSERT INTO s2 VALUES (1, 3)`))
	n := newNode(t, o.database, o.with("", `tables: [{match: "DB.s?", into: DB.merged, mode: soft-delete}]`))
	n.catchUp(t)
	o.run(t, "DELETE FROM s1 WHERE id = 1; TRUNCATE s2; INSERT INTO s2 VALUES (2, 4)")
	n.catchUp(t)
	assert.Equal(t, []string{"1 true", "2 false", "3 true", "4 false"}, fold(o.messages(t, "json", "merged"), "v", "_weir_deleted"))
}
