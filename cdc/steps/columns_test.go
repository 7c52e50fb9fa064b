package steps_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
)

func TestColumnSteps(t *testing.T) {
	for _, c := range [][3]string{
		{`long | 1, null, 2147483648, -2147483648`, `cast: {c: int}`, `int | 1; null; !range; -2147483648`},
		{`long | 9007199254740992, 9007199254740993, 9223372036854775807`, `cast: {c: double}`, `double | 9.007199254740992e+15; !digits; !digits`},
		{`int | 16777216, 16777217`, `cast: {c: float}`, `float | 1.6777216e+07; !digits`},
		{`int | 0, 1, 2, -1, null`, `cast: {c: boolean}`, `boolean | false; true; !boolean; !boolean; null`},
		{`boolean | true, false, null`, `cast: {c: "decimal(2,1)"}`, `decimal(2,1) | 1.0; 0.0; null`},
		{`double | 2, 2.5, 1e19, "NaN"`, `cast: {c: long}`, `long | 2; !digits; !range; !range`},
		{`double | 0.1, 0.30000000000000004, 1e9`, `cast: {c: "decimal(9,2)"}`, `decimal(9,2) | 0.10; !digits; !range`},
		{`double | 0.1, 0.123456789012, 1e39, 1e-50, "Inf"`, `cast: {c: float}`, `float | 0.1; !digits; !range; !range; +Inf`},
		{`float | 0.1, 1e21, "-Inf"`, `cast: {c: string}`, `string | 0.1; 1e+21; -Infinity`},
		{`decimal(30,20) | "0.1", "0.12345678901234567891"`, `cast: {c: double}`, `double | 0.1; !digits`},
		{`decimal(5,2) | "-0.05", "12.50", null`, `cast: {c: string}`, `string | -0.05; 12.50; null`},
		{`string | " 12 ", "1.2e1", "12.5", "", "0x1", "1_0"`, `cast: {c: int}`, `int | 12; 12; !digits; !number; !number; !number`},
		{`string | "Yes", "f", "2"`, `cast: {c: boolean}`, `boolean | true; false; !boolean`},
		{`string | "2026-01-02", "2026-02-30", "2026-01-02 00:00:01"`, `cast: {c: date}`, `date | 2026-01-02; !calendar; !time of day`},
		{`string | "2026-01-02T03:04:05.5+01:00", "2026-01-02 03:04:05.0000001"`, `cast: {c: timestamptz}`, `timestamptz | 2026-01-02 02:04:05.5; !digits`},
		{`timestamp | "1969-12-31 00:00:00", "1969-12-31 00:00:01"`, `cast: {c: date}`, `date | 1969-12-31; !time of day`},
		{`timestamptz | "1969-12-31 23:59:59.25Z"`, `cast: {c: string}`, `string | 1969-12-31T23:59:59.250000Z`},
		{`date | "2026-01-02"`, `cast: {c: timestamp}`, `timestamp | 2026-01-02 00:00:00`},
		{`binary | "w6Q=", "/w==", null`, `cast: {c: string}`, `string | ä; !UTF-8; null`},
		{`list<string> | ["1", null], null, [], ["x"], ["2"]`, `cast: {c: list<int>}`, `list<int> | [1 null]; null; []; !number; [2]`},
		{`struct<a: int> | {"a": 1}, null`, `cast: {c: "struct<b: date, a: string>"}`, `struct<b: date, a: string> | (null 1); null`},
		{
			`map<string, int> | [{"key": "1", "value": 1}, {"key": "01", "value": 2}], [{"key": "x", "value": 1}], [{"key": "3", "value": null}]`,
			`cast: {c: "map<int, long>"}`, `map<int, long> | !twice; !number; [(3 null)]`,
		},
		{
			`struct<s: string, f: list<double>, d: date, m: map<int, binary>> | {"s": "a\"\u0001", "f": [1.5, "NaN", null], "d": "2026-01-02", "m": [{"key": 1, "value": "/w=="}]}, {}`,
			`cast: {c: string}`, `string | {"s":"a\"\u0001","f":[1.5,"NaN",null],"d":"2026-01-02","m":{"1":"/w=="}}; {"s":null,"f":null,"d":null,"m":null}`,
		},

		{`string | "a", null, ""`, `default: {c: DE}`, `string | a; DE; `},
		{`string | null, "a"`, `default: {c: ""}`, `string | ; a`},
		{`boolean | null, false`, `default: {c: "true"}`, `boolean | true; false`},
		{`decimal(4,2) | null, "1"`, `default: {c: "0.5"}`, `decimal(4,2) | 0.50; 1.00`},
		{`date | null`, `default: {c: "2026-01-02"}`, `date | 2026-01-02`},
		{`double | 1, null`, `default: {c: "-2.5"}`, `double | 1; -2.5`},
		{`list<int> | [1], null`, `default: {c: "[7, 8]"}`, `list<int> | [1]; [7 8]`},
		{`map<string, int> | null, []`, `default: {c: '{"a": 1}'}`, `map<string, int> | [(a 1)]; []`},

		{`long | 1999, -9223372036854775808, null`, `scale: {c: "0.01"}`, `decimal(19,2) | 19.99; -92233720368547758.08; null`},
		{`decimal(9,2) | "19.99"`, `scale: {c: "100"}`, `decimal(9,0) | 1999`},
		{`decimal(9,2) | "19.99"`, `scale: {c: "-1.190"}`, `decimal(12,4) | -23.7881`},
		{`long | 2, 9223372036854775807`, `scale: {c: "1e3"}`, `long | 2000; !range`},

		{
			`string | "{\"n\": 12345678901234567890.12, \"x\": [{}]}", " null ", "{}", "[]", "{", "{\"n\": 0.001}", "{\"n\": 1, \"\\u006e\": 2}", "{\"n\": \"3\"}"`,
			`parse_json: {c: "struct<n: decimal(22,2)>"}`,
			`struct<n: decimal(22,2)> | (12345678901234567890.12); null; (null); !not an object; !not JSON; !field n: the value has digits; !twice; (3.00)`,
		},
		{`string | "[9007199254740993, null]", "[[1]]", "[true]"`, `parse_json: {c: list<long>}`, `list<long> | [9007199254740993 null]; !array; !number`},
		{
			`string | "\"\\ud83d\\ude00\\\\ud800\"", "\"\\ud83d\"", "\"\\ude00x\"", "{\"a\": [1, \"]\"]}", "1.50", "\"null\""`,
			`parse_json: {c: string}`, `string | 😀\ud800; !UTF-8; !UTF-8; {"a": [1, "]"]}; 1.50; null`,
		},
		{`string | "{\"a\": \"/w==\", \"\": null}", "{\"a\": 1}"`, `parse_json: {c: "map<string, binary>"}`, `map<string, binary> | [(a "\xff") ( null)]; !base64`},
		{`binary | "MTI=", "Iv8i"`, `parse_json: {c: int}`, `int | 12; !UTF-8`},
		{`string | "` + nest(128) + `", "` + nest(129) + `"`, `parse_json: {c: string}`, `string | ` + nest(128) + `; !deep`},

		{
			`string | "1.7.2026 12:00", "29.03.2026 02:30", "25.10.2026 02:30", "31.04.2026 00:00", "2026"`,
			`parse_time: {c: {format: "%d.%m.%Y %H:%M", zone: Europe/Berlin}}`,
			`timestamptz | 2026-07-01 10:00:00; !skips; 2026-10-25 00:30:00; !calendar; !format`,
		},
		{`int | 20260102, 2026111`, `parse_time: {c: {format: "%Y%m%d"}}`, `date | 2026-01-02; !format`},
		{`string | "Jan 2 26 12:05 am"`, `parse_time: {c: {format: "%b %e %y %I:%M %p"}}`, `timestamp | 2026-01-02 00:05:00`},
		{`long | -1, 9223372036854775807`, `parse_time: {c: {format: unix_ms}}`, `timestamptz | 1969-12-31 23:59:59.999; !range`},
		{`long | 1000, 1001`, `parse_time: {c: {format: unix_ns}}`, `timestamptz | 1970-01-01 00:00:00.000001; !digits`},
		{`double | 1767323045.25`, `parse_time: {c: {format: unix}}`, `timestamptz | 2026-01-02 03:04:05.25`},
		{`timestamp | "2026-01-02 03:04:05"`, `parse_time: {c: {zone: "+05:30"}}`, `timestamptz | 2026-01-01 21:34:05`},
	} {
		t.Run(c[1], func(t *testing.T) { tableOf(t, "c | "+c[0]).requireOutcomes(t, stepsOf(t, c[1]), c[2]) })
	}
}

