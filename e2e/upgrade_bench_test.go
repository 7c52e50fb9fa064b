package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	benchRows = flag.Int("bench-rows", 1_000_000, "the rows with which the cost of steps is measured")
	benchRuns = flag.Int("bench-runs", 5, "how often a benchmark of upgrades or steps repeats")
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// The benchmarks are not parallel, so they have the machine to themselves.
func TestUpgradeBenchmarkPause(t *testing.T) {
	needLong(t)
	for _, tables := range []int{2, 100} {
		t.Run(fmt.Sprint(tables, " tables"), func(t *testing.T) { measurePause(t, tables) })
	}
}

// measurePause upgrades a bank under load. Its other tables are idle, but a savepoint tags each.
// Commits are frequent, since a pause that is shorter than their interval could hide in it.
func measurePause(t *testing.T, tables int) {
	const commitsBetween = 15
	b := openBank(t, sharedServer(t))
	var idle []string
	for i := range tables - 2 {
		idle = append(idle, fmt.Sprint("idle", i))
	}
	b.run(t, onEach(idle, "CREATE TABLE @ (id INT PRIMARY KEY); INSERT INTO @ VALUES (1);"))
	logic := func(run int) settings {
		return withSteps(fmt.Sprintf(`match: DB.accounts, steps: [compute: {logic: "%d"}]`, run))
	}
	n := newNode(t, b.database, logic(0))
	n.catchUp(t)
	p := n.start(t)
	stopTransfers := b.keepTransferring(t)
	awaitCommits := func() {
		from := p.awaitState(t, "running").Checkpoint
		time.Sleep(3 * time.Second) // Asking for the status would disturb what is measured.
		p.awaitStatus(t, func(s pipelineStatus) bool { return s.Checkpoint >= from+commitsBetween })
	}
	awaitCommits()
	for run := range *benchRuns {
		n.configure(t, b.database, logic(run+1))
		n.apply(t)
		awaitCommits()
	}
	stopTransfers()
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	b.audit(t, n)

	carrying := where(n.log(t), func(c loggedCheckpoint) bool { return c.Inputs[b.name+".accounts"].Rows > 0 })
	// The first epoch took the snapshot.
	carrying = carrying[slices.IndexFunc(carrying, func(c loggedCheckpoint) bool { return c.Owner.Epoch > 1 }):]
	gaps := make([]float64, len(carrying)-1)
	for i := range gaps {
		gaps[i] = carrying[i+1].Time.Sub(carrying[i].Time).Seconds()
	}
	var longest []float64
	for i := range gaps {
		if carrying[i].Version != carrying[i+1].Version {
			longest = append(longest, slices.Max(gaps[max(i-2, 0):min(i+3, len(gaps))]))
		}
	}
	require.Len(t, longest, *benchRuns)
	usual, worst := median(gaps), slices.Max(longest)
	t.Logf("BENCHMARK an upgrade of %d tables pauses ingestion for %.2f s, and at worst %.2f s of %d (target: under 2 s). "+
		"The longest gap between commits is %.2f s, and at worst %.2f s, which is %.2f times the usual %.2f s",
		tables, median(longest)-usual, worst-usual, len(longest), median(longest), worst, worst/usual, usual)
}

// rides is a table of taxi rides, of 18 columns.
const rides = `CREATE TABLE rides (id BIGINT PRIMARY KEY, vendor INT, began DATETIME, ended DATETIME, passengers INT, miles DECIMAL(10,2),
	deferred VARCHAR(1), from_zone INT, to_zone INT, payment VARCHAR(16), fare DECIMAL(10,2), extra DECIMAL(10,2), tax DECIMAL(10,2),
	tip DECIMAL(10,2), tolls DECIMAL(10,2), surcharge DECIMAL(10,2), total DECIMAL(10,2), tariff INT)`

// The dropped column is a constant, so that leaving it out saves the steps next to nothing.
const fiveSteps = `match: DB.rides, steps: [rename: {vendor: operator}, drop: [tax], cast: {from_zone: long}, default: {passengers: 1}, scale: {miles: 1.609}]`

