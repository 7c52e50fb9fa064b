package coordinator

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/dryrun"
)

func TestAFixKeepsTypesAndFieldIDs(t *testing.T) {
	for _, c := range []struct {
		// Each has two columns, and a fix that is a divisor of the first or a swap.
		types, values, fix string
		rounding           bool
		want               string
	}{
		{"decimal(12,2) int", `"1234.00" 1`, "100", false, "12.34 1"},
		{"decimal(38,2) int", `"1234.00" 1`, "100", false, "12.34 1"},
		{"decimal(12,2) int", `"12.34" 1`, "100", false, "fails"},
		{"decimal(12,2) int", `"12.54" 1`, "100", true, "0.13 1"},
		{"decimal(12,2) int", `"16.09" 1`, "1.609344", false, "10.00 1"},
		{"decimal(12,2) int", `"0.12" 1`, "0.01", false, "12.00 1"},
		{"decimal(12,2) int", `"0.12" 1`, "-1", false, "-0.12 1"},
		{"decimal(12,2) int", `null 1`, "100", false, "null 1"},
		{"int int", "1200 1", "100", false, "12 1"},
		{"int int", "125 1", "60", false, "2 1"},
		{"int int", "12 1", "0.001", false, "12000 1"},
		{"long int", "9007199254740993000 1", "1000", false, "9007199254740993 1"},
		{"long int", "1250 1", "100", true, "13 1"},
		{"double int", "1234 1", "100", false, "12.34 1"},
		{"double int", "3.218688 1", "1.609344", true, "2 1"},
		{"double int", "2 1", "-1", false, "-2 1"},
		{"float int", "1234 1", "100", false, "12.34 1"},
		{"int int", "1 2", "swap", false, "2 1"},
		{"int long", "1 2", "swap", false, "2 1"},
		{"string string", `"a" "b"`, "swap", false, `"b" "a"`},
		{"decimal(9,2) decimal(12,4)", `"1.50" "2.2500"`, "swap", false, "2.25 1.5000"},
		{"decimal(9,2) double", `"1.50" 2.25`, "swap", false, "2.25 1.5"},
		{"string int", `"7" 8`, "swap", false, `"8" 7`},
		{"date date", `"2026-01-02" "2026-03-04"`, "swap", false, `"2026-03-04" "2026-01-02"`},
	} {
		for _, condition := range []string{"", "id >= 5"} {
			table := cdc.TableName{Namespace: "shop", Name: "sales"}
			schema, values := &cdc.Schema{Key: []int{cdc.FirstColumnID}}, strings.Fields("5 "+c.values)
			var row []arrow.Array
			for i, text := range strings.Fields("long " + c.types) {
				kind, err := steps.ParseType(text)
				require.NoError(t, err)
				cell, _, err := array.FromJSON(memory.DefaultAllocator, kind.Arrow(), strings.NewReader("["+values[i]+"]"))
				require.NoError(t, err)
				row, schema.Columns = append(row, cell), append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: []string{"id", "net price", "in"}[i], Type: kind})
			}
			finding := contracts.Finding{Columns: []string{"net price", "in"}, Severity: contracts.Critical, Fix: &contracts.Fix{Divide: c.fix, Swap: c.fix == "swap"}}
			list, _ := remedyOf([]contracts.Finding{finding}, schema).steps(condition, c.rounding)

			rebuild, err := transform.NewRebuild(transform.Program{}, nil)
			require.NoError(t, err)
			require.NoError(t, rebuild.Restart(table, schema))
			obstacle, err := rebuild.ChangeOver(table, transform.Program{Steps: func(cdc.TableName) []steps.Step { return list }})
			require.NoError(t, err, "%v: %v", c, list)
			require.Empty(t, obstacle, "%v: %v", c, list)
			want := append([]cdc.Column{}, schema.Columns...)
			if want[1].Type.Kind == cdc.Float {
				want[1].Type.Kind = cdc.Double
			}
			require.Equal(t, want, rebuild.Tables()[0].Made.Columns, "%v: %v", c, list)

			made, failed, err := rebuild.Make(t.Context(), &cdc.Batch{Table: table, Schema: schema, After: cdc.Images{Columns: row, Origins: []cdc.Origin{{Rows: 1}}}})
			require.NoError(t, err)
			got := "fails"
			if len(failed) == 0 {
				got = strings.Join(dryrun.Rows(made[0].After)[0][1:], " ")
			}
			require.Equal(t, c.want, got, "%v: %v", c, list)
		}
	}
}

func TestAPersonsStepsAreAListWithOrWithoutItsKey(t *testing.T) {
	for _, text := range []string{"- drop: [a]\n- filter: b > 0\n", "# Mine.\nsteps:\n  - drop: [a]\n  - filter: b > 0", "[drop: [a], filter: b > 0]"} {
		list, err := parseSteps(text)
		require.NoError(t, err, text)
		require.Equal(t, []steps.Step{{Drop: []string{"a"}}, {Filter: "b > 0"}}, list)
	}
	_, err := parseSteps("- drop: [a]\n- filtr: b\n")
	require.ErrorContains(t, err, "line 2 of the steps")
	_, err = parseSteps("[]")
	require.ErrorContains(t, err, "no step")
}
