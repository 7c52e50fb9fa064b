package steps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const everyStep = `
	{rename: {cust: customer_id}}, {drop: [note]}, {cast: {qty: "decimal(9,2)"}}, {default: {country: DE}}, {scale: {price: "0.01"}},
	{parse_json: {attrs: "struct<color: string, tags: list<string>>"}}, {parse_time: {seen: {format: unix}}}, {flatten: attrs},
	{explode: attrs_tags}, {compute: {total: "price * qty", attrs_tags: "int(attrs_tags)"}}, {filter: "attrs_tags != 0"},
	{route: [{when: "country == 'DE'", into: shop.de}, {when: "country == 'FR'", into: shop.eu}, {when: "country == 'AT'", into: shop.de}]}`

func shop(t testing.TB) table {
	return tableOf(t,
		`cust | long | 0, 1, 2, 3, 4, 5, 6`,
		`note | string | "", "", "", "", "", "", ""`,
		`qty | string | "2", "secret", "1", "1", "1", "1", "1"`,
		`country | string | null, "DE", "DE", "FR", "US", "AT", "AT"`,
		`price | long | 150, 1, 1, null, 1, 1, 1`,
		`attrs | string | "{\"color\": \"red\", \"tags\": [7, 0, 8]}", "secret", "{\"tags\": [1, \"secret\", 2]}", "{\"tags\": [3]}", "{\"tags\": [4]}", null, "{\"tags\": [5]}"`,
		`seen | long | 0, 0, 0, 0, 0, 0, 0`,
	)
}

func describe(plan *steps.Plan) (columns []string) {
	for _, c := range plan.Columns {
		columns = append(columns, fmt.Sprint(c.Name, " ", c.Type, " ", c.From, " ", c.Same))
	}
	return columns
}

func TestEveryStep(t *testing.T) {
	plan, result := shop(t).apply(t, stepsOf(t, everyStep))
	require.Equal(t, []string{
		"customer_id long 1 true", "qty decimal(9,2) 3 false", "country string 4 false", "price decimal(19,2) 5 false", "attrs_color string 0 false",
		"attrs_tags long 0 false", "seen timestamptz 7 false", "_weir_index int 0 false", "total decimal(28,4) 0 false",
	}, describe(plan))
	require.True(t, plan.Explodes)
	require.Equal(t, []cdc.TableName{{Namespace: "shop", Name: "de"}, {Namespace: "shop", Name: "eu"}}, plan.Routes)
	require.Equal(t, map[string]int{"cust": 1, "note": 2, "qty": 3, "country": 4, "price": 5, "attrs": 6, "seen": 7}, plan.Names)
	require.Equal(t, []string{
		"0 2.00 DE 1.50 red 7 1970-01-01 00:00:00 0 3.0000",
		"0 2.00 DE 1.50 red 8 1970-01-01 00:00:00 2 3.0000",
		"3 1.00 FR null null 3 1970-01-01 00:00:00 0 null",
		"6 1.00 AT 0.01 null 5 1970-01-01 00:00:00 0 0.0100",
	}, lines(result))
	require.Equal(t, []int32{0, 0, 3, 6}, result.Rows)
	require.Equal(t, []int32{0, 0, 1, 0}, result.Routes)
	require.Equal(t, []steps.Failure{
		{Row: 1, Step: 2, Column: "qty", Reason: "the text is not a number"},
		{Row: 2, Step: 9, Column: "attrs_tags", Reason: "the text is not a number"},
	}, result.Failures)
}

func TestBatchesAndGoroutinesChangeNothing(t *testing.T) {
	in := shop(t)
	plan, whole := in.apply(t, stepsOf(t, everyStep))
	var group sync.WaitGroup
	for cut := range int64(8) {
		group.Go(func() {
			var got []string
			for _, bounds := range [][2]int64{{0, cut}, {cut, 7}} {
				var part []arrow.Array
				for _, column := range in.columns {
					part = append(part, array.NewSlice(column, bounds[0], bounds[1]))
				}
				result, err := plan.Apply(t.Context(), part)
				assert.NoError(t, err)
				got = append(got, lines(result)...)
			}
			assert.Equal(t, lines(whole), got)
		})
	}
	group.Wait()
}

