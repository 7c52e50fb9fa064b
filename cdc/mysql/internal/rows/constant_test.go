package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

type oneTable struct{ def *tabledef.Table }

func (c oneTable) Table(cdc.TableName) *tabledef.Table { return c.def }
func (oneTable) DatabaseCharset(string) string         { return "utf8mb4" }

func (s *server) testConstants(t *testing.T) {
	added := []string{
		"DATE NOT NULL", "DATETIME(3) NOT NULL", "DATE DEFAULT '2024-02-29'", "DATETIME(6) DEFAULT '1969-12-31 01:02:03.5'", "TIMESTAMP NULL DEFAULT 0",
		"TIME(2) DEFAULT '-100:00:01.5'", "YEAR NOT NULL", "YEAR DEFAULT 2024", "INT ZEROFILL DEFAULT 7", "TINYINT DEFAULT -128",
		"BIGINT UNSIGNED DEFAULT 18446744073709551615", "BIT DEFAULT 1", "BIT(12) DEFAULT b'1010'", "BIT(64) DEFAULT x'ff00000000000001'",
		"DECIMAL(6,2) DEFAULT -1.5", "DECIMAL(50,3) DEFAULT 0.25", "FLOAT DEFAULT 0.1", "DOUBLE DEFAULT 0.1", "BINARY(3) DEFAULT x'ff'", "BLOB NOT NULL",
		"CHAR(4) CHARSET latin1 DEFAULT 'é  '", "VARCHAR(4) CHARSET utf16 DEFAULT 'é '", "VARCHAR(4) CHARSET gbk DEFAULT '港'", "TEXT NOT NULL",
		"ENUM('été', 'b') CHARSET latin1 NOT NULL", "SET('x', 'y') DEFAULT 'y,x'", "JSON NOT NULL",
	}
	d := newDice()
	for range 30 {
		added = append(added, fmt.Sprintf("%s DEFAULT %s%d.%03d", d.oneOf("DOUBLE(9,3)", "FLOAT(9,3)"), d.oneOf("", "-"), d.IntN(4), 1+d.IntN(999)))
	}
	if s.mariaDB {
		added = append(added, "UUID NOT NULL", "INET6 NOT NULL", "INET4 NOT NULL", "UUID DEFAULT '123E4567-e89b-12d3-a456-426655440000'", "INET4 DEFAULT '10.0.0.1'")
	}
	for i := range added {
		added[i] = fmt.Sprintf("ADD c%d %s", i, added[i])
	}
	s.create(t, "id INT NOT NULL")
	alter := "ALTER TABLE t " + strings.Join(added, ", ") + ", ADD PRIMARY KEY (id, c0, c1)"
	session := ddl.Session{Database: "d"}
	session.ServerVersion, session.MariaDB = mysqltest.Version(t, s.writer)
	effect := ddl.Interpret(alter, session, oneTable{s.show(t, "t")}).Effects[0]
	require.Len(t, effect.Fills, len(added), effect.Rewrites)
	s.exec(t, "INSERT INTO t VALUES (1), (2), (3)", alter)

	l := layoutOf(t, effect.Definition)
	selected, logged := s.snapshot(t, l, "t").After.Columns, decodeEvents(t, l, s.log(t, "DELETE FROM t")).Before.Columns
	for i := 1; i < len(l.Fields()); i++ {
		source := l.Fields()[i].Source - 1
		got, err := l.Constant(i, effect.Fills[source].Text, 3)
		require.NoError(t, err, added[source])
		assert.True(t, array.Equal(selected[i], got) && array.Equal(logged[i], got), "%s: %v, not %v and %v", added[source], got, selected[i], logged[i])
	}
}

func TestImpossibleConstants(t *testing.T) {
	l := pairLayout(t)
	_, err := l.Constant(0, []byte("x"), 1)
	require.ErrorIs(t, err, ErrCorrupt)
	_, err = l.Constant(1, []byte("abcd"), 1<<30)
	require.ErrorIs(t, err, ErrFull)
	_, err = l.Constant(2, nil, 1)
	require.Error(t, err)
}
