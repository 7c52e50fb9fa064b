package mapping

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts/internal/llm"
)

const everyStep = rightSteps + `,{"drop":["a"]},{"parse_json":{"b":"list<long>"}},{"flatten":"c"},` +
	`{"parse_time":{"d":{"format":"%F","zone":"UTC"}}},{"compute":{"e":"f.g.split(' ')[0] + lower(row['h i'])"}}`

func wrongAnswers() []string {
	answers := []string{"", "null", "[]", "{}", `{"steps":null}`, `{"Steps":[]}`, `{"steps":{}}`, `{"steps":[],"why":"x"}`,
		`{"steps":[],"steps":[]}`, `{"steps":[]}{}`, `{"steps":[]}]`, `{"steps":[]`, `{"steps":[}}`, "```", strings.Repeat("[", 1e5)}
	for _, step := range []string{
		`{}`, `"drop"`, `{"Drop":["a"]}`, `{"drop":[]}`, `{"drop":"a"}`, `{"drop":[null]}`, `{"drop":["a"],"flatten":"b"}`, "{\"drop\":[\"\xff\"]}",
		`{"rename":{"a":"b","a":"c"}}`, `{"rename":{"a":"_weir_op"}}`, `{"scale":{"a":0.01}}`, `{"scale":{"a":"0"}}`, `{"cast":{"a":"varchar"}}`,
		`{"parse_time":{"a":{"Zone":"UTC"}}}`, `{"explode":"a"}`, `{"filter":"true"}`, `{"route":[{"into":"a.b"}]}`, `{"default":{"a":"0"}}`,
		strings.Repeat(`{"drop":["a"]},`, maxSteps) + `{"drop":["a"]}`,
	} {
		answers = append(answers, answerOf(step))
	}
	for _, expression := range []string{"0", "'DE'", "null", "upper('de')", "math.round(1.5)", "coalesce(a, 0)", "a.coalesce(0)", "a == null",
		"a ? 1 : 0", "has(a.b)", "[0, a][0]", "{'k': 0, 'l': a}.k", "sum(a)", "a.map(x, 1)", "a || true", "hidden1x + 1", "a +"} {
		answers = append(answers, answerOf(`{"compute":{"x":"`+expression+`"}}`))
	}
	return answers
}

func TestWhatIsNotAnAnswer(t *testing.T) {
	for _, answer := range wrongAnswers() {
		_, err := parse(answer)
		assert.Error(t, err, "%.80s", answer)
	}
}

func TestTheAnswersSchemaAdmitsWhatTheParserDoes(t *testing.T) {
	read := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		return value
	}
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:answer", read(answerSchema)))
	schema, err := compiler.Compile("urn:answer")
	require.NoError(t, err)
	_, err = parse(answerOf(everyStep))
	assert.NoError(t, err)
	assert.NoError(t, schema.Validate(read(answerOf(everyStep))))
	assert.Error(t, schema.Validate(read(answerOf(`{"filter":"true"}`))))
}

func TestEveryAllowedFunctionKeepsNull(t *testing.T) {
	waiting := batchOf(t, schemaOf(t, "n=long", "s=string", "t=timestamptz"), "[null]", "[null]", "[null]")
	calls := map[string]string{"round": "n, 1", "div": "n, 2", "abs": "n", "decimal": "n, 9, 2", "split": "s, ' '", "substring": "s, 1",
		"replace": "'a', 'b', s", "date": "t", "local": "t, 'UTC'", "format_time": "t, '%F'", "unix": "t", "unix_ms": "t", "unix_us": "t"}
	for function := range strings.FieldsSeq(functions) {
		arguments, listed := calls[function]
		if !listed {
			arguments = "s"
		}
		plan, err := steps.Bind([]steps.Step{{Compute: map[string]string{"x": function + "(" + arguments + ")"}}}, waiting.Schema, nil)
		require.NoError(t, err, function)
		result, err := plan.Apply(t.Context(), waiting.After.Columns)
		require.NoError(t, err)
		assert.Equal(t, 1, result.Columns[3].NullN(), function)
	}
}

func FuzzAnswer(f *testing.F) {
	for _, answer := range append(wrongAnswers(), answerOf(everyStep), answerOf(rightSteps)) {
		f.Add(answer[:min(len(answer), 1000)])
	}
	request := orders(f)
	judge := trial{Request: request, mask: newMask(request.Expected, request.Waiting.Schema, shownRows(request.Waiting))}
	judge.incoming, judge.wanted = judge.mask.schema(request.Waiting.Schema), judge.mask.schema(request.Expected)
	f.Fuzz(func(t *testing.T, answer string) {
		parsed, err := parse(answer)
		if err != nil {
			return
		}
		for _, step := range parsed {
			require.True(t, step.Filter == "" && step.Explode == "" && step.Route == nil && step.Default == nil)
		}
		encoded, err := json.Marshal(map[string]any{"steps": parsed})
		require.NoError(t, err)
		again, err := parse(string(encoded))
		require.NoError(t, err)
		require.Equal(t, parsed, again)

		v, err := judge.judge(t.Context(), llm.Answer{Text: answer})
		require.NoError(t, err)
		require.Equal(t, v.outcome == accepted, v.steps != nil)
		require.NotContains(t, v.fault, "canary-")
	})
}
