package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// readEnvelopes returns a node that has read some records from a topic. stream has the keys of its rule.
func readEnvelopes(t *testing.T, envelope, stream string, records []*kgo.Record) *node {
	t.Helper()
	k := kafkaFor(t).createTopic(t, 1)
	require.NoError(t, k.client.ProduceSync(t.Context(), records...).FirstErr())
	n := &node{dir: t.TempDir(), address: freeAddress(t)}
	n.warehouse = filepath.Join(n.dir, "lake")
	config := fmt.Sprintf(`listen: %s
lake: {warehouse: ./lake}
pipelines:
  - name: changes
    source:
      kafka: {brokers: [%q], topics: [%s]}
      envelope: %s
      streams: [{match: "*", %s}]
`, n.address, k.address, k.name, envelope, stream)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(config), 0o600))
	n.catchUp(t)
	return n
}

func deadLetterReasons(t *testing.T, n *node) []string {
	t.Helper()
	tables, err := listTables(n.warehouse, "weir")
	require.NoError(t, err)
	var reasons []string
	for _, name := range tables {
		if strings.Contains(name, "dead_letters") {
			reasons = append(reasons, n.read(t, database{name: "weir"}, name).lines("reason")...)
		}
	}
	return reasons
}

// typesOf returns "name type" for the source's columns and their SRIDs.
func typesOf(table lakeTable) (typed []string) {
	for i, name := range table.Columns {
		if !strings.HasPrefix(name, "_weir_") || strings.HasPrefix(name, "_weir_srid_") {
			typed = append(typed, name+" "+table.Types[i])
		}
	}
	return typed
}

func TestKafkaEnvelopeKeepsATableOfItsOwnName(t *testing.T) {
	t.Parallel()
	const head = `{"database":"shop","table":"sites","pkNames":["id"],"mysqlType":{"id":"bigint unsigned","opened":"date","spot":"point"},`
	var records []*kgo.Record
	for _, value := range []string{
		`"type":"INSERT","data":[{"id":"9","opened":null,"spot":null}]}`,
		`"type":"TRUNCATE","isDdl":true}`,
		`"type":"INSERT","data":[{"id":"1","opened":"0000-00-00","spot":"\u0001\u0000\u0000\u0000ÿ"},{"id":"2","opened":"2026-01-02","spot":null},{"id":"3","opened":null,"spot":null}]}`,
		`"type":"UPDATE","data":[{"id":"18446744073709551615","opened":"2026-01-02","spot":null}],"old":[{"id":"2"}]}`,
		`"type":"DELETE","data":[{"id":"3","opened":null,"spot":null}]}`,
		`"type":"INSERT","data":[{"id":"4","opened":"soon","spot":null}]}`,
	} {
		records = append(records, &kgo.Record{Value: []byte(head + value)})
	}
	n := readEnvelopes(t, "canal", "", records)
	sites := n.read(t, database{name: "shop"}, "sites")
	require.Equal(t, []string{"id decimal(20,0)", "opened date", "spot binary", "_weir_srid_spot long"}, typesOf(sites))
	require.Equal(t, []string{"1 NULL FF 1", "18446744073709551615 2026-01-02 NULL NULL"}, sites.lines("id", "opened", "spot", "_weir_srid_spot"))
	require.Len(t, deadLetterReasons(t, n), 1)
}

// samples returns the messages in some files under $WEIR_ENVELOPE_SAMPLES, which holds test data of Apache Flink and Apache Paimon.
func samples(t *testing.T, patterns ...string) (records []*kgo.Record) {
	t.Helper()
	folder := os.Getenv("WEIR_ENVELOPE_SAMPLES")
	if folder == "" {
		t.Skip("$WEIR_ENVELOPE_SAMPLES names no folder of samples")
	}
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(folder, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files, pattern)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			for line := range strings.Lines(string(text)) {
				if strings.HasPrefix(line, "{") {
					records = append(records, &kgo.Record{Value: []byte(line)})
				}
			}
		}
	}
	return records
}

// products returns rows of id, name, description and weight, with the weight to three decimals.
func products(t *testing.T, rows []string) (rounded []string) {
	t.Helper()
	for _, row := range rows {
		last := strings.LastIndexByte(row, ' ')
		weight, err := strconv.ParseFloat(row[last+1:], 64)
		require.NoError(t, err)
		rounded = append(rounded, fmt.Sprintf("%s %.3f", row[:last], weight))
	}
	return slices.Sorted(slices.Values(rounded))
}

func TestKafkaEnvelopeSamplesOfFlink(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, table, stream string
		// stays is a row whose delete, in a sample without keys, does not say which row it is of.
		stays string
	}{
		{file: "canal-data", table: "inventory.products2"},
		{file: "canal-data-filter-table", table: "mydb.product"},
		{file: "maxwell-data", table: "test.product"},
		{file: "debezium-data-schema-include", table: "inventory.products"},
		{file: "debezium-data-schema-exclude", table: "inventory.products", stream: "key: [id]"},
		{file: "debezium-postgres-data-schema-include", table: "inventory.products", stream: "key: [id]"},
		{file: "debezium-postgres-data-replica-identity", table: "inventory.products", stream: "key: [id]", stays: "111 scooter Big 2-wheel scooter  5.17"},
	} {
		t.Run(c.file, func(t *testing.T) {
			envelope, _, _ := strings.Cut(c.file, "-")
			n := readEnvelopes(t, envelope, c.stream, samples(t, "flink/"+c.file+".txt"))
			text, err := os.ReadFile(filepath.Join(os.Getenv("WEIR_ENVELOPE_SAMPLES"), "flink", envelope+".expected.csv"))
			require.NoError(t, err)
			expected, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
			require.NoError(t, err)
			var want []string
			for _, row := range expected[1:] {
				want = append(want, strings.Join(row, " "))
			}
			if reasons := deadLetterReasons(t, n); c.stays == "" {
				require.Empty(t, reasons)
			} else {
				want = append(want, c.stays)
				require.Len(t, reasons, 1)
				require.Contains(t, reasons[0], "REPLICA IDENTITY")
			}
			namespace, name, _ := strings.Cut(c.table, ".")
			table := n.read(t, database{name: namespace}, name)
			require.Equal(t, expected[0], table.own())
			require.Equal(t, products(t, want), products(t, table.lines(expected[0]...)))
		})
	}
}

