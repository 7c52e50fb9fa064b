package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withSteps gives each rule, such as "match: DB.t, steps: [drop: [a]]", a line of its own.
func withSteps(rules ...string) settings {
	s := settings{chunkRows: 500}
	if len(rules) > 0 {
		s.pipelineKeys = []string{"tables:"}
	}
	for _, rule := range rules {
		s.pipelineKeys = append(s.pipelineKeys, "  - {"+strings.Join(strings.Fields(rule), " ")+"}")
	}
	return s
}

// oracle says in SQL what steps have to make, so it shares no code with them. DB stands for the database.
type oracle struct {
	table string
	// columns are the table's own, as "id int, name string".
	columns, query string
}

func (o oracle) difference(t *testing.T, d database, n *node) error {
	t.Helper()
	copied, err := readTable(n.warehouse, d.name, o.table)
	if err != nil {
		return err
	}
	var columns []string
	for _, name := range copied.own() {
		columns = append(columns, name+" "+copied.Types[slices.Index(copied.Columns, name)])
	}
	if got := strings.Join(columns, ", "); got != o.columns {
		return fmt.Errorf("%s has the columns %q, not %q", o.table, got, o.columns)
	}
	if err := linesDifference(d.lines(t, o.query), copied.lines(copied.own()...)); err != nil {
		return fmt.Errorf("%s: %w", o.table, err)
	}
	return nil
}

func requireMade(t *testing.T, d database, n *node, oracles ...oracle) {
	t.Helper()
	for _, o := range oracles {
		require.NoError(t, o.difference(t, d, n))
	}
}

func (p *process) awaitMade(t *testing.T, d database, oracles ...oracle) {
	t.Helper()
	for _, o := range oracles {
		p.await(t, func() error { return o.difference(t, d, p.node) })
	}
}

// lines is like that of a lakeTable, but unsorted.
func (d database) lines(t *testing.T, query string) (lines []string) {
	t.Helper()
	for _, row := range d.server.query(t, strings.ReplaceAll(query, "DB.", d.name+".")) {
		lines = append(lines, line(row))
	}
	return lines
}

func linesDifference(want, got []string) error {
	surplus := map[string]int{}
	for _, row := range want {
		surplus["("+row+")"]--
	}
	for _, row := range got {
		surplus["("+row+")"]++
	}
	return describeSurplus(surplus)
}

// distinct returns the values that a column has, sorted.
func (l lakeTable) distinct(column string) []string { return slices.Compact(l.lines(column)) }

// deadLetters returns each as "table stage column value", with the value that its record has in a field.
func (n *node) deadLetters(t *testing.T, field string) (letters []string) {
	t.Helper()
	copied, err := readTable(n.warehouse, "weir", "dead_letters_check")
	require.NoError(t, err)
	require.Len(t, copied.distinct("id"), len(copied.Rows), "two dead letters have one id")
	for _, letter := range copied.lines("table_name", "stage", "column_name", "record") {
		where, text, _ := strings.Cut(letter, " {")
		var record map[string]any
		require.NoError(t, json.Unmarshal([]byte("{"+text), &record))
		_, where, _ = strings.Cut(where, ".")
		letters = append(letters, fmt.Sprint(where, " ", record[field]))
	}
	return letters
}
