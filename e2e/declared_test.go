package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// openLetters returns the stage of each open letter, sorted.
func (n *node) openLetters(t *testing.T) (stages []string) {
	t.Helper()
	for _, letter := range n.letters(t) {
		stages = append(stages, letter.Stage)
	}
	slices.Sort(stages)
	return stages
}

// heldFor requires that a run ends on a held table, and returns its review.
func (n *node) heldFor(t *testing.T, table, cause string) string {
	t.Helper()
	result := n.try(t, "run", "--until-caught-up")
	require.NotZero(t, result.code, result.stderr)
	status, err := n.status(t)
	require.NoError(t, err)
	require.Equal(t, "held", status.table(table).Condition, result.stderr)
	require.Contains(t, status.table(table).Cause, cause)
	return status.table(table).Reviews[0].ID
}

func TestContractsQuarantineRowsOfMySQL(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE orders (id INT PRIMARY KEY, qty INT, status VARCHAR(9), mail VARCHAR(20)); CREATE TABLE notes (qty INT);
		INSERT INTO orders VALUES (1, 1, 'new', 'a@x'), (2, 0, 'new', 'b@x'), (3, 3, 'paid', 'c@x'), (4, 4, 'new', 'd@x'), (5, 5, 'new', 'e@x');
		INSERT INTO notes VALUES (1), (0), (0)`)
	rules := func(least int) settings {
		return withSteps(fmt.Sprintf(`match: "DB.*", contract: {rules: [{range: {column: qty, min: %d}, action: quarantine}]}`, least),
			`match: DB.orders, contract: {rules: [{required: status, action: quarantine}, {set: {column: status, values: [new, paid]}, action: quarantine},
			{pattern: {column: mail, matches: '@'}, action: quarantine}, {check: "status != 'paid' || qty < 10", action: quarantine}]}`)
	}
	n := newNode(t, d, rules(1))
	require.Contains(t, n.succeed(t, "check"), "their rules fit")
	n.catchUp(t)
	d.run(t, `UPDATE orders SET qty = 30 WHERE id = 3; UPDATE orders SET mail = 'secret' WHERE id = 4; UPDATE orders SET qty = 0 WHERE id = 5;
		INSERT INTO orders VALUES (6, 1, NULL, 'f@x'), (7, 1, 'lost', 'g@x'); UPDATE orders SET qty = 2 WHERE id = 2; DELETE FROM notes WHERE qty = 0 LIMIT 1`)
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 2"}, n.read(t, d, "orders").lines("id", "qty"), "an old row looks current")
	require.Equal(t, []string{"1"}, n.read(t, d, "notes").lines("qty"))
	require.ElementsMatch(t, []string{
		"orders contract qty 0", "orders contract qty 0", "orders contract qty, status 30", "orders contract mail 4", "orders contract status 1", "orders contract status 1",
		"notes contract qty 0", "notes contract qty 0",
	}, n.deadLetters(t, "qty"))
	n.succeed(t, "table", "verify", d.name+".orders")
	assert.NotContains(t, fmt.Sprint(n.log(t)), "secret")

	n.configure(t, d, rules(0))
	require.Regexp(t, `\d newly passing`, n.succeed(t, "pipeline", "apply", "--preview"))
	n.apply(t, "--trial", "0")
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 2", "5 0"}, n.read(t, d, "orders").lines("id", "qty"))
	require.Equal(t, []string{"0", "1"}, n.read(t, d, "notes").lines("qty"))

	n.rollBack(t)
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 2"}, n.read(t, d, "orders").lines("id", "qty"))
}

func TestContractsWarnAndHoldOnMySQL(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE orders (id INT PRIMARY KEY, qty INT, note VARCHAR(9)); INSERT INTO orders VALUES (1, 1, 'a')`)
	rules := func(column string) settings {
		return withSteps(`match: DB.orders, contract: {rules: [{required: note}, {name: positive, range: {column: ` + column + `, min: 1}, action: hold}]}`)
	}
	n := newNode(t, d, rules("qty"))
	n.catchUp(t)
	for id := 2; id <= 3; id++ {
		d.run(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, NULL)", id))
		n.catchUp(t)
	}
	require.Equal(t, []string{"rule 1: note is null in 1 row"}, decided(n.log(t), "contract_breached"), "a breach is decided on once")

	// The rule follows its column, and the table has what one without steps has.
	d.run(t, "ALTER TABLE orders RENAME COLUMN qty TO amount, ADD extra INT DEFAULT 7; INSERT INTO orders VALUES (4, -4, 'a', 7)")
	require.Zero(t, d.fetchedDuring(t, func(t *testing.T) { n.heldFor(t, "orders", `rule "positive": amount is not at least 1 in 1 row`) })["orders"])
	require.Equal(t, []string{"1", "2", "3"}, n.read(t, d, "orders").lines("id"))
	n.succeed(t, "review", "approve", n.heldFor(t, "orders", "positive"))
	n.catchUp(t)
	require.Equal(t, []string{"1", "2", "3", "4"}, n.read(t, d, "orders").lines("id"))

	d.run(t, "INSERT INTO orders VALUES (5, -5, 'a', 7)")
	n.succeed(t, "review", "approve", n.heldFor(t, "orders", "positive"))
	d.run(t, "ALTER TABLE orders DROP amount")
	n.heldFor(t, "orders", `rule "positive" is not checked: there is no column`)

	n.configure(t, d, rules("amuont"))
	require.Contains(t, n.fail(t, "pipeline", "apply"), `weir.yaml:14: rule "positive" does not fit`)
	require.Contains(t, n.try(t, "check").stdout, `weir.yaml:14: rule "positive" does not fit`)
}