func TestUntouchedColumnsAreShared(t *testing.T) {
	in := tableOf(t, `a | int | 1, 2`, `b | string | "x", null`, `c | int | 3, 4`)
	plan, result := in.apply(t, stepsOf(t, `{rename: {a: b, b: a}}, {cast: {b: int, c: long}}, {filter: "b > 0"}`))
	require.Equal(t, []string{"b int 1 true", "a string 2 true", "c long 3 false"}, describe(plan))
	require.Same(t, in.columns[0], result.Columns[0])
	require.Same(t, in.columns[1], result.Columns[1])
	require.Nil(t, result.Rows)
}

func TestNoRowLeftIsNotOneToOne(t *testing.T) {
	for _, text := range []string{`filter: "false"`, `explode: l`, `cast: {s: int}`, `route: [{when: "s == ''", into: a.b}]`} {
		_, result := tableOf(t, `l | list<int> | [], null`, `s | string | "x", "y"`).apply(t, stepsOf(t, text))
		require.Equal(t, []int32{}, result.Rows, text)
	}
}

func TestEntriesSeeTheInput(t *testing.T) {
	_, result := tableOf(t, `a | int | 1`, `b | int | 2`).apply(t, stepsOf(t, `compute: {z: "a * 10", a: b, b: a, y: "b * 10"}`))
	require.Equal(t, []string{"2 1 20 10"}, lines(result))
}

func TestFailuresBelongToRowsThatReachTheStep(t *testing.T) {
	in := tableOf(t, `s | string | "skip", "x", "1"`)
	in.requireOutcomes(t, stepsOf(t, `{filter: "s != 'skip'"}, {cast: {s: int}}, {filter: "s != null"}`), "int | ; !number; 1")
	in.requireOutcomes(t, stepsOf(t, `route: [{when: "s == 'skip'", into: a.b}, {when: "int(s) > 0", into: a.c}, {into: a.d}]`), "string | skip; !number; 1")
}

func TestExplode(t *testing.T) {
	in := tableOf(t, `m | map<string, list<int>> | [{"key": "a", "value": [1, 2]}, {"key": "b", "value": [3]}], [], [{"key": "c", "value": [null]}]`)
	_, result := in.apply(t, stepsOf(t, `{explode: m}, {flatten: m}, {explode: m_value}`))
	require.Equal(t, []string{"a 1 0", "a 2 1", "b 3 2", "c null 0"}, lines(result))
	require.Equal(t, []int32{0, 0, 0, 2}, result.Rows)
	in.apply(t, stepsOf(t, `explode: m`))
}

func TestExplodeIsLimited(t *testing.T) {
	list := func(length int) string { return `"[` + strings.Repeat("1,", length-1) + `1]"` }
	explode := stepsOf(t, `{parse_json: {l: list<boolean>}}, {explode: l}`)
	tableOf(t, `l | string | `+list(1<<16)+", "+list(1<<16+1)).requireOutcomes(t, explode, "int | 65535; !the row would")
	tableOf(t, `l | string | `+list(1000)+", "+list(2), `wide | string | "`+strings.Repeat("x", 70_000)+`", ""`).
		requireOutcomes(t, explode, "int | !the row would; 1")

	in := tableOf(t, `l | list<boolean> | [`+strings.Repeat("true,", 1<<16-1)+`true]`)
	var err error
	in.columns[0], err = array.Concatenate(slices.Repeat(in.columns, 65), memory.NewGoAllocator())
	require.NoError(t, err)
	plan, err := steps.Bind(explode[1:], in.schema, nil)
	require.NoError(t, err)
	result, err := plan.Apply(t.Context(), in.columns)
	require.NoError(t, err)
	require.Equal(t, 1<<22, result.Columns[0].Len())
	require.Equal(t, []steps.Failure{{Row: 64, Column: "l", Reason: "the batch would become more than 4194304 rows or 1024 MiB"}}, result.Failures)
}

