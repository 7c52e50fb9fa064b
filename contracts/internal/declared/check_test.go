package declared

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestRules(t *testing.T) {
	for _, c := range []struct {
		of, rule, values string
		rows             []int32
		message          string
	}{
		{"list<int>", "required: X", `[], null, [1], null`, []int32{1, 3}, "x is null in 2 rows"},
		{"int", "range: {column: x, min: 1, max: 3}", `0, 1, null, 3, 4`, []int32{0, 4}, "x is not at least 1 and at most 3 in 2 rows"},
		{"int", "range: {column: x, above: 1, below: 3}", `1, 2, 3`, []int32{0, 2}, "x is not above 1 and below 3 in 2 rows"},
		{"long", "range: {column: x, max: 9007199254740992}", `9007199254740992, 9007199254740993, -5`, []int32{1}, ""},
		{"double", "range: {column: x, min: 0}", `"NaN", -0.0, "+Inf", -1e-300`, []int32{0, 3}, ""},
		{"float", "range: {column: x, max: 0.1}", `0.1, 0.11, "NaN"`, []int32{1, 2}, ""},
		{"decimal(38,2)", "range: {column: x, above: -0.10, max: 100000000000000000000.01}",
			`"-0.10", "-0.09", "100000000000000000000.01", "100000000000000000000.02", "-5"`, []int32{0, 3, 4}, ""},
		{"decimal(9,2)", "range: {column: x, min: 1, below: 2}", `"1", "2", "0.99"`, []int32{1, 2}, ""},
		{"date", "range: {column: x, min: 2026-01-02}", `"2026-01-01", "2026-01-02"`, []int32{0}, ""},
		{"timestamptz", "range: {column: x, below: '2026-01-01T01:00:00+01:00'}", `"2025-12-31T23:59:59Z", "2026-01-01T00:00:00Z"`, []int32{1}, ""},
		{"string", "set: {column: x, values: [new, '']}", `"new", "New", "", null`, []int32{1}, "x is none of the listed values in 1 row"},
		{"decimal(9,2)", "set: {column: x, values: [1.5]}", `"1.50", "15"`, []int32{1}, ""},
		{"double", "set: {column: x, values: [0]}", `-0.0, 1`, []int32{1}, ""},
		{"boolean", "set: {column: x, values: [true]}", `true, false`, []int32{1}, ""},
		{"string", `pattern: {column: x, matches: '^\d+$'}`, `"12", "12\n", null, ""`, []int32{1, 3}, "x does not match the pattern in 2 rows"},
		{"string", "unique: [x]", `"a", null, "A", null, "a"`, []int32{4}, "another row has the same x in 1 row"},
		{"decimal(9,2)", "check: 'x + 0.1 == 0.3'", `"0.2", null, "0.21"`, []int32{2}, "the check of x is not met in 1 row"},
		{"int", "check: 'div(10, x) > 2'", `0, 1, null, 0, 5`, []int32{0, 3, 4},
			"the check of x is not met in 3 rows; on 2 rows it cannot be evaluated: division by zero"},
		{"int", "check: 'div(10, x) > 2'", `5, 0`, []int32{0, 1}, ""},
		{"int", "check: 'div(10, x) > 2'", `0`, []int32{0}, ""},
		{"boolean", "check: x", `true, false, null`, []int32{1}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			schema := schemaOf(t, "x "+c.of)
			contract := compiled(t, schema, c.rule)
			verdict, err := contract.Check(t.Context(), inserts(t, schema, c.values), emptyIndex(t, contract))
			require.NoError(t, err)
			require.Len(t, verdict.Violations, 1)
			assert.Equal(t, c.rows, verdict.Violations[0].Rows)
			if c.message != "" {
				assert.Equal(t, "rule 1: "+c.message, verdict.Violations[0].Message)
			}
		})
	}
}

func TestADeleteBreaksNoRuleByWhatItLacks(t *testing.T) {
	for marker, values := range map[string]string{
		"_weir_deleted boolean": `true, false, true`, "_weir_op string": `"delete", "update", "delete"`,
	} {
		schema := schemaOf(t, "x int", marker)
		if schema.Columns[1].Type.Kind == cdc.Boolean {
			schema.Columns[1].ID = cdc.DeletedColumn
		}
		contract := compiled(t, schema, "required: x", "check: 'x != null && x > 0'")
		verdict, err := contract.Check(t.Context(), inserts(t, schema, `null, null, -1`, values), nil)
		require.NoError(t, err)
		assert.Equal(t, []int32{1}, verdict.Violations[0].Rows, marker)
		assert.Equal(t, []int32{1, 2}, verdict.Violations[1].Rows, marker)
	}
}