func TestContractsLookUpOtherRows(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE buys (id INT PRIMARY KEY, person INT, code INT); CREATE TABLE people (id BIGINT PRIMARY KEY);
		INSERT INTO people `+series(300)+` i FROM n; INSERT INTO buys `+series(300)+` i, 301 - i, i FROM n; INSERT INTO buys VALUES (301, 999, 301)`)
	config := withSteps(`match: DB.buys, publish_interval: 1h, contract: {rules: [{unique: [code], action: quarantine},
		{reference: {columns: [person], table: DB.people, to: [id]}, action: quarantine}]}`)
	config.chunkRows = 50
	n := newNode(t, d, config)
	n.catchUp(t)
	late := func() []string {
		return slices.DeleteFunc(n.read(t, d, "buys").lines("id", "code"), func(row string) bool { return len(strings.Fields(row)[0]) < 3 || row < "300" })
	}
	for _, snapshot := range n.readHistory(t, d, "buys") {
		require.NotContains(t, snapshot.lines("id"), "301", "a row that refers to nothing was published")
	}
	require.Len(t, n.read(t, d, "buys").Rows, 300)

	// These are not published when the node dies.
	p := n.start(t)
	p.awaitState(t, "running")
	d.run(t, `BEGIN; INSERT INTO buys VALUES (302, 400, 302); INSERT INTO people VALUES (400); COMMIT; DELETE FROM buys WHERE id = 1; INSERT INTO buys VALUES (303, 1, 2)`)
	p.await(t, func() error { return expect(len(n.letters(t)) == 2, "the duplicate is no letter") })
	d.run(t, `UPDATE buys SET code = 1000 WHERE id = 3; DELETE FROM people WHERE id = 9; INSERT INTO buys VALUES (304, 998, 304)`)
	p.await(t, func() error { return expect(len(n.letters(t)) == 3, "the dangling row is no letter") })
	p.stop(t, syscall.SIGKILL)
	n.loseDisk(t)
	d.run(t, `INSERT INTO buys VALUES (305, 1, 1), (306, 1, 3), (307, 1, 302), (308, 1, 1000), (309, 9, 309); UPDATE buys SET person = 2 WHERE id = 300`)
	n.catchUp(t)
	require.Equal(t, []string{"300 300", "302 302", "305 1", "306 3"}, late())
	require.Contains(t, n.succeed(t, "table", "verify", d.name+".buys"), "6 quarantined")

	d.run(t, "INSERT INTO people VALUES (999)")
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	require.Contains(t, late(), "301 301")
	require.Len(t, n.letters(t), 5)
}

func TestContractsHoldAFirstSnapshotWithDuplicates(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE staff (id INT PRIMARY KEY, boss INT, badge INT); INSERT INTO staff `+series(250)+` i, 250, LEAST(i, 248) FROM n`)
	n := newNode(t, d, withSteps(`match: DB.staff, contract: {rules: [{reference: {columns: [boss], table: DB.staff, to: [id]}, action: hold}, {unique: [badge], action: hold}]}`))
	n.heldFor(t, "staff", "another row has the same badge in 2 rows")
	tables, _ := listTables(n.warehouse, d.name) // The namespace may not be there either.
	require.Empty(t, tables)

	d.run(t, "UPDATE staff SET badge = id")
	n.succeed(t, "table", "resync", d.name+".staff")
	n.catchUp(t)
	requireEqual(t, d, n)
}

// withRules gives the pipeline of [newWayIn] a table rule in place of any that it had.
func (n *node) withRules(t *testing.T, rule string) {
	t.Helper()
	path := filepath.Join(n.dir, "weir.yaml")
	config, err := os.ReadFile(path)
	require.NoError(t, err)
	kept, _, _ := strings.Cut(string(config), "    tables:")
	require.NoError(t, os.WriteFile(path, []byte(kept+"    tables:\n"+rule+"\n"), 0o600))
}

