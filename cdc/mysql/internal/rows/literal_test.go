package rows

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var everyCollation = flag.Bool("collations", false, "try literals and bounds in every collation, not a sample")

// keySamples returns the types that can be compared, and then text in many collations.
func (s *server) keySamples(t *testing.T, d dice) []sample {
	samples := slices.Concat(d.numbers(), d.times(), d.others())
	samples = slices.DeleteFunc(samples, func(c sample) bool {
		kind := sqlTypes[findType(c.def.Type)]
		return slices.Contains([]class{classFloat, classDouble, classSet, classSpatial}, kind.class) || kind.wire == wireBlob ||
			kind.class == classBit && c.def.Length%21 != 1 || c.declaration == "binary(0)"
	})
	for decimal := range slices.Chunk(d.decimals(), 37) {
		samples = append(samples, decimal[0])
	}
	if s.mariaDB {
		samples = append(samples, d.addresses()...)
	}
	collations := "SELECT collation_name, character_set_name, is_default FROM information_schema.collations"
	if s.mariaDB {
		collations = "SELECT full_collation_name, character_set_name, is_default FROM information_schema.collation_character_set_applicability"
	}
	for _, row := range s.query(t, collations+" WHERE character_set_name <> 'binary' ORDER BY 1") {
		usual := row[2] == "Yes" || slices.Contains([]string{"utf8mb4_bin", "utf8mb4_unicode_ci", "utf8mb4_nopad_bin", "latin2_czech_cs"}, row[0])
		if !*everyCollation && !usual {
			continue
		}
		value := func() string {
			plain := "'" + d.oneOf("", "a", "A", "ä", "c", "ch", "s", "ß", "เก") + d.oneOf("", "", " ", "\\t", "\\0", "-", "e", "h", "s", "1") + "'"
			return fmt.Sprintf("CONVERT(%s USING %s)", d.oneOf(plain, d.text(3), d.text(6)), row[1])
		}
		for _, kind := range []string{"CHAR", "VARCHAR"} {
			samples = append(samples, sample{declaration: kind + "(8) COLLATE " + row[0], value: value})
		}
	}
	return samples
}

// eachKeyType fills a table whose column c has each type in turn. In the key, equal values make one row.
func (s *server) eachKeyType(t *testing.T, try func(t *testing.T, l *Layout)) {
	d := newDice()
	for _, sample := range s.keySamples(t, d) {
		t.Run(fmt.Sprintf("%.60s", sample.declaration), func(t *testing.T) {
			l := s.create(t, "id INT, c "+strings.TrimSuffix(sample.declaration, " NULL")+" NOT NULL, PRIMARY KEY (c)")
			tuples := make([]string, 60)
			for id := range tuples {
				tuples[id] = fmt.Sprintf("(%d, %s)", id, sample.value())
			}
			s.exec(t, "INSERT IGNORE INTO t VALUES "+strings.Join(tuples, ","))
			try(t, l)
		})
	}
}

func (s *server) ids(t *testing.T, clauses string) []string {
	return slices.Concat(s.query(t, "SELECT id FROM t "+clauses)...)
}

// requireSeek fails if the server would read the whole table or index.
func (s *server) requireSeek(t *testing.T, condition string) {
	format := ""
	if !s.mariaDB {
		format = "FORMAT=TRADITIONAL "
	}
	plan := s.query(t, "EXPLAIN "+format+"SELECT id FROM t FORCE INDEX (PRIMARY) WHERE "+condition)[0]
	require.False(t, slices.Contains(plan, "ALL") || slices.Contains(plan, "index"), "%s: %v", condition, plan)
}

