package e2e

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// notKept lists where Debezium's messages do not hold what MySQL does, as "column: id id…", by table.
var notKept = map[string][]string{
	// From the binlog it spells the times and bytes in JSON in its own way, and a large double as an integer.
	"docs": {"body: 102 103"},
	// A zero date in a NOT NULL column becomes 1970-01-01, and so rows whose keys hold one become one row.
	"loans":   {"due: 1 11 12 14 15 2", "stamp: 1 11 12 14 15 2 5"},
	"tallies": {"day: 1970-01-01 NULL", "n: 1970-01-01 NULL"},
	// From the binlog, the five bytes of latin1 that Windows-1252 lacks become U+FFFD.
	"notes": {"v: 1129 1141 1143 1144 1157", "t: 1129 1141 1143 1144 1157"},
	// From the binlog, a label's emoji becomes a question mark, and its backslash is doubled.
	"tickets": {"state: 13 15 16 5"},
}

// TestKafkaDebeziumGivesTheTablesOfTheMySQLSource has Debezium take a snapshot of every type-* case, and then follow its stream.
func TestKafkaDebeziumGivesTheTablesOfTheMySQLSource(t *testing.T) {
	if !*long || os.Getenv("WEIR_DEBEZIUM_JARS") == "" {
		t.Skip("it needs Debezium: make test-long SUITE=kafka")
	}
	s := startServer(t, "--loose-binlog-row-metadata=FULL")
	d := s.createDatabase(t, "CREATE TABLE the_end (id INT PRIMARY KEY)")
	files, err := filepath.Glob("testdata/cases/type-*.sql")
	require.NoError(t, err)
	var streams []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		// A day past the end of its month stops Debezium, in a snapshot and in the binlog.
		sql := strings.NewReplacer("-02-31", "-02-28", "-04-31", "-04-30").Replace(string(text))
		if before, after, _ := strings.Cut(sql, "-- @stream\n"); !strings.Contains(before, "-- @server") {
			d.run(t, before)
			streams = append(streams, after)
		}
	}
	records := capture(t, d, func() {
		for _, sql := range append(streams, "INSERT INTO the_end VALUES (1)") {
			d.run(t, sql)
		}
	})
	direct := newNode(t, d, settings{})
	direct.catchUp(t)
	requireEqual(t, d, direct)
	viaDebezium := readEnvelopes(t, "debezium", "", records)

	tables, err := listTables(direct.warehouse, d.name)
	require.NoError(t, err)
	require.Greater(t, len(tables), len(streams))
	for _, table := range tables {
		want, got := direct.read(t, d, table), viaDebezium.read(t, d, table)
		assert.Equal(t, typesOf(want), typesOf(got), table)
		assert.Equal(t, notKept[table], differingCells(t, want, got), table)
	}
	require.Empty(t, deadLetterReasons(t, viaDebezium))
}

// capture returns what Debezium writes up to the first row of the_end. It calls write once the snapshot is taken.
func capture(t *testing.T, d database, write func()) (records []*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	java := exec.CommandContext(ctx, "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(os.Getenv("WEIR_DEBEZIUM_JARS"), "*"), "envelopes_Capture.java",
		"name=capture", "topic.prefix=server", "connector.class=io.debezium.connector.mysql.MySqlConnector",
		"offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore", "schema.history.internal=io.debezium.relational.history.MemorySchemaHistory",
		"database.hostname=127.0.0.1", "database.port="+port(d.server.Addr), "database.user=root", "database.password=", "database.server.id=7420",
		"database.include.list="+d.name, "errors.max.retries=0", "heartbeat.interval.ms=1000", "provide.transaction.metadata=true",
		// By default BIGINT UNSIGNED wraps around, the years before 100 are moved, and a null is written as its column's default.
		"bigint.unsigned.handling.mode=precise", "enable.time.adjuster=false", "converter.replace.null.with.default=false")
	java.Stderr = t.Output()
	out, err := java.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, java.Start())
	defer func() {
		_ = java.Process.Kill() // It may have ended.
		_ = java.Wait()         // It was killed.
	}()

	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		parts := strings.Split(lines.Text(), "\t")
		require.Len(t, parts, 3)
		records = append(records, &kgo.Record{Key: bytesOrNil(parts[1]), Value: bytesOrNil(parts[2])})
		if strings.Contains(parts[2], `"snapshot":"last"`) {
			write()
		}
		if strings.HasSuffix(parts[0], ".the_end") {
			return records
		}
	}
	require.FailNow(t, "Debezium stopped", "%v", lines.Err())
	return nil
}

func bytesOrNil(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

// differingCells goes by the first column. It also lists the rows that only one table has.
func differingCells(t *testing.T, want, got lakeTable) (differences []string) {
	t.Helper()
	cells := func(table lakeTable, column string) map[string][]string {
		byKey := map[string][]string{}
		for _, row := range table.Rows {
			key, cell := line(row[:1]), row[slices.Index(table.Columns, column)]
			if cell != nil && (column == "body" || column == "attrs") {
				cell = new(canonicalJSON(*cell)) // Debezium spaces JSON in its own way.
			}
			byKey[key] = append(byKey[key], line([]*string{cell}))
			slices.Sort(byKey[key])
		}
		return byKey
	}
	for _, typed := range typesOf(want) {
		column, _, _ := strings.Cut(typed, " ")
		require.Contains(t, got.Columns, column)
		wanted, found := cells(want, column), cells(got, column)
		var keys []string
		for _, key := range slices.Compact(slices.Sorted(slices.Values(append(want.lines(want.Columns[0]), got.lines(want.Columns[0])...)))) {
			if !slices.Equal(wanted[key], found[key]) {
				keys = append(keys, key)
				t.Logf("%s of %s is %.200q through Debezium, and %.200q in MySQL", column, key, found[key], wanted[key])
			}
		}
		if keys != nil {
			differences = append(differences, column+": "+strings.Join(keys, " "))
		}
	}
	return differences
}
