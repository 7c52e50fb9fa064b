package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMigrationsFetchNoRows(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, fmt.Sprintf(`
		CREATE TABLE a (id INT PRIMARY KEY, note VARCHAR(20)); INSERT INTO a %[1]s i, CONCAT('a', i) FROM n;
		CREATE TABLE b (amount DECIMAL(8,2)); INSERT INTO b %[1]s i DIV 2 FROM n`, series(300)))
	n := newNode(t, d, settings{})
	require.Len(t, d.fetchedDuring(t, n.catchUp), 2)

	for _, migration := range []struct{ name, sql string }{
		{"added defaults", `ALTER TABLE a ADD state ENUM('new', 'old') NOT NULL DEFAULT 'old'; UPDATE a SET state = 'new' WHERE id < 5;
			ALTER TABLE a ADD seen DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3), ADD hits INT NOT NULL;
			ALTER TABLE b ADD unit CHAR(3) DEFAULT 'EUR' FIRST; DELETE FROM b WHERE amount = 3 LIMIT 1`},
		{"columns", "ALTER TABLE a RENAME COLUMN note TO body, DROP hits, MODIFY id BIGINT AFTER state; UPDATE a SET id = id + 1000 WHERE id < 9"},
		{"rename", "RENAME TABLE b TO c; DELETE FROM c WHERE amount = 4 LIMIT 1"},
		{"swap", "RENAME TABLE a TO x, c TO a, x TO c; DELETE FROM c WHERE id = 20; RENAME TABLE a TO x, c TO a, x TO c"},
		{"gh-ost", `CREATE TABLE _a_ghc (id BIGINT AUTO_INCREMENT PRIMARY KEY, hint VARCHAR(64) UNIQUE, value TEXT);
			CREATE /* gh-ost */ TABLE _a_gho LIKE a; ALTER /* gh-ost */ TABLE _a_gho ADD score INT DEFAULT 5, DROP seen;
			INSERT INTO _a_ghc (hint, value) VALUES ('state', 'GhostTableMigrated');
			INSERT IGNORE INTO _a_gho (id, body, state) SELECT id, body, state FROM a;
			DELETE FROM a WHERE id = 30; DELETE FROM _a_gho WHERE id = 30;
			CREATE /* gh-ost */ TABLE _a_del (id INT AUTO_INCREMENT PRIMARY KEY) COMMENT 'ghost-cut-over-sentry'; DROP /* gh-ost */ TABLE IF EXISTS _a_del;
			RENAME /* gh-ost */ TABLE a TO _a_del, _a_gho TO a; UPDATE a SET score = 6 WHERE id = 31;
			DROP /* gh-ost */ TABLE IF EXISTS _a_ghc; DROP /* gh-ost */ TABLE IF EXISTS _a_del`},
		{"pt-online-schema-change", `CREATE TABLE _a_new (body VARCHAR(20), state ENUM('new', 'old') NOT NULL, id BIGINT PRIMARY KEY, score INT);
			ALTER TABLE _a_new MODIFY score VARCHAR(9);
			CREATE TRIGGER pt_osc_upd AFTER UPDATE ON a FOR EACH ROW REPLACE INTO _a_new VALUES (NEW.body, NEW.state, NEW.id, NEW.score);
			UPDATE a SET score = 7 WHERE id = 32; INSERT LOW_PRIORITY IGNORE INTO _a_new SELECT * FROM a LOCK IN SHARE MODE; ANALYZE TABLE _a_new;
			RENAME TABLE a TO _a_old, _a_new TO a; DROP TABLE IF EXISTS _a_old; DROP TRIGGER IF EXISTS pt_osc_upd; UPDATE a SET score = 'x' WHERE id = 33`},
	} {
		d.run(t, migration.sql)
		assert.Empty(t, d.fetchedDuring(t, n.catchUp), migration.name)
		require.NoError(t, difference(t, d, n.warehouse), migration.name)
	}
	requireDroppedAreEmpty(t, d, n)

	// Being empty spares a table a read only while it is, and stays, empty.
	d.run(t, `CREATE TABLE filled (v DECIMAL(4,2)); INSERT INTO filled VALUES (1.55); ALTER TABLE filled MODIFY v DECIMAL(4,1);
		CREATE TABLE parts (v INT) PARTITION BY HASH (v); INSERT INTO parts VALUES (1);
		CREATE TABLE exchanged (v INT); ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE exchanged`)
	n.catchUp(t)
	requireEqual(t, d, n)
}

const orderBook = `CREATE TABLE orders (id INT PRIMARY KEY);
	CREATE TABLE items (id INT PRIMARY KEY, order_id INT, count INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE labels (id INT PRIMARY KEY, item_id INT, FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE SET NULL);`

func openOrderBook(t *testing.T, orders int) database {
	t.Helper()
	return sharedServer(t).createDatabase(t, orderBook+fmt.Sprintf(`INSERT INTO orders %s i FROM n;
		INSERT INTO items %s i, (i + 1) DIV 2, 0 FROM n; INSERT INTO labels SELECT id, id FROM items`, series(orders), series(2*orders)))
}

