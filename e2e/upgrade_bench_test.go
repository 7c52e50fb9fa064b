package e2e

import (
	"flag"
	"fmt"
	"slices"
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
// The dropped column is a constant, so that leaving it out saves the steps next to nothing.
const fiveSteps = `match: DB.rides, steps: [rename: {vendor: operator}, drop: [tax], cast: {from_zone: long}, default: {passengers: 1}, scale: {miles: 1.609}]`

func TestUpgradeBenchmarkFiveSteps(t *testing.T) {
	needLong(t)
	measureOnRides(t, withSteps(), feature{"five steps", withSteps(fiveSteps), 10, func(t *testing.T, d database, n *node) {
		scaled, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: d.name, Table: "rides", Total: "miles"})
		require.NoError(t, err)
		require.Equal(t, d.lines(t, "SELECT COUNT(*), SUM(miles * 1.609) FROM DB.rides")[0], line(scaled.Rows[0]))
	}})
}
