package rows

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var seed = flag.Uint64("seed", 1, "the seed of the random values")

func newDice() dice { return dice{rand.New(rand.NewPCG(*seed, 0))} }

func TestEveryTypeReadsAsTheServerShowsIt(t *testing.T) {
	s, d := startServer(t), newDice()
	t.Run("numbers", func(t *testing.T) { s.compare(t, d, d.numbers(), 200) })
	t.Run("decimals", func(t *testing.T) { s.compare(t, d, d.decimals(), 100) })
	t.Run("times", func(t *testing.T) { s.compare(t, d, d.times(), 500) })
	t.Run("documents", func(t *testing.T) {
		s.need(t, 5)
		s.compare(t, d, d.documents(), 200)
	})
	t.Run("others", func(t *testing.T) { s.compare(t, d, append(d.others(), d.texts("cp1251")...), 100) })
	t.Run("vectors", func(t *testing.T) {
		s.need(t, 9)
		s.compare(t, d, d.vectors(), 20)
	})
	for _, row := range s.query(t, "SHOW CHARACTER SET WHERE `Charset` <> 'binary'") {
		name := row[0]
		if name == "utf8" {
			name = "utf8mb3"
		}
		samples := d.texts(name)
		// MySQL 5.7 mangles the labels that it is given in these.
		if s.major >= 8 || !slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32"}, name) {
			samples = append(samples, d.labelled("enum", name, 3), d.labelled("set", name, 3))
		}
		t.Run(name, func(t *testing.T) { s.compare(t, d, samples, 20) })
	}
}

// compare fills a table, and reads it by SELECT, by the binlog and by the oracles.
func (s *server) compare(t *testing.T, d dice, samples []sample, rows int) {
	def := &tabledef.Table{Columns: []tabledef.Column{{Name: "id", Type: "int", NotNull: true}}, Indexes: primaryKey("id")}
	declarations, oracles, srids := []string{"id INT PRIMARY KEY"}, []string{"id"}, []string{}
	for i, sample := range samples {
		sample.def.Name = fmt.Sprintf("c%d %.24s`", i, sample.declaration)
		name := "`" + strings.ReplaceAll(sample.def.Name, "`", "``") + "`"
		def.Columns = append(def.Columns, sample.def)
		declarations, oracles = append(declarations, name+" "+sample.declaration), append(oracles, fmt.Sprintf(sample.oracle, name))
		if sqlTypes[findType(sample.def.Type)].class == classSpatial {
			srids = append(srids, "ST_SRID("+name+")")
		}
	}
	var tuples []string
	for id := range rows {
		values := []string{fmt.Sprint(id)}
		for _, sample := range samples {
			values = append(values, [...]string{"NULL", sample.value()}[min(d.IntN(10), 1)])
		}
		tuples = append(tuples, "("+strings.Join(values, ",")+")")
	}
	s.exec(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+strings.Join(declarations, ", ")+")")
	l := layoutOf(t, def)
	for _, metadata := range s.metadataLevels() {
		s.setMetadata(t, metadata)
		events := s.log(t, "INSERT INTO t VALUES "+strings.Join(tuples, ","))
		want := s.query(t, "SELECT "+strings.Join(append(oracles, srids...), ", ")+" FROM t ORDER BY id")
		var nulledDates int64
		for _, row := range want {
			for i, sample := range samples {
				if cell := &row[1+i]; sample.tidy != nil && *cell != null {
					if *cell = sample.tidy(*cell); *cell == null {
						nulledDates++
					}
				}
			}
		}
		selected, inserted := s.snapshot(t, l, "t ORDER BY id"), decodeEvents(t, l, events)
		requireRows(t, l, want, spell(t, selected.After), "SELECT")
		requireRows(t, l, want, spell(t, inserted.After), metadata+" insert")
		require.Equal(t, nulledDates, selected.NulledDates)
		require.Equal(t, nulledDates, inserted.NulledDates)

		deleted := decodeEvents(t, l, s.log(t, "DELETE FROM t ORDER BY id"))
		requireRows(t, l, want, spell(t, deleted.Before), metadata+" delete")
		require.Zero(t, deleted.NulledDates)

		m, _ := events[0].parse(t)
		derived, ok := m.Definition()
		vague := s.mariaDB && slices.ContainsFunc(m.columns, func(c mappedColumn) bool { return c.vagueInMariaDB() })
		require.Equal(t, metadata == "FULL" && !vague, ok)
		if ok {
			require.Equal(t, def, derived)
		}
	}
}

func TestPartialJSONUpdates(t *testing.T) {
	s, d := startServer(t), newDice()
	s.need(t, 8)
	const document = `'{"a": [1, "long enough to reuse", [2, 3], {"b": null}], "b": {"a": "text to overwrite", "odd \\"é\\".[": [70000, 2.5]}, "": 1, "é": "x"}'`
	s.exec(t, "SET GLOBAL binlog_row_metadata = FULL", "SET binlog_row_value_options = PARTIAL_JSON",
		"CREATE TABLE t (id INT PRIMARY KEY, untouched JSON, n INT, doc JSON, other JSON)")
	path := func() string {
		text := "'$" + d.oneOf(".a", ".b", ".a", ".b", ".é", `.""`, ".new", "[0]")
		for range d.IntN(3) {
			text += d.oneOf(".a", ".b", ".zz", `."odd \\"é\\".["`, `."\\n"`, "[0]", "[1]", "[2]", "[9]", "[last]", "[last-1]", "[last-7]")
		}
		return text + "'"
	}
	edit := func(expression string) string {
		for range 1 + d.IntN(4) {
			if function := d.oneOf("SET", "REPLACE", "REMOVE"); function == "REMOVE" {
				expression = fmt.Sprintf("JSON_REMOVE(%s, %s)", expression, path())
			} else {
				expression = fmt.Sprintf("JSON_%s(%s, %s, %s)", function, expression, path(), d.oneOf("7", "'s'", "NULL", d.document(1)))
			}
		}
		return expression
	}
	padded := "JSON_SET(" + document + ", '$.pad', REPEAT('p', 900))"
	var inserts, updates []string
	for id := range 1000 {
		inserts = append(inserts, fmt.Sprintf("(%d, '[1]', 0, %s, %[2]s)", id, padded))
		updates = append(updates, fmt.Sprintf("UPDATE t SET n = 1, doc = %s, other = %s WHERE id = %d", edit("doc"), d.oneOf(edit("other"), "other", "NULL", "'{}'"), id))
	}
	l := layoutOf(t, s.log(t, "INSERT INTO t VALUES "+strings.Join(inserts, ","))[0].definition(t))
	before := s.query(t, "SELECT * FROM t ORDER BY id")
	events := s.log(t, updates...)
	require.EqualValues(t, eventPartialUpdate, events[0].eventType)
	batch := decodeEvents(t, l, events)
	requireRows(t, l, before, spell(t, batch.Before), "before")
	requireRows(t, l, s.query(t, "SELECT * FROM t ORDER BY id"), spell(t, batch.After), "after")
}
