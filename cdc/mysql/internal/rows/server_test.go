package rows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

func TestEventsOfARealServer(t *testing.T) {
	s := startServer(t)
	for name, test := range map[string]func(*testing.T){
		"blurred keys":      s.testBlurredKeys,
		"bounds":            s.testBounds,
		"constants":         s.testConstants,
		"keys":              s.testKeys,
		"literals":          s.testLiterals,
		"unsure literals":   s.testUnsureLiterals,
		"changes":           s.testChanges,
		"generated columns": s.testGeneratedColumns,
		"huge row":          s.testHugeRow,
		"incomplete images": s.testIncompleteImages,
		"lossy labels":      s.testLossyLabels,
		"mismatches":        s.testMismatches,
		"opaque JSON":       s.testOpaqueJSON,
	} {
		s.exec(t, "DROP TABLE IF EXISTS t", "SET binlog_row_image = FULL, foreign_key_checks = 1")
		s.setMetadata(t, "FULL")
		t.Run(name, test)
	}
}

// bothWays returns the rows that a statement inserts, once SELECT is seen to agree.
func (s *server) bothWays(t *testing.T, insert, order string) (*Layout, [][]string) {
	events := s.log(t, insert)
	l := layoutOf(t, s.show(t, "t"))
	inserted := spell(t, decodeEvents(t, l, events).After)
	requireRows(t, l, spell(t, s.snapshot(t, l, "t ORDER BY "+order).After), inserted, "binlog")
	return l, inserted
}

func (s *server) testBlurredKeys(t *testing.T) {
	s.exec(t, `CREATE TABLE t (n INT, d DATE, w DATETIME(2), z TIMESTAMP, j VARCHAR(2) CHARSET cp932, u CHAR(1) CHARSET ucs2,
		e ENUM('', 'a'), s SET('', 'a'), plain CHAR(1) CHARSET latin1, PRIMARY KEY (d, w, z, j, u, e, s, plain))`)
	l, rows := s.bothWays(t, `INSERT INTO t VALUES
		(1, '2021-02-28', '2021-02-28', '2021-02-28 05:45:00', X'81E0', 'a', 1, 2, ''),
		(2, '2021-02-31', '2021-00-00 01:02:03.5', 0, X'8790', X'D800', 0, 3, '')`, "n")
	require.Equal(t, []int{1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15, 8}, l.Key())
	require.Equal(t, Field{"_weir_key_d", cdc.Type{Kind: cdc.String}, 1, RoleKey}, l.Fields()[9])
	require.Equal(t, [][]string{
		{"1", "2021-02-28", "2021-02-28 00:00:00.000000", "2021-02-28 00:00:00.000000", "≒", "a", "", "a", "", null, null, null, null, null, null, null},
		{"2", null, null, null, "≒", "?", "", "a", "", "2021-02-31", "2021-00-00 01:02:03.500000", "0000-00-00 00:00:00.000000", "8790", "d800", "0", "3"},
	}, rows)
}

func (s *server) testGeneratedColumns(t *testing.T) {
	s.need(t, 8)
	s.exec(t, `CREATE TABLE t (id INT PRIMARY KEY, j JSON, twice INT AS (id * 2) VIRTUAL, b BIT(9) AS (id) VIRTUAL, secret INT INVISIBLE DEFAULT 7,
		KEY ((id + 1)), KEY ((CAST(j AS UNSIGNED ARRAY))))`)
	l, rows := s.bothWays(t, "INSERT INTO t (id, j) VALUES (3, '[1]')", "id")
	require.Equal(t, [][]string{{"3", "[1]", "6", "3", "7"}}, rows)
	require.Equal(t, rows, spell(t, decodeEvents(t, l, s.log(t, "DELETE FROM t")).Before))
}

func (s *server) testHugeRow(t *testing.T) {
	s.exec(t, "CREATE TABLE t (a LONGTEXT CHARSET latin1, b MEDIUMTEXT, id INT)")
	_, rows := s.bothWays(t, "INSERT INTO t VALUES (REPEAT('é', 17 << 20), REPEAT('b', 70000), 1)", "NULL")
	require.Zero(t, strings.Compare(rows[0][0], strings.Repeat("é", 17<<20))) // Equal would print both.
}

func (s *server) testOpaqueJSON(t *testing.T) {
	s.need(t, 5)
	s.exec(t, "CREATE TABLE t (j JSON NOT NULL, id INT)",
		"CREATE TABLE kinds (a BIT(9), b BLOB, c VARBINARY(5), d BINARY(2), e TIMESTAMP(3), f YEAR, g FLOAT, h ENUM('x'), i DECIMAL(4,4))",
		"INSERT INTO kinds VALUES (300, 'b', 'c', 'd', '2020-01-02 03:04:05.678', 2020, 0.1, 'x', -0.01)")
	s.bothWays(t, "INSERT INTO t SELECT JSON_ARRAY(a, b, c, d, e, f, g, h, i, CONCAT(b, c), UNHEX('00')), 1 FROM kinds UNION ALL SELECT NULL, 2", "id")
}

