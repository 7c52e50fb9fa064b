package steps_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
)

// orders has a row of values and a row of nulls.
func orders(t testing.TB) table {
	return tableOf(t,
		`price | decimal(9,2) | "19.99", null`,
		`qty | int | 3, null`,
		`big | long | 9223372036854775807, null`,
		`ratio | double | 2.675, null`,
		`small | float | 0.1, null`,
		`name | string | " Änn,Bo ", null`,
		`odd name | boolean | true, null`,
		`born | date | "2026-03-29", null`,
		`seen | timestamptz | "2026-03-28 23:30:00.5Z", null`,
		`tags | list<string> | ["a", null, "b"], null`,
		`items | list<struct<cost: decimal(5,2), n: int>> | [{"cost": "1.25", "n": 2}, {"cost": "0.10", "n": 1}], null`,
		`counts | map<string, int> | [{"key": "a", "value": 1}], null`,
		`_weir_shard | string | "s.t", "s.t"`,
	)
}

var expressions = [][2]string{
	{`price * qty`, `decimal(19,2) | 59.97; null`},
	{`price * 1.19`, `decimal(12,4) | 23.7881; null`},
	{`price + 0.10000000000000000001`, `decimal(28,20) | 20.09000000000000000001; null`},
	{"size('ää😀') + // 7.7\n - 0.50 - -.25e1 - --1.0", `decimal(6,2) | 4.00; 4.00`},
	{`0.1 + 0.2 == 0.3`, `boolean | true; true`},
	{`price > 19.989999999999999999999`, `boolean | true; null`},
	{`big > 0.00000000000000000000000000000000000001`, `boolean | true; null`},
	{`qty / 8`, `decimal(13,3) | 0.375; null`},
	{`price % 2`, `decimal(3,2) | 1.99; null`},
	{`round(price / qty, 4)`, `decimal(12,4) | 6.6633; null`},
	{`round(price / (qty - 3), 4)`, `decimal(12,4) | !zero; null`},
	{`round(price, -1)`, `decimal(8,0) | 20; null`},
	{`round(ratio, 2)`, `decimal(38,2) | 2.68; null`},
	{`[floor(-price), ceil(price), trunc(-price), math.round(price), math.abs(-qty)]`, `list<decimal(19,0)> | [-20 20 -19 20 3]; [null null null null null]`},
	{`div(-7, qty)`, `long | -2; null`},
	{`big + 1`, `long | !range; null`},
	{`-big - 2`, `long | !range; null`},
	{`-(-big - 1)`, `long | !range; null`},
	{`big * qty`, `long | !range; null`},
	{`ratio * 2 + 0.5`, `double | 5.85; null`},
	{`ratio + big`, `double | !digits; null`},
	{`ratio * 1e308`, `double | !range; null`},
	{`sqrt(-ratio)`, `double | !not a number; null`},
	{`pow(qty, 2) + double(price) * 0`, `double | 9; null`},
	{`small == 0.1`, `boolean | true; null`},
	{`greatest(price, qty, 20)`, `decimal(12,2) | 20.00; null`},
	{`int(price)`, `long | !digits; null`},
	{`int(round(price)) + int('7') + int(true)`, `long | 28; null`},
	{`decimal(price, 4, 3)`, `decimal(4,3) | !range; null`},
	{`decimal(small, 4, 3)`, `decimal(4,3) | 0.100; null`},
	{`math.bitAnd(qty, 6)`, `long | 2; null`},

	{`qty == null`, `boolean | false; true`},
	{`null != tags`, `boolean | true; false`},
	{`qty != 4`, `boolean | true; null`},
	{`qty + null`, `long | null; null`},
	{`qty > 9 || true`, `boolean | true; true`},
	{`qty > 9 || false`, `boolean | false; null`},
	{`!(qty > 0 && false)`, `boolean | true; true`},
	{`int(name) > 0 && qty > 9`, `boolean | false; null`},
	{`int(name) > 0 && qty > 0`, `boolean | !number; null`},
	{`row["odd name"] ? price : 0`, `decimal(9,2) | 19.99; 0.00`},
	{`coalesce(nullif(qty, 3), price, 0)`, `decimal(12,2) | 19.99; 0.00`},
	{`qty in [1, 2.5, 3]`, `boolean | true; null`},
	{`qty in [1, null]`, `boolean | false; true`},
	{`['b' in tags, 'c' in tags, 'a' in counts, 'c' in counts]`, `list<boolean> | [true null true false]; [null null null null]`},
	{`string(null)`, `string | null; null`},

	{`lower(name.trim()) + '@' + _weir_shard`, `string | änn,bo@s.t; null`},
	{`NAME.split(',').map(s, size(s))`, `list<long> | [4 3]; null`},
	{`name.substring(1, 99)`, `string | !substring() has no result; null`},
	{`name.replace('n', 'm').indexOf('m')`, `long | 2; null`},
	{`name.matches(r'^\s\pL+,') && name.contains('Bo') && !name.startsWith('x')`, `boolean | true; null`},
	{`regex.extract(name, r',(\w+)')`, `string | Bo; null`},
	{`regex.replace(name, r'(\pL+)(x)?', r'<\1\2\\>')`, `string |  <Änn\>,<Bo\> ; null`},
	{`regex.replace(name, 'n', r'\1')`, `string | !no result; null`},
	{`string(base64.decode(base64.encode(bytes(name))))`, `string |  Änn,Bo ; null`},
	{`string(items)`, `string | [{"cost":1.25,"n":2},{"cost":0.10,"n":1}]; null`},
	{`[string(price), string(born), string(seen), string(small)].join(' ')`, `string | 19.99 2026-03-29 2026-03-28T23:30:00.500000Z 0.1; null`},

	{`[tags[0], tags[3], tags[-1]]`, `list<string> | [a null null]; [null null null]`},
	{`tags.filter(t, t != 'a') + ['c']`, `list<string> | [b c]; null`},
	{`sum(items.map(i, i.cost * i.n))`, `decimal(38,2) | 2.60; null`},
	{`items.all(i, i.n > 0) && items.exists_one(i, items.exists(j, j.cost > i.cost))`, `boolean | true; null`},
	{`[has(counts.a), has(counts.b), has(items[0].n)]`, `list<boolean> | [true false true]; [false false false]`},
	{`{'DE': 0.19, 'CH': 0.081}[qty == 3 ? 'DE' : 'CH']`, `decimal(3,3) | 0.190; 0.081`},
	{`{name: qty}`, `map<string, int> | [( Änn,Bo  3)]; !null key`},
	{`coalesce(tags, [])`, `list<string> | [a null b]; []`},
	{`items[0] == items[1]`, `boolean | false; null`},

	{`born > '2026-01-01' && seen < born && born in ['2026-03-29']`, `boolean | true; null`},
	{`[date(seen), date(seen, 'Europe/Berlin')]`, `list<date> | [2026-03-28 2026-03-29]; [null null]`},
	{`[year(seen), month(seen), seen.getMonth(), weekday(born), hour(seen, '+01:00'), unix_ms(seen)]`, `list<long> | [2026 3 2 7 0 1774740600500]; [null null null null null null]`},
	{`unix(timestamp('1969-12-31 23:59:59.5'))`, `long | -1; -1`},
	{`(born - seen).getMinutes()`, `long | 29; null`},
	{`born + duration('1h') * qty`, `timestamp | 2026-03-29 03:00:00; null`},
	{`seen + duration('1us') * big`, `timestamptz | !range; null`},
	{`local(timestamp(born, 'Asia/Tokyo'), 'UTC')`, `timestamp | 2026-03-28 15:00:00; null`},
	{`truncate(seen, 'day', 'Europe/Berlin')`, `timestamptz | 2026-03-28 23:00:00; null`},
	{`truncate(seen, 'hour', 'Asia/Kathmandu')`, `timestamptz | 2026-03-28 23:15:00; null`},
	{`truncate(timestamp('2018-11-04 15:00'), 'day', 'America/Sao_Paulo')`, `timestamptz | 2018-11-04 03:00:00; 2018-11-04 03:00:00`},
	{`[truncate(born, 'week'), truncate(born, 'month'), truncate(born, 'year')]`, `list<date> | [2026-03-23 2026-03-01 2026-01-01]; [null null null]`},
	{`format_time(seen, '%d.%m.%Y %H:%M', 'Europe/Berlin')`, `string | 29.03.2026 00:30; null`},
}

