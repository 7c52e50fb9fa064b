package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// dice makes the generator's choices.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool              { return d.IntN(n) == 0 }
func (d dice) text(choices ...string) string { return pick(d, choices) }
func pick[T any](d dice, choices []T) T      { return choices[d.IntN(len(choices))] }

// family is a run of types, each of which holds every value of the one before.
type family struct {
	types []string
	// value returns a literal for one of the types.
	value func(d dice, size int) string
	// keyable types can be indexed whole. The others, but for a few, take no literal default either.
	keyable bool
}

// randomType is a member of a family.
type randomType struct {
	*family
	size int
}

func (r randomType) String() string        { return r.types[r.size] }
func (r randomType) literal(d dice) string { return r.value(d, r.size) }

func drawType(d dice, forKey bool) randomType {
	for {
		f := pick(d, families)
		if forKey && d.oneIn(4) {
			f = families[0]
		}
		if f.keyable || !forKey {
			return randomType{f, d.IntN(len(f.types))}
		}
	}
}

var integerBits = []int{8, 16, 24, 32, 64}

var plainTexts = texts("ascii", "aAbBcC_%")

var families = []*family{
	{[]string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"}, func(d dice, size int) string {
		top := int64(uint64(1)<<(integerBits[size]-1) - 1)
		return fmt.Sprint(pick(d, []int64{top, -top - 1, d.Int64N(top), -d.Int64N(top), d.Int64N(60), d.Int64N(60) - 30}))
	}, true},
	{[]string{"TINYINT UNSIGNED", "SMALLINT UNSIGNED", "MEDIUMINT UNSIGNED", "INT UNSIGNED", "BIGINT UNSIGNED"}, func(d dice, size int) string {
		return fmt.Sprint(unsigned(d, integerBits[size]))
	}, true},
	{[]string{"BIT(1)", "BIT(7)", "BIT(33)", "BIT(64)"}, func(d dice, size int) string {
		return fmt.Sprintf("b'%b'", unsigned(d, []int{1, 7, 33, 64}[size]))
	}, true},
	{[]string{"DECIMAL(4,0)", "DECIMAL(9,2)", "DECIMAL(18,2)", "DECIMAL(38,10)", "DECIMAL(65,30)"}, func(d dice, size int) string {
		whole, scale := []int{4, 7, 16, 28, 35}[size], []int{0, 2, 2, 10, 30}[size]
		return d.text("", "-") + digits(d, 1+d.IntN(whole)) + "." + digits(d, scale) + "0"
	}, true},
	{[]string{"FLOAT", "DOUBLE"}, func(d dice, _ int) string {
		return d.text("0", "0.1", "3.4e38", "-1.5e-38", fmt.Sprintf("%e", d.NormFloat64()*1000), fmt.Sprintf("%.15e", d.Float64()))
	}, true},
	{[]string{"YEAR"}, func(d dice, _ int) string { return d.text("0", "2155", fmt.Sprint(1901+d.IntN(250))) }, true},
	{[]string{"DATE", "DATETIME", "DATETIME(3)", "DATETIME(6)"}, func(d dice, size int) string {
		day := d.text("1000-01-01", "9999-12-31", "0000-00-00", "2020-00-15", date(d), date(d), date(d), date(d), date(d))
		if size == 0 || day == "0000-00-00" {
			return "'" + day + "'"
		}
		return fmt.Sprintf("'%s %s'", day, clock(d, 24, (size-1)*3))
	}, true},
	{[]string{"TIMESTAMP", "TIMESTAMP(3)", "TIMESTAMP(6)"}, func(d dice, size int) string {
		if d.oneIn(12) {
			return "'0000-00-00 00:00:00'"
		}
		return fmt.Sprintf("'%s %s'", date(d), clock(d, 24, size*3))
	}, true},
	{[]string{"TIME", "TIME(3)", "TIME(6)"}, func(d dice, size int) string {
		return "'" + d.text("", "-") + clock(d, pick(d, []int{1, 838}), size*3) + "'"
	}, true},
	texts("utf8mb4", "aAéÉß😀"), texts("utf8mb4 COLLATE utf8mb4_bin", "aAé😀\t"), texts("latin1", "aAé€ÿ"), texts("utf8mb3", "aAéж中"),
	plainTexts, texts("cp1251", "aжЖя"), texts("gbk", "aA中文"), texts("sjis", "aAソ表"), texts("utf16", "aA😀é"),
	{[]string{"TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"}, func(d dice, size int) string { return word(d, "aé€ '\\\n", 20+size*100) }, false},
	{[]string{"BINARY(3)", "VARBINARY(3)", "VARBINARY(300)"}, func(d dice, _ int) string { return octets(d, 3) }, true},
	{[]string{"BINARY(2)", "BINARY(16)"}, func(d dice, _ int) string { return octets(d, 2) }, true},
	{[]string{"TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"}, func(d dice, size int) string { return octets(d, 20+size*100) }, false},
	{[]string{"ENUM('z','é','a b')", "ENUM('z','é','a b','2')", "ENUM('new','2','a b','é','z')"}, func(d dice, _ int) string {
		return d.text("'z'", "'é'", "'a b'")
	}, true},
	{[]string{"SET('z','é','a')", "SET('z','é','a','b','c','d','e','f','g')", "SET('g','f','e','d','c','b','a','é','z')"}, func(d dice, _ int) string {
		return d.text("''", "'z'", "'a,z'", "'é'", "'z,é,a'", "'a'")
	}, true},
	{[]string{"JSON"}, func(d dice, _ int) string {
		return d.text(`'null'`, `'[]'`, `'"é😀"'`, fmt.Sprintf(`'{"a": %d, "b": [1.5, true, "long enough to be replaced"], "c": {"d": 18446744073709551615}}'`, d.Int32()))
	}, false},
	{[]string{"POINT", "GEOMETRY"}, func(d dice, _ int) string {
		return fmt.Sprintf("ST_GeomFromText('POINT(%d %d.5)', %s)", d.IntN(80), d.IntN(80), d.text("0", "4326"))
	}, false},
}