func (s *server) testIncompleteImages(t *testing.T) {
	s.exec(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT)")
	l, _ := s.bothWays(t, "INSERT INTO t VALUES (1, 1, 'a')", "id")
	b := NewBuilder(l)
	for _, e := range s.log(t, "SET binlog_row_image = NOBLOB", "UPDATE t SET n = 2",
		"SET binlog_row_image = MINIMAL", "UPDATE t SET n = 3", "INSERT INTO t (id) VALUES (2)", "DELETE FROM t") {
		binding, event := e.bind(t, l)
		require.ErrorIs(t, b.AppendEvent(binding, event, "", 0), ErrIncomplete)
	}
	require.Zero(t, b.Len())
}

func (s *server) testLossyLabels(t *testing.T) {
	if s.major < 8 {
		t.Skip("needs optional metadata")
	}
	s.exec(t, "CREATE TABLE t (e ENUM('a', '🙂'))")
	l := layoutOf(t, &tabledef.Table{Columns: []tabledef.Column{
		{Name: "e", Type: "enum", Charset: "utf8mb4", Labels: []string{"a", "?"}, LabelsLossy: true},
	}})
	events := s.log(t, "INSERT INTO t VALUES (2)", "SET GLOBAL binlog_row_metadata = MINIMAL", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")
	require.Equal(t, [][]string{{"🙂"}, {"a"}}, spell(t, decodeEvents(t, l, events[:2]).After))
	binding, event := events[2].bind(t, l)
	require.ErrorIs(t, NewBuilder(l).AppendEvent(binding, event, "", 0), ErrIncomplete)
}

func (s *server) testChanges(t *testing.T) {
	s.exec(t, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9), n INT)")
	l, _ := s.bothWays(t, "INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0)", "id")
	for _, test := range []struct {
		image, set string
		want       bool
	}{
		{"FULL", "n = 1", false},
		{"FULL", "n = 2, name = IF(id = 2, 'B', name)", true},
		{"FULL", "name = ''", true},
		{"FULL", "name = NULL", true},
		{"MINIMAL", "n = 3", false},
		{"MINIMAL", "n = 4, name = NULL", true},
	} {
		binding, event := s.log(t, "SET binlog_row_image = "+test.image, "UPDATE t SET "+test.set)[0].bind(t, l)
		changes, err := binding.Changes(event, []int{1, 0})
		require.NoError(t, err)
		require.Equal(t, test.want, changes, test)
		require.True(t, event.ForeignKeyChecks)
	}
	_, event := s.log(t, "SET foreign_key_checks = 0", "DELETE FROM t")[0].parse(t)
	require.False(t, event.ForeignKeyChecks)
}

func (s *server) testMismatches(t *testing.T) {
	if s.major < 8 {
		t.Skip("needs optional metadata")
	}
	for _, test := range []struct {
		defined, logged string
		needsFull       bool
	}{
		{"c INT", "c INT, d INT", false},
		{"c INT, d INT", "c INT", false},
		{"c INT", "c BIGINT", false},
		{"c INT", "c INT UNSIGNED", false},
		{"y YEAR, c INT", "y YEAR, c INT UNSIGNED", false},
		{"c BIT(3)", "c BIT(4)", false},
		{"c DECIMAL(6,2)", "c DECIMAL(6,3)", false},
		{"c TIME(1)", "c TIME(2)", false},
		{"c CHAR(3)", "c VARCHAR(3)", false},
		{"c VARCHAR(3)", "c VARCHAR(4)", false},
		{"c TEXT", "c BLOB", false},
		{"c TEXT", "c LONGTEXT", false},
		{"c TEXT CHARSET latin1", "c TEXT CHARSET latin2", false},
		{"c POINT", "c POLYGON", false},
		{"c ENUM('a')", "c SET('a')", false},
		{"c INT", "d INT", true},
		{"c ENUM('a', 'b')", "c ENUM('b', 'a')", true},
		{"c SET('a')", "c SET('a', 'b')", true},
	} {
		insert := func(columns, metadata string) logged {
			return s.log(t, "SET GLOBAL binlog_row_metadata = "+metadata, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+columns+")", "INSERT INTO t VALUES ()")[0]
		}
		l := layoutOf(t, insert(test.defined, "FULL").definition(t))
		m, _ := insert(test.logged, map[bool]string{true: "FULL", false: "MINIMAL"}[test.needsFull]).parse(t)
		_, err := l.Bind(m)
		require.ErrorIs(t, err, ErrMismatch, test)
	}
}
