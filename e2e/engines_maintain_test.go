package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sparkSession runs statements on a node's lake, in which @ stands for one table.
type sparkSession struct {
	*engine
	catalog, table string
}

func (s sparkSession) try(t *testing.T, sql string) (lakeTable, error) {
	t.Helper()
	return s.ask(t, engineRequest{Catalog: s.catalog, SQL: strings.ReplaceAll(sql, "@", s.table)})
}

func (s sparkSession) column(t *testing.T, name, sql string) []string {
	t.Helper()
	result, err := s.try(t, sql)
	require.NoError(t, err, sql)
	require.Contains(t, result.Columns, name)
	return result.lines(name)
}

func (s sparkSession) number(t *testing.T, name, sql string) int {
	t.Helper()
	number, err := strconv.Atoi(s.column(t, name, sql)[0])
	require.NoError(t, err)
	return number
}

// maintainWithSpark streams updates to one half of each table, while Spark rewrites the other. Then the halves swap.
func maintainWithSpark(t *testing.T, warehouse string, spark *engine) {
	const half = 2000
	tables := []string{"stock_v2", "stock_v3"}
	d := sharedServer(t).createDatabase(t, onEach(tables, fmt.Sprintf(
		"CREATE TABLE @ (id INT PRIMARY KEY, count INT); INSERT INTO @ %s i - 1, 0 FROM n;", series(2*half))))
	// On a busy machine Spark loses more races than its 4 retries allow. It leaves a single manifest alone unless that is too large.
	const properties = `commit.retry.num-retries: "50", commit.retry.max-wait-ms: "500", commit.manifest.target-size-bytes: "2048"`
	layout := fmt.Sprintf(`partition_by: ["truncate(%d, id)"], properties: {%s}`, half, properties)
	n := newNode(t, d, settings{warehouse: warehouse, commitInterval: "1s", chunkRows: half / 2, pipelineKeys: []string{
		fmt.Sprintf(`tables: [{match: "DB.stock_v2", %[1]s}, {match: "DB.stock_v3", format_version: 3, %[1]s}]`, layout),
	}})
	n.rewriteConfig(t, "name: check", "name: stock") // The lake already has a pipeline of the usual name.
	n.catchUp(t)
	// A row that is in no binlog reaches the lake only if its table is read again.
	d.run(t, onEach(tables, "DELETE FROM @ WHERE id % 10 = 0; SET sql_log_bin = 0; INSERT INTO @ VALUES (-1, 0); SET sql_log_bin = 1;"))
	n.catchUp(t)
	on := func(table string) sparkSession { return sparkSession{spark, n.sqliteCatalog(), d.name + "." + table} }
	p := n.start(t)
	p.awaitReady(t)

	var hotFrom atomic.Int64
	draw := seeded(t)
	stopUpdates := d.keepWriting(t, func() []string {
		id := hotFrom.Load() + draw.Int64N(half)
		change := "INSERT INTO %s VALUES (%d, 0) ON DUPLICATE KEY UPDATE count = count + 1"
		if draw.IntN(10) == 0 {
			change = "DELETE FROM %s WHERE id = %d"
		}
		return []string{fmt.Sprintf(change, tables[draw.IntN(len(tables))], id)}
	})
	awaitCommit := func() {
		n.succeed(t, "table", "wait", "--gtid", d.server.value(t, "SELECT @@gtid_executed"))
	}
	for _, hot := range []int{0, half} {
		hotFrom.Store(int64(hot))
		awaitCommit()
		for _, table := range tables {
			rewriteAndExpire(t, on(table), fmt.Sprintf("id >= %d AND id < %d", half-hot, 2*half-hot), awaitCommit)
			rewriteHotFiles(t, on(table))
		}
	}
	stopUpdates()
	awaitCommit()
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	assert.NotRegexp(t, "WARN|ERROR", p.output(t))

	// These two come between commits, since any of Weir's may replace the same deletes and manifests.
	d.run(t, onEach(tables, "UPDATE @ SET count = count + 1 WHERE id % 3 = 0;"))
	n.catchUp(t)
	assert.Positive(t, on("stock_v2").number(t, "rewritten_delete_files_count",
		"CALL weir.system.rewrite_position_delete_files(table => '@', options => map('rewrite-all', 'true'))"))
	for _, table := range tables {
		assert.Positive(t, on(table).number(t, "rewritten_manifests_count", "CALL weir.system.rewrite_manifests(table => '@')"))
	}
	d.run(t, onEach(tables, "UPDATE @ SET count = count + 1 WHERE id % 7 = 0; SET sql_log_bin = 0; DELETE FROM @ WHERE id = -1; SET sql_log_bin = 1;"))
	n.catchUp(t)

	t.Log(n.succeed(t, "table", "verify"))
	requireEqual(t, d, n)
	for _, table := range tables {
		assert.NoError(t, spark.difference(t, n.sqliteCatalog(), d, table, ""), table)
	}
}

func rewriteAndExpire(t *testing.T, s sparkSession, cold string, awaitCommit func()) {
	t.Helper()
	files := s.column(t, "_file", "SELECT DISTINCT _file FROM weir.@ WHERE "+cold)
	require.NotEmpty(t, files)
	rewritten := 0
	await(t, func() error { // Spark can lose to Weir's compaction, or on v2 miss a delete file, as docs/querying.md says.
		result, err := s.try(t, "CALL weir.system.rewrite_data_files(table => '@', where => '"+cold+"', options => map('rewrite-all', 'true'))")
		if err != nil {
			require.ErrorContains(t, err, "Cannot commit rewrite")
			t.Logf("%s: the rewrite of cold files met a conflict: %v", s.table, err)
			return err
		}
		rewritten, err = strconv.Atoi(result.lines("rewritten_data_files_count")[0])
		return err
	})
	require.Positive(t, rewritten)
	awaitCommit()

	before := s.column(t, "snapshot_id", "SELECT snapshot_id FROM weir.@.snapshots")
	now := time.Now().UTC().Format("2006-01-02 15:04:05.000")
	deleted := s.number(t, "deleted_data_files_count", "CALL weir.system.expire_snapshots(table => '@', older_than => TIMESTAMP '"+now+"')")
	after := s.column(t, "snapshot_id", "SELECT snapshot_id FROM weir.@.snapshots")
	kept := where(before, func(id string) bool { return slices.Contains(after, id) })
	assert.LessOrEqual(t, len(kept), 1)
	assert.GreaterOrEqual(t, deleted, rewritten)
	for _, file := range files {
		assert.NoFileExists(t, strings.TrimPrefix(strings.TrimPrefix(file, "file://"), "file:"))
	}
	t.Logf("%s: Spark rewrote %d files, expired %d snapshots and deleted %d data files", s.table, rewritten, len(before)-len(kept), deleted)
}

// rewriteHotFiles lets Spark abort, but only for a conflict.
func rewriteHotFiles(t *testing.T, s sparkSession) {
	t.Helper()
	_, err := s.try(t, "CALL weir.system.rewrite_data_files(table => '@', options => map('rewrite-all', 'true'))")
	if err != nil {
		require.ErrorContains(t, err, "Cannot commit rewrite")
	}
	t.Logf("%s: the rewrite of hot files aborted: %t", s.table, err != nil)
}
