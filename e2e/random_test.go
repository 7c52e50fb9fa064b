package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var seeds = flag.Uint64("seeds", 0, "how many random workloads to run, counting from -seed or 1")

// A seed fixes the SQL, the settings and where the kills fall. How far the node has come by then varies.
func TestRandomWorkloads(t *testing.T) {
	t.Parallel()
	first, count := max(*seed, 1), uint64(6)
	switch {
	case *seeds > 0:
		count = *seeds
	case *seed > 0:
		count = 1
	case *long:
		count = 500
	}
	s := startServer(t, "--max-binlog-size=1M", "--performance-schema=OFF")
	var statements, rejected atomic.Int64
	for parity, metadata := range []string{"FULL", "MINIMAL"} {
		if !s.is("5.7") {
			s.script(t, "mysql", "SET GLOBAL binlog_row_metadata = "+metadata)
		}
		// A seed mostly waits, so more run at once than -parallel would let.
		var group errgroup.Group
		group.SetLimit(4)
		for number := first + (first+uint64(parity))%2; number < first+count; number += 2 {
			group.Go(func() error {
				t.Run(fmt.Sprintf("%s/%d", metadata, number), func(t *testing.T) {
					w := newWorkload(t, s, number)
					w.play()
					statements.Add(int64(w.statements))
					rejected.Add(int64(w.rejected))
				})
				return nil
			})
		}
		require.NoError(t, group.Wait())
	}
	t.Logf("%d seeds ran %d statements, of which the server rejected %d", count, statements.Load(), rejected.Load())
	assert.LessOrEqual(t, rejected.Load(), statements.Load()/10, "too much of the generator's SQL is invalid")
}

// workload is one seed's run.
type workload struct {
	generator
	t    *testing.T
	d    database
	conn *client.Conn
	node *node
	// running is nil while statements are to pile up in the binlog.
	running              *process
	transcript           strings.Builder
	statements, rejected int
}

func newWorkload(t *testing.T, s *server, seed uint64) *workload {
	w := &workload{t: t, d: s.createDatabase(t, "")}
	w.generator = generator{dice: dice{rand.New(rand.NewPCG(seed, 0))}, run: w.execute, database: w.d.name, old: s.is("5.7", "mariadb")}
	var err error
	w.conn, err = client.Connect(s.Addr, "root", "", w.d.name)
	require.NoError(t, err)
	w.node = newNode(t, w.d, settings{
		source: "mysql: mysql://root@" + s.Addr + "?tls=disabled", commitInterval: w.text("20ms", "100ms", "100ms", "1s"), chunkRows: pick(w.dice, []int{2, 5, 10, 100}),
		sourceKeys: []string{"snapshot_readers: " + w.text("1", "4"), "reread: {rows_per_second: " + w.text("30", "100000") + "}"},
	})
	t.Cleanup(func() {
		_ = w.conn.Close()
		if t.Failed() {
			t.Logf("repeat it with -run TestRandomWorkloads -seed %d. Its SQL was:\n%s", seed, &w.transcript)
		}
	})
	return w
}

func (w *workload) play() {
	w.run("SET NAMES utf8mb4, sql_mode = '%s', time_zone = '%s'", w.text("", "STRICT_ALL_TABLES"), w.text("+00:00", "-08:00"))
	w.asStatements, w.chained = w.oneIn(4), w.oneIn(3)
	for len(w.tables) < 2 || len(w.tables) == 2 && (w.chained || w.oneIn(2)) {
		w.createTable()
	}
	for round := range 3 {
		if round == 0 && w.oneIn(3) {
			w.compare()
			continue
		}
		if round == 0 || w.oneIn(2) {
			w.start()
		}
		for range 25 {
			if w.oneIn(5) {
				w.migrate()
			} else {
				w.write()
			}
		}
		w.kill()
		w.compare()
	}
	requireDroppedAreEmpty(w.t, w.d, w.node)
	w.run("DROP DATABASE %s", w.d.name)
}

func (w *workload) note(text string) { fmt.Fprintf(&w.transcript, "-- %s\n", text) }

func (w *workload) execute(format string, args ...any) bool {
	statement := fmt.Sprintf(format, args...)
	if w.running != nil {
		time.Sleep(time.Duration(w.IntN(12)) * time.Millisecond) // Any moment must do.
		// The moment between a prepare and its outcome is brief, and worth hitting.
		if w.oneIn(80) || strings.HasPrefix(statement, "XA COMMIT") && w.oneIn(4) {
			w.kill()
			w.start()
		}
	}
	w.statements++
	_, err := w.conn.Execute(statement)
	if err != nil {
		w.rejected++
		w.note(fmt.Sprintf("rejected: %.200s: %q", statement, err))
	} else {
		fmt.Fprintf(&w.transcript, "%s;\n", statement)
	}
	return err == nil
}

func (w *workload) start() {
	w.note("start")
	w.running = w.node.start(w.t)
	w.running.awaitReady(w.t)
}

func (w *workload) kill() {
	if w.running != nil {
		w.note("kill -9")
		w.running.stop(w.t, syscall.SIGKILL)
		w.running = nil
	}
	if w.oneIn(3) {
		w.note("lose data_dir")
		require.NoError(w.t, os.RemoveAll(filepath.Join(w.node.dir, "state")))
	}
}

func (w *workload) compare() {
	w.note("catch up and compare")
	caughtUp := w.node.try(w.t, "run", "--until-caught-up")
	w.note(strings.ReplaceAll(caughtUp.stderr, "\n", "\n-- "))
	require.Zero(w.t, caughtUp.code, caughtUp.stderr)
	requireEqual(w.t, w.d, w.node)
}
