package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADatabaseThatTheBinlogLeavesOutIsPaused(t *testing.T) {
	t.Parallel()
	d := database{startServer(t, "--binlog-ignore-db=unlogged"), "unlogged"}
	d.server.script(t, "mysql", "CREATE DATABASE unlogged; CREATE TABLE unlogged.notes (id INT PRIMARY KEY)")
	assert.Contains(t, newNode(t, d, settings{}).fail(t, "run", "--until-caught-up"), "binlog-ignore-db")
}

func TestCheckTriesTheRules(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE users (id INT PRIMARY KEY, email TEXT)")
	nodeWithRules(t, d, withRules("match: DB.users, mask: {email: hash}")).succeed(t, "check")
	for rule, want := range map[string]string{
		"match: DB.usrs, mask: {email: hash}":    "matches no table",
		"match: DB.users, mask: {mail: hash}":    "would be paused",
		"match: DB.users, exclude_columns: [id]": "would be paused",
	} {
		result := nodeWithRules(t, d, withRules(rule)).try(t, "check")
		assert.Equal(t, 1, result.code, rule)
		assert.Contains(t, result.stdout, want, rule)
	}
	ignoring := nodeWithRules(t, d, withRules("match: DB.users, on_schema_change: ignore"))
	ignoring.succeed(t, "schema", "plan", "ALTER TABLE users ADD age INT")
	assert.Contains(t, ignoring.fail(t, "schema", "plan", "ALTER TABLE users MODIFY id BIGINT"), "pause")
}

func TestACopiedLakeLeavesTheOriginalAlone(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY)")
	original, twin, linked := newNode(t, d, settings{}), newNode(t, d, settings{}), newNode(t, d, settings{})
	original.catchUp(t)
	require.NoError(t, os.CopyFS(twin.warehouse, os.DirFS(original.warehouse)))
	assert.Contains(t, twin.fail(t, "run", "--until-caught-up"), "was made in "+original.warehouse)
	require.NoError(t, os.Symlink(original.warehouse, filepath.Join(linked.dir, "lake")))
	linked.catchUp(t)
}

func TestWaitOutlastsTheFirstSnapshot(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY); INSERT INTO notes "+series(30)+" i FROM n")
	n := newNode(t, d, settings{sourceKeys: []string{"reread: {rows_per_second: 10}"}})
	executed := d.server.executed(t)
	p := n.start(t)
	p.await(t, func() error {
		_, err := os.Stat(filepath.Join(n.warehouse, "weir"))
		return err
	})
	n.succeed(t, "table", "wait", "--gtid", executed)
	requireEqual(t, d, n)
}