func TestActionsAndSecrecy(t *testing.T) {
	schema := schemaOf(t, "met string", "n int")
	contract := compiled(t, schema, "required: n", "check: 'int(met) > n', action: quarantine", "range: {column: n, max: 5}, action: quarantine",
		"name: digits, pattern: {column: met, matches: '^[0-9]'}, action: hold")
	verdict, err := contract.Check(t.Context(), inserts(t, schema, `"1", "99", "secret", "3"`, `null, 7, 8, 1`), nil)
	require.NoError(t, err)
	require.Len(t, verdict.Violations, 4)
	assert.Equal(t, []int32{1, 2}, verdict.Quarantined)
	assert.True(t, verdict.Held)
	const complaint = `rule "digits": met does not match the pattern`
	assert.Equal(t, Violation{3, Hold, []string{"met"}, []int32{2}, complaint, complaint + " in 1 row"}, verdict.Violations[3])
	assert.NotContains(t, fmt.Sprint(verdict), "secret")

	verdict, err = contract.Check(t.Context(), inserts(t, schema, `"1"`, `null`), nil)
	require.NoError(t, err)
	assert.Equal(t, Verdict{Violations: []Violation{{0, Warn, []string{"n"}, []int32{0}, "rule 1: n is null", "rule 1: n is null in 1 row"}}}, verdict)
}

