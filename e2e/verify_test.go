package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// verification is one table of `weir table verify --json`.
type verification struct {
	Table, Outcome, Cause                    string
	Equal, Changing, Missing, Extra, Changed int
	Repair                                   struct{ Kind string }
	Afterwards                               struct{ Outcome string }
}

// verify returns the results by table, and the exit code.
func (n *node) verify(t *testing.T, args ...string) (map[string]verification, int) {
	t.Helper()
	result := n.try(t, append([]string{"table", "verify", "--json"}, args...)...)
	var all []verification
	require.NoError(t, json.Unmarshal([]byte(result.stdout), &all), result.stderr)
	byTable := map[string]verification{}
	for _, v := range all {
		byTable[v.Table[strings.Index(v.Table, ".")+1:]] = v
	}
	return byTable, result.code
}

// python runs statements with the lake's catalog at hand, and the database's name as db.
func (n *node) python(t *testing.T, d database, statements string) {
	t.Helper()
	const prelude = `import sys, pyarrow as pa, pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
catalog, db = SqlCatalog("weir", uri=f"sqlite:///{sys.argv[1]}/catalog.db", warehouse="file://" + sys.argv[1]), sys.argv[2]
def files(table):
    return [task.file.file_path.removeprefix("file://") for task in catalog.load_table((db, table)).scan().plan_files()]
`
	require.NoError(t, os.MkdirAll(n.warehouse, 0o700))
	said, err := exec.CommandContext(t.Context(), os.Getenv("WEIR_PYTHON"), "-c", prelude+statements, n.warehouse, d.name).CombinedOutput()
	require.NoError(t, err, "%s", said)
}

// familyTree has cascades over two levels.
var familyTree = `CREATE TABLE teams (id INT PRIMARY KEY);
	CREATE TABLE users (id INT PRIMARY KEY, team INT, email VARCHAR(40), FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE);
	CREATE TABLE posts (id INT PRIMARY KEY, author INT, likes INT, FOREIGN KEY (author) REFERENCES users (id) ON DELETE SET NULL);
	CREATE TABLE clicks (page INT, at DATE);
	INSERT INTO teams ` + series(1000) + ` i FROM n;
	INSERT INTO users ` + series(1000) + ` i, i, CONCAT('secret', i) FROM n;
	INSERT INTO posts ` + series(1000) + ` i, i, 0 FROM n;
	INSERT INTO clicks ` + series(1000) + ` i % 50, NULL FROM n;`

func TestVerifyRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, familyTree)
	config := withRules(`match: DB.users, mask: {email: hash}`)
	config.chunkRows = 100
	n := nodeWithRules(t, d, config)
	p := n.start(t)
	p.awaitStatus(t, func(s pipelineStatus) bool { return len(s.Tables) == 4 })

	draw, step := seeded(t), 0
	stop := d.keepWriting(t, func() []string {
		step++
		statements := []string{
			fmt.Sprintf("UPDATE posts SET likes = likes + 1 WHERE id = %d", 1+draw.IntN(300)),
			fmt.Sprintf("UPDATE users SET email = 'secret%d' WHERE id = %d", step, 1+draw.IntN(300)),
			fmt.Sprintf("INSERT INTO clicks VALUES (%d, NULL)", draw.IntN(50)),
			fmt.Sprintf("DELETE FROM clicks WHERE page = %d LIMIT 1", draw.IntN(50)),
		}
		if step%10 == 0 {
			statements = append(statements, fmt.Sprintf("DELETE FROM teams WHERE id = %d", 200+draw.IntN(500)))
		}
		return statements
	})
	requireAllEqual := func() map[string]verification {
		results, code := n.verify(t)
		require.Len(t, results, 4)
		for _, v := range results {
			require.Equal(t, "equal", v.Outcome, "%+v", v)
			require.GreaterOrEqual(t, v.Equal, 300, "%+v", v)
		}
		require.Zero(t, code)
		return results
	}
	requireAllEqual()
	stop()
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	n.catchUp(t)

	// The binlog names none of these rows of users and posts, or not their values.
	d.run(t, `DELETE FROM teams WHERE id IN (998, 999); SET binlog_row_image = MINIMAL; UPDATE posts SET likes = 7 WHERE id = 1000;
		INSERT INTO teams VALUES (2000); INSERT INTO users VALUES (2000, 2000, 'secret'); UPDATE posts SET author = 2000 WHERE id = 997;
		DELETE FROM teams WHERE id = 2000; INSERT INTO clicks VALUES (1, '2026-01-02')`)
	results := requireAllEqual()
	assert.Equal(t, 4, results["posts"].Changing)
	assert.Equal(t, 3, results["users"].Changing)

	fetched := d.fetchedDuring(t, func(t *testing.T) { n.succeed(t, "table", "verify", d.name+".teams") })
	assert.Len(t, fetched, 1, "another table was read: %v", fetched)

	d.run(t, "SET binlog_format = STATEMENT; UPDATE posts SET likes = 9 WHERE id = 996")
	assert.Contains(t, n.fail(t, "table", "verify", d.name+".posts"), "could not be compared")
}

