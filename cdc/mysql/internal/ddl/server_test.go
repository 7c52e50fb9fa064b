package ddl_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
)

// TestAgainstServer runs the scripts in testdata, then random migrations.
// $WEIR_DDL_SEEDS asks for more of those.
func TestAgainstServer(t *testing.T) {
	server := mysqltest.Start(t)
	start := func(t *testing.T) *replay {
		return newReplay(t, mysqltest.Connect(t, server), mysqltest.Connect(t, server))
	}
	scripts, err := filepath.Glob("testdata/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) { start(t).runScript(script) })
	}
	seeds := 8
	if wanted := os.Getenv("WEIR_DDL_SEEDS"); wanted != "" {
		seeds, err = strconv.Atoi(wanted)
		require.NoError(t, err)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { start(t).migrateAtRandom(uint64(seed)) })
	}
}

// runScript runs one statement a line, which indented lines continue. It must be understood and keep the old
// rows, unless it ends in "-- rewrites" or "-- opaque". The scripts are written
// for MySQL 8.4, except that named mariadb; other servers run what they accept,
// and older ones skip what ends in "-- MySQL 8" or 9.
func (r *replay) runScript(path string) {
	forMariaDB := strings.Contains(path, "mariadb")
	if forMariaDB && !r.session.MariaDB {
		r.t.Skip("SKIPPED: the server is not MariaDB")
	}
	native := forMariaDB || r.session.ServerVersion/100 == 804
	for _, line := range scriptLines(r.t, path) {
		sql, want, _ := strings.Cut(line, "; -- ")
		major, versioned := strings.CutPrefix(want, "MySQL ")
		if versioned {
			if want = ""; r.session.MariaDB || strconv.Itoa(r.session.ServerVersion/10000) < major {
				continue
			}
		}
		effects, err := r.run(strings.TrimSuffix(sql, ";"))
		if err != nil {
			assert.False(r.t, native || versioned, "%s: %v", sql, err)
			continue
		}
		got, why := "", ""
		for _, effect := range effects {
			if effect.Kind == ddl.Opaque {
				got, why = "opaque", effect.Rewrites
			} else if effect.Rewrites != "" {
				got, why = "rewrites", effect.Rewrites
			}
		}
		assert.Equal(r.t, want, got, "%s: %s", sql, why)
	}
}

func scriptLines(t testing.TB, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var lines []string
	for line := range strings.SplitSeq(string(text), "\n") {
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, ")") {
			lines[len(lines)-1] += "\n" + line
		} else if line != "" && !strings.HasPrefix(line, "-- ") {
			lines = append(lines, line)
		}
	}
	return lines
}

// A kind is a group of related types, with values at their edges.
type kind struct{ types, values []string }

func kinds() []kind {
	split := func(types, values string) kind { return kind{strings.Split(types, "|"), strings.Split(values, "|")} }
	return []kind{
		split("TINYINT|TINYINT UNSIGNED|SMALLINT|MEDIUMINT UNSIGNED|INT|INT UNSIGNED|BIGINT|BIGINT UNSIGNED|DECIMAL(3)|DECIMAL(6,2)|DECIMAL(8,4) UNSIGNED|DECIMAL(30,4)",
			"0|1|-1|'7'|127|255|-128|1.5|-0.25|99.9999|4294967295|18446744073709551615|TRUE|b'101'"),
		split("FLOAT|DOUBLE|FLOAT(7,2)|FLOAT(9,2)|DOUBLE(9,4)|DOUBLE(12,4)|DOUBLE UNSIGNED|FLOAT(30)", "0|0.1|-2.5|1234.5|0.00001|'3'|1e10|1.23456789|16777217"),
		split("CHAR(3)|CHAR(8)|VARCHAR(3)|VARCHAR(8)|VARCHAR(70)|VARCHAR(130)|VARCHAR(300)|TINYTEXT|TEXT|VARCHAR(8) CHARSET latin1|CHAR(8) CHARSET ascii|TINYTEXT CHARSET latin1|VARCHAR(8) CHARSET utf16|NCHAR(8)|VARCHAR(8) BINARY",
			"''|'a'|'ab      '|'é'|'abcdefg'|'数'|'🙂'|12|1.50|x'41'|'"+strings.Repeat("é", 127)+"      '"),
		split("BINARY(2)|BINARY(4)|VARBINARY(2)|VARBINARY(6)|TINYBLOB|BLOB|CHAR(4) CHARSET binary", "''|'a'|'a  '|x'00ff'|x'610000'|5"),
		split("ENUM('a','b')|ENUM('b','a','c')|ENUM('A','b')|ENUM('a')|ENUM('2','1','a')|ENUM('1','a')|ENUM('a','é') CHARSET latin1|ENUM('a','e','b')|VARCHAR(4)", "'a'|'b'|'c'|'1'|'2'|'é'|2|'B'"),
		split("SET('a','b')|SET('b','a')|SET('a','x','b')|SET('a')|SET('A','b')|VARCHAR(4)", "''|'a'|'b,a'|'x'|3"),
		split("DATE|DATETIME|DATETIME(3)|DATETIME(6)|TIMESTAMP|TIMESTAMP(3)", "0|'2024-02-29'|'2024-1-2 3:04:05'|'2001-02-03 04:05:06.789'|'1999-12-31 23:59:59.999999'|'0000-00-00 00:00:00'"),
		split("TIME|TIME(2)|TIME(6)", "0|'1:02'|'-838:59:59'|'00:00:01.25'|'-00:00:00.000001'"),
		split("BIT|BIT(7)|BIT(12)|BIT(64)|YEAR", "0|1|b'1010'|x'0fff'|2024|'0'"),
	}
}

