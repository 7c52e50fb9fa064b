package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// moreDerives are a join by key, a broadcast join and tumbling windows, beside the example's sessions.
const moreDerives = `
      - into: fleet.breaches
        from: fleet.telemetry
        time: {column: at}
        steps:
          - deduplicate: {by: [event_id], ttl: 24h}
          - lookup: {table: fleet.policies, as: policy, on: {profile: profile}, where: "speed > policy_max_speed"}
      - into: fleet.noticed
        from: fleet.telemetry
        steps:
          - filter: "speed % 16 == 5"
          - lookup: {table: fleet.notices, as: notice, where: "vehicle_id >= notice_low && vehicle_id <= notice_high", unmatched: keep}
      - into: fleet.minutes
        from: fleet.telemetry
        time: {column: at, delay: 30s, idle_after: 24h, late: drop}
        steps:
          - window:
              by: [zone]
              tumble: 1m
              aggregates: {n: count(), vehicles: count_distinct(vehicle_id), total: sum(speed), low: min(speed), high: max(speed)}
`

// The judge's tables have what the test sent, and are not followed. A reading that is sent twice is there twice.
const judgeTables = `
CREATE TABLE sent (event_id CHAR(10), vehicle_id INT, profile VARCHAR(20), zone VARCHAR(20), speed INT, engine_on BOOL, at DATETIME, era INT,
  fate ENUM('timely', 'late', 'ahead', 'closing'));
CREATE TABLE policies (era INT, id INT, profile VARCHAR(20), zone VARCHAR(20), kind VARCHAR(20), max_speed INT, min_seconds INT);
CREATE TABLE ingested (position VARCHAR(60) PRIMARY KEY, event_id CHAR(10), vehicle_id INT, speed INT, checkpoint INT);
CREATE TABLE notices (id INT PRIMARY KEY, low INT, high INT, checkpoint INT);
CREATE VIEW pairs AS
  SELECT e.*, p.id AS policy_id, p.kind, p.min_seconds, p.max_speed,
    (p.zone IS NULL OR p.zone = e.zone) AND IF(p.kind = 'speeding', e.speed > p.max_speed, e.engine_on AND e.speed = 0) AS breach
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY event_id ORDER BY era) AS copy FROM sent WHERE fate <> 'ahead') e
  JOIN policies p USING (era, profile) WHERE copy = 1;
`

const violationsInSQL = `
WITH marked AS (
  SELECT *, NOT COALESCE(LAG(breach) OVER w AND LAG(at) OVER w >= at - INTERVAL 2 MINUTE, FALSE) AS begins,
    COALESCE(NOT LEAD(breach) OVER w AND LEAD(at) OVER w <= at + INTERVAL 2 MINUTE, FALSE) AS ended
  FROM DB.pairs WHERE fate = 'timely' WINDOW w AS (PARTITION BY vehicle_id, policy_id ORDER BY at)
), numbered AS (
  SELECT *, SUM(begins) OVER (PARTITION BY vehicle_id, policy_id ORDER BY at) AS session FROM marked WHERE breach
)
SELECT vehicle_id, policy_id, MIN(kind), MIN(at), MAX(at), IF(MAX(ended), 'match', 'gap'), MAX(speed), COUNT(*)
FROM numbered GROUP BY vehicle_id, policy_id, session HAVING TIMESTAMPDIFF(SECOND, MIN(at), MAX(at)) >= MAX(min_seconds)`

const breachesInSQL = `SELECT event_id, policy_id, speed, max_speed FROM DB.pairs WHERE speed > max_speed`

const minutesInSQL = `
SELECT zone, minute, minute + INTERVAL 1 MINUTE, COUNT(*), COUNT(DISTINCT vehicle_id), SUM(speed), MIN(speed), MAX(speed)
FROM (SELECT *, at - INTERVAL SECOND(at) SECOND AS minute FROM DB.sent WHERE fate = 'timely') e GROUP BY zone, minute`

// Notices come while readings do, so only the lake can say which checkpoint took each.
const noticedInSQL = `
SELECT e.event_id, n.id FROM DB.ingested e
LEFT JOIN DB.notices n ON e.vehicle_id BETWEEN n.low AND n.high AND n.checkpoint < e.checkpoint WHERE e.speed % 16 = 5`

// judge computes in one batch, in MySQL, what the pipeline derives.
type judge struct{ database }

func (j judge) note(t *testing.T, fate string, readings []reading) {
	t.Helper()
	for some := range slices.Chunk(readings, 5000) {
		j.run(t, "INSERT INTO sent VALUES "+strings.ReplaceAll(sqlRows(some), ")", ",'"+fate+"')"))
	}
}

func (j judge) rows(t *testing.T, sql string) (lines []string) {
	t.Helper()
	for _, row := range j.server.query(t, strings.ReplaceAll(sql, "DB.", j.name+".")) {
		lines = append(lines, line(row))
	}
	return lines
}

func (j judge) copyFromLake(t *testing.T, into string, table lakeTable, columns ...string) {
	t.Helper()
	for some := range slices.Chunk(table.lines(columns...), 5000) {
		j.run(t, fmt.Sprintf("INSERT IGNORE INTO %s VALUES ('%s')", into, strings.ReplaceAll(strings.Join(some, "'),('"), " ", "','")))
	}
}

// noteCheckpoints keeps the first that it sees of each row, since a restore gives the rows that it makes again its own.
func (j judge) noteCheckpoints(t *testing.T, f *fleet, n *node) {
	t.Helper()
	j.copyFromLake(t, "ingested", n.read(t, f.database, "telemetry"), "_weir_position", "event_id", "vehicle_id", "speed", "_weir_checkpoint")
	j.copyFromLake(t, "notices", n.read(t, f.database, "notices"), "id", "low", "high", "_weir_checkpoint")
}

func (j judge) requireSame(t *testing.T, f *fleet, n *node) {
	t.Helper()
	telemetry := n.read(t, f.database, "telemetry")
	assertSameMultiset(t, "readings", j.rows(t, "SELECT event_id, vehicle_id, speed FROM DB.sent"), telemetry.lines("event_id", "vehicle_id", "speed"))
	j.noteCheckpoints(t, f, n)
	violations, _ := f.result()
	for _, c := range []struct {
		table, sql string
		columns    []string
	}{
		{"violations", violationsInSQL, violations},
		{"breaches", breachesInSQL, []string{"event_id", "policy_id", "speed", "policy_max_speed"}},
		{"noticed", noticedInSQL, []string{"event_id", "notice_id"}},
		{"minutes", minutesInSQL, []string{"zone", "window_start", "window_end", "n", "vehicles", "total", "low", "high"}},
	} {
		want := j.rows(t, c.sql)
		assertSameMultiset(t, c.table, want, n.read(t, f.database, c.table).lines(c.columns...))
		t.Logf("%s: %d rows", c.table, len(want))
	}
	require.False(t, t.Failed())
}