func TestKafkaEnvelopeSamplesOfPaimon(t *testing.T) {
	t.Parallel()
	const evolved = "pt int, _id int, v1 string, v2 long, v3 decimal(8,3), v4 binary, v5 double"
	for _, c := range []struct {
		name, stream string
		files        []string
		// rows has, for "table: some columns with their types", the rows.
		rows    map[string][]string
		letters int
	}{
		{name: "canal evolves", files: []string{"canal/schemaevolution/*"}, rows: map[string][]string{
			"paimon_sync_table.schema_evolution_1: " + evolved: {"1 1 one NULL NULL NULL NULL", "1 9 nine 90000000000 99999.999 6E696E652E62696E2E6C6F6E67 9.00000000009",
				"2 3 three 30000000000 NULL NULL NULL", "2 7 seven 70000000000 NULL NULL NULL"},
			"paimon_sync_table.schema_evolution_2: " + evolved: {"1 2 second NULL NULL NULL NULL", "1 6 six 60 NULL NULL NULL",
				"2 4 four NULL NULL 666F75722E62696E2E6C6F6E67 4.00000000004", "2 8 very long string 80000000000 NULL NULL NULL"},
		}},
		{name: "maxwell evolves", files: []string{"maxwell/schemaevolution/*-[123].txt"}, rows: map[string][]string{
			"test.product: id long, age long, address string": {"102 NULL NULL", "103 18 NULL", "104 24 NULL", "105 NULL Beijing", "107 NULL NULL"},
		}},
		{name: "maxwell has a null first", files: []string{"maxwell/schemaevolution/*-4.txt"}, rows: map[string][]string{
			"test.product: id long, weight decimal(38,9)": {"103 NULL", "104 0.750000000"},
		}},
		{name: "debezium evolves", stream: "key: [id]", files: []string{"debezium/schemaevolution/*"}, rows: map[string][]string{
			"test.product: id long, age long, address string": {"102 NULL NULL", "103 18 NULL", "104 24 NULL", "105 NULL Beijing", "107 NULL NULL"},
		}},
		{name: "debezium evolves by schemas", stream: "key: [id]", files: []string{"debezium/schema/schemaevolution/*-[1234].txt", "debezium/schema/schemaevolution/*-delete.txt"}, rows: map[string][]string{
			"test.product: id int, age long": {"103 18", "104 24", "105 24"},
		}},
		{name: "debezium turns a number into text", stream: "key: [id]", files: []string{"debezium/schema/schemaevolution/*-[35].txt"}, letters: 1, rows: map[string][]string{
			"test.product: id int, age long": {"104 24"},
		}},
		{name: "canal has all types", files: []string{"canal/alltype/*"}, rows: allTypes("float", "2023-03-23 15:00:10.123456", "2 NULL")},
		{name: "debezium has all types", stream: "key: [_id]", files: []string{"debezium/schema/alltype/*"}, rows: allTypes("double", "2023-03-23 22:00:10.123456")},
	} {
		t.Run(c.name, func(t *testing.T) {
			envelope, _, _ := strings.Cut(c.name, " ")
			for i := range c.files {
				c.files[i] = "paimon/" + c.files[i]
			}
			n := readEnvelopes(t, envelope, c.stream, samples(t, c.files...))
			require.Len(t, deadLetterReasons(t, n), c.letters)
			for head, rows := range c.rows {
				name, typed, _ := strings.Cut(head, ": ")
				namespace, name, _ := strings.Cut(name, ".")
				table := n.read(t, database{name: namespace}, name)
				var columns []string
				for column := range strings.SplitSeq(typed, ", ") {
					require.Contains(t, typesOf(table), column)
					columns = append(columns, strings.Fields(column)[0])
				}
				require.Equal(t, rows, table.lines(columns...), head)
			}
		})
	}
}

// allTypes takes what the two samples of the same table differ in.
func allTypes(float, timestamp string, moreRows ...string) map[string][]string {
	rows := map[string][]string{}
	for column, value := range map[string]string{
		"_tinyint1 int": "1", "_mediumint_unsigned int": "200000", "_int_unsigned long": "2000000", "_bigint_unsigned decimal(20,0)": "20000000000",
		"_float " + float: "1.5", "_real double": "1.000001", "_numeric decimal(8,3)": "12345.110", "_fixed string": "123456789876543212345678987654321.110",
		"_date date": "2023-03-23", "_datetime6 timestamp": "2023-03-23 14:30:05.123456", "_datetime_p2 timestamp": "2023-03-24 14:30:05.120000",
		"_timestamp timestamptz": timestamp, "_time long": "36803000000", "_year int": "2023",
		"_char string": "Paimon", "_bin binary": "62797465730000000000", "_json string": `{"a": "b"}`, "_enum string": "value1", "_set string": "a,b",
		"_point binary": "0101000000000000000000F03F000000000000F03F", "_weir_srid__point long": "0",
	} {
		rows["paimon_sync_table.all_types_table: _id int, "+column] = append([]string{"1 " + value}, moreRows...)
	}
	return rows
}