func TestNestedIDs(t *testing.T) {
	list := cdc.Type{Kind: cdc.List, Fields: cdc.FieldsOf(cdc.Column{ID: 3, Name: "element", Type: cdc.Type{Kind: cdc.Int}})}
	schema := &cdc.Schema{Columns: []cdc.Column{{ID: 1, Name: "s", Type: cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(cdc.Column{ID: 2, Name: "l", Type: list})}}}}
	plan, err := steps.Bind(stepsOf(t, `{flatten: s}, {cast: {s_l: list<int>}}, {compute: {copy: s_l}}`), schema, nil)
	require.NoError(t, err)
	require.Equal(t, list, plan.Columns[0].Type)
	require.Zero(t, plan.Columns[1].Type.Fields.All()[0].ID)
}

func TestStepsSurviveRenames(t *testing.T) {
	in, all := shop(t), stepsOf(t, everyStep)
	before, want := in.apply(t, all)
	for i, name := range []string{"buyer", "remark", "price", "land", "qty", "extra", "at"} { // Two of them swap.
		in.schema.Columns[i].Name = name
	}
	after, err := steps.Bind(all, in.schema, before.Names)
	require.NoError(t, err)
	var names []string
	for _, column := range after.Columns {
		names = append(names, column.Name)
	}
	require.Equal(t, []string{"customer_id", "price", "land", "qty", "attrs_color", "attrs_tags", "at", "_weir_index", "total"}, names)
	require.Equal(t, before.Names, after.Names)
	got, err := after.Apply(t.Context(), in.columns)
	require.NoError(t, err)
	require.Equal(t, lines(want), lines(got))

	in.schema.Columns[4].Name = "total"
	_, err = steps.Bind(all, in.schema, before.Names)
	require.ErrorContains(t, err, `two columns named "total"`, "the price must not be overwritten")

	in.schema.Columns[4] = cdc.Column{ID: 8, Name: "PRICE", Type: cdc.Type{Kind: cdc.Int}}
	in.schema.Columns[2].Name = "qty"
	after, err = steps.Bind(all, in.schema, before.Names)
	require.NoError(t, err)
	require.Equal(t, 8, after.Names["price"], "a column that is gone is looked up by name")
}