func texts(charset, alphabet string) *family {
	f := &family{keyable: true, value: func(d dice, size int) string { return word(d, alphabet+"xy0 '", 3+size) }}
	for _, kind := range []string{"CHAR(3)", "CHAR(70)", "VARCHAR(70)", "VARCHAR(130)"} {
		f.types = append(f.types, kind+" CHARACTER SET "+charset)
	}
	return f
}

func unsigned(d dice, bits int) uint64 {
	return pick(d, []uint64{1<<64 - 1, d.Uint64(), d.Uint64(), d.Uint64N(60), d.Uint64N(60)}) & (1<<bits - 1)
}

func digits(d dice, count int) string {
	text := make([]byte, count)
	for i := range text {
		text[i] = byte('0' + d.IntN(10))
	}
	return string(text)
}

func date(d dice) string {
	return fmt.Sprintf("%d-%02d-%02d", 1971+d.IntN(66), 1+d.IntN(12), 1+d.IntN(28))
}

func clock(d dice, hours, scale int) string {
	return fmt.Sprintf("%02d:%02d:%02d.%s0", d.IntN(hours), d.IntN(60), d.IntN(60), digits(d, min(scale, 5)))
}

func word(d dice, alphabet string, most int) string {
	letters := make([]rune, d.IntN(most+1))
	for i := range letters {
		letters[i] = pick(d, []rune(alphabet))
	}
	return "'" + strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`).Replace(string(letters)) + "'"
}

func octets(d dice, most int) string {
	content := make([]byte, d.IntN(most+1))
	for i := range content {
		content[i] = pick(d, []byte{0, ' ', 'a', 'A', 0xFF, byte(d.IntN(256))})
	}
	return fmt.Sprintf("X'%x'", content)
}
