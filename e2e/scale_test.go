package e2e

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const memoryLimitMiB = 1024

func needLong(t *testing.T) {
	t.Helper()
	if !*long {
		t.Skip("it takes minutes, so it needs -long")
	}
}

// measureCatchUp prints what a run cost, and holds it to the memory limit.
func (n *node) measureCatchUp(t *testing.T, what string) {
	t.Helper()
	command, began := n.command(t.Context(), "run", "--until-caught-up"), time.Now()
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said[max(len(said)-4000, 0):])
	usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage)
	require.True(t, ok)
	peakMiB := usage.Maxrss >> 10
	if runtime.GOOS == "darwin" {
		peakMiB >>= 10
	}
	t.Logf("BENCHMARK %s: peak memory %d MiB, %.1f s, %.1f s of CPU", what, peakMiB,
		time.Since(began).Seconds(), (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
	assert.LessOrEqual(t, peakMiB, int64(memoryLimitMiB), what)
}

func (n *node) requireSameTotal(t *testing.T, d database, table, column string) {
	t.Helper()
	copied, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: d.name, Table: table, Total: column})
	require.NoError(t, err)
	require.Equal(t, line(d.server.query(t, fmt.Sprintf("SELECT COUNT(*), SUM(%s) FROM %s.%s", column, d.name, table))[0]), line(copied.Rows[0]))
}

func TestScaleOneHugeTransaction(t *testing.T) {
	needLong(t)
	const thousands = 5000
	s := startServer(t, "--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G")
	d := s.createDatabase(t, "CREATE TABLE events (id BIGINT PRIMARY KEY, amount BIGINT, at DATETIME(6), note VARCHAR(100))")
	n := newNode(t, d, settings{commitInterval: "5s"})
	n.catchUp(t)

	for _, change := range []struct{ verb, sql string }{
		{"inserts", fmt.Sprintf(`INSERT INTO events SELECT b.i * 1000 + a.i, a.i, NOW(6), SHA2(b.i * 1000 + a.i, 256)
			FROM (%s i FROM n) b STRAIGHT_JOIN (%s i FROM n) a ORDER BY 1`, series(thousands), series(1000))},
		{"updates", "UPDATE events SET amount = amount + 1"},
	} {
		d.run(t, change.sql)
		assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) {
			n.measureCatchUp(t, fmt.Sprintf("one transaction of %d %s", thousands*1000, change.verb))
		}))
		n.requireSameTotal(t, d, "events", "amount")
	}
}

func TestScaleManyTables(t *testing.T) {
	needLong(t)
	const tables = 1000
	d := startServer(t).createDatabase(t, "")
	each := func(sql string) {
		var script strings.Builder
		for i := range tables {
			script.WriteString(strings.ReplaceAll(sql, "?", "t"+strconv.Itoa(i)) + ";\n")
		}
		d.run(t, script.String())
	}
	each("CREATE TABLE ? (id INT PRIMARY KEY, amount BIGINT, note VARCHAR(64)); INSERT INTO ? " + series(100) + " i, RAND() * 1e9, SHA2(RAND(), 256) FROM n")
	n := newNode(t, d, settings{commitInterval: "5s", chunkRows: 100_000})
	n.measureCatchUp(t, fmt.Sprintf("a snapshot of %d tables", tables))

	each("UPDATE ? SET amount = amount + 1 WHERE id % 2; DELETE FROM ? WHERE id % 10 = 0; INSERT INTO ? SELECT id + 100, amount, note FROM ?")
	assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) { n.measureCatchUp(t, fmt.Sprintf("changes to %d tables", tables)) }))
	requireEqual(t, d, n)
}

// An event's header holds only 32 bits of its offset, and one transaction is never split between files.
func TestScaleBinlogOver4GiB(t *testing.T) {
	needLong(t)
	const ballastMiB = 4200
	s := startServer(t, withoutGTIDs...)
	d := s.createDatabase(t, "CREATE TABLE clicks (page INT); CREATE TABLE ballast (content LONGBLOB) ENGINE BLACKHOLE")
	n := newNode(t, d, settings{source: "mysql: mysql://root@" + s.Addr + "?tls=disabled", tables: []string{"clicks"}})
	n.catchUp(t)

	d.run(t, "BEGIN; INSERT INTO clicks VALUES (1), (2);"+strings.Repeat("INSERT INTO ballast VALUES (REPEAT('x', 1 << 20));", ballastMiB)+
		"INSERT INTO clicks VALUES (3); DELETE FROM clicks WHERE page = 1; COMMIT")
	size, err := strconv.ParseInt(*s.query(t, "SHOW BINARY LOGS")[0][1], 10, 64)
	require.NoError(t, err)
	require.Greater(t, size, int64(ballastMiB)<<20)
	assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) { n.measureCatchUp(t, fmt.Sprintf("a binlog of %d MiB", size>>20)) }))

	d.run(t, "INSERT INTO clicks VALUES (4)")
	assert.Empty(t, d.fetchedDuring(t, n.catchUp))
	require.NoError(t, tableDifference(t, d, "clicks", n.warehouse))
}
