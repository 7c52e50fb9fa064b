package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runbook is a reader's shell, into which the blocks of one page are typed as they are written.
type runbook struct {
	text, dir, bin string
	blocks         []string
	typed          io.Writer
	exited         chan struct{}
}

var shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```$")

// openRunbook fails the test unless it goes on to run every block.
func openRunbook(t *testing.T, name string, n *node, d database, variables ...string) *runbook {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "docs", "runbooks", name+".md"))
	require.NoError(t, err)
	r := &runbook{text: string(page), dir: n.dir, bin: t.TempDir(), exited: make(chan struct{})}
	for _, block := range shellBlock.FindAllStringSubmatch(r.text, -1) {
		r.blocks = append(r.blocks, block[1])
	}
	require.Len(t, r.blocks, strings.Count(r.text, "```")/2, "a block is not marked sh")
	variables = append(variables, "MYSQL_HOST=127.0.0.1", "MYSQL_TCP_PORT="+port(d.server.Addr), "MYSQL_USER=root")
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		r.path(t, name)
	}
	require.NoError(t, os.Symlink(suite.weir, filepath.Join(r.bin, "weir")))
	screen, err := os.Create(filepath.Join(r.bin, "screen"))
	require.NoError(t, err)
	defer screen.Close()

	shell := exec.CommandContext(t.Context(), "sh", "-eu")
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = r.dir, screen, screen, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append([]string{"HOME=" + r.bin, "PATH=" + r.bin + ":" + os.Getenv("WEIR_MYSQL_BIN") + ":" + os.Getenv("PATH")}, variables...)
	r.typed, err = shell.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())
	go func() {
		_ = shell.Wait() // It ends only by a failure or the kill below.
		close(r.exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // Its group has the nodes that it started.
		<-r.exited
		assert.True(t, t.Failed() || len(r.blocks) == 0, "%d blocks were not run", len(r.blocks))
	})
	return r
}

// path returns that of a file that the test supplies, which the page has to name.
func (r *runbook) path(t *testing.T, name string) string {
	t.Helper()
	require.Contains(t, r.text, "`"+name+"`", "the runbook does not name what the test supplies")
	return filepath.Join(r.dir, name)
}

// supply writes a configuration under another name.
func (r *runbook) supply(t *testing.T, name string, n *node, d database, s settings) {
	t.Helper()
	scratch := &node{dir: t.TempDir(), address: n.address}
	scratch.configure(t, d, s)
	require.NoError(t, os.Rename(filepath.Join(scratch.dir, "weir.yaml"), r.path(t, name)))
}

// startNode starts the one that runs before the page begins.
func (r *runbook) startNode(t *testing.T, n *node) *process {
	t.Helper()
	p := n.start(t)
	require.NoError(t, os.WriteFile(r.path(t, "weir.pid"), fmt.Append(nil, p.command.Process.Pid), 0o600))
	p.awaitState(t, "running")
	return p
}

// next runs a block, and returns what it printed.
func (r *runbook) next(t *testing.T) string {
	t.Helper()
	require.NotEmpty(t, r.blocks)
	block, end := r.blocks[0], fmt.Sprintf("-- %d left --\n", len(r.blocks)-1)
	start := fmt.Sprintf("-- %d left --\n", len(r.blocks))
	r.blocks = r.blocks[1:]
	_, err := fmt.Fprintf(r.typed, "{\n%s} </dev/null\necho '%s'\n", block, strings.TrimSpace(end))
	require.NoError(t, err)
	var said string
	await(t, func() error {
		var ended bool
		select {
		case <-r.exited:
			ended = true
		default:
		}
		screen, err := os.ReadFile(filepath.Join(r.bin, "screen"))
		require.NoError(t, err)
		if said = string(screen); strings.Contains(said, start) {
			_, said, _ = strings.Cut(said, start)
		}
		require.False(t, ended, "this block failed:\n%s\n%s", block, said)
		return expect(strings.HasSuffix(said, end), "this block has not ended:\n"+block+said)
	})
	return said
}

// busyShop returns items that are being written, and a node that has read them.
func busyShop(t *testing.T, s settings) (d database, n *node, stopWriting func()) {
	t.Helper()
	d = sharedServer(t).createDatabase(t, someItems)
	n = newNode(t, d, s)
	n.catchUp(t)
	return d, n, keepRestocking(t, d)
}

// keepRestocking leaves the first ten items alone.
func keepRestocking(t *testing.T, d database) (stop func()) {
	t.Helper()
	draw := seeded(t)
	return d.keepWriting(t, func() []string {
		return []string{fmt.Sprintf("REPLACE INTO items VALUES (%d, %d, 'new')", 11+draw.IntN(20), draw.IntN(100))}
	})
}

// settle requires that the node that a page has left running makes a table, and has read it only so often.
func settle(t *testing.T, d database, n *node, made oracle, reads int) {
	t.Helper()
	d.run(t, "DELETE FROM items WHERE id = 1")
	await(t, func() error { return made.difference(t, d, n) })
	assert.Len(t, decided(n.log(t), "read_began"), reads)
}

func TestUpgradeRunbookForLogic(t *testing.T) {
	t.Parallel()
	d, n, stopWriting := busyShop(t, labelled(1))
	n.start(t).awaitState(t, "running")
	r := openRunbook(t, "upgrade-logic", n, d, "TRIAL=1s")
	r.supply(t, "next.yaml", n, d, labelled(2))
	first := n.version(t)

	assert.Contains(t, r.next(t), "logic")
	assert.Equal(t, first, n.version(t), "the preview changed the version")
	assert.Contains(t, r.next(t), "passed its trial")
	assert.Contains(t, r.next(t), "new logic")
	assert.Equal(t, []string{"1", "2"}, n.read(t, d, "items").distinct("logic"))
	assert.Contains(t, r.next(t), "items is equal")
	stopWriting()
	settle(t, d, n, allLabelled(2), 2)
}