func TestContractsOnAStream(t *testing.T) {
	t.Parallel()
	n := newWayIn(t, `files: {path: ./in, settle: 1ms}, format: json, streams: [{into: ways.events}]`)
	rules := func(most int) {
		n.withRules(t, fmt.Sprintf(`      - {match: ways.events, steps: [rename: {v: value}], contract: {rules: [{unique: [id], action: quarantine},
          {range: {column: value, max: %d}, action: quarantine}, {set: {column: kind, values: [a]}, action: hold}]}}`, most))
	}
	rules(10)
	n.dropFile(t, "1.jsonl", `{"id": 1, "v": 1}`+"\n"+`{"id": 1, "v": 2}`+"\n"+`{"id": 2, "v": 20}`+"\n")
	n.catchUp(t)
	n.dropFile(t, "2.jsonl", `{"id": 1, "v": 3, "kind": "a"}`+"\n"+`{"id": 3, "v": 3, "kind": "a"}`+"\n")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "3 3"}, n.wayTable(t, "events").lines("id", "value"))
	require.Equal(t, []string{"contract", "contract", "contract"}, n.openLetters(t))

	rules(20)
	n.apply(t, "--reprocess", "--trial", "0")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "2 20", "3 3"}, n.wayTable(t, "events").lines("id", "value"))
	require.Len(t, n.letters(t), 2)

	n.dropFile(t, "3.jsonl", `{"id": 4, "v": 4, "kind": "b"}`+"\n")
	n.heldFor(t, "events", "kind is none of the listed values")
	rules(30)
	n.apply(t, "--reprocess", "--trial", "0")
	n.heldFor(t, "events", "kind is none of the listed values")
	require.Len(t, n.wayTable(t, "events").Rows, 3, "rows that are made again are judged again")

	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "cases.yaml"), []byte(`cases:
  - {name: rules, table: ways.events, columns: {id: long, v: long, kind: string}, rows: [{id: 1, v: 1}, {id: 1, v: 2}, {id: 2, v: 31}],
     expect: {ways.events: [{id: 1, value: 1}]}, dead_letters: [{column: id}, {column: value}]}`), 0o600))
	n.succeed(t, "pipeline", "test", "cases.yaml")

	exported := n.succeed(t, "contracts", "export", "ways.events")
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "events.yaml"), []byte(exported), 0o600))
	imported := n.succeed(t, "contracts", "import", "events.yaml", "--table", "ways.events", "--strict")
	n.withRules(t, "      "+strings.ReplaceAll(imported, "\n", "\n      ")+"  steps: [rename: {v: value}]")
	again := n.succeed(t, "contracts", "export", "ways.events")
	_, exported, _ = strings.Cut(exported, "schema:")
	require.Contains(t, exported, "quarantine")
	require.Contains(t, again, exported)
}

func TestContractsNoticeATableThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE beats (id INT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP(3) DEFAULT NOW(3)); INSERT INTO beats () VALUES ()`)
	n := newNode(t, d, withSteps(`match: DB.beats, contract: {rules: [{freshness: {column: at, within: 2s}}]}`))
	p := n.start(t)
	p.await(t, func() error {
		return expect(strings.Contains(p.output(t), "the newest at is more than 2s old"), "the silence is not noticed")
	})
	p.await(t, func() error {
		d.run(t, "INSERT INTO beats () VALUES ()")
		return expect(strings.Contains(p.output(t), "rule 1 is met again"), "the breach has not ended")
	})
}

func TestContractsQuarantineAnImpossibleRecordUntilItIsReplayed(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE rides (id INT PRIMARY KEY, speed DOUBLE); CREATE TABLE laps (lap INT, speed DOUBLE);
		INSERT INTO rides `+series(900)+` i, 30 + i * 37 % 60 FROM n; INSERT INTO rides SELECT id + 900, speed + 0.5 FROM rides;
		INSERT INTO rides SELECT id + 1800, speed + 0.25 FROM rides; INSERT INTO laps SELECT * FROM rides`)
	n := newNode(t, d, withSteps(`match: "DB.*", contract: {impossible: quarantine}`))
	n.catchUp(t)
	d.run(t, "UPDATE rides SET speed = 36000 WHERE id = 1; UPDATE laps SET speed = 36000 WHERE lap <= 2; DELETE FROM laps WHERE lap = 2")
	n.catchUp(t)
	require.Equal(t, []string{"impossible", "impossible", "impossible"}, n.openLetters(t))
	require.Len(t, n.read(t, d, "rides").Rows, 3599)
	require.Len(t, n.read(t, d, "laps").Rows, 3598)
	require.Contains(t, n.succeed(t, "table", "verify", d.name+".laps"), "1 quarantined")

	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	requireEqual(t, d, n)
	require.Empty(t, n.letters(t))
}
