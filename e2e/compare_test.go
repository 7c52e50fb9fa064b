package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// column says how to compare one MySQL column with its copy.
type column struct {
	name, lakeType string
	// selected is the expression that gives a cell in the spelling of reader.py.
	selected string
	// canonical gives equal values equal text. It is applied to both sides.
	canonical func(string) string
}

const null = "NULL"

func requireEqual(t *testing.T, d database, n *node) {
	t.Helper()
	require.NoError(t, difference(t, d, n.warehouse))
}

func requireDroppedAreEmpty(t *testing.T, d database, n *node) {
	t.Helper()
	copies, err := listTables(n.warehouse, d.name)
	require.NoError(t, err)
	for _, row := range d.server.query(t, "SHOW TABLES FROM "+d.name) {
		copies = slices.DeleteFunc(copies, func(name string) bool { return name == *row[0] })
	}
	for _, name := range copies {
		copied, err := readTable(n.warehouse, d.name, name)
		require.NoError(t, err)
		require.Zero(t, len(copied.Rows), "%s is gone, but its copy has rows", name) //nolint:testifylint // Empty would print every row.
	}
}

// difference returns nil if every table has a copy with the same columns, the documented types, and the same rows.
func difference(t *testing.T, d database, warehouse string) error {
	t.Helper()
	tables := d.server.query(t, "SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = '"+d.name+"'")
	require.NotEmpty(t, tables)
	for _, table := range tables {
		if err := tableDifference(t, d, *table[0], warehouse); err != nil {
			return fmt.Errorf("%s: %w", *table[0], err)
		}
	}
	return nil
}

func tableDifference(t *testing.T, d database, table, warehouse string) error {
	t.Helper()
	copied, err := readTable(warehouse, d.name, table)
	if err != nil {
		return err
	}
	var places []int
	var got, want, selected []string
	for i, name := range copied.Columns {
		if !strings.HasPrefix(name, "_weir_") {
			places, got = append(places, i), append(got, name+" "+copied.Types[i])
		}
	}
	columns := describeColumns(t, d, table)
	for _, c := range columns {
		want, selected = append(want, c.name+" "+c.lakeType), append(selected, "CONVERT("+c.selected+" USING utf8mb4)")
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the columns are %q, not %q", got, want)
	}

	surplus := map[string]int{}
	for _, row := range d.server.query(t, fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(selected, ", "), d.name, quote(table))) {
		surplus[rowText(columns, func(i int) *string { return row[i] })]--
	}
	for _, row := range copied.Rows {
		surplus[rowText(columns, func(i int) *string { return row[places[i]] })]++
	}
	return describeSurplus(surplus)
}

func describeSurplus(surplus map[string]int) error {
	var missing, extra []string
	for row, count := range surplus {
		missing, extra = append(missing, slices.Repeat([]string{row}, max(-count, 0))...), append(extra, slices.Repeat([]string{row}, max(count, 0))...)
	}
	if len(missing)+len(extra) == 0 {
		return nil
	}
	some := func(rows []string) string {
		slices.Sort(rows)
		return fmt.Sprintf("%d rows %.400s", len(rows), rows[:min(len(rows), 3)])
	}
	return fmt.Errorf("\nonly in MySQL: %s\nonly in the lake: %s", some(missing), some(extra))
}

