package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const rides = `CREATE TABLE rides (id BIGINT PRIMARY KEY, vendor INT, began DATETIME, ended DATETIME, passengers INT, miles DECIMAL(10,2),
	deferred VARCHAR(1), from_zone INT, to_zone INT, payment VARCHAR(16), fare DECIMAL(10,2), extra DECIMAL(10,2), tax DECIMAL(10,2),
	tip DECIMAL(10,2), tolls DECIMAL(10,2), surcharge DECIMAL(10,2), total DECIMAL(10,2), tariff INT)`

// inThousands repeats a statement, in which ? is 0, 1000 and so on.
func inThousands(rows int, sql string) string {
	var script strings.Builder
	for done := 0; done < rows; done += 1000 {
		script.WriteString(strings.ReplaceAll(sql, "?", fmt.Sprint(done)) + ";\n")
	}
	return script.String()
}

// feature is something whose cost is measured.
type feature struct {
	name string
	settings
	// limit is the target in percent, and check requires that the feature has done its work.
	limit int
	check func(*testing.T, database, *node)
}

// measureOnRides prints what some features cost beside a pipeline without them, in a snapshot, inserts and updates.
func measureOnRides(t *testing.T, without settings, features ...feature) {
	rows := max(*benchRows/2000, 1) * 2000
	d := startServer(t, "--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G").createDatabase(t, rides)
	heats := func() [][]*node {
		all := make([][]*node, *benchRuns)
		for run := range all {
			for _, f := range append([]feature{{settings: without}}, features...) {
				f.commitInterval, f.chunkRows = "5s", 100_000
				all[run] = append(all[run], newNode(t, d, f.settings))
			}
		}
		return all
	}
	following := heats()
	for _, n := range slices.Concat(following...) {
		n.catchUp(t)
	}

	d.run(t, inThousands(rows, `INSERT INTO rides `+series(1000)+` id, a % 3, '2025-03-01' + INTERVAL id * 2 + a % 90 SECOND,
		'2025-03-01' + INTERVAL id * 2 + 200 + b % 2500 SECOND, NULLIF(a % 7, 0), a % 2500 / 100, IF(b % 80, 'N', 'Y'), a % 250, b % 250,
		ELT(1 + b % 4, 'card', 'cash', 'voucher', 'disputed'), 3 + a % 2500 / 25, b % 4 / 2, 0.5, b % 1200 / 100, IF(a % 17, 0, 6.5), 1,
		4.5 + a % 2500 / 25 + b % 4 / 2 + b % 1200 / 100 + IF(a % 17, 0, 6.5), b % 5
		FROM (SELECT ? + i id, CRC32(? + i) a, CRC32(SHA2(? + i, 224)) b FROM n) drawn`))
	compareCosts(t, d, fmt.Sprint("binlog inserts of ", rows), rows, features, following)
	compareCosts(t, d, fmt.Sprint("a snapshot of ", rows), rows, features, heats())
	d.run(t, inThousands(rows/2, "UPDATE rides SET tip = tip + 1, total = total + 1 WHERE id BETWEEN 2 * ? + 1 AND 2 * ? + 2000 AND id % 2"))
	compareCosts(t, d, fmt.Sprint("binlog updates of ", rows/2), rows/2, features, following)
}

// compareCosts has the nodes of each heat catch up: that without any feature, and one for each. Each goes first in turn.
func compareCosts(t *testing.T, d database, what string, rows int, features []feature, heats [][]*node) {
	t.Helper()
	rates := make([][]float64, len(features)+1)
	for run, heat := range heats {
		for i := range heat {
			side := (run + i) % len(heat)
			command := heat[side].command(t.Context(), "run", "--until-caught-up")
			said, err := command.CombinedOutput()
			require.NoError(t, err, "%s", said)
			rates[side] = append(rates[side], float64(rows)/(command.ProcessState.UserTime()+command.ProcessState.SystemTime()).Seconds())
		}
	}
	for _, n := range heats[0] {
		n.requireSameTotal(t, d, "rides", "total")
	}
	for i, f := range features {
		f.check(t, d, heats[0][i+1])
		// Neighbours in time are compared, since a machine's speed drifts.
		with, costs := rates[i+1], make([]float64, len(heats))
		for run := range costs {
			costs[run] = 100 * (1 - with[run]/rates[0][run])
		}
		t.Logf("BENCHMARK %s cost %.1f%% of throughput in %s rows (target: under %d%%), from %.1f%% to %.1f%% in %d pairs of runs. "+
			"The medians are %.0f rows a CPU-second with them and %.0f without, a ratio of %.3f", f.name, median(costs), what, f.limit,
			slices.Min(costs), slices.Max(costs), len(costs), median(with), median(rates[0]), median(with)/median(rates[0]))
	}
}
