package steps_test

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// table is an input. Arrow reads its values, so that no test depends on the code that it tests.
type table struct {
	schema  *cdc.Schema
	columns []arrow.Array
}

// tableOf takes columns as "name | type | values in JSON". Their ids count from 1.
func tableOf(t testing.TB, columns ...string) table {
	t.Helper()
	in := table{schema: &cdc.Schema{}}
	for i, column := range columns {
		parts := strings.SplitN(column, " | ", 3)
		of, err := steps.ParseType(parts[1])
		require.NoError(t, err)
		// Slicing off a first copy of the values gives every array an offset.
		both, _, err := array.FromJSON(memory.NewGoAllocator(), of.Arrow(), strings.NewReader("["+parts[2]+","+parts[2]+"]"))
		require.NoError(t, err)
		in.schema.Columns = append(in.schema.Columns, cdc.Column{ID: i + 1, Name: parts[0], Type: of})
		in.columns = append(in.columns, array.NewSlice(both, int64(both.Len()/2), int64(both.Len())))
	}
	return in
}

func stepsOf(t testing.TB, text string) (all []steps.Step) {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader("[" + text + "]"))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&all))
	return all
}

func compute(expression string) []steps.Step {
	return []steps.Step{{Compute: map[string]string{"out": expression}}}
}

// apply also checks what holds for every result.
func (in table) apply(t testing.TB, all []steps.Step) (*steps.Plan, steps.Result) {
	t.Helper()
	plan, err := steps.Bind(all, in.schema, nil)
	require.NoError(t, err)
	result, err := plan.Apply(t.Context(), in.columns)
	require.NoError(t, err)
	require.Len(t, result.Columns, len(plan.Columns))
	rows := in.columns[0].Len()
	if result.Rows != nil {
		rows = len(result.Rows)
		require.IsNonDecreasing(t, result.Rows)
	}
	for i, column := range result.Columns {
		require.Equal(t, rows, column.Len())
		require.True(t, arrow.TypeEqual(plan.Columns[i].Type.Arrow(), column.DataType()), "%s is a %s", plan.Columns[i].Type, column.DataType())
		require.NoError(t, array.ValidateFull(column))
	}
	return plan, result
}

// outcomes returns the last column's type, and its value or failure for each input row.
func (in table) outcomes(t testing.TB, all []steps.Step) (of cdc.Type, outcomes []string) {
	t.Helper()
	plan, result := in.apply(t, all)
	last := len(plan.Columns) - 1
	outcomes = make([]string, in.columns[0].Len())
	for i := range result.Columns[last].Len() {
		row := i
		if result.Rows != nil {
			row = int(result.Rows[i])
		}
		outcomes[row] = show(result.Columns[last], i)
	}
	for _, failure := range result.Failures {
		require.Empty(t, outcomes[failure.Row], "a failed row has output")
		outcomes[failure.Row] = "!" + failure.Reason
	}
	return plan.Columns[last].Type, outcomes
}

// requireOutcomes takes "type | outcome; outcome". The outcome !word is a failure whose reason has that word.
func (in table) requireOutcomes(t *testing.T, all []steps.Step, want string) {
	t.Helper()
	of, got := in.outcomes(t, all)
	_, list, _ := strings.Cut(want, " | ")
	for i, outcome := range strings.Split(list, "; ") {
		if word, fails := strings.CutPrefix(outcome, "!"); fails && i < len(got) && strings.HasPrefix(got[i], "!") && strings.Contains(got[i], word) {
			got[i] = outcome
		}
	}
	require.Equal(t, want, of.String()+" | "+strings.Join(got, "; "))
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func show(in arrow.Array, row int) string {
	if in.IsNull(row) {
		return "null"
	}
	var parts []string
	switch in := in.(type) {
	case *array.Decimal128:
		scale := int(in.DataType().(*arrow.Decimal128Type).Scale)
		return new(big.Rat).SetFrac(in.Value(row).BigInt(), tenTo(scale)).FloatString(scale)
	case *array.Timestamp:
		return time.UnixMicro(int64(in.Value(row))).UTC().Format("2006-01-02 15:04:05.999999")
	case *array.Binary:
		return strconv.Quote(in.ValueString(row))
	case *array.Struct:
		for i := range in.NumField() {
			parts = append(parts, show(in.Field(i), row))
		}
		return "(" + strings.Join(parts, " ") + ")"
	case array.ListLike:
		for i, end := in.ValueOffsets(row); i < end; i++ {
			parts = append(parts, show(in.ListValues(), int(i)))
		}
		return fmt.Sprint(parts)
	}
	return in.ValueStr(row)
}

func lines(result steps.Result) (all []string) {
	for row := range result.Columns[0].Len() {
		var parts []string
		for _, column := range result.Columns {
			parts = append(parts, show(column, row))
		}
		all = append(all, strings.Join(parts, " "))
	}
	return all
}
