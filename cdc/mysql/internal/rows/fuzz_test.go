package rows

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// The seeds in testdata are from a real server; TestRecordFuzzSeeds writes them.

func FuzzTableMap(f *testing.F) {
	f.Add(handMade("01 02 14 14", "0f280000 f60602", eventInsert, "").tableMap, []byte{}, false)
	f.Add(recorded(f, "map"), recorded(f, "insert"), false)
	f.Add(mariaDBEvent().tableMap, mariaDBEvent().body, true)
	fixed, _ := fuzzLayout(f)
	mariaDBLayout := mariaDBLayout(f)
	f.Fuzz(func(t *testing.T, body, insert []byte, mariaDB bool) {
		m, err := ParseTableMap(body)
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			return
		}
		m.MariaDB = mariaDB
		layouts := []*Layout{fixed, mariaDBLayout}
		if def, ok := m.Definition(); ok {
			if l, err := NewLayout(def); err == nil {
				layouts = append(layouts, l)
			}
		}
		for _, l := range layouts {
			binding, err := l.Bind(m)
			if err != nil {
				require.ErrorIs(t, err, ErrMismatch)
			} else if event, err := ParseEvent(eventInsert, insert); err == nil {
				b := NewBuilder(l)
				if err := b.AppendEvent(binding, event, "", 0); err != nil {
					require.Zero(t, b.Len())
				}
				spell(t, b.Take().After)
			}
		}
	})
}

var safeLiteral = regexp.MustCompile(`^(-?[0-9.]+|'[0-9:. -]+'|_[a-z0-9]+ X'[0-9A-F]*')$`)

// fuzzBuilder checks that an append is all or nothing, between two sound rows.
func fuzzBuilder(t *testing.T, l *Layout, sound []byte, add func(*Builder) error) {
	b := NewBuilder(l)
	require.NoError(t, b.AppendText(sound, "", 0))
	size, err := b.Size(), add(b)
	if err != nil {
		require.True(t, errors.Is(err, ErrCorrupt) || errors.Is(err, ErrIncomplete), err)
		require.Equal(t, size, b.Size())
	}
	require.NoError(t, b.AppendText(sound, "", 0))
	batch := b.Take()
	rows := spell(t, batch.After)
	for field, values := range batch.After.Columns {
		if sql, ok := l.Literal(field, values, 1); ok {
			require.Regexp(t, safeLiteral, sql)
		}
	}
	require.Equal(t, rows[0], rows[len(rows)-1])
	require.Len(t, batch.Retractions, len(spell(t, batch.Before)))
}

func fuzzLayout(f *testing.F) (*Layout, *Binding) {
	e := logged{tableMap: recorded(f, "map"), eventType: eventInsert, body: recorded(f, "insert")}
	l := layoutOf(f, e.definition(f))
	binding, _ := e.bind(f, l)
	return l, binding
}

func FuzzEvent(f *testing.F) {
	l, binding := fuzzLayout(f)
	sound := recorded(f, "text")
	f.Add(byte(eventInsert), recorded(f, "insert"))
	f.Add(byte(eventDelete), recorded(f, "insert"))
	f.Add(byte(eventPartialUpdate), recorded(f, "partial"))
	f.Fuzz(func(t *testing.T, eventType byte, body []byte) {
		event, err := ParseEvent(eventType, body)
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			return
		}
		columns := []int{0, 2, 3, 19}
		_, _ = binding.Changes(event, columns)
		fuzzBuilder(t, l, sound, func(b *Builder) error { return b.AppendEvent(binding, event, "", 0) })
		fuzzBuilder(t, l, sound, func(b *Builder) error { return b.AppendKeys(binding, event, columns) })
		fuzzBuilder(t, l, sound, func(b *Builder) error { return b.AppendOldValues(binding, event, columns) })
	})
}

func FuzzText(f *testing.F) {
	l, _ := fuzzLayout(f)
	sound := recorded(f, "text")
	f.Add(sound)
	f.Fuzz(func(t *testing.T, packet []byte) {
		fuzzBuilder(t, l, sound, func(b *Builder) error { return b.AppendText(packet, "", 0) })
	})
}

var record = flag.Bool("record", false, "write the seeds in testdata from the server")

func recorded(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + ".bin")
	require.NoError(t, err)
	return data
}

func TestRecordFuzzSeeds(t *testing.T) {
	if !*record {
		t.Skip("runs with -record")
	}
	s := startServer(t)
	s.exec(t, "SET GLOBAL binlog_row_metadata = FULL", "SET binlog_row_value_options = PARTIAL_JSON",
		`CREATE TABLE t (a DATE, b ENUM('', 'x'), c CHAR(3) CHARSET gb18030, d JSON, e BIGINT UNSIGNED, f MEDIUMINT, g YEAR, h BIT(1), i BIT(64),
		j FLOAT, k DOUBLE, l DECIMAL(30,4), m DECIMAL(50,10), n DATETIME(3), o TIMESTAMP(6), p TIME(2), q BINARY(3), r TEXT CHARSET utf16,
		s SET('x', 'y'), t POINT, u VARCHAR(99), PRIMARY KEY (a, b, c))`)
	insert := s.log(t, `INSERT INTO t VALUES ('2020-00-01', 2, '港', JSON_OBJECT('a', JSON_ARRAY(1, 2.5, 1e0, TIME'1:2:3'), 'b', 'long enough for a diff'),
		1, -2, 2020, 1, 5, 1.5, 2.5, -3.25, 4.5, '2020-01-02 03:04:05.6', '2020-01-02', '-100:02:03.4', 'a', '🙂', 3, POINT(1, 2), 'é')`)[0]
	partial := s.log(t, "UPDATE t SET d = JSON_SET(JSON_REMOVE(d, '$.a[0]'), '$.b', 'z', '$.c', 1)")[0]
	text := s.packets(t, "SELECT "+layoutOf(t, insert.definition(t)).SelectList()+" FROM t")[0]
	for name, data := range map[string][]byte{"map": insert.tableMap, "insert": insert.body, "partial": partial.body, "text": text} {
		require.NoError(t, os.WriteFile("testdata/"+name+".bin", data, 0o644))
	}
}
