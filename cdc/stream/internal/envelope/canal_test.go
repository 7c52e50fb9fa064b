package envelope

import (
	"fmt"
	"strings"
	"testing"
)

const canalHead = `{"database":"shop","table":"t","pkNames":["a","b"],"mysqlType":{"a":"int","b":"date"},`

var canalMessages = []message{
	{"", canalHead + `"type":"INSERT","es":1500,"old":null,"data":[{"a":"1","b":"0000-00-00"},{"a":"2","b":null}]}`,
		"put shop.t [a b] {\"a\":1,\"b\":null} at 1970-01-01T00:00:01.5Z nulled 1\nput shop.t [a b] {\"a\":2,\"b\":null} at 1970-01-01T00:00:01.5Z"},
	{"", canalHead + `"type":"UPDATE","data":[{"a":"1","b":"2026-01-02"},{"a":"2","b":"2026-01-02"}],"old":[{"a":"7"},{"b":null}]}`,
		`put shop.t [a b] {"a":1,"b":"2026-01-02"} was {"a":7,"b":"2026-01-02"}` + "\n" + `put shop.t [a b] {"a":2,"b":"2026-01-02"} was {"a":2,"b":null}`},
	{"", canalHead + `"type":"DELETE","data":[{"a":"1","b":null}]}`, `delete shop.t [a b] {"a":1,"b":null}`},
	{"", canalHead + `"type":"TRUNCATE","isDdl":true,"data":null}`, `truncate shop.t [a b]`},
	{"", canalHead + `"type":"ALTER","isDdl":true,"data":null}`, ""},
	{"", canalHead + `"type":"QUERY","isDdl":false,"data":null}`, ""},
	{"", `{"type":"INSERT","mysqlType":null,"data":[{"a":"1"}]}`, `put . [] {"a":"1"}`},
	{"", canalHead + `"type":"INSERT","data":[{"a":"1"},{"a":"x"}]}`, "bad: not a number"},
	{"", canalHead + `"type":"INSERT","data":null}`, "bad: no row in data"},
	{"", canalHead + `"type":"UPDATE","data":[{"a":"1"},{"a":"2"}],"old":[{}]}`, "bad: as many rows"},
	{"", `{"id":1}`, "bad: flatMessage"},
}

func TestCanalMessages(t *testing.T) { requireMessages(t, Canal, canalMessages) }

func TestUnreadableOldValueHoldsNothingUp(t *testing.T) {
	const head = `{"mysqlType":{"a":"int","b":"date"},`
	requireMessages(t, Canal, []message{
		{"", head + `"pkNames":["a"],"type":"UPDATE","data":[{"a":"1","b":"2026-01-02"}],"old":[{"b":"soon"}]}`, `put . [a] {"a":1,"b":"2026-01-02"} was {"a":1,"b":null}`},
		{"", head + `"pkNames":["a"],"type":"DELETE","data":[{"a":"1","b":"soon"}]}`, `delete . [a] {"a":1,"b":null}`},
		{"", head + `"pkNames":["b"],"type":"DELETE","data":[{"a":"1","b":"soon"}]}`, "bad: not a date"},
		{"", head + `"pkNames":null,"type":"DELETE","data":[{"a":"1","b":"soon"}]}`, "bad: not a date"},
	})
}

func TestRowsOfAMessageAreBounded(t *testing.T) {
	requireMessages(t, Canal, []message{{"", `{"type":"INSERT","data":[` + strings.Repeat("{},", maxRows) + `{}]}`, "bad: more than"}})
}

func canalCell(c cell) string {
	return fmt.Sprintf(`{"type":"INSERT","mysqlType":{"c":%q},"data":[{"c":%s}]}`, c.given, c.value)
}