func rowText(columns []column, cell func(int) *string) string {
	cells := make([]string, len(columns))
	for i, c := range columns {
		if cells[i] = null; cell(i) != nil {
			cells[i] = c.canonical(*cell(i))
		}
	}
	return "(" + strings.Join(cells, ", ") + ")"
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func describeColumns(t *testing.T, d database, table string) (columns []column) {
	t.Helper()
	for _, row := range d.server.query(t, fmt.Sprintf(`SELECT column_name, data_type, column_type LIKE '%% unsigned%%',
			COALESCE(numeric_precision, 0), COALESCE(numeric_scale, 0) FROM information_schema.columns
			WHERE table_schema = '%s' AND table_name = _utf8mb4 X'%x' ORDER BY ordinal_position`, d.name, table)) {
		precision, err := strconv.Atoi(*row[3])
		require.NoError(t, err)
		c := describeType(*row[1], *row[2] == "1", precision, *row[4])
		c.name, c.selected = *row[0], strings.ReplaceAll(c.selected, "?", quote(*row[0]))
		columns = append(columns, c)
	}
	return columns
}

// describeType restates the documented type mapping, independently of the code under test.
func describeType(kind string, unsigned bool, precision int, scale string) column {
	is := func(kinds ...string) bool { return slices.Contains(kinds, kind) }
	exact := func(lakeType string) column { return column{"", lakeType, "? + 0", canonicalExact} }
	switch {
	case is("bigint") && unsigned, is("bit") && precision == 64:
		return exact("decimal(20,0)")
	case is("bit") && precision == 1:
		return exact("boolean")
	case is("bigint", "bit"), is("int") && unsigned:
		return exact("long")
	case is("tinyint", "smallint", "mediumint", "int", "year"):
		return exact("int")
	case is("decimal") && precision > 38:
		return exact("string")
	case is("decimal"):
		return exact(fmt.Sprintf("decimal(%d,%s)", precision, scale))
	case is("float", "double"):
		return column{"", kind, "? * 1e0", canonicalFloat}
	case is("date"):
		return column{"", "date", "?", canonicalTime(time.DateOnly)}
	case is("datetime"):
		return column{"", "timestamp", "?", canonicalTime(time.DateTime)}
	case is("timestamp"):
		return column{"", "timestamptz", "?", canonicalTime(time.DateTime)}
	case is("time"):
		return column{"", "long", "IF(? < 0, -1, 1) * ((HOUR(?) * 3600 + MINUTE(?) * 60 + SECOND(?)) * 1000000 + MICROSECOND(?))", canonicalExact}
	case is("json"):
		return column{"", "string", "?", canonicalJSON}
	case is("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"):
		return column{"", "binary", "HEX(?)", strconv.Quote}
	case is("enum", "set"):
		// CONVERT TO CHARACTER SET leaves labels in the old one's bytes. Only a real conversion
		// shows those as "?", and only where more text follows.
		const converted = "REPLACE(CONVERT(CONVERT(CONCAT(?, '<end>') USING utf32) USING utf8mb4), '<end>', '')"
		return column{"", "string", "IF(CHARSET(?) = 'utf8mb4', " + converted + ", CONVERT(? USING utf8mb4))", strconv.Quote}
	case is("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "uuid", "inet4", "inet6"):
		return column{"", "string", "?", strconv.Quote}
	}
	// A spatial value is stored as an SRID of four bytes, then WKB.
	return column{"", "binary", "HEX(SUBSTRING(CAST(? AS BINARY), 5))", strconv.Quote}
}

func canonicalExact(text string) string {
	if number, ok := new(big.Rat).SetString(text); ok {
		digits, _ := number.FloatPrec()
		return number.FloatString(digits)
	}
	return strconv.Quote(text)
}

func canonicalFloat(text string) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return fmt.Sprint(number)
	}
	return strconv.Quote(text)
}

// canonicalTime makes null of a date that no calendar has.
func canonicalTime(layout string) func(string) string {
	return func(text string) string {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment.Format(time.RFC3339Nano)
		}
		return null
	}
}

// canonicalJSON ignores spacing and the order of keys, but keeps 3.0 apart from 3.
func canonicalJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil || !json.Valid([]byte(text)) {
		return strconv.Quote(text)
	}
	return "json " + canonicalValue(document)
}

func canonicalValue(value any) string {
	var parts []string
	switch value := value.(type) {
	case json.Number:
		if strings.ContainsAny(value.String(), ".eE") {
			return canonicalExact(value.String()) + "f"
		}
		return value.String()
	case []any:
		for _, element := range value {
			parts = append(parts, canonicalValue(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for key, member := range value {
			parts = append(parts, strconv.Quote(key)+":"+canonicalValue(member))
		}
		slices.SortFunc(parts, cmp.Compare)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return fmt.Sprintf("%#v", value)
}

// Every other test leans on difference, so this one shows that it sees the smallest ones.
func TestComparisonSeesSmallDifferences(t *testing.T) {
	t.Parallel()
	const refill = `DELETE FROM t; INSERT INTO t VALUES (0.000000000000000000000000000001, 0.1, '-00:00:00.5', '2024-01-01', '[3.0]', '', 'a');`
	d := sharedServer(t).createDatabase(t, "CREATE TABLE t (d DECIMAL(65,30), f FLOAT, t TIME(6), m DATETIME(6), j JSON, s TEXT, b BLOB);"+refill)
	n := newNode(t, d, settings{})
	n.catchUp(t)
	requireEqual(t, d, n)

	for _, change := range []string{
		"UPDATE t SET d = 0", "UPDATE t SET f = 0.10000001", "UPDATE t SET t = '00:00:00.5'", "UPDATE t SET m = '2024-01-01 00:00:00.000001'",
		"UPDATE t SET j = NULL; UPDATE t SET j = '[3]'", "UPDATE t SET s = NULL", "UPDATE t SET b = 'A'", "INSERT INTO t SELECT * FROM t", "ALTER TABLE t MODIFY s BLOB",
	} {
		d.run(t, refill+change)
		require.Error(t, difference(t, d, n.warehouse), change)
	}
}