// inThousands repeats a statement, in which ? is 0, 1000 and so on.
func inThousands(rows int, sql string) string {
	var script strings.Builder
	for done := 0; done < rows; done += 1000 {
		script.WriteString(strings.ReplaceAll(sql, "?", fmt.Sprint(done)) + ";\n")
	}
	return script.String()
}

func TestUpgradeBenchmarkFiveSteps(t *testing.T) {
	needLong(t)
	rows := max(*benchRows/2000, 1) * 2000
	d := startServer(t, "--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G").createDatabase(t, rides)
	pairs := func() (all [][2]*node) {
		for range *benchRuns {
			without, with := withSteps(), withSteps(fiveSteps)
			without.commitInterval, without.chunkRows, with.commitInterval, with.chunkRows = "5s", 100_000, "5s", 100_000
			all = append(all, [2]*node{newNode(t, d, without), newNode(t, d, with)})
		}
		return all
	}
	following := pairs()
	for _, pair := range following {
		pair[0].catchUp(t)
		pair[1].catchUp(t)
	}

	d.run(t, inThousands(rows, `INSERT INTO rides `+series(1000)+` id, a % 3, '2025-03-01' + INTERVAL id * 2 + a % 90 SECOND,
		'2025-03-01' + INTERVAL id * 2 + 200 + b % 2500 SECOND, NULLIF(a % 7, 0), a % 2500 / 100, IF(b % 80, 'N', 'Y'), a % 250, b % 250,
		ELT(1 + b % 4, 'card', 'cash', 'voucher', 'disputed'), 3 + a % 2500 / 25, b % 4 / 2, 0.5, b % 1200 / 100, IF(a % 17, 0, 6.5), 1,
		4.5 + a % 2500 / 25 + b % 4 / 2 + b % 1200 / 100 + IF(a % 17, 0, 6.5), b % 5
		FROM (SELECT ? + i id, CRC32(? + i) a, CRC32(SHA2(? + i, 224)) b FROM n) drawn`))
	compareSteps(t, d, "binlog inserts", rows, following)
	compareSteps(t, d, "a snapshot", rows, pairs())
	d.run(t, inThousands(rows/2, "UPDATE rides SET tip = tip + 1, total = total + 1 WHERE id BETWEEN 2 * ? + 1 AND 2 * ? + 2000 AND id % 2"))
	compareSteps(t, d, "binlog updates", rows/2, following)
}

// compareSteps has each pair of nodes, without steps and with, catch up. Each goes first in turn.
func compareSteps(t *testing.T, d database, what string, rows int, pairs [][2]*node) {
	t.Helper()
	var rates [2][]float64
	for run, pair := range pairs {
		for _, side := range []int{run % 2, 1 - run%2} {
			command := pair[side].command(t.Context(), "run", "--until-caught-up")
			said, err := command.CombinedOutput()
			require.NoError(t, err, "%s", said)
			rates[side] = append(rates[side], float64(rows)/(command.ProcessState.UserTime()+command.ProcessState.SystemTime()).Seconds())
		}
	}
	pairs[0][0].requireSameTotal(t, d, "rides", "total")
	pairs[0][1].requireSameTotal(t, d, "rides", "total")
	scaled, err := suite.reader.ask(readerRequest{Warehouse: pairs[0][1].warehouse, Namespace: d.name, Table: "rides", Total: "miles"})
	require.NoError(t, err)
	require.Equal(t, d.lines(t, "SELECT COUNT(*), SUM(miles * 1.609) FROM DB.rides")[0], line(scaled.Rows[0]))

	// Neighbours in time are compared, since a machine's speed drifts.
	costs := make([]float64, len(pairs))
	for run := range costs {
		costs[run] = 100 * (1 - rates[1][run]/rates[0][run])
	}
	t.Logf("BENCHMARK five steps cost %.1f%% of throughput in %s of %d rows (target: under 10%%), from %.1f%% to %.1f%% in %d pairs of runs. "+
		"The medians are %.0f rows a CPU-second with them and %.0f without, a ratio of %.3f", median(costs), what, rows,
		slices.Min(costs), slices.Max(costs), len(costs), median(rates[1]), median(rates[0]), median(rates[1])/median(rates[0]))
}
