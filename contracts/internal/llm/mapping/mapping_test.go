package mapping

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/llm"
	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

func TestASoundAnswerIsTriedOnBothImages(t *testing.T) {
	p, _ := proposerOf(t, false, "```json\n"+answerOf(rightSteps)+"\n```")
	request := orders(t)
	request.Waiting.Before.Columns = []arrow.Array{request.Waiting.After.Columns[0], nil, nil}
	var checked *cdc.Batch
	request.Check = func(_ context.Context, mapped *cdc.Batch) ([]string, error) { checked = mapped; return nil, nil }
	proposal, err := p.Propose(t.Context(), request)
	require.NoError(t, err)
	assert.Len(t, proposal.Steps, 3)
	assert.Equal(t, []string{`step 2 multiplies "amount" by a factor that the model chose`}, proposal.Cautions)
	assert.Equal(t, `{"id":1,"amount":771.23,"customer_id":"canary-a"}`, printed(checked.Schema, checked.After)[0])
	assert.Equal(t, `{"id":4,"amount":null,"customer_id":null}`, printed(checked.Schema, checked.Before)[3])
	assert.JSONEq(t, `{"incoming":{"id":"long","client_id":"string","cents":"long"},
		"expected":{"id":"long","amount":"decimal(9,2)","customer_id":"string"},
		"only_incoming":["client_id","cents"],"only_expected":["amount","customer_id"]}`, proposal.Record.Prompt)
	assert.Contains(t, proposal.Record.Rounds[0].Answer, rightSteps)
	assert.Nil(t, proposal.Private)
}

func TestEachWrongAnswerGetsOneRepair(t *testing.T) {
	after := func(step string) string { return answerOf(rightSteps + "," + step) }
	for _, c := range []struct{ answer, outcome, fault string }{
		{"Sure! " + answerOf(rightSteps), malformed, "not one JSON object"},
		{answerOf(rightSteps) + strings.Repeat(" ", llm.MaxAnswerBytes), malformed, "too long"},
		{after(`{"filter":"id > 0"}`), malformed, `"filter" is not allowed`},
		{after(`{"default":{"customer_id":"x"}}`), malformed, `"default" is not allowed`},
		{answerOf(`{"rename":{"nothing":"amount"}}`), illTyped, `no column "nothing"`},
		{answerOf(`{"scale":{"client_id":"2"}}`), illTyped, "cannot be scaled"},
		{answerOf(renameStep), wrongSchema, `"amount" is long, and has to be decimal(9,2)`},
		{after(`{"drop":["customer_id"]}`), wrongSchema, `lacks "customer_id"`},
		{after(`{"compute":{"more":"id"}}`), wrongSchema, `"more" is left over`},
		{after(`{"cast":{"customer_id":"long"}},{"cast":{"customer_id":"string"}}`), failsRows, `step 4 fails on a record, in "customer_id"`},
		{after(`{"compute":{"customer_id":"string(timestamp(customer_id))"}}`), failsRows, "step 4 fails"},
		{after(`{"compute":{"customer_id":"customer_id.substring(50)"}}`), failsRows, "step 4 fails"},
		{answerOf(`{"rename":{"id":"cents","cents":"id"}},` + rightSteps), breaksKey, `the key ["id"]`},
		{answerOf(renameStep + `,{"cast":{"amount":"decimal(9,2)"}}`), breaksRules, `"amount" has wrong values`},
	} {
		t.Run(c.fault, func(t *testing.T) {
			p, script := proposerOf(t, false, c.answer)
			proposal, err := p.Propose(t.Context(), orders(t))
			require.ErrorIs(t, err, ErrNoMapping)
			assert.ErrorContains(t, err, c.outcome)
			assert.Nil(t, proposal.Steps)
			assert.Contains(t, proposal.Record.Rounds[0].Fault, c.fault)
			require.Len(t, script.Requests(), 2)
			assert.Contains(t, script.Requests()[1], "your_answer_was_refused")
			assert.NotRegexp(t, `canary|77\d|771\.`, fmt.Sprint(script.Requests(), proposal, err))

			p, _ = proposerOf(t, false, c.answer, answerOf(rightSteps))
			proposal, err = p.Propose(t.Context(), orders(t))
			require.NoError(t, err)
			assert.Equal(t, accepted, proposal.Record.Rounds[1].Outcome)
		})
	}
}

