package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// unlikeDebezium lists, by table, where Weir's messages differ from Debezium's. docs/outputs.md gives the reasons.
var unlikeDebezium = map[string][]string{"docs": {"body"}, "notes": {"t", "v"}, "tickets": {"(schema of state)", "state"}}

// TestStatefulOutputEqualsDebezium has both follow every type-* case, and compares their messages.
func TestStatefulOutputEqualsDebezium(t *testing.T) {
	if !*long || os.Getenv("WEIR_DEBEZIUM_JARS") == "" {
		t.Skip("it needs Debezium: make test-long SUITE=stateful")
	}
	d := startServer(t, "--loose-binlog-row-metadata=FULL").createDatabase(t, `CREATE TABLE the_end (id INT AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE moves (a INT, b VARCHAR(9), v INT, PRIMARY KEY (b, a)); INSERT INTO moves VALUES (1, 'é"\t\\', 1), (2, CHAR(27), 2);
		CREATE TABLE bag (v INT); INSERT INTO bag VALUES (1)`)
	files, err := filepath.Glob("testdata/cases/type-*.sql")
	require.NoError(t, err)
	streams := []string{"UPDATE moves SET a = 3 WHERE a = 1; UPDATE moves SET v = 5; DELETE FROM moves; UPDATE bag SET v = 2"}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		sql := strings.NewReplacer("-02-31", "-02-28", "-04-31", "-04-30").Replace(string(text)) // These stop Debezium.
		if before, after, _ := strings.Cut(sql, "-- @stream\n"); !strings.Contains(before, "-- @server") {
			d.run(t, before)
			streams = append(streams, after)
		}
	}
	o := newOutlet(t, kafkaFor(t).plain, d)
	n := newNode(t, d, o.with("format: debezium, debezium: {topic_prefix: server, bigint_unsigned: precise}"))
	n.catchUp(t)
	theirs, table := map[string][]*kgo.Record{}, ""
	for _, record := range capture(t, d, func() {
		for _, sql := range append(streams, "INSERT INTO the_end VALUES (1)") {
			d.run(t, sql)
		}
	}) {
		if name := envelopeName.FindSubmatch(record.Value); name != nil {
			table = string(name[1])
		} else if record.Value != nil {
			continue // It is about a transaction or a schema, or a heartbeat.
		}
		theirs[table] = append(theirs[table], record)
	}
	n.catchUp(t)

	require.Greater(t, len(theirs), len(files)/2)
	compared := 0
	for table, want := range theirs {
		var got []*kgo.Record
		o.consume(t, table, func(record *kgo.Record) { got = append(got, record) })
		assert.Equal(t, unlikeDebezium[table], differingMessages(t, table, want, got), table)
		compared += len(want)
	}
	t.Logf("%d messages of %d tables", compared, len(theirs))
}

var envelopeName = regexp.MustCompile(`"name":"server\.\w+\.([^"]+)\.Envelope"`)

// differingMessages names the columns whose values differ, and any other part that does.
func differingMessages(t *testing.T, table string, want, got []*kgo.Record) []string {
	t.Helper()
	byKey := func(records []*kgo.Record) map[string][]map[string]string {
		all := map[string][]map[string]string{}
		for _, record := range records {
			if key := string(record.Key); record.Key != nil || record.Value != nil { // Weir sends no tombstone without a key.
				all[key] = append(all[key], partsOfMessage(t, record.Value))
			}
		}
		return all
	}
	wanted, found, differing := byKey(want), byKey(got), map[string]bool{}
	note := func(part string, want, got any) {
		if !differing[part] {
			t.Logf("%s of %s is %.600v in Debezium, and %.600v in Weir", part, table, fmt.Sprint(want), fmt.Sprint(got))
		}
		differing[part] = true
	}
	if len(wanted) != len(found) {
		note("(keys)", len(wanted), len(found))
	}
	for key, messages := range wanted {
		if len(found[key]) != len(messages) {
			note("(keys)", fmt.Sprint(len(messages), key), fmt.Sprint(len(found[key]), slices.Collect(maps.Keys(found))))
			continue
		}
		for i, parts := range messages {
			both := maps.Clone(found[key][i])
			maps.Copy(both, parts)
			for part := range both {
				if parts[part] != found[key][i][part] {
					note(strings.TrimPrefix(strings.TrimPrefix(part, "before."), "after."), parts[part], found[key][i][part])
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(differing))
}

// partsOfMessage leaves out the columns' defaults, and what tells when and from where in the binlog a message was made.
func partsOfMessage(t *testing.T, value []byte) map[string]string {
	t.Helper()
	parts := map[string]string{}
	if value == nil {
		return parts
	}
	var message struct {
		Schema  map[string]any
		Payload struct {
			Op                    string
			Before, After, Source map[string]any
		}
	}
	decodeExactly(t, value, &message)
	for _, image := range message.Schema["fields"].([]any)[:2] {
		for i, field := range image.(map[string]any)["fields"].([]any) {
			delete(field.(map[string]any), "default")
			parts[fmt.Sprintf("(schema of %s)", field.(map[string]any)["field"])] = fmt.Sprint(i, field)
		}
		delete(image.(map[string]any), "fields")
	}
	parts["(schema)"], parts["(op)"] = fmt.Sprint(message.Schema), message.Payload.Op
	source := message.Payload.Source
	parts["(source)"] = fmt.Sprint(slices.Sorted(maps.Keys(source)), cellsOf(source, "connector", "name", "db", "table", "gtid", "file"), source["snapshot"] == nil || source["snapshot"] == "false")
	if message.Payload.Op != "r" {
		parts["(source)"] += cellsOf(source, "ts_us")
	}
	for side, image := range map[string]map[string]any{"before.": message.Payload.Before, "after.": message.Payload.After} {
		for column, cell := range image {
			parts[side+column] = canonicalCell(cell, parts["(schema of "+column+")"])
		}
	}
	return parts
}

// canonicalCell evens out what Debezium itself spells in one way in a snapshot and in another from the binlog, and the spelling of floats.
func canonicalCell(cell any, schema string) string {
	switch cell := cell.(type) {
	case json.Number:
		if strings.ContainsAny(cell.String(), ".eE") {
			value, _ := cell.Float64()
			if strings.Contains(schema, "type:float") {
				return fmt.Sprint(float32(value))
			}
			return strconv.FormatFloat(value, 'e', -1, 64)
		}
	case string:
		if strings.Contains(schema, "data.Json") {
			return canonicalJSON(cell)
		} else if strings.Contains(schema, "ZonedTimestamp") && strings.Contains(cell, ".") {
			return strings.TrimSuffix(strings.TrimRight(cell, "0Z"), ".") + "Z"
		}
	case map[string]any:
		members := map[string]string{}
		for name, member := range cell {
			members[name] = canonicalCell(member, "")
		}
		return fmt.Sprint(members)
	}
	return fmt.Sprint(cell)
}
