package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A new user's way from an empty folder to a table, with the fewest privileges that will do.
func TestInitCheckRunStatus(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	createUser(t, d)
	n := &node{dir: t.TempDir(), env: []string{"MYSQL_PASSWORD=" + password}}
	n.warehouse = filepath.Join(n.dir, "lake")
	initialise := []string{"init", "--mysql", fmt.Sprintf("mysql://%s@%s", d.name, d.server.Addr)}

	assert.Contains(t, n.fail(t, "check"), "weir init")
	assert.Contains(t, n.fail(t, append(initialise, "--tables", "typo.*")...), "typo.*")
	assert.Contains(t, n.succeed(t, initialise...), "weir check")
	assert.Contains(t, n.fail(t, initialise...), "--force")
	n.succeed(t, append(initialise, "--force", "--name", "notes")...)
	assertNoFileHasPassword(t, n)

	// Something else on this machine may have the usual port.
	path := filepath.Join(n.dir, "weir.yaml")
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(written), "127.0.0.1:7420", freeAddress(t), 1)), 0o600))

	var report struct {
		OK       bool
		Findings []struct{ Check, Verdict string }
	}
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "check", "--json")), &report))
	assert.True(t, report.OK)
	assert.NotEmpty(t, report.Findings)

	p := n.start(t)
	p.awaitEqual(t, d)
	p.awaitStatus(t, func(s pipelineStatus) bool { return len(s.Tables) == 1 && s.Tables[0].Condition == "live" })
	assert.Contains(t, n.succeed(t, "status"), "notes")
	assert.Contains(t, n.succeed(t, "table", "scan", d.name+".notes"), "one")
	assert.Zero(t, p.stop(t, syscall.SIGINT))

	// Reading the lake needs neither a node nor the password.
	n.env = nil
	assert.Contains(t, n.succeed(t, "status"), "notes")
	assert.Contains(t, n.succeed(t, "table", "scan", d.name+".notes"), "one")
}

func TestScan(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE `price list` (id INT PRIMARY KEY, `net.price` DECIMAL(30,2), `the name` TEXT, seen TIMESTAMP(3) NULL);"+
		"INSERT INTO `price list` VALUES (1, 1234567890123456789012345678.91, '=1+1', '2024-01-01 05:30:00.25'), (2, -0.5, '', NULL), (3, 3, 'gone', NULL)")
	n := newNode(t, d, settings{warehouse: filepath.Join(t.TempDir(), "my lake", "größe 2")})
	name := d.name + ".price list"
	scan := func(flags ...string) string {
		return n.succeed(t, append([]string{"table", "scan", name}, flags...)...)
	}

	assert.Contains(t, n.fail(t, "table", "scan", name), "weir run")
	n.catchUp(t)
	first, err := readTable(n.warehouse, d.name, "price list")
	require.NoError(t, err)
	between := time.Now().Format(time.RFC3339Nano)
	d.run(t, "DELETE FROM `price list` WHERE id = 3; UPDATE `price list` SET `net.price` = -0.75 WHERE id = 2")
	n.catchUp(t)
	requireEqual(t, d, n)

	assert.Equal(t, "id,net.price,the name,seen\n1,1234567890123456789012345678.91,'=1+1,2024-01-01T00:00:00.25Z\n",
		scan("--format", "csv", "--filter", "`net.price` > 0"))
	assert.JSONEq(t, `[{"the name": "", "net.price": "-0.75", "seen": null}]`, scan("--json", "--columns", "the name,net.price,seen", "--filter", "id != 1"))
	assert.Contains(t, scan(), "(2 rows)")
	assert.Contains(t, scan("--limit", "1"), "(1 row)")
	assert.NotContains(t, scan(), "_weir_")
	assert.Contains(t, scan("--weir-columns"), "_weir_")
	assert.Contains(t, scan("--as-of", between), "gone")
	assert.Contains(t, scan("--snapshot", fmt.Sprint(first.Snapshot)), "gone")

	assert.Contains(t, n.fail(t, "table", "scan", d.name+".pricelist"), "the nearest is "+name)
	assert.Contains(t, n.fail(t, "table", "scan", name, "--columns", "net_price"), `the nearest is "net.price"`)
	assert.Contains(t, n.fail(t, "table", "scan", name, "--as-of", "2001-01-01"), "its history runs from")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	// The recording and the real server must end on the same table.
	const finalRow = `(?m)^ *1001 +Stoneware mug +2 +29\.00 +shipped$`
	for way, env := range map[string][]string{"recorded binlog": {"WEIR_MYSQL_BIN=", "PATH="}, "MySQL server": nil} {
		t.Run(way, func(t *testing.T) {
			if env == nil {
				needTools(t)
			}
			scratch := t.TempDir()
			n := &node{dir: scratch, env: append([]string{"TMPDIR=" + scratch}, env...)}
			shown := n.succeed(t, "demo")
			assert.Contains(t, shown, way)
			last := shown[strings.LastIndex(shown, "product "):]
			assert.Regexp(t, finalRow, last)
			assert.NotContains(t, last, "1003", "a deleted order is shown")
			assert.Contains(t, last, "(5 rows)")

			left, err := os.ReadDir(scratch)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}
