package rows

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

func (d dice) addresses() []sample {
	groups := func(separator string) string {
		parts := make([]string, 8)
		for i := range parts {
			parts[i] = d.oneOf("0000", "0000", "0000", "ffff", "0001", fmt.Sprintf("%04x", d.IntN(1<<16)))
		}
		return "'" + strings.Join(parts, separator) + "'"
	}
	uuid := func() string {
		return d.oneOf(groups(""), fmt.Sprintf("'%012x%d%03x%x%015x'", d.Uint64()>>16, d.IntN(8), d.IntN(1<<12), 8+d.IntN(4), d.Uint64()>>4))
	}
	dotted := func() string { return fmt.Sprintf("%d.%d.0.%d", d.IntN(256)*d.IntN(2), d.IntN(256), d.IntN(2)) }
	inet6 := func() string { return d.oneOf(groups(":"), groups(":"), "'::"+d.oneOf("", "ffff:", "1:")+dotted()+"'") }
	return []sample{
		{"UUID", tabledef.Column{Type: "uuid"}, func() string { return "COALESCE(CAST(" + uuid() + " AS UUID), UUID())" }, "%s", nil},
		{"INET4", tabledef.Column{Type: "inet4"}, func() string { return "'" + dotted() + "'" }, "%s", nil},
		{"INET6", tabledef.Column{Type: "inet6"}, inet6, "%s", nil},
	}
}

func (d dice) compressed() (samples []sample) {
	for _, c := range slices.Concat(d.texts("latin1")[3:], d.texts("utf16")[3:], []sample{
		{"VARBINARY(254)", tabledef.Column{Type: "varbinary", Length: 254}, func() string { return d.bytes(9) }, "HEX(%s)", nil},
		{"VARBINARY(255)", tabledef.Column{Type: "varbinary", Length: 255}, func() string { return d.bytes(9) }, "HEX(%s)", nil},
		{"BLOB", tabledef.Column{Type: "blob"}, func() string { return d.bytes(300) }, "HEX(%s)", nil},
	}) {
		kind, rest, _ := strings.Cut(c.declaration, " ")
		short := c.value
		c.declaration, c.value = kind+" COMPRESSED "+rest, func() string { return fmt.Sprintf("REPEAT(%s, %d)", short(), d.IntN(2)*d.IntN(300)) }
		samples = append(samples, c)
	}
	return samples
}

func mariaDBLayout(t testing.TB) *Layout {
	return layoutOf(t, &tabledef.Table{
		Columns: []tabledef.Column{
			{Name: "a", Type: "inet6"}, {Name: "b", Type: "uuid"}, {Name: "c", Type: "longtext", Charset: "latin1"},
			{Name: "d", Type: "time", Scale: 1}, {Name: "e", Type: "datetime", Scale: 6}, {Name: "f", Type: "timestamp", Scale: 2},
		},
		Indexes: []tabledef.Index{{Name: "c", Unique: true, Hashed: true, Parts: []tabledef.IndexPart{{Column: "c"}}}},
	})
}

// mariaDBEventWith has addresses, a compressed cell, old times and a hash.
func mariaDBEventWith(compressed string) logged {
	e := handMade("fe fe 8c 0b 0c 07 08", "fe10 fe10 04", eventInsert,
		fmt.Sprintf("00 0120 01ab %02x000000 %s 01cce05f 0000000000000000 0000000119 0102030405060708", len(unhex(compressed)), compressed))
	e.mariaDB = true
	return e
}

func mariaDBEvent() logged { return mariaDBEventWith("89 0a 4b4c840100") }

func TestCompressedCellsAreNotTakenAtTheirWord(t *testing.T) {
	l := mariaDBLayout(t)
	require.Equal(t, [][]string{{"2000::", "ab000000-0000-0000-0000-000000000000", "aaaaaaaaaa", "-100000", null, "1970-01-01 00:00:01.250000"}},
		spell(t, decodeEvents(t, l, []logged{mariaDBEvent()}).After))
	// A length that is too short, too long or impossible, an unknown method, and data cut short.
	for _, cell := range []string{"89 09 4b4c840100", "8c 3fffffff 4b4c840100", "8f ffffffffffffff 4b4c840100", "19 0a 4b4c840100", "89 0a 4b4c"} {
		binding, event := mariaDBEventWith(cell).bind(t, l)
		b := NewBuilder(l)
		require.ErrorIs(t, b.AppendEvent(binding, event, "", 0), ErrCorrupt, cell)
		require.Less(t, b.after.inflater.value.Cap(), 1<<16)
	}
}

func TestMariaDB(t *testing.T) {
	s, d := startServer(t), newDice()
	if !s.mariaDB {
		t.Skip("needs MariaDB")
	}
	t.Run("addresses", func(t *testing.T) { s.compare(t, d, d.addresses(), 2000) })
	for _, wrap := range []string{"OFF", "ON"} {
		s.exec(t, "SET column_compression_zlib_wrap = "+wrap)
		t.Run("compressed, wrapper "+wrap, func(t *testing.T) { s.compare(t, d, d.compressed(), 50) })
	}
	t.Run("text after shapes", func(t *testing.T) {
		s.compare(t, d, append(d.others()[:2], d.texts("gbk")[3], d.texts("latin2")[3]), 5)
	})
	t.Run("old times", func(t *testing.T) {
		s.exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
		defer s.exec(t, "SET GLOBAL mysql56_temporal_format = ON")
		s.compare(t, d, d.times(), 500)
		require.Contains(t, s.query(t, "SHOW CREATE TABLE t")[0][1], "mariadb-5.3")
	})
	for _, metadata := range s.metadataLevels() {
		s.setMetadata(t, metadata)
		t.Run("hidden columns, "+metadata, s.testHashColumns)
	}
	t.Run("system versioning", func(t *testing.T) {
		s.exec(t, "CREATE TABLE history (a INT) WITH SYSTEM VERSIONING")
		_, err := NewLayout(s.show(t, "history"))
		var problem *cdc.Problem
		require.ErrorAs(t, err, &problem)
		require.Contains(t, problem.Cause, "system versioning")
	})
}

func (s *server) testHashColumns(t *testing.T) {
	s.create(t, `id INT PRIMARY KEY, a TEXT UNIQUE, b VARCHAR(900), c INT, secret INT INVISIBLE DEFAULT 7, j JSON, twice INT AS (id * 2),
		v VARCHAR(3) COLLATE utf8mb4_uca1400_ai_ci, UNIQUE (b), UNIQUE (c) USING HASH, UNIQUE (v)`)
	l, rows := s.bothWays(t, `INSERT INTO t (id, a, b, c, j) VALUES (3, 'a', 'b', 4, '{"k":1.0}')`, "id")
	require.Equal(t, [][]string{{"3", "a", "b", "4", "7", `{"k":1.0}`, "6", null}}, rows)
	require.Equal(t, rows, spell(t, decodeEvents(t, l, s.log(t, "DELETE FROM t")).Before))

	// A column that the definition lacks is not taken for a hash.
	l = s.create(t, "id INT PRIMARY KEY, email VARCHAR(255) UNIQUE")
	m, _ := s.log(t, "ALTER TABLE t ADD n BIGINT", "INSERT INTO t (id) VALUES (1)")[0].parse(t)
	_, err := l.Bind(m)
	require.ErrorIs(t, err, ErrMismatch)
}
