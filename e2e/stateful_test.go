package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func speeding(id, vehicle int, at string) string {
	return fmt.Sprintf(`{"event_id": "e%d", "vehicle_id": %d, "profile": "van", "zone": "city", "speed": %d, "engine_on": true, "at": "%sZ"}`, id, vehicle, 70+id, at)
}

func (f *fleet) awaitViolations(t *testing.T, p *process, want ...string) {
	t.Helper()
	p.await(t, func() error {
		table, err := readTable(p.node.warehouse, f.name, "violations")
		if got := table.lines("vehicle_id", "readings", "top_speed"); err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("the violations are %q", got)
		}
		return err
	})
}

func TestStatefulTimePassesASilentPartitionAndIgnoresAWrongClock(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2)
	n := f.newNode(t, f.config(t, "idle_after: 1m, late: dead_letter", "idle_after: 1s, late: update", "    sources:", "    commit_interval: 200ms\n    sources:"))
	f.topic.produce(t, 0, speeding(1, 1, "2025-03-01T08:00:00"), speeding(2, 9, "2999-01-01T00:00:00"), speeding(3, 1, "2025-03-01T08:00:20"),
		speeding(4, 2, "2025-03-01T08:05:00"), speeding(5, 2, "2025-03-01T08:05:20"))
	p := n.start(t)
	f.awaitViolations(t, p, "1 2 73")
	require.Contains(t, n.succeed(t, "status"), "the watermark is at 2025-03-01T08:04:50Z")
	require.Len(t, n.letters(t), 1)

	f.topic.produce(t, 1, speeding(6, 1, "2025-03-01T08:00:10"))
	f.awaitViolations(t, p, "1 3 76")
	f.topic.produce(t, 1, speeding(7, 2, "2025-03-01T08:05:30"), speeding(8, 3, "2025-03-01T08:30:00"))
	f.awaitViolations(t, p, "1 3 76", "2 3 77")
}

func TestStatefulUpgradeKeepsOpenSessions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	n := f.newNode(t, f.config(t))
	f.topic.produce(t, 0, speeding(1, 1, "2025-03-01T08:00:00"), speeding(2, 1, "2025-03-01T08:00:20"), speeding(3, 2, "2025-03-01T08:01:00"))
	n.catchUp(t)

	n.writeConfig(t, f.config(t, ">= min_seconds", ">= 2 * min_seconds"))
	n.succeed(t, "pipeline", "apply", "--trial", "0")
	f.topic.produce(t, 0, speeding(2, 1, "2025-03-01T08:00:20"), speeding(4, 2, "2025-03-01T08:01:15"), speeding(5, 3, "2025-03-01T08:30:00"))
	n.loseDisk(t)
	n.catchUp(t)
	violations := func() []string { return n.read(t, f.database, "violations").lines("vehicle_id", "readings") }
	require.Equal(t, []string{"1 2"}, violations(), "the open session and the keys that were seen are kept")

	n.succeed(t, "pipeline", "rollback")
	require.Equal(t, []string{"1 2", "2 2"}, violations())
}

func TestStatefulStepsTakeTheChangesOfOneDatabase(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.run(t, "CREATE TABLE trips (id INT PRIMARY KEY, profile VARCHAR(20), speed INT)")
	config := func(where string) string {
		return f.own(`lake: {warehouse: ./lake}
pipelines:
  - name: fleet
    source: {mysql: "${MYSQL_URL}", tables: ["fleet.*"]}
    derive:
      - into: fleet.fast
        from: fleet.trips
        steps:
          - lookup: {table: fleet.policies, as: p, on: {profile: profile}, where: "` + where + `"}
`)
	}
	n := f.newNode(t, config("speed > p_limit"))
	checked := n.try(t, "check")
	require.NotZero(t, checked.code)
	require.Regexp(t, `weir.yaml:10: .*p_limit`, strings.Join(strings.Fields(checked.stdout), " "))

	n.writeConfig(t, config("speed > p_max_speed"))
	n.catchUp(t)
	f.run(t, "INSERT INTO trips VALUES (1, 'truck', 90), (2, 'van', 50); UPDATE trips SET speed = 61 WHERE id = 2")
	n.catchUp(t)
	require.Equal(t, []string{"1 1", "1 2", "2 4"}, n.read(t, f.database, "fast").lines("id", "p_id"))
	require.NotContains(t, n.succeed(t, "table", "verify"), "fast")
	require.Contains(t, n.fail(t, "table", "resync", f.own("fleet.fast")), "is derived")
}
