package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const fourRules = `match: DB.rides, contract: {rules: [{required: began, action: quarantine}, {range: {column: fare, min: 0, max: 500}, action: quarantine},
	{set: {column: payment, values: [card, cash, voucher, disputed]}, action: hold}, {check: "ended >= began"}]}`

func TestContractsBenchmark(t *testing.T) {
	needLong(t)
	learned := func(t *testing.T, d database, n *node) {
		require.Equal(t, "learning", n.contractOf(t, d, "rides").Baseline.State)
	}
	everything := withSteps(fourRules)
	everything.pipelineKeys = append(everything.pipelineKeys, "contracts: {enforce: true, impossible: quarantine}")
	measureOnRides(t, settings{pipelineKeys: []string{"contracts: {learn: false}"}},
		feature{"learned contracts", settings{}, 15, learned},
		feature{"enforced contracts with four declared rules", everything, 15, learned})
}