func TestHiddenChangesFetchFewRows(t *testing.T) {
	t.Parallel()
	d := openOrderBook(t, 1000)
	n := newNode(t, d, settings{chunkRows: 1000})
	n.catchUp(t)
	for _, change := range []struct {
		sql     string
		touches []string
	}{
		{"DELETE FROM orders WHERE id IN (1, 2)", []string{"items", "labels"}},
		{"UPDATE orders SET id = -id WHERE id IN (3, 4)", []string{"items", "labels"}},
		{"SET binlog_row_image = MINIMAL; UPDATE items SET count = 1 WHERE id IN (20, 21)", []string{"items"}},
	} {
		d.run(t, change.sql)
		fetched := d.fetchedDuring(t, n.catchUp)
		assert.Subset(t, change.touches, slices.Collect(maps.Keys(fetched)), change.sql)
		assert.LessOrEqual(t, fetched["items"]+fetched["labels"], 20, change.sql)
		requireEqual(t, d, n)
	}
}

func TestCascadeIntoRowsThatWereJustRead(t *testing.T) {
	t.Parallel()
	// The long interval and a table that is slow to read keep any commit from coming in between.
	d := openOrderBook(t, 2)
	d.run(t, "CREATE TABLE slow (id INT PRIMARY KEY); INSERT INTO slow "+series(5000)+" i FROM n")
	n := newNode(t, d, settings{commitInterval: "10m", chunkRows: 10, sourceKeys: []string{"reread: {rows_per_second: 20}"}})
	p := n.start(t)
	readOn := func(rows int) {
		goal := d.rowsFetched(t) + rows
		p.await(t, func() error {
			if fetched := d.rowsFetched(t); fetched < goal {
				return fmt.Errorf("%d rows of %d have been fetched", fetched, goal)
			}
			return nil
		})
	}
	readOn(200)
	d.run(t, "DELETE FROM orders WHERE id = 1")
	readOn(60)
	assert.Zero(t, p.stop(t, syscall.SIGTERM))

	n.configure(t, d, settings{chunkRows: 5000})
	n.catchUp(t)
	requireEqual(t, d, n)
}

func TestSnapshotsAreTransactionBoundariesUnderCascades(t *testing.T) {
	t.Parallel()
	const orders = 200
	d := openOrderBook(t, orders)
	n := newNode(t, d, settings{commitInterval: "50ms"})
	n.catchUp(t)
	p := n.start(t)
	p.awaitState(t, "running")

	columns := map[string][]string{"items": {"id", "order_id", "count"}, "labels": {"id", "item_id"}}
	states := map[string][]string{}
	record := func() {
		for table := range columns {
			var lines []string
			for _, row := range d.server.query(t, fmt.Sprintf("SELECT * FROM %s.%s", d.name, table)) {
				lines = append(lines, line(row))
			}
			slices.Sort(lines)
			states[table] = append(states[table], strings.Join(lines, ","))
		}
	}
	record()
	// Each transaction changes both tables in the binlog and behind its back, so half of one is no recorded state.
	for i := 1; i <= 24; i++ {
		d.run(t, fmt.Sprintf(`BEGIN; UPDATE items SET count = count + 1 WHERE id > %[3]d; INSERT INTO labels VALUES (-%[1]d, %[3]d);
			DELETE FROM orders WHERE id = %[1]d; UPDATE orders SET id = -id WHERE id = %[2]d; COMMIT`, i, orders-i+1, 2*orders-4))
		if record(); i%8 == 0 {
			n.succeed(t, "table", "wait", "--gtid", d.server.executed(t))
		}
	}
	p.stop(t, syscall.SIGTERM)
	requireEqual(t, d, n)

	for table, names := range columns {
		history, rest := n.readHistory(t, d, table), states[table]
		assert.Greater(t, len(history), 2, "%s was published only at the end", table)
		for i, snapshot := range history {
			if i == 0 && len(snapshot.Rows) == 0 {
				continue
			}
			at := slices.Index(rest, strings.Join(snapshot.lines(names...), ","))
			require.NotEqual(t, -1, at, "snapshot %d of %s is no state that it had since the one before", i, table)
			rest = rest[at:]
		}
	}
}

func TestAddedTableLeavesTheOthersUnread(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable+"CREATE TABLE tags (id INT PRIMARY KEY); INSERT INTO tags VALUES (1)")
	n := newNode(t, d, settings{tables: []string{"notes"}})
	n.catchUp(t)
	require.Error(t, tableDifference(t, d, "tags", n.warehouse))

	d.run(t, "INSERT INTO notes VALUES (2, 'two'); INSERT INTO tags VALUES (2)")
	n.configure(t, d, settings{tables: []string{"notes", "tags"}})
	assert.Equal(t, []string{"tags"}, slices.Collect(maps.Keys(d.fetchedDuring(t, n.catchUp))))
	requireEqual(t, d, n)
}

