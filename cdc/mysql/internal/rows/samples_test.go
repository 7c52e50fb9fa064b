package rows

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A sample is a column type, with random values and an independent way to read them.
type sample struct {
	declaration string
	def         tabledef.Column
	// value returns SQL. The server clamps what is out of range, which tries the limits.
	value func() string
	// oracle is SQL around the column, whose result passes through tidy.
	oracle string
	tidy   func(string) string
}

type dice struct{ *rand.Rand }

func (d dice) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) digits(most int) string {
	alphabet := d.oneOf("0123456789", "0123456789", "0000000001", "9", "0")
	text := make([]byte, d.IntN(most+1))
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

func (d dice) bytes(most int) string {
	data := make([]byte, d.IntN(most+1))
	for i := range data {
		data[i] = []byte{byte(d.Uint32()), 0, ' '}[max(0, d.IntN(6)-3)]
	}
	return fmt.Sprintf("X'%X'", data)
}

func (d dice) text(most int) string {
	alphabet := []rune("   aZ?\\~\"'\x00\x01\t\n\x7f¥éß€ŁяΩאกあｱ丂港한‾\u2028\uFFFD🙂")
	text := make([]rune, d.IntN(most+1))
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return fmt.Sprintf("_utf8mb4 X'%X'", string(text))
}

func (d dice) double() string {
	f := math.Float64frombits(d.Uint64() &^ (1 << (52 + d.IntN(11))))
	near := (d.Float64() - 0.5) * math.Pow10(d.IntN(44)-22)
	return d.oneOf(strconv.FormatFloat(f, 'e', -1, 64), strconv.FormatFloat(near, 'e', -1, 64), strconv.FormatFloat(near, 'e', d.IntN(17), 64),
		d.oneOf("-0e0", "0e0", "3e0", "1e15", "1e-15", "5e-324", "-1.7976931348623157e308"))
}

func (d dice) clock(hours int) string {
	return fmt.Sprintf("%02d:%02d:%02d.", d.IntN(hours)*d.IntN(2), d.IntN(60)*d.IntN(2), d.IntN(60)*d.IntN(2)) + d.digits(5) + d.oneOf("0", "1")
}

func (d dice) date() string {
	year := []int{0, 1, 1900, 1970, 2000, 9999, d.IntN(10000), d.IntN(10000)}[d.IntN(8)]
	return d.oneOf(fmt.Sprintf("%04d-%02d-%02d", year, d.IntN(13), d.IntN(32)), fmt.Sprintf("%04d-02-%d", year, 28+d.IntN(3)))
}

func (d dice) duration() string {
	return fmt.Sprintf("'%s%d:%s'", d.oneOf("", "-"), d.IntN(900)*d.IntN(2), d.clock(1)[3:])
}

func (d dice) document(depth int) string {
	if depth > 0 && d.IntN(4) > 0 {
		function, members := d.oneOf("JSON_ARRAY", "JSON_OBJECT"), make([]string, d.IntN(5))
		for i := range members {
			if members[i] = d.document(depth - 1); function == "JSON_OBJECT" {
				members[i] = d.text(3) + ", " + members[i]
			}
		}
		return function + "(" + strings.Join(members, ", ") + ")"
	}
	scalar := d.oneOf("TRUE", "FALSE", "'null'", d.double(), d.double(), d.double(), d.bytes(130),
		fmt.Sprint(int64(d.Uint64())>>d.IntN(64)), fmt.Sprintf("CAST(%d AS UNSIGNED)", d.Uint64()>>d.IntN(64)),
		fmt.Sprintf("CAST(%s0%s.%s0 AS DECIMAL(%d,%d))", d.oneOf("", "-"), d.digits(30), d.digits(20), 30+d.IntN(36), d.IntN(31)),
		"CAST('"+d.date()+"' AS DATE)", "CAST('"+d.date()+" "+d.clock(24)+"' AS DATETIME(6))", "CAST("+d.duration()+" AS TIME(6))",
		"JSON_QUOTE("+d.text(200)+")", fmt.Sprintf("JSON_QUOTE(REPEAT('x', %d))", 70000*(d.IntN(8)/7)),
		fmt.Sprintf("CAST(REPEAT('x', %d) AS BINARY)", 57*d.IntN(3)))
	return "CAST(" + scalar + " AS JSON)"
}

func (d dice) numbers() (samples []sample) {
	whole := func() string { return fmt.Sprint(d.oneOf("", "-"), d.Uint64()>>(d.IntN(64)*d.IntN(2))) }
	samples = append(samples, sample{"YEAR", tabledef.Column{Type: "year"}, func() string { return d.oneOf("0", "1901", "2024", "2155") }, "%s + 0", nil})
	for _, name := range []string{"tinyint", "smallint", "mediumint", "int", "bigint"} {
		for _, suffix := range []string{"", " UNSIGNED", "(25) ZEROFILL"} {
			samples = append(samples, sample{name + suffix, tabledef.Column{Type: name, Unsigned: suffix != ""}, whole, "%s + 0", nil})
		}
	}
	for width := 1; width <= 64; width++ {
		value := func() string { return fmt.Sprint(d.Uint64() >> (64 - width)) }
		samples = append(samples, sample{fmt.Sprintf("BIT(%d)", width), tabledef.Column{Type: "bit", Length: width}, value, "CAST(%s AS UNSIGNED)", nil})
	}
	exact := func(text string) string {
		f, _ := strconv.ParseFloat(text, 64)
		return spellDouble(f)
	}
	for _, name := range []string{"float", "double"} {
		for _, suffix := range []string{"", "(12,3)", "(60,30)", " ZEROFILL"} {
			samples = append(samples, sample{name + suffix, tabledef.Column{Type: name, Unsigned: suffix == " ZEROFILL"}, d.double, "%s / 1e0", exact})
		}
	}
	return samples
}

func (d dice) decimals() (samples []sample) {
	for precision := 1; precision <= 65; precision++ {
		for i, scale := range []int{0, min(precision, 30), d.IntN(min(precision, 30) + 1), d.IntN(min(precision, 30) + 1)} {
			suffix := []string{"", "", "", " ZEROFILL"}[i]
			samples = append(samples, sample{
				fmt.Sprintf("DECIMAL(%d,%d)%s", precision, scale, suffix),
				tabledef.Column{Type: "decimal", Length: precision, Scale: scale, Unsigned: suffix != ""},
				func() string {
					return "'" + d.oneOf("", "-") + "0" + d.digits(precision-scale+1) + "." + d.digits(scale) + "'"
				},
				fmt.Sprintf("CAST(%%s AS DECIMAL(65,%d))", scale), nil,
			})
		}
	}
	return samples
}

func inCalendar(text string) string {
	if day, err := time.Parse(time.DateOnly, text[:10]); err != nil || day.Year() == 0 {
		return null
	}
	return text
}

func inMicros(text string) string {
	duration, _ := time.ParseDuration(strings.Replace(strings.Replace(text, ":", "h", 1), ":", "m", 1) + "s")
	return fmt.Sprint(duration.Microseconds())
}

func (d dice) times() []sample {
	const long = "DATE_FORMAT(%s, '%%Y-%%m-%%d %%H:%%i:%%s.%%f')"
	samples := []sample{{"DATE", tabledef.Column{Type: "date"}, func() string { return "'" + d.date() + "'" }, "%s", inCalendar}}
	wall := func() string { return "'" + d.date() + " " + d.clock(24) + "'" }
	instant := func() string { return d.oneOf(wall(), fmt.Sprintf("FROM_UNIXTIME(%d.%s0)", d.Int32(), d.digits(5))) }
	for scale := range maxFractionDigits + 1 {
		samples = append(samples,
			sample{fmt.Sprintf("DATETIME(%d)", scale), tabledef.Column{Type: "datetime", Scale: scale}, wall, long, inCalendar},
			sample{fmt.Sprintf("TIMESTAMP(%d) NULL", scale), tabledef.Column{Type: "timestamp", Scale: scale}, instant, long, inCalendar},
			sample{fmt.Sprintf("TIME(%d)", scale), tabledef.Column{Type: "time", Scale: scale}, d.duration, "%s", inMicros})
	}
	return samples
}

const asUTF8 = "CONVERT(%s USING utf8mb4)"

func (d dice) texts(charset string) (samples []sample) {
	for _, def := range []tabledef.Column{
		{Type: "char"}, {Type: "char", Length: 9}, {Type: "char", Length: 255}, {Type: "varchar", Length: 63}, {Type: "varchar", Length: 256},
		{Type: "tinytext"}, {Type: "text"}, {Type: "mediumtext"}, {Type: "longtext"},
	} {
		declaration := def.Type
		if strings.HasSuffix(def.Type, "char") {
			declaration += fmt.Sprintf("(%d)", def.Length)
		}
		def.Charset = charset
		value := func() string { return fmt.Sprintf("CONVERT(%s USING %s)", d.text(def.Length+20), charset) }
		samples = append(samples, sample{declaration + " CHARSET " + charset, def, value, asUTF8, nil})
	}
	return samples
}

func (d dice) labelled(kind, charset string, count int) sample {
	def := tabledef.Column{Type: kind, Charset: charset}
	for i := range count {
		def.Labels = append(def.Labels, fmt.Sprint("l", i))
	}
	if charset == "latin1" || charset == "utf16" || charset == "binary" {
		def.Labels[0], def.Labels[1] = "", "été"
	}
	value := func() string { return fmt.Sprint(d.IntN(count + 1)) }
	if kind == "set" {
		value = func() string { return fmt.Sprint(d.Uint64() >> (64 - count)) }
	}
	return sample{fmt.Sprintf("%s('%s') CHARSET %s", kind, strings.Join(def.Labels, "','"), charset), def, value, asUTF8, nil}
}

func (d dice) others() (samples []sample) {
	shapes := map[string]string{
		"point": "POINT(1 2.5)", "linestring": "LINESTRING(0 0,3 4)", "polygon": "POLYGON((0 0,9 0,9 7,0 0))", "multipoint": "MULTIPOINT(5 6)",
		"multilinestring": "MULTILINESTRING((0 0,3 4))", "multipolygon": "MULTIPOLYGON(((0 0,9 0,9 7,0 0)))",
		"geometrycollection": "GEOMETRYCOLLECTION(POINT(1 2))", "geometry": "GEOMETRYCOLLECTION()",
	}
	for _, name := range []string{"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geometry"} {
		value := func() string {
			return fmt.Sprintf("ST_GeomFromText('%s', %s)", shapes[name], d.oneOf("0", "3857", "4326"))
		}
		samples = append(samples, sample{name, tabledef.Column{Type: strings.Replace(name, "geometryc", "geomc", 1)}, value, "HEX(SUBSTRING(CAST(%s AS BINARY), 5))", nil})
	}
	for _, name := range []string{"tinyblob", "blob", "mediumblob", "longblob"} {
		samples = append(samples, sample{name, tabledef.Column{Type: name}, func() string { return d.bytes(300) }, "HEX(%s)", nil})
	}
	for _, def := range []tabledef.Column{{Type: "binary"}, {Type: "binary", Length: 4}, {Type: "binary", Length: 255}, {Type: "varbinary", Length: 255}, {Type: "varbinary", Length: 256}} {
		samples = append(samples, sample{fmt.Sprintf("%s(%d)", def.Type, def.Length), def, func() string { return d.bytes(def.Length) }, "HEX(%s)", nil})
	}
	for _, count := range []int{255, 256, 1000} {
		samples = append(samples, d.labelled("enum", "utf8mb4", count))
	}
	for _, count := range []int{8, 9, 17, 32, 33, 64} {
		samples = append(samples, d.labelled("set", "latin1", count))
	}
	return append(samples, d.labelled("enum", "binary", 3), d.labelled("set", "binary", 3))
}

func (d dice) documents() (samples []sample) {
	for depth := range 12 {
		samples = append(samples, sample{"JSON", tabledef.Column{Type: "json"}, func() string { return d.document(depth % 4) }, "%s", nil})
	}
	return samples
}

func (d dice) vectors() []sample {
	value := func() string { return d.oneOf("STRING_TO_VECTOR('[1.5]')", "STRING_TO_VECTOR('[0,-2,3]')") }
	return append([]sample{{"VECTOR(3)", tabledef.Column{Type: "vector", Length: 3}, value, "HEX(%s)", nil}}, d.texts("latin2")[1], d.texts("gbk")[1])
}