func nest(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// Whatever a cast accepts, the cast back restores.
func TestCastsLoseNothing(t *testing.T) {
	samples := map[string]string{
		"boolean": `true, false`, "int": `0, 1, -2147483648, 16777217`, "long": `1, 9007199254740993, -9223372036854775808`,
		"float": `1, 0.1, -3e38`, "double": `1, 0.1, 1e300, 0.30000000000000004`, "decimal(38,4)": `"1", "-0.0001", "1234567890123456789012345678901234"`,
		"date": `"0001-01-01", "9999-12-31"`, "timestamp": `"1969-12-31 00:00:00", "2026-01-02 03:04:05.000006"`,
		"timestamptz": `"1969-12-31 00:00:00Z", "2026-01-02 03:04:05.000006Z"`, "binary": `"YQ==", "/w=="`,
		"list<struct<a: double, b: map<date, binary>>>": `[{"a": "Inf", "b": [{"key": "2026-01-02", "value": "/w=="}]}, null], []`,
	}
	pairs := 0
	for from, values := range samples {
		in := tableOf(t, "c | "+from+" | "+values)
		for _, to := range append(strings.Fields("boolean int long float double date timestamp timestamptz binary string"), "decimal(38,4)") {
			there := stepsOf(t, "cast: {c: "+strconv.Quote(to)+"}")
			if _, err := steps.Bind(there, in.schema, nil); err != nil || from == "double" && to == "float" { // A float 0.1 widens to other digits.
				continue
			}
			pairs++
			_, arrived := in.outcomes(t, there)
			_, back := in.outcomes(t, append(there, stepsOf(t, "cast: {c: "+strconv.Quote(from)+"}")...))
			require.NotContains(t, arrived[0], "!", "%s to %s", from, to)
			for row := range back {
				if !strings.HasPrefix(arrived[row], "!") {
					require.Equal(t, show(in.columns[0], row), back[row], "%s to %s", from, to)
				}
			}
		}
	}
	require.Equal(t, 6*6-1+3*3+1+len(samples), pairs, "numbers, times and binary among themselves, and all to string")
}