func TestResyncAndWait(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	n := newNode(t, d, settings{})
	n.catchUp(t)
	d.run(t, "SET sql_log_bin = 0; UPDATE notes SET body = 'unlogged'")
	n.catchUp(t)
	require.Error(t, difference(t, d, n.warehouse))
	assert.Contains(t, n.succeed(t, "table", "resync", d.name+".notes"), "next `weir run`")
	n.catchUp(t)
	requireEqual(t, d, n)
	assert.Empty(t, d.fetchedDuring(t, n.catchUp), "the request was served twice")

	d.run(t, "INSERT INTO notes VALUES (2, 'two')")
	wait := []string{"table", "wait", "--gtid", d.server.executed(t), d.name + ".notes"}
	assert.Contains(t, n.fail(t, append(wait, "--timeout", "1ms")...), "start `weir run`")
	p := n.start(t)
	n.succeed(t, wait...)
	requireEqual(t, d, n)

	d.run(t, "SET sql_log_bin = 0; DELETE FROM notes WHERE id = 1")
	n.succeed(t, "table", "resync", d.name+".notes")
	p.awaitEqual(t, d)
}

func TestLargeRereadWaitsForReview(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable+"CREATE TABLE prices (id INT PRIMARY KEY, amount DECIMAL(8,2));"+
		"INSERT INTO prices "+series(500)+" i, i / 3 FROM n; ANALYZE TABLE prices")
	n := newNode(t, d, settings{sourceKeys: []string{"reread: {review_above_rows: 100}"}})
	n.catchUp(t)
	requireEqual(t, d, n)
	round := func(scale int) (review string) {
		d.run(t, fmt.Sprintf("ALTER TABLE prices MODIFY amount DECIMAL(8,%d); ANALYZE TABLE prices; UPDATE notes SET id = id + 1", scale))
		assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) {
			assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "weir review approve")
		}))
		require.NoError(t, tableDifference(t, d, "notes", n.warehouse))
		status, err := n.status(t)
		require.NoError(t, err)
		require.Len(t, status.table("prices").Reviews, 1)
		review = status.table("prices").Reviews[0].ID
		assert.Contains(t, n.succeed(t, "review", "list"), review)
		assert.Contains(t, n.succeed(t, "review", "show", review), "review_above_rows")
		return review
	}

	n.succeed(t, "review", "approve", round(1))
	n.catchUp(t)
	requireEqual(t, d, n)

	n.succeed(t, "review", "reject", round(0))
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "weir table resync")
	assert.Contains(t, n.succeed(t, "review", "list"), "No review is open")
	n.succeed(t, "table", "resync", d.name+".prices")
	n.catchUp(t)
	requireEqual(t, d, n)
}

func TestReadsKeepToTheirRate(t *testing.T) {
	t.Parallel()
	const rows, rate = 2000, 10
	d := sharedServer(t).createDatabase(t, "CREATE TABLE stock (id INT PRIMARY KEY); INSERT INTO stock "+series(rows)+" i FROM n")
	n := newNode(t, d, settings{chunkRows: rate, sourceKeys: []string{"snapshot_readers: 1", fmt.Sprintf("reread: {rows_per_second: %d}", rate)}})
	began := time.Now()
	p := n.start(t)
	read := p.awaitStatus(t, func(s pipelineStatus) bool { return s.table("stock").Read.Rows >= 5*rate }).table("stock").Read.Rows
	// A slow machine only widens the margin, which is one burst and the chunk at hand.
	assert.LessOrEqual(t, float64(read), rate*(time.Since(began).Seconds()+2))
	assert.Zero(t, p.stop(t, syscall.SIGTERM))

	n.configure(t, d, settings{chunkRows: rows})
	n.catchUp(t)
	requireEqual(t, d, n)
}

func TestStartAtAGTID(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable+"INSERT INTO notes VALUES (2, 'two'), (3, 'three')")
	start := d.server.executed(t)
	d.run(t, "INSERT INTO notes VALUES (4, 'four'); UPDATE notes SET body = 'TWO' WHERE id = 2; DELETE FROM notes WHERE id = 3")
	n := newNode(t, d, settings{sourceKeys: []string{fmt.Sprintf("start_gtid: %q", start+",3e11fa47-71ca-11e1-9e33-c80aa9429562:1")}})
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "has not executed all of start_gtid")

	n.configure(t, d, settings{sourceKeys: []string{fmt.Sprintf("start_gtid: %q", start)}})
	assert.Empty(t, d.fetchedDuring(t, n.catchUp))
	assert.Equal(t, []string{"2 TWO", "4 four"}, n.read(t, d, "notes").lines("id", "body"))

	n.succeed(t, "table", "resync", d.name+".notes")
	n.catchUp(t)
	requireEqual(t, d, n)
}
