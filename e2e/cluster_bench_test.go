package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	failoverRows = flag.Int("failover-rows", 10_000_000, "the rows of the table whose owner is killed, from 100,000")
	failoverRuns = flag.Int("failover-runs", 3, "how often a planned move and each kill with a warm standby are measured")
)

// What a node logs when it has no index to catch up from.
const (
	saidRestored = "restored the key index from its copy"
	saidScanned  = "rebuilding the key index from the table"
)

// failover is three nodes that keep one large table equal to a source which is updated at random.
type failover struct {
	*cluster
	source database
	table  *watchedTable
}

// The benchmark is not parallel, so it has the machine to itself.
func TestClusterFailoverBenchmark(t *testing.T) {
	needLong(t)
	rows := max(*failoverRows/1000, 100) * 1000
	f := startFailover(t, rows)
	draw := rand.New(rand.NewPCG(1, 1))
	stopUpdates := f.source.keepWriting(t, func() []string {
		return []string{fmt.Sprint("UPDATE accounts SET amount = amount + 1 WHERE id = ", 1+draw.IntN(rows))}
	})
	repeated := func(what string, target int, measure func() time.Duration) {
		var seconds []float64
		for range max(*failoverRuns, 1) {
			seconds = append(seconds, measure().Seconds())
		}
		t.Logf("BENCHMARK %s of %d rows: %.1f s (target: %d s), the median of %.1f", what, rows, median(seconds), target, seconds)
	}
	repeated("the longest gap between commits, which come each second, in a planned move", 3, func() time.Duration { return f.move(t) })
	repeated("from kill -9 to a later change in the table, with a warm standby,", 10, func() time.Duration { return f.killWarm(t, false) })
	repeated("the same where the owner is Raft's leader,", 10, func() time.Duration { return f.killWarm(t, true) })
	restored, scanned := f.killCold(t, saidRestored), f.killCold(t, saidScanned)
	t.Logf("BENCHMARK the same with no standby: %.1f s from the copy of the index, and %.1f s by a scan of the table", restored.Seconds(), scanned.Seconds())

	stopUpdates()
	f.table.awaitNewRow(t)
	f.members[0].requireSameTotal(t, f.source, "accounts", "amount")
}

func startFailover(t *testing.T, rows int) *failover {
	const thousandsAtOnce = 1000
	s := startServer(t, "--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G", "--innodb-doublewrite=0")
	d := s.createDatabase(t, "CREATE TABLE accounts (id BIGINT PRIMARY KEY, amount BIGINT, note VARCHAR(16))")
	for done := 0; done < rows; done += 1000 * thousandsAtOnce {
		d.run(t, fmt.Sprintf(`SET sql_log_bin = 0; INSERT INTO accounts SELECT id, CRC32(id) %% 100000, HEX(CRC32(-id))
			FROM (SELECT %d + b.i * 1000 + a.i id FROM (%s i FROM n) b STRAIGHT_JOIN (%s i FROM n) a) ids ORDER BY id`,
			done-1000, series(min((rows-done)/1000, thousandsAtOnce)), series(1000)))
	}
	// failover_after is the default. The short retention only has the first copy come after ten seconds, and not a minute.
	c := startCluster(t, clusterSettings{failoverAfter: "4s", pipelines: d.pipeline("shop", "1s") + "    maintenance: {journal_retention: 20s}\n"})
	f := &failover{c, d, watchTable(t, c.warehouse, d, rows)}
	f.table.awaitNewRow(t)
	return f
}

func (f *failover) ask(t *testing.T, what string, nodes ...*member) {
	t.Helper()
	for _, m := range nodes {
		await(t, func() error {
			return m.call(t.Context(), http.MethodPost, fmt.Sprintf("/v1/cluster/nodes/%s/%s", m.name, what), settingsMap{}, nil)
		})
	}
}