func TestFaults(t *testing.T) {
	schemas := map[cdc.TableName]*cdc.Schema{
		orders: schemaOf(t, "id long", "note string", "tags list<int>", "f double"), customers: schemaOf(t, "id string"),
	}
	for _, c := range [][3]string{
		{"name: a", ".", "empty"},
		{"required: id, check: 'id > 0'", "check.", "both required and check"},
		{"required: id, action: drop", "action.", "warn, quarantine or hold"},
		{`required: id, name: "a\nb"`, "name.", "control characters"},
		{"required: nope", "required.", `the nearest is "note"`},
		{"range: {column: id}", "range.", "no bound"},
		{"range: {min: 1}", "range.column", "not a column's name"},
		{"range: {column: id, min: 1, above: 1}", "range.above", "keep one"},
		{"range: {column: id, max: 0.5}", "range.max", `"0.5" is no long`},
		{"range: {column: id, min: 2, max: 1}", "range.", "no value is at least 2 and at most 1"},
		{"range: {column: id, min: 2, below: 2}", "range.", "no value is"},
		{"range: {column: id, above: 2, max: 2}", "range.", "no value is"},
		{"range: {column: f, max: NaN}", "range.", "no value is"},
		{"range: {column: note, min: a}", "range.column", "no number or time"},
		{"set: {column: id}", "set.values", "0 values"},
		{"set: {column: id, values: [1, two]}", "set.values", `"two" is no long`},
		{"pattern: {column: id, matches: a}", "pattern.column", "not string"},
		{"pattern: {column: note, matches: '(?=a)'}", "pattern.matches", "RE2"},
		{"unique: [id, ID]", "unique.", "twice"},
		{"unique: [tags]", "unique.", "holds other values"},
		{"reference: {columns: [id], table: customers, to: [id]}", "reference.table", "namespace.table"},
		{"reference: {columns: [id], table: shop.gone, to: [id]}", "reference.table", "no table shop.gone"},
		{"reference: {columns: [id], table: shop.customers}", "reference.to", "0 that they refer to"},
		{"reference: {columns: [id], table: shop.customers, to: [id]}", "reference.to", "cast one"},
		{"freshness: {column: id, within: 1h}", "freshness.column", "not a time"},
		{"freshness: {}", "freshness.within", "duration"},
		{"freshness: {within: 1h}, action: quarantine", "action.", "no row to quarantine"},
		{"check: 'id + 1'", "check.", "not boolean"},
		{"check: 'id >'", "check.", "rule 2 (check)"},
		{"check: '1 < 2'", "check.", "reads no column"},
	} {
		_, err := Compile(configOf(t, "required: id", c[0]), orders, schemas, nil)
		fault, ok := errors.AsType[*Fault](err)
		require.True(t, ok, c[0])
		assert.Equal(t, "1 "+c[1], fmt.Sprintf("%d %s.%s", fault.Rule, fault.Key, fault.Entry), c[0])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestNamesOutliveRenames(t *testing.T) {
	rules := []string{"required: a", "check: 'a < b'"}
	swapped := schemaOf(t, "b int", "a int")
	names := compiled(t, schemaOf(t, "a int", "b int"), rules...).Names
	contract, err := Compile(configOf(t, rules...), orders, map[cdc.TableName]*cdc.Schema{orders: swapped}, names)
	require.NoError(t, err)
	verdict, err := contract.Check(t.Context(), inserts(t, swapped, `null, 1, 2`, `1, 2, 1`), nil)
	require.NoError(t, err)
	require.Len(t, verdict.Violations, 2)
	assert.Equal(t, "rule 1: b is null in 1 row", verdict.Violations[0].Message)
	assert.Equal(t, []int32{2}, verdict.Violations[1].Rows)
}

func TestARuleThatDoesNotFitLeavesTheOthersAtWork(t *testing.T) {
	schema := schemaOf(t, "x int")
	config := configOf(t, "required: y", "check: 'y > 0'", "pattern: {column: x, matches: a}", "range: {column: x, min: 1}")
	contract, err := CompileFitting(config, orders, map[cdc.TableName]*cdc.Schema{orders: schema}, nil)
	require.NoError(t, err)
	require.Len(t, contract.Unfit, 3)
	assert.Equal(t, []bool{true, true, false}, []bool{contract.Unfit[0].Absent, contract.Unfit[1].Absent, contract.Unfit[2].Absent})
	contract.FailAll(0)
	verdict, err := contract.Check(t.Context(), inserts(t, schema, "0, 1"), nil)
	require.NoError(t, err)
	require.Len(t, verdict.Violations, 2)
	assert.Equal(t, `rule 1: there is no column "y" in 2 rows`, verdict.Violations[0].Message)
	assert.Equal(t, []int32{0}, verdict.Violations[1].Rows)
}

func TestNoVerdictWithoutAnAnswer(t *testing.T) {
	schema := schemaOf(t, "x int")
	batch, unique := inserts(t, schema, "1"), compiled(t, schema, "unique: [x]")
	_, err := unique.Check(t.Context(), batch, NewIndex(t.TempDir()))
	assert.ErrorContains(t, err, "the index lacks")
	_, err = unique.Check(t.Context(), batch, nil)
	assert.ErrorContains(t, err, "needs an index")
	_, err = unique.Check(t.Context(), inserts(t, schemaOf(t, "x long"), "1"), emptyIndex(t, unique))
	assert.ErrorContains(t, err, "another schema")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = compiled(t, schema, "check: 'x > 1'").Check(ended, batch, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestFreshness(t *testing.T) {
	schema := schemaOf(t, "at timestamptz", "day date", "n int")
	contract := compiled(t, schema, "freshness: {column: at, within: 1h}", "freshness: {column: day, within: 1h}",
		"freshness: {within: 2h}", "required: n, action: quarantine")
	noon, newest := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC), Newest{}
	stale := func(after time.Duration) (rules []int) {
		for _, violation := range contract.Stale(newest, noon, noon.Add(after)) {
			rules = append(rules, violation.Rule)
		}
		return rules
	}
	assert.Empty(t, stale(time.Hour))
	assert.Equal(t, []int{0, 1}, stale(time.Hour+1))

	batch := inserts(t, schema, `"2026-01-02T11:30:00Z", "2026-01-02T12:00:00Z", "2200-01-01T00:00:00Z", "2020-01-01T00:00:00Z"`,
		`"2026-01-02", null, "2200-01-01", null`, `1, null, 1, 1`)
	batch.After.Origins[0].UnixMicros = noon.Add(-time.Hour).UnixMicro()
	verdict, err := contract.Check(t.Context(), batch, nil)
	require.NoError(t, err)
	contract.Observe(newest, batch, verdict, noon)
	assert.Empty(t, stale(30*time.Minute))
	assert.Equal(t, []int{0}, stale(31*time.Minute))
	assert.Equal(t, []int{0, 2}, stale(61*time.Minute))
	assert.Equal(t, []int{0, 2}, stale(13*time.Hour))
	assert.Equal(t, []int{0, 1, 2}, stale(13*time.Hour+1))
	assert.Equal(t, "rule 1: the newest at is more than 1h0m0s old", contract.Stale(newest, noon, noon.Add(time.Hour))[0].Message)
}

func BenchmarkCheck(b *testing.B) {
	const rows = 8192
	schema := schemaOf(b, "id long", "price decimal(9,2)", "status string", "email string")
	schema.Key = []int{cdc.FirstColumnID}
	var columns []string
	for _, format := range []string{`%d`, `"%d.50"`, `"paid"`, `"user%d@example.com"`} {
		values := make([]string, rows)
		for i := range values {
			if values[i] = format; strings.Contains(format, "%") {
				values[i] = fmt.Sprintf(format, i)
			}
		}
		columns = append(columns, strings.Join(values, ","))
	}
	batch := inserts(b, schema, columns...)
	for _, rule := range []string{
		"required: id", "range: {column: price, min: 0, max: 9999}", "set: {column: status, values: [new, paid]}",
		"pattern: {column: email, matches: '^[^@]+@[^@]+$'}", "unique: [email]", "check: 'price >= id'",
	} {
		contract := compiled(b, schema, rule)
		index := emptyIndex(b, contract)
		kind, _, _ := strings.Cut(rule, ":")
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				verdict, err := contract.Check(b.Context(), batch, index)
				require.NoError(b, err)
				require.Empty(b, verdict.Violations)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
