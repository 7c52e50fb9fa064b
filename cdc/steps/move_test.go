package steps_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
)

// rowsAndFailures returns the plan's columns, and each input row's output or failure.
func rowsAndFailures(plan *steps.Plan, result steps.Result, rows int) (columns string, outcomes []string) {
	var names []string
	for _, c := range plan.Columns {
		names = append(names, c.Name+" "+c.Type.String())
	}
	outcomes = make([]string, rows)
	for _, failure := range result.Failures {
		outcomes[failure.Row] = "!" + failure.Reason
	}
	next := 0
	for row := range outcomes {
		if outcomes[row] == "" {
			var cells []string
			for _, column := range result.Columns {
				cells = append(cells, show(column, next))
			}
			outcomes[row], next = strings.Join(cells, " "), next+1
		}
	}
	return strings.Join(names, ", "), outcomes
}

func TestMovedAndMappedRecordsGetTheirOldShape(t *testing.T) {
	for name, c := range map[string]struct {
		steps, columns string
		in, out        []string
	}{
		"a rename": {
			steps: "{moved: {a: b}}", in: []string{`a | long | 1,null,null,4,5`, `b | long | null,2,null,4,6`},
			columns: "a long", out: []string{"1", "2", "null", "4", "!it has both a and b"},
		},
		"a mapping overwrites no value": {
			steps: "{mapped: {from: [b, c], fields: [a], steps: [{compute: {a: 'b * 2'}}]}}",
			in:    []string{`a | long | 1,null,3`, `b | long | null,1,null`, `c | long | null,null,7`}, columns: "a long", out: []string{"1", "2", "3"},
		},
		"before the new field has come":      {steps: "{moved: {a: b}}", in: []string{`a | long | 1,null`}, columns: "a long", out: []string{"1", "null"}},
		"a table that never had the old one": {steps: "{moved: {s.a: b}}", in: []string{`b | long | 1,null`}, columns: "s struct<a: long>", out: []string{"(1)", "null"}},
		"another type": {
			steps: "{moved: {a: b}}", in: []string{`a | long | 1,null,null`, `b | string | null,"2","x"`}, columns: "a long", out: []string{"1", "2", "!"},
		},
		"a type that cannot be cast": {
			steps: "{moved: {a: b}}", in: []string{`a | long | 1,null`, `b | list<long> | null,[2]`}, columns: "a long", out: []string{"1", "!"},
		},
		"out of a struct": {
			steps:   "{moved: {address.zip: zip}}",
			in:      []string{`address | struct<city: string, zip: long> | {"city":"x","zip":1},{"city":"y"},null,null`, `zip | long | null,2,3,null`},
			columns: "address struct<city: string, zip: long>", out: []string{"(x 1)", "(y 2)", "(null 3)", "null"},
		},
		"into structs": {
			steps:   "{moved: {a: s.t.a, b: u.b}}",
			in:      []string{`a | long | 1,null`, `s | struct<t: struct<a: long>> | null,{"t":{"a":2}}`, `u | struct<b: long, c: long> | null,{"b":4,"c":5}`, `b | long | 3,null`},
			columns: "a long, u struct<c: long>, b long", out: []string{"1 null 3", "2 (5) 4"},
		},
		"a chain": {
			steps:   "{moved: {title: name, name: author}}",
			in:      []string{`title | string | "T",null,null,null,"T"`, `name | string | "N","T2","?",null,"N"`, `author | string | null,"N2",null,null,"A"`},
			columns: "title string, name string", out: []string{"T N", "T2 N2", "!it has neither title nor author", "null null", "!it has both title and author"},
		},
		"a mapping": {
			steps:   `{mapped: {from: [text], fields: [n], steps: [{cast: {text: long}}, {compute: {n: "text * k"}}]}}`,
			in:      []string{`n | long | 1,null,null,null,null`, `k | long | 2,2,2,2,3`, `text | string | null,"x","4",null,"5"`},
			columns: "n long, k long", out: []string{"1 2", "!", "8 2", "null 2", "15 3"},
		},
		"a mapping that does not fit": {
			steps: `{mapped: {from: [b], fields: [a], steps: [{flatten: b}]}}`, in: []string{`a | long | 1,null`, `b | long | null,2`},
			columns: "a long", out: []string{"1", "!the mapping does not fit it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, result := tableOf(t, c.in...).apply(t, stepsOf(t, c.steps))
			columns, outcomes := rowsAndFailures(plan, result, len(c.out))
			for i, want := range c.out {
				if want[0] == '!' && strings.HasPrefix(outcomes[i], want) {
					outcomes[i] = want
				}
			}
			require.Equal(t, c.columns, columns)
			require.Equal(t, c.out, outcomes)
		})
	}
}

func TestAMoveThatCannotBeToldIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"{moved: {a: b, b: a}}":       "takes its own place",
		"{moved: {a: a}}":             "takes its own place",
		"{moved: {a: c, b: c}}":       "two fields have moved",
		"{moved: {a: b, b: c, c: b}}": "two fields have moved",
		"{moved: {a: a.b}}":           "is within",
		"{moved: {a: b..c}}":          "not a column's name",
		"{moved: {a: _weir_op}}":      "Weir's own",
		"{mapped: {from: [a], fields: [a], steps: [{drop: [c]}]}}":       "twice",
		"{mapped: {from: [a], fields: [b], steps: [{filter: 'true'}]}}":  "cannot hold the step filter",
		"{mapped: {from: [a], fields: [b], steps: [{cast: {a: what}}]}}": "in its step 1",
	} {
		require.ErrorContains(t, steps.Validate(stepsOf(t, text)), cause, text)
	}
	late := []steps.Step{{Rename: map[string]string{"a": "c"}}, {Moved: map[string]string{"a": "b"}}}
	require.ErrorContains(t, steps.Validate(late), "comes after another kind of step")
}

func TestAPlanRefusesTheRowsOfAMoveThatWasTakenBack(t *testing.T) {
	in := tableOf(t, `a | long | 1,null,null,4`, `b | long | null,2,null,4`, `c | long | null,null,3,4`)
	failing := func(kept ...steps.Move) (rows []int) {
		plan, _ := in.apply(t, nil)
		result, err := plan.Refusing(steps.Moves(stepsOf(t, "{moved: {a: b}}")), kept, in.schema).Apply(t.Context(), in.columns)
		require.NoError(t, err)
		for _, failure := range result.Failures {
			rows = append(rows, failure.Row)
		}
		return rows
	}
	require.Equal(t, []int{1}, failing())
	other := steps.Move{Old: []string{"a"}, New: []string{"c"}}
	require.Equal(t, []int{1}, failing(other), "it has nothing for the move that is kept")
	require.Empty(t, failing(steps.Move{Old: []string{"a"}, New: []string{"b", "c"}}))
	in.schema.Key = []int{1}
	require.Equal(t, []int{1}, failing(other))
	require.Equal(t, []int{1, 3}, failing(), "the source has copied the new field into the key")
}