// settled returns the owner once its standby is warm, and it is committing.
func (f *failover) settled(t *testing.T) (owner *member, leads bool) {
	t.Helper()
	f.awaitWhole(t)
	status := f.awaitStatus(t, func(s clusterStatus) bool { return s.task("shop", 0).StandbyWarm })
	for range 3 {
		f.table.awaitNewRow(t)
	}
	return f.member(status.task("shop", 0).Node), status.task("shop", 0).Node == status.Leader
}

// leaveAlone drains all nodes but one, which then has no standby.
func (f *failover) leaveAlone(t *testing.T, owner *member) {
	t.Helper()
	f.ask(t, "drain", f.others(owner)...)
	f.awaitStatus(t, func(s clusterStatus) bool {
		return s.task("shop", 0).Node == owner.name && s.task("shop", 0).Standby == ""
	})
}

// ownerThat moves the task until its owner is the leader, or is not.
func (f *failover) ownerThat(t *testing.T, leads bool) *member {
	t.Helper()
	for range 5 {
		owner, leading := f.settled(t)
		if leading == leads {
			return owner
		}
		if leads {
			f.leaveAlone(t, f.member(f.awaitWhole(t).Leader))
		} else {
			f.ask(t, "drain", owner)
			f.awaitStatus(t, func(s clusterStatus) bool { return len(s.tasksOn(owner)) == 0 })
		}
		f.ask(t, "join", f.members...)
	}
	require.FailNow(t, "the task does not stay where it is moved to")
	return nil
}

func (f *failover) move(t *testing.T) time.Duration {
	owner, _ := f.settled(t)
	began := time.Now()
	f.ask(t, "drain", owner)
	f.awaitStatus(t, func(s clusterStatus) bool { return len(s.tasksOn(owner)) == 0 })
	f.table.awaitNewRow(t)
	f.table.awaitNewRow(t)
	f.ask(t, "join", owner)
	return f.table.longestGapSince(began)
}

func (f *failover) killWarm(t *testing.T, leads bool) time.Duration {
	return f.kill(t, f.ownerThat(t, leads), "")
}

// killCold leaves the task to a node that has no index, and does not stand by since it is drained.
func (f *failover) killCold(t *testing.T, way string) time.Duration {
	owner := f.ownerThat(t, false)
	f.leaveAlone(t, owner)
	for _, m := range f.others(owner) {
		m.kill(t)
		require.NoError(t, os.RemoveAll(filepath.Join(m.dir, "state", "index")))
		m.start(t)
		await(t, func() error {
			status, err := m.view(t.Context())
			if err == nil && (status.Leader == "" || status.node(m.name).State != "drained") {
				return fmt.Errorf("node %s sees %+v", m.name, status)
			}
			return err
		})
	}
	// The compaction that follows the load comes first, and both keep to the budget.
	require.Eventually(t, func() bool {
		copies, _ := filepath.Glob(filepath.Join(f.copies(), "*/*/*.json"))
		return len(copies) > 0
	}, loadPatience, time.Second/4, "no copy of the index is made")
	f.table.awaitNewRow(t)
	require.Equal(t, owner, f.owner(t, "shop", 0))
	took := f.kill(t, owner, way)
	f.ask(t, "join", f.members...)
	return took
}

func (f *failover) copies() string { return filepath.Join(f.warehouse, "weir/pipelines/shop/indexes") }

// kill also makes sure that the successor came by its index in the way that is meant, and starts the owner again.
func (f *failover) kill(t *testing.T, owner *member, way string) time.Duration {
	logged := map[*member]int{}
	for _, m := range f.members {
		logged[m] = len(m.process.output(t))
	}
	began := time.Now()
	if owner.kill(t); way == saidScanned {
		require.NoError(t, os.RemoveAll(f.copies()))
	}
	f.table.awaitNewRow(t)
	took := time.Since(began)

	successor := f.owner(t, "shop", 0)
	for _, phrase := range []string{saidRestored, saidScanned} {
		require.Equal(t, phrase == way, strings.Contains(successor.process.output(t)[logged[successor]:], phrase), phrase)
	}
	owner.start(t)
	return took
}