func TestVerifyFindsAndRepairsACorruptRow(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE items (id INT PRIMARY KEY, price INT, name TEXT); CREATE TABLE lost (id INT PRIMARY KEY);
		INSERT INTO items `+series(2000)+` i, i, CONCAT('item ', i) FROM n; INSERT INTO lost VALUES (1)`)
	n := newNode(t, d, settings{chunkRows: 1000})
	n.catchUp(t)
	n.python(t, d, `
for path in files("items"):
    old = pq.read_table(path)
    rows = old.to_pylist()
    for row in rows:
        row.update({42: {"price": 43}, 77: {"id": 7777}}.get(row["id"], {}))
    pq.write_table(pa.Table.from_pylist(rows, old.schema), path)
open(files("lost")[0], "w").write("not Parquet")`)

	found := n.try(t, "table", "verify", d.name+".items")
	assert.Contains(t, found.message(t), "--repair")
	assert.Equal(t, d.name+`.items is different: 1 missing, 1 extra, 1 changed, 1,998 matching
  changed  id = 42  (in price)
  missing  id = 77
  extra    id = 7777
`, found.stdout)
	assert.Contains(t, n.succeed(t, "status"), "1 missing, 1 extra, 1 changed")

	assert.Contains(t, n.fail(t, "table", "verify", d.name+".items", "--repair"), "the next `weir run`")
	assert.LessOrEqual(t, d.fetchedDuring(t, n.catchUp)["items"], 3)
	require.NoError(t, tableDifference(t, d, "items", n.warehouse))

	n.start(t).awaitState(t, "running")
	results, code := n.verify(t, "--repair")
	assert.Zero(t, code)
	assert.Equal(t, "equal", results["items"].Outcome)
	assert.Contains(t, results["lost"].Cause, ".parquet")
	assert.Equal(t, "reread", results["lost"].Repair.Kind)
	assert.Equal(t, "equal", results["lost"].Afterwards.Outcome)
	requireEqual(t, d, n)
}

func TestVerifyFindsUnloggedWritesUnderRules(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE users (email VARCHAR(40) PRIMARY KEY, ssn TEXT, age INT); INSERT INTO users VALUES ('secret1', 'secret', 1), ('secret2', 'secret', 2);
		CREATE TABLE part1 (id INT PRIMARY KEY, v INT, old INT); INSERT INTO part1 VALUES (1, 1, 1), (2, 2, 2);
		CREATE TABLE part2 LIKE part1; INSERT INTO part2 SELECT * FROM part1; CREATE TABLE soft LIKE part1; INSERT INTO soft SELECT * FROM part1;
		CREATE TABLE clicks (page INT, at DATE); INSERT INTO clicks VALUES (1, NULL), (1, NULL), (1, NULL); CREATE TABLE audit LIKE part1`)
	rules := []string{`match: DB.users, mask: {email: hash}, exclude_columns: [ssn]`, `match: "DB.part?", into: DB.parts`, `match: DB.soft, mode: soft-delete`, `match: DB.audit, mode: history`}
	n := nodeWithRules(t, d, withRules(rules...))
	n.catchUp(t)
	d.run(t, "DELETE FROM soft WHERE id = 2; ALTER TABLE part1 DROP old")
	n.catchUp(t)
	assert.Equal(t, 4, strings.Count(n.succeed(t, "table", "verify"), " is equal: "))
	assert.Contains(t, n.fail(t, "table", "verify", d.name+".audit"), "is a history")

	d.run(t, `SET sql_log_bin = 0; UPDATE users SET age = 3, ssn = 'secret too' WHERE age = 2; UPDATE part2 SET old = NULL WHERE id = 1;
		INSERT INTO soft VALUES (2, 2, 2); DELETE FROM clicks LIMIT 2; INSERT INTO clicks VALUES (5, '2026-01-02')`)
	found := n.try(t, "table", "verify")
	assert.Equal(t, 1, found.code)
	assert.NotContains(t, found.stdout+found.stderr, "secret")
	for _, line := range []string{
		"changed  email = '" + hashed("secret2") + "'  (in age)", "changed  _weir_shard = '" + d.name + ".part2', id = 1  (in old)", "missing  id = 2",
		"extra    page = 1, at = NULL  (2 times)", "missing  page = 5, at = '2026-01-02'",
	} {
		assert.Contains(t, found.stdout, line+"\n")
	}

	// The masks are those of the version that the log is at.
	n.configure(t, d, withRules(rules[1:]...))
	unmasked := n.try(t, "table", "verify", d.name+".users")
	assert.Contains(t, unmasked.stdout, hashed("secret2"))
	assert.NotContains(t, unmasked.stdout+unmasked.stderr, "secret")

	n.configure(t, d, withRules(rules...))
	n.start(t).awaitState(t, "running")
	assert.Equal(t, 4, strings.Count(n.succeed(t, "table", "verify", "--repair"), "After the repair, "))
}

func TestVerifyOnASchedule(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	n := newNode(t, d, settings{pipelineKeys: []string{"verify: {every: 500ms, repair: true}"}})
	p := n.start(t)
	awaitLog := func(text string) {
		p.await(t, func() error {
			if !strings.Contains(p.output(t), text) {
				return fmt.Errorf("the node has not said %q", text)
			}
			return nil
		})
	}
	awaitLog("table verified")
	d.run(t, "SET sql_log_bin = 0; UPDATE notes SET body = 'unlogged'")
	awaitLog("table differs")
	p.awaitEqual(t, d)
	assert.Contains(t, n.succeed(t, "table", "scan", "weir.log_check", "--json"), "table_differs")
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	// After a restart only the table without a result is due, although notes would come first.
	d.run(t, "CREATE TABLE recent (id INT PRIMARY KEY)")
	n.configure(t, d, settings{pipelineKeys: []string{"verify: {every: 24h}"}})
	p = n.start(t)
	awaitLog("table verified")
	assert.NotContains(t, p.output(t), d.name+".notes")
	assert.Equal(t, 2, strings.Count(n.succeed(t, "status", "--json"), `"outcome"`))
}