func TestExpressions(t *testing.T) {
	in := orders(t)
	for _, c := range expressions {
		t.Run(c[0], func(t *testing.T) { in.requireOutcomes(t, compute(c[0]), c[1]) })
	}
}

func TestWrongExpressions(t *testing.T) {
	in := orders(t)
	for expression, want := range map[string]string{
		`prise * 2`:                             `no column "prise"; the nearest is "price"`,
		`items[0].cots`:                         `no field "cots"; the nearest is "cost"`,
		`lowr(name)`:                            `the nearest is lower()`,
		`now()`:                                 `no function now()`,
		`qty = 1`:                               `wrong at character 5`,
		`name + qty`:                            `+ at character 6 does not take (string, int)`,
		`qty in ['a']`:                          `in at character 5 does not take (int, list<string>)`,
		`price * ratio`:                         `round(x, scale), or the decimal inexact`,
		`price / qty`:                           `write round(a / b, 2)`,
		`qty / 3`:                               `may have no last digit`,
		`qty / 0`:                               `divides by zero`,
		`round(price, qty)`:                     `scale of round() is not a constant`,
		`round(price, 1, 'nearest')`:            `"nearest" is not a mode`,
		`price * 1e-37`:                         `39 digits after the point`,
		`born > 'yesterday'`:                    `a constant part of the expression fails`,
		`date(seen, 'Local')`:                   `"Local" is not a time zone`,
		`hour(born, 'UTC')`:                     `a date is in no zone`,
		`name.matches('(')`:                     `missing closing )`,
		`null`:                                  `cannot be of type null`,
		`seen - seen`:                           `cannot be of type duration`,
		`{'a': 1, 'a': 2}`:                      `the same key twice`,
		`[[[[[[[[[[[[[[[[[qty]]]]]]]]]]]]]]]]]`: `nested more than 16 deep`,
		"0." + strings.Repeat("1", 39):          `neither a decimal nor a double`,
		strings.Repeat(" ", 1<<14) + "1":        `longer than 16384 bytes`,
		strings.Repeat("(", 101) + "1" + strings.Repeat(")", 101): `recursion`,
	} {
		_, err := steps.Bind(compute(expression), in.schema, nil)
		require.ErrorContains(t, err, want, "%.60s", expression)
	}
}