func TestAModelThatDeclinesIsNotPressed(t *testing.T) {
	p, script := proposerOf(t, false, answerOf(""))
	_, err := p.Propose(t.Context(), orders(t))
	assert.ErrorIs(t, err, ErrNoMapping)
	assert.Len(t, script.Requests(), 1)
}

func TestACachedAnswerIsCheckedAgain(t *testing.T) {
	p, _ := proposerOf(t, false, answerOf(rightSteps))
	request := orders(t)
	_, err := p.Propose(t.Context(), request)
	require.NoError(t, err)
	request.Waiting.Before = batchOf(t, request.Waiting.Schema, `[1]`, `["a"]`, `[99999999999]`).After
	proposal, err := p.Propose(t.Context(), request)
	assert.ErrorContains(t, err, failsRows)
	assert.True(t, proposal.Record.Rounds[0].Cached)
}

func TestFailuresThatAreNotTheAnswers(t *testing.T) {
	p, script := proposerOf(t, false, answerOf(rightSteps))
	request, broken := orders(t), errors.New("canary")
	request.Check = func(context.Context, *cdc.Batch) ([]string, error) { return nil, broken }
	proposal, err := p.Propose(t.Context(), request)
	assert.ErrorIs(t, err, broken)
	assert.Nil(t, proposal.Steps)

	for _, spoil := range []func(*Request){
		func(r *Request) { r.Check = nil },
		func(r *Request) { r.Waiting.After = cdc.Images{} },
		func(r *Request) { r.Waiting.After.Columns = r.Waiting.After.Columns[:1] },
		func(r *Request) { r.Expected.Columns = append(r.Expected.Columns, make([]cdc.Column, 4000)...) },
	} {
		request := orders(t)
		spoil(&request)
		_, err := p.Propose(t.Context(), request)
		assert.Error(t, err)
	}
	assert.Len(t, script.Requests(), 1)

	_, url := llmtest.Serve(t, llmtest.Send(500, ""))
	p, err = New(llm.Config{URL: url, Model: "m"})
	require.NoError(t, err)
	proposal, err = p.Propose(t.Context(), orders(t))
	assert.ErrorIs(t, err, llm.ErrUnavailable)
	assert.Equal(t, []Round{{Outcome: unanswered}}, proposal.Record.Rounds)
}

func TestNothingIsLostOrMadeUpUnnoticed(t *testing.T) {
	for _, c := range []struct{ from, values, to, steps, caution string }{
		{"b=string", `["1","2","3"]`, "a=long", `{"rename":{"b":"a"}},{"cast":{"a":"long"}}`, "cast from a column of another name"},
		{"b=long", `[1,2,3]`, "a=long", `{"rename":{"b":"a"}}`, ""},
		{"a=string", `["1","2","3"]`, "a=long", `{"cast":{"a":"long"}}`, ""},
		{"b=long", `[1,2,3]`, "a=long", `{"compute":{"a":"b * 0 + 5"}},{"drop":["b"]}`, `discards "b"\n"a" is the same`},
		{"a=long", `[1,2,3]`, "a=long", `{"compute":{"a":"a + 1"}}`, `computes "a"`},
		{"a=long", `[1,2,3]`, "a=long", `{"scale":{"id":"2"}}`, `"id" is in the key`},
		{"a=string", `[null,null,null]`, "a=long", `{"cast":{"a":"long"}}`, `"a" is null in every`},
		{"a=string", `["{}","{}","{}"]`, "a_x=long", `{"parse_json":{"a":"struct<x: long>"}},{"flatten":"a"}`, `keeps only the fields.*\n"a_x" is null`},
		{"a=string", `["[1]","[2]","[3]"]`, "a=list<long>", `{"cast":{"a":"list<long>"}}`, "may leave out fields"},
		{"a=long", `[1,2,3]`, "a=timestamptz", `{"parse_time":{"a":{"format":"unix"}}}`, "format or a zone"},
	} {
		p, _ := proposerOf(t, false, answerOf(c.steps))
		proposal, err := p.Propose(t.Context(), Request{schemaOf(t, "id=long", c.to), batchOf(t, schemaOf(t, "id=long", c.from), `[1,2,3]`, c.values), passes})
		require.NoError(t, err, proposal.Record.Rounds)
		assert.Regexp(t, c.caution, strings.Join(proposal.Cautions, "\n"))
		assert.Equal(t, c.caution == "", proposal.Cautions == nil, c.steps)
	}
}
