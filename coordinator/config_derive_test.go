package coordinator

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADerivedTableHasNoDeclaredRules(t *testing.T) {
	const top = "lake: {warehouse: /lake}\npipelines:\n- name: shop\n  source: {push: {}}\n  derive: [{into: a.d, from: a.t}]\n  tables:\n  - "
	for rule, want := range map[string]string{
		"{match: a.d, contract: {rules: [{required: c}]}}":                                    "7: a.d is derived, so it can have no declared rules",
		"{match: a.d, contract: {impossible: quarantine}}":                                    "7: a.d is derived, so it can have no declared rules",
		"{match: a.t, contract: {rules: [{reference: {columns: [c], table: a.d, to: [c]}}]}}": "7: a.d is derived, so no rule can refer to it",
	} {
		_, err := parseFile(top + rule)
		require.ErrorContains(t, err, want, rule)
	}
	_, err := parseFile(top + "{match: a.d, contract: {enforce: true}}")
	require.NoError(t, err)
}
