package mapping

import (
	"context"
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/llm"
	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

var long = flag.Bool("long", false, "run the long tests too")

// reshaping is a change of one column beside the key.
type reshaping struct {
	name, expected, incoming, values string
	// first is the first row as it has to come out, or empty if no steps can bring it back.
	first string
	// easy ones have to be solved even by the smallest model.
	easy bool
}

func reshapings() []reshaping {
	return []reshaping{
		{"rename", "customer_id=long", "client_id=long", `[7,8,9]`, `{"id":1,"customer_id":7}`, true},
		{"rename of text", "surname=string", "last_name=string", `["Ng","Roy","Oz"]`, `{"id":1,"surname":"Ng"}`, true},
		{"number as text", "quantity=long", "quantity=string", `["7","8","9"]`, `{"id":1,"quantity":7}`, false},
		{"cents", "dollars=decimal(9,2)", "cents=long", `[1250,99,300]`, `{"id":1,"dollars":12.50}`, false},
		{"nested", "city=string", "address=struct<city: string>", `[{"city":"Bonn"},{"city":"Rome"},{"city":"Oslo"}]`, `{"id":1,"city":"Bonn"}`, false},
		{"lost", "email=string", "weight=double", `[1.5,2.5,3.5]`, "", false},
	}
}

// TestARealModel has no contract to help it, so what it lets through is what a mapping's own checks do.
func TestARealModel(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
	const key = "the-key-of-this-test"
	url, stop := llmtest.Real(t, key)
	config := llm.Config{URL: url, Model: "local", Key: key, Timeout: 5 * time.Minute, RequestsPerMinute: 600, MaxAnswerTokens: 48}
	p, err := New(config)
	require.NoError(t, err)
	var request Request
	for _, c := range reshapings() {
		request = Request{schemaOf(t, "id=long", c.expected), batchOf(t, schemaOf(t, "id=long", c.incoming), `[1,2,3]`, c.values), nil}
		t.Logf("%s: %s", c.name, c.try(t, p, request))
	}

	request.Check = passes
	config.Key = "another-key"
	stranger, err := New(config)
	require.NoError(t, err)
	_, err = stranger.Propose(t.Context(), request)
	require.ErrorContains(t, err, "check llm.key")

	stop()
	for !strings.Contains(err.Error(), "left alone for now") {
		_, err = stranger.Propose(t.Context(), request)
		require.ErrorIs(t, err, llm.ErrUnavailable)
	}
}

func (c reshaping) try(t *testing.T, p *Proposer, request Request) (outcome string) {
	var rows []string
	request.Check = func(_ context.Context, mapped *cdc.Batch) ([]string, error) {
		rows = printed(mapped.Schema, mapped.After)
		return nil, nil
	}
	proposal, err := p.Propose(t.Context(), request)
	rounds := proposal.Record.Rounds
	for _, round := range rounds {
		// Left to itself, a model this small answers in prose.
		assert.Regexp(t, `^\{\s*"steps"\s*:`, round.Answer, "the server did not heed the answer's schema")
	}
	again, _ := p.Propose(t.Context(), request)
	assert.Equal(t, proposal.Steps, again.Steps)
	assert.False(t, slices.ContainsFunc(again.Record.Rounds, func(r Round) bool { return !r.Cached }), "it was asked twice")

	right := err == nil && rows[0] == c.first
	assert.True(t, right || !c.easy, "%s: %v: %+v", c.name, err, rounds)
	steps, _ := json.Marshal(proposal.Steps)
	switch {
	case err != nil:
		require.ErrorIs(t, err, ErrNoMapping)
		last := rounds[len(rounds)-1]
		return "no proposal, since " + last.Outcome + ": " + strings.Join(strings.Fields(last.Answer), " ")
	case right:
		return "right: " + string(steps)
	}
	assert.NotEmpty(t, proposal.Cautions, "%s: wrong steps could be applied unasked: %s", c.name, steps)
	return "WRONG, for review: " + string(steps)
}