func TestUpgradeRunbookForRollback(t *testing.T) {
	t.Parallel()
	d, n, stopWriting := busyShop(t, labelled(1))
	p := n.start(t)
	p.awaitState(t, "running")
	n.configure(t, d, withSteps("match: DB.items, steps: [drop: [code]]"))
	applied := n.apply(t)
	d.run(t, "UPDATE items SET code = 'lost' WHERE id = 2")
	p.await(t, func() error {
		return expect(len(n.read(t, d, "items").distinct("_weir_version")) == 2, "the new version has made no row")
	})
	r := openRunbook(t, "roll-back", n, d)
	r.supply(t, "previous.yaml", n, d, labelled(1))

	assert.Contains(t, r.next(t), applied.Savepoint)
	assert.Contains(t, r.next(t), d.name+".items")
	assert.NotContains(t, r.next(t), "drop")
	assert.Contains(t, r.next(t), "items is equal")
	stopWriting()
	settle(t, d, n, allLabelled(1), 1)
}

func TestUpgradeRunbookForTheBinary(t *testing.T) {
	needLong(t)
	t.Parallel()
	d, n, stopWriting := busyShop(t, labelled(1))
	r := openRunbook(t, "upgrade-binary", n, d)
	old, uses := r.startNode(t, n), filepath.Join(r.bin, "uses")
	release := fmt.Sprintf("#!/bin/sh\necho \"$1\" >>'%s'\nexec '%s' \"$@\"\n", uses, suite.weir)
	syscall.ForkLock.Lock() // A child that is forked meanwhile would hold the file open, and so keep it from running.
	err := os.WriteFile(r.path(t, "weir.new"), []byte(release), 0o700)
	syscall.ForkLock.Unlock()
	require.NoError(t, err)

	r.next(t)
	r.next(t)
	<-old.exited
	assert.Zero(t, old.command.ProcessState.ExitCode())
	r.next(t)
	assert.Contains(t, r.next(t), "items is equal")
	r.next(t)
	stopWriting()
	settle(t, d, n, allLabelled(1), 1)
	used, err := os.ReadFile(uses)
	require.NoError(t, err)
	assert.Contains(t, strings.Fields(string(used)), "run")
	assert.Empty(t, switches(n.log(t)))
	assert.NotContains(t, n.succeed(t, "savepoint", "list"), "before-release")
}

func TestUpgradeRunbookForANewCluster(t *testing.T) {
	needLong(t)
	t.Parallel()
	d, n, stopWriting := busyShop(t, labelled(1))
	copied := labelled(1)
	copied.warehouse = n.warehouse
	moved := newNode(t, d, copied)
	r := openRunbook(t, "move-to-a-new-cluster", n, d, "OLD="+n.dir, "NEW="+moved.dir)
	old := r.startNode(t, n)

	r.next(t)
	r.next(t)
	await(t, func() error {
		status, _ := moved.status(t)
		return expect(status.State == "standby", "the new node is "+status.State)
	})
	r.next(t)
	<-old.exited
	assert.Contains(t, r.next(t), "items is equal")
	r.next(t)
	stopWriting()
	settle(t, d, moved, allLabelled(1), 1)
	assert.Empty(t, switches(moved.log(t)))
}

// pyiceberg stands in for Debezium's sink, and has some changes from after the position that the page notes.
func TestUpgradeRunbookForDebezium(t *testing.T) {
	needLong(t)
	t.Parallel()
	d := sharedServer(t).createDatabase(t, someItems)
	stopWriting := keepRestocking(t, d)
	n := newNode(t, d, settings{sourceKeys: []string{"start_gtid: ${START_GTID}"}})
	r := openRunbook(t, "move-from-debezium", n, d, "TABLES="+d.name+".items")
	r.supply(t, "parallel.yaml", &node{address: freeAddress(t)}, d, settings{warehouse: "./parallel-lake"})
	file, err := os.ReadFile(r.path(t, "parallel.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(r.path(t, "parallel.yaml"), []byte(strings.Replace(string(file), "./state", "./parallel-state", 1)), 0o600))

	r.next(t)
	assert.Contains(t, r.next(t), "items is equal")
	r.next(t)
	d.run(t, "INSERT INTO items VALUES (100, 1, 'early'); DELETE FROM items WHERE id = 2; UPDATE items SET id = 101 WHERE id = 3")
	n.python(t, d, fmt.Sprintf(`
rows = pa.Table.from_pylist(%s)
catalog.create_namespace(db)
catalog.create_table((db, "items"), rows.schema).append(rows)`,
		d.lines(t, "SELECT CAST(JSON_ARRAYAGG(JSON_OBJECT('id', id, 'qty', qty, 'code', code, '__op', 'c')) AS CHAR) FROM DB.items")[0]))
	sinks := n.currentSnapshot(t, d, "items")
	d.run(t, "UPDATE items SET code = 'late' WHERE id = 4")
	assert.Contains(t, r.next(t), "wait to be adopted")
	assert.Contains(t, r.next(t), "items is equal")
	stopWriting()
	settle(t, d, n, oracle{"items", "id int, qty int, code string", "SELECT * FROM DB.items"}, 0)
	assert.Contains(t, n.read(t, d, "items").History, sinks)
}