func TestCostIsLimited(t *testing.T) {
	in := tableOf(t, `s | string | "`+strings.Repeat("a", 20_000)+`", "a"`)
	for expression, second := range map[string]string{
		`s.split('').all(a, s.split('').all(b, true)) || true`: `true`,
		`[s.split('')].all(l, l.all(a, l.all(b, true)))`:       `true`,
		`s.replace('a', s) == ''`:                              `false`,
		`s.split('').join(s) == ''`:                            `false`,
		`s.indexOf(s + 'b') > 0`:                               `false`,
		`s.matches('(a?){900}b')`:                              `false`,
		`regex.replace(s, 'a*b|a', '') == ''`:                  `true`,
	} {
		in.requireOutcomes(t, compute(expression), "boolean | !costs more than; "+second)
	}
	in.requireOutcomes(t, compute(`s.split('').map(a, s)`), "list<string> | !costs more than; [a]")
}

// An expression is refused, or gives a valid column of the type that was inferred.
func FuzzExpression(f *testing.F) {
	for _, c := range expressions {
		f.Add(c[0])
	}
	in := orders(f)
	f.Fuzz(func(t *testing.T, expression string) { requireSound(t, in, expression) })
}

func requireSound(t *testing.T, in table, expression string) (bound bool) {
	defer func() {
		if failure := recover(); failure != nil {
			t.Errorf("%s: %v", expression, failure)
		}
	}()
	_, err := steps.Bind(compute(expression), in.schema, nil)
	if err != nil {
		require.NotContains(t, err.Error(), "as a bug", expression)
		return false
	}
	in.apply(t, compute(expression))
	return true
}

func TestEveryFunctionOnEveryType(t *testing.T) {
	in := orders(t)
	in.schema.Columns, in.columns = in.schema.Columns[:12], in.columns[:12]
	operands := append(strings.Fields(`price qty ratio small name born seen tags counts items[0] null [] [null] [price] [ratio] {} 0 1.5 'UTC' '1s' b'\xff' true duration('1h')`), "{qty: null}")
	shapes := strings.Fields(`A+B A-B A*B A/B A%B A==B A<B A&&B A[B] [A,B] {A:B} true?A:B -A !A A.x A.map(x,x) A.all(x,x) A.filter(x,B==x)
		round(A/B,1) round(A*B) decimal(A,5,2) truncate(A,'day') format_time(A,'%F') replace(name,A,B) substring(name,A,B) regex.replace(A,'a',B)`)
	shapes = append(shapes, "A in B", "A in [B]", "duration(A).getHours()")
	for name := range strings.FieldsSeq(`size sum abs floor round sqrt bool int double string bytes timestamp date unix year getHours lower
		trim reverse join base64.encode base64.decode math.isNaN math.bitNot lowerAscii`) {
		shapes = append(shapes, name+"(A)")
	}
	for name := range strings.FieldsSeq(`coalesce nullif least div pow round timestamp date local matches contains indexOf split join charAt math.bitOr`) {
		shapes = append(shapes, name+"(A,B)")
	}
	for _, shape := range shapes {
		bound := false
		for _, a := range operands {
			for _, b := range operands {
				bound = requireSound(t, in, strings.NewReplacer("(A", "("+a, "Ascii", "Ascii", "charAt", "charAt", "A", "("+a+")", "B", "("+b+")").Replace(shape)) || bound
				if !strings.Contains(shape, "B") {
					break
				}
			}
		}
		require.True(t, bound, "%s takes no operands at all", shape)
	}
}