func TestFaults(t *testing.T) {
	in := tableOf(t, `id | long | 1`, `note | string | ""`, `f | double | 1`, `s | struct<a: int> | {}`, `_weir_op | string | ""`)
	for _, c := range []struct {
		schemaless  bool
		steps, want string
	}{
		{true, `{drop: [id]}, {}`, `1//: the step is empty`},
		{true, `{drop: [id], filter: "true"}`, `0/filter/: the step has both drop and filter`},
		{true, `{route: [{into: a.b}]}, {drop: [id]}`, `0/route/: route is not the last`},
		{true, `route: [{into: a.b}, {into: a.c}]`, `0/route/0: the route into a.b takes every row`},
		{true, `route: [{when: "true", into: a.b}, {into: c}]`, `0/route/1: "c" is not a table`},
		{true, `rename: {id: _WEIR_x}`, `0/rename/id: "_WEIR_x" starts with _weir_`},
		{true, `drop: [_weir_op]`, `0/drop/_weir_op: "_weir_op" starts with`},
		{true, `rename: {id: x, note: X}`, `0/rename/note: "id" and "note" would both`},
		{true, `cast: {id: varchar}`, `0/cast/id: "varchar" is not a type`},
		{true, `scale: {id: "0"}`, `0/scale/id: "0" is not a factor`},
		{true, `scale: {id: "1e38"}`, `0/scale/id: "1e38" is not a factor`},
		{true, `parse_time: {id: {format: YYYY-MM-DD}}`, `0/parse_time/id: "YYYY-MM-DD" is not a format`},
		{true, `parse_time: {id: {zone: Mars/Base}}`, `0/parse_time/id: "Mars/Base" is not a time zone`},
		{true, `filter: "id >"`, `0/filter/: the expression is wrong`},
		{true, `compute: {x: "coalesc(id, 0)"}`, `0/compute/x: there is no function`},
		{false, `drop: [notes]`, `0/drop/notes: there is no column "notes"`},
		{false, `{rename: {id: k}}, {filter: "id > 0"}`, `1/filter/: an earlier step has renamed`},
		{false, `rename: {id: Note}`, `0/rename/id: there would be two columns`},
		{false, `{compute: {s_a: "1"}}, {flatten: s}`, `1/flatten/: there would be two columns`},
		{false, `drop: [id, ID]`, `0/drop/ID: the step names the column "id" twice`},
		{false, `drop: [id, note, f, s]`, `0/drop/: the step drops every column`},
		{false, `cast: {id: date}`, `0/cast/id: column "id": long cannot be cast to date`},
		{false, `cast: {s: "struct<b: int>"}`, `0/cast/s: column "s": struct<b: int> lacks the field "a"`},
		{false, `default: {id: "1.5"}`, `0/default/id: the default of "id" is no long`},
		{false, `scale: {f: "2"}`, `0/scale/f: column "f": double cannot be scaled exactly`},
		{false, `parse_json: {id: int}`, `0/parse_json/id: the column "id" is of type long`},
		{false, `explode: s`, `0/explode/: the column "s" is of type struct`},
		{false, `flatten: id`, `0/flatten/: the column "id" is of type long`},
		{false, `route: [{when: id, into: a.b}]`, `0/route/0: the condition is of type long`},
	} {
		all := stepsOf(t, c.steps)
		require.Equal(t, c.schemaless, steps.Validate(all) != nil, c.steps)
		_, err := steps.Bind(all, in.schema, nil)
		var fault *steps.Fault
		require.ErrorAs(t, err, &fault, c.steps)
		assert.Contains(t, fmt.Sprintf("%d/%s/%s: %s", fault.Step, fault.Key, fault.Entry, fault.Cause), c.want)
		require.NotEmpty(t, fault.Remedy, c.steps)
	}
}

func TestNamesThatDifferInCase(t *testing.T) {
	in := tableOf(t, `ab | int | 1`, `AB | int | 2`)
	_, result := in.apply(t, stepsOf(t, `drop: [ab]`))
	require.Equal(t, []string{"2"}, lines(result))
	_, err := steps.Bind(stepsOf(t, `drop: [Ab]`), in.schema, nil)
	require.ErrorContains(t, err, `"Ab" may be "ab" or "AB"`)
	_, err = steps.Bind(stepsOf(t, `cast: {ab: long}`), in.schema, nil)
	require.ErrorContains(t, err, "two columns")
}

func TestCancelled(t *testing.T) {
	in := shop(t)
	plan, _ := in.apply(t, stepsOf(t, everyStep))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := plan.Apply(ctx, in.columns)
	require.ErrorIs(t, err, context.Canceled)
}

// Versions are fingerprints of this JSON.
func TestStepJSON(t *testing.T) {
	text, err := json.Marshal(stepsOf(t, `{cast: {b: int, a: long}}, {parse_time: {t: {zone: UTC}}}, {route: [{into: a.b}]}`))
	require.NoError(t, err)
	require.Equal(t, `[{"cast":{"a":"long","b":"int"}},{"parse_time":{"t":{"zone":"UTC"}}},{"route":[{"into":"a.b"}]}]`, string(text)) // The bytes matter.
}