var canalCells = []cell{
	{"TINYINT(1)", `"2"`, "int", "2"},
	{"mediumint(8) unsigned zerofill", `"00000012"`, "int", "12"},
	{"int(10) unsigned", `"4294967295"`, "long", "4294967295"},
	{"INTEGER", `"4294967295"`, "int", "bad"},
	{"BIGINT UNSIGNED", `"18446744073709551615"`, "decimal(20,0)", "18446744073709551615"},
	{"year(4)", `"0000"`, "int", "0"},
	{"DECIMAL(8, 2) unsigned", `"1.5"`, "decimal(8,2)", "1.50"},
	{"numeric(8)", `"1.5"`, "decimal(8,0)", "bad"},
	{"FIXED(40,3)", `"-0012.1"`, "string", `"-12.100"`},
	{"decimal", `"1.50"`, "string", `"1.50"`},
	{"float", `"9.899999618530273"`, "float", "9.9"},
	{"float(30)", `"1.0E-3"`, "double", "0.001"},
	{"float(30,2)", `"1.5"`, "float", "1.5"},
	{"DOUBLE PRECISION(10,7) unsigned", `"1.000111"`, "double", "1.000111"},
	{"bit(1)", `"1"`, "boolean", "true"},
	{"bit(63)", `"9223372036854775807"`, "long", "9223372036854775807"},
	{"bit(64)", `"-1"`, "decimal(20,0)", "18446744073709551615"},
	{"date", `"2019-00-00"`, "date", "null"},
	{"date", `"2021-02-31"`, "date", "null"},
	{"date", `"soon"`, "date", "bad"},
	{"datetime(6)", `"0000-00-00 00:00:00.000000"`, "timestamp", "null"},
	{"datetime(2)", `"2026-01-02 03:04:05.12"`, "timestamp", `"2026-01-02T03:04:05.120000"`},
	{"timestamp", `"2026-01-02 08:00:00"`, "timestamptz", `"2026-01-02T00:00:00Z"`},
	{"time(6)", `"-838:59:58.000001"`, "long", "-3020398000001"},
	{"time(1)", `"-00:00:00.5"`, "long", "-500000"},
	{"varchar(10)", `"007"`, "string", `"007"`},
	{"json", `"{\"a\": 1}"`, "string", `"{\"a\": 1}"`},
	{`enum('a','it''s (Unsigned), \\')`, `"2"`, "string", `"it's (Unsigned), \\"`},
	{"enum('2','1')", `"1"`, "string", `"2"`},
	{"enum('a')", `"0"`, "string", `""`},
	{"enum('a')", `"a"`, "string", `"a"`},
	{"enum('a')", `"2"`, "string", "bad"},
	{"SET('a','b','c')", `"5"`, "string", `"a,c"`},
	{"set('a','b','c')", `"8"`, "string", "bad"},
	{"binary(3)", `"ÿ"`, "binary", `"/wAA"`},
	{"blob", `"€"`, "binary", "bad"},
	{"point", `"æ\u0010\u0000\u0000\u0001\u0002"`, "binary, _weir_srid_c: long", `"AQI=","_weir_srid_c":4326`},
}

func TestCanalTypes(t *testing.T) { requireCells(t, Canal, canalCell, canalCells) }

const maxwellHead = `{"database":"shop","table":"t",`

var maxwellMessages = []message{
	{"", maxwellHead + `"type":"insert","ts":1,"primary_key_columns":["id"],"data":{"id":1,"n":1.10,"a":"0000-00-00","b":"0000-00-00 00:00:00.000"}}`,
		`put shop.t [id] {"id":1,"n":1.10,"a":null,"b":null} at 1970-01-01T00:00:01Z nulled 2`},
	{`{"database":"shop","table":"t","pk.id":2}`, maxwellHead + `"type":"update","data":{"Id":2,"n":2},"old":{"Id":1}}`, `put shop.t [Id] {"Id":2,"n":2} was {"Id":1,"n":2}`},
	{`{"database":"shop","table":"t","_uuid":"a"}`, maxwellHead + `"type":"delete","data":{"id":1}}`, `delete shop.t [] {"id":1}`},
	{"", maxwellHead + `"type":"bootstrap-start","data":{}}`, ""},
	{"", maxwellHead + `"type":"bootstrap-insert","data":{"id":1}}`, `put shop.t [] {"id":1}`},
	{"", maxwellHead + `"type":"table-alter","old":{},"def":{}}`, ""},
	{"", maxwellHead + `"type":"insert"}`, "bad: no row in data"},
	{"", `{"type":"INSERT","data":[]}`, "bad: not a message of Maxwell"},
}

func TestMaxwellMessages(t *testing.T) { requireMessages(t, Maxwell, maxwellMessages) }
