package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// newWayIn returns a node whose pipeline "ways" has a source with the keys given, inside braces.
func newWayIn(t *testing.T, source string) *node {
	t.Helper()
	needTools(t)
	n := &node{dir: t.TempDir(), address: freeAddress(t)}
	n.warehouse = filepath.Join(n.dir, "lake")
	config := fmt.Sprintf("data_dir: ./state\nlisten: %s\nlake: {warehouse: ./lake}\npipelines:\n  - name: ways\n    commit_interval: 100ms\n    source: {%s}\n", n.address, source)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(config), 0o600))
	return n
}

func (n *node) wayTable(t *testing.T, name string) lakeTable {
	t.Helper()
	return n.read(t, database{name: "ways"}, name)
}

// wayLetters returns the dead letters as `weir dlq list` shows them.
func (n *node) wayLetters(t *testing.T) string {
	t.Helper()
	return n.succeed(t, "dlq", "list", "--json")
}

// killRepeatedly kills the node some time after each start, and loses its disk every third time.
func (n *node) killRepeatedly(t *testing.T, kills int, within time.Duration, started func(*process)) {
	t.Helper()
	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range kills {
		p := n.start(t)
		p.awaitReady(t)
		started(p)
		time.Sleep(time.Duration(random.Int64N(int64(within)))) // It chooses the moment, and waits for nothing.
		if p.stop(t, syscall.SIGKILL); i%3 == 2 {
			n.loseDisk(t)
		}
	}
}

// requireEachOnce checks that a table's ids are those from 0 up to a count.
func requireEachOnce(t *testing.T, table lakeTable, count int) {
	t.Helper()
	times, column := make([]int, count), slices.Index(table.Columns, "id")
	for _, row := range table.Rows {
		id, err := strconv.Atoi(*row[column])
		require.NoError(t, err)
		times[id]++
	}
	if id := slices.IndexFunc(times, func(n int) bool { return n != 1 }); id >= 0 {
		t.Fatalf("the id %d is there %d times, among %d rows for %d records", id, times[id], len(table.Rows), count)
	}
}

func jsonLines(from, to int) string {
	var lines strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&lines, "{\"id\":%d}\n", id)
	}
	return lines.String()
}