// A migrator invents statements, many of which the server will refuse.
type migrator struct {
	*rand.Rand
	kinds []kind
	// kindOf remembers the kind last given to a name, to favour related types.
	kindOf map[string]kind
	names  []string
	keys   []string
}

func pick[T any](m *migrator, from ...T) T { return from[m.IntN(len(from))] }

func (m *migrator) anyName() string { return string(rune('a' + m.IntN(12))) }

func (m *migrator) definition(name string) string {
	k, ok := m.kindOf[name]
	if !ok || m.IntN(8) == 0 {
		k = pick(m, m.kinds...)
		m.kindOf[name] = k
	}
	return pick(m, k.types...) + pick(m, "", "", " NULL", " NOT NULL") + pick(m, "", " DEFAULT "+pick(m, k.values...))
}

func (m *migrator) clause() string {
	old, other, fresh := pick(m, m.names...), pick(m, m.names...), m.anyName()
	place := pick(m, "", "", " FIRST", " AFTER "+other)
	switch m.IntN(16) {
	case 0, 1, 2:
		return "ADD " + fresh + " " + m.definition(fresh) + place
	case 3:
		return "DROP " + old
	case 4:
		return "CHANGE " + old + " " + fresh + " " + m.definition(old) + place
	case 5:
		return pick(m, "RENAME COLUMN "+old+" TO "+fresh, "RENAME COLUMN "+old+" TO "+other+", RENAME COLUMN "+other+" TO "+old)
	case 6:
		return "DROP " + old + ", ADD " + old + " " + m.definition(old) + place
	case 7, 8:
		return "ADD " + pick(m, "KEY", "UNIQUE", "UNIQUE", "PRIMARY KEY") + " (" + pick(m, old, old+"(2)", old+", "+other) + ")"
	case 9:
		return pick(m, "DROP KEY "+pick(m, m.keys...), "RENAME KEY "+pick(m, m.keys...)+" TO "+fresh)
	case 10:
		return pick(m, "CONVERT TO CHARSET ", "DEFAULT CHARSET ") + pick(m, "latin1", "utf8", "utf8mb4", "utf8mb4 COLLATE utf8mb4_bin")
	}
	return "MODIFY " + old + " " + m.definition(old) + place
}

func (r *replay) migrateAtRandom(seed uint64) {
	m := &migrator{Rand: rand.New(rand.NewPCG(seed, 0)), kinds: kinds(), kindOf: map[string]kind{}}
	name := cdc.TableName{Namespace: "shop", Name: "t"}
	for r.catalog.tables[name] == nil {
		_, _ = r.run(fmt.Sprintf("CREATE TABLE t (a %s, b %s, c %s)", m.definition("a"), m.definition("b"), m.definition("c")))
	}
	const steps = 20
	for accepted, tries := 0, 0; accepted < steps; tries++ {
		require.Less(r.t, tries, 100*steps, "the server refuses nearly everything")
		m.names, m.keys = nil, []string{"a"}
		var values []string
		hasAccentedLabel := false
		for _, c := range r.catalog.tables[name].Columns {
			hasAccentedLabel = hasAccentedLabel || slices.ContainsFunc(c.Labels, func(label string) bool { return label > "z" })
			k, ok := m.kindOf[c.Name]
			if !ok {
				k = pick(m, m.kinds...)
			}
			m.names, values = append(m.names, c.Name), append(values, pick(m, "NULL", pick(m, k.values...), pick(m, k.values...)))
		}
		for _, index := range r.catalog.tables[name].Indexes {
			m.keys = append(m.keys, quote(index.Name))
		}
		mysqltest.Exec(r.t, r.actor, "DELETE FROM t WHERE (SELECT n FROM (SELECT COUNT(*) n FROM t) counted) > 4",
			"INSERT IGNORE INTO t VALUES ("+strings.Join(values, ", ")+")",
			"SET sql_mode = "+pick(m, "''", "'STRICT_TRANS_TABLES'"), "SET explicit_defaults_for_timestamp = "+pick(m, "0", "1", "1"))
		clauses := make([]string, pick(m, 1, 1, 2, 3))
		for i := range clauses {
			clauses[i] = m.clause()
		}
		sql := "ALTER TABLE t " + strings.Join(clauses, ", ")
		convertsLabels := hasAccentedLabel && strings.Contains(sql, "CONVERT")
		if convertsLabels && (r.session.MariaDB || r.session.ServerVersion < 80000) {
			continue // They are left with labels that they cannot show.
		}
		effects, err := r.run(sql)
		if err != nil {
			continue
		}
		accepted++
		r.t.Log(sql, " -- sql_mode ", r.session.SQLMode)
		for _, effect := range effects {
			// Two things are left opaque: converted labels, and MariaDB's clauses that depend on each other.
			if !r.session.MariaDB && !convertsLabels {
				require.Equal(r.t, ddl.Alter, effect.Kind, effect.Rewrites)
			}
		}
	}
}
