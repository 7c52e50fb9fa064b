package contracts

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

func TestABaselineJudgesAProposedMapping(t *testing.T) {
	const rename = `{"rename":{"cents":"amount"}}`
	_, url := llmtest.Serve(t, llmtest.Say(`{"steps":[`+rename+`]}`),
		llmtest.Say(`{"steps":[`+rename+`,{"scale":{"amount":"0.01"}},{"cast":{"amount":"decimal(18,2)"}}]}`))
	proposer, err := NewProposer(ProposerConfig{URL: url, Model: "m"})
	require.NoError(t, err)

	s, changed := warmShop(t), shopSchema()
	changed.Columns[4].Name = "cents"
	proposal, err := proposer.Propose(t.Context(), MappingRequest{
		Expected: shopSchema(),
		Waiting:  &cdc.Batch{Schema: changed, After: s.rows(250, inCents)},
		Check: func(_ context.Context, mapped *cdc.Batch) (broken []string, _ error) {
			window := NewWindow(mapped.Schema)
			window.Observe(mapped.After)
			for _, finding := range s.Judge(window) {
				broken = append(broken, finding.Columns[0])
			}
			return broken, nil
		},
	})
	require.NoError(t, err, proposal.Record.Rounds)
	assert.Contains(t, proposal.Record.Rounds[0].Fault, `"amount" has wrong values`)
	assert.Equal(t, map[string]string{"amount": "0.01"}, proposal.Steps[1].Scale)
}
