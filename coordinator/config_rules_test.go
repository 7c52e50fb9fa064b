package coordinator

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/inspect"
)

const declaredTables = `    tables:
      - match: shop.orders
        contract:
          rules:
            - required: id
`

func TestAFaultyDeclaredRuleIsRefusedAtItsLine(t *testing.T) {
	for rule, want := range map[string]string{
		"- {required: a, action: drop}":                                       `line 13: "drop" is not an action`,
		"- pattern:\n                column: a\n                matches: '('": "line 15: error parsing regexp",
		"- check: 'a >'": "line 13: ",
		"- {freshness: {within: 1h}, action: quarantine}": "line 13: a table that is not fresh",
		"- requierd: a": `"required"`,
	} {
		_, err := parseFile(sampleFile + declaredTables + "            " + rule + "\n")
		assert.ErrorContains(t, err, want)
	}
}

func TestASplitPipelineTakesOnlyRulesAboutOneRow(t *testing.T) {
	const file = `data_dir: ./state
lake: {warehouse: ./lake}
pipelines:
  - name: clicks
    tasks: 2
    source: {kafka: {brokers: ["127.0.0.1:9092"], topics: [clicks]}}
    tables: [{match: web.clicks, contract: `
	for contract, refused := range map[string]bool{
		"{rules: [{required: a, action: quarantine}]}": false,
		"{rules: [{required: a}]}":                     true,
		"{rules: [{required: a, action: hold}]}":       true,
		"{rules: [{unique: [a], action: quarantine}]}": true,
		"{impossible: quarantine}":                     true,
	} {
		if _, err := parseFile(file + contract + "}]\n"); refused {
			assert.ErrorContains(t, err, "remove `tasks`", contract)
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestRulesFollowTheRoutesOfTheirTable(t *testing.T) {
	program, err := mustParse(t, sampleFile+declaredTables+`        steps: [route: [{when: "id > 9", into: shop.big}, {into: shop.small}]]
      - {match: shop.big, contract: {rules: [{required: total, action: quarantine}]}}
`).Pipelines[0].program()
	require.NoError(t, err)
	declared, table := inspect.ProgramOf(program), func(name string) cdc.TableName { return cdc.TableName{Namespace: "shop", Name: name} }
	assert.Len(t, declared.Of(table("big")).Rules, 2)
	assert.Len(t, declared.Of(table("small")).Rules, 1)
	assert.NotEmpty(t, declared.Screens(table("orders")))
	assert.Empty(t, declared.Screens(table("users")))
}