func (s *server) testLiterals(t *testing.T) {
	s.eachKeyType(t, func(t *testing.T, l *Layout) {
		columns := s.snapshot(t, l, "t").After.Columns
		var ids, literals, pairs []string
		for row := range columns[0].Len() {
			field, id := len(columns)-1, columns[0].ValueStr(row)
			if columns[field].IsNull(row) {
				field = 1
			}
			literal, ok := l.Literal(field, columns[field], row)
			if !ok {
				// Only a value that several cells convert to has none.
				require.True(t, l.columns[1].blurs() && !l.columns[1].isTemporal(), "row %s", id)
				require.NotRegexp(t, "^[a-zA-Z0-9]+$", columns[1].ValueStr(row))
				continue
			}
			require.Equal(t, []string{id}, s.ids(t, "WHERE c = "+literal), literal)
			ids, literals, pairs = append(ids, id), append(literals, literal), append(pairs, "(c = "+literal+" AND id = "+id+")")
		}
		require.NotEmpty(t, ids)
		for _, condition := range []string{"c IN (" + strings.Join(literals, ", ") + ")", strings.Join(pairs, " OR ")} {
			require.ElementsMatch(t, ids, s.ids(t, "FORCE INDEX (PRIMARY) WHERE "+condition))
			require.ElementsMatch(t, ids, s.ids(t, "IGNORE INDEX (PRIMARY) WHERE "+condition))
		}
		s.requireSeek(t, "c IN ("+literals[0]+", "+literals[len(literals)-1]+")")
	})
}

func (s *server) testBounds(t *testing.T) {
	s.eachKeyType(t, func(t *testing.T, l *Layout) {
		expression, literal, ok := l.Bound(1)
		if c := l.columns[1]; !ok {
			require.True(t, c.class == classBit || c.class == classEnum || regexp.MustCompile("big5|latin7|tis620|czech|nopad").MatchString(t.Name()))
			return
		}
		order := s.ids(t, "ORDER BY c")
		assert.Equal(t, order, s.ids(t, "IGNORE INDEX (PRIMARY) ORDER BY c"), "sorted without the index")
		for i, row := range s.query(t, "SELECT "+expression+" FROM t ORDER BY c") {
			bound, err := literal([]byte(row[0]))
			require.NoError(t, err)
			require.Equal(t, order[:i+1], s.ids(t, "WHERE c <= "+bound+" ORDER BY c"), bound)
			require.Equal(t, fmt.Sprint(order[i+1:]), fmt.Sprint(s.ids(t, "WHERE c > "+bound+" ORDER BY c")), bound)
			if i == len(order)/2 && i > 1 {
				s.requireSeek(t, "c > "+bound)
				s.requireSeek(t, "c <= "+bound)
			}
		}
	})
}

func (s *server) testUnsureLiterals(t *testing.T) {
	l := s.create(t, `f FLOAT, d DOUBLE, s SET('a'), p POINT, e ENUM('', 'a'), j VARCHAR(2) CHARSET cp932, q CHAR(1) CHARSET ascii, n INT,
		v VARCHAR(9) NOT NULL, b BLOB, PRIMARY KEY (v(3))`)
	s.exec(t, "INSERT INTO t VALUES (1, 1, 'a', POINT(1, 2), '', X'81E0', '?', NULL, 'v', 'b')")
	columns := s.snapshot(t, l, "t").After.Columns
	for i, field := range l.Fields() {
		_, ok := l.Literal(i, columns[i], 0)
		assert.Equal(t, field.Name == "v" || field.Name == "b", ok, field.Name)
		_, _, ok = l.Bound(i)
		assert.Equal(t, slices.Contains([]string{"j", "q", "n"}, field.Name), ok, field.Name)
	}
}

func TestNoValueEscapesItsLiteral(t *testing.T) {
	const hostile = "1' OR '1"
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	texts.Append(hostile)
	values := texts.NewArray()
	for _, kind := range sqlTypes {
		def := &tabledef.Table{Columns: []tabledef.Column{{Name: "c", Type: kind.name, Length: 40, Charset: "gbk"}}, Indexes: primaryKey("c")}
		l := layoutOf(t, def)
		for field := range l.Fields() {
			if sql, ok := l.Literal(field, values, 0); ok {
				assert.Equal(t, "_gbk X'3127204F52202731'", sql, kind.name)
			}
		}
		if _, literal, ok := l.Bound(0); ok {
			sql, err := literal([]byte(hostile))
			assert.True(t, err != nil || strings.HasSuffix(sql, " X'3127204F52202731'"), kind.name)
		}
	}
}
