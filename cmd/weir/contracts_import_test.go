package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportPrintsATableRuleAndWhatItLeavesOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "orders.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`apiVersion: v3.1.0
kind: DataContract
schema:
  - name: orders
    properties:
      - {name: code, logicalTypeOptions: {pattern: '^a[${]'}}
    quality:
      - {type: sql, query: SELECT 1, mustBe: 1}
`), 0o600))
	code, stdout, stderr := commandLine(t, "contracts", "import", path, "--table", "shop.orders", "--action", "hold")
	require.Zero(t, code, stderr)
	assert.Equal(t, `- match: shop.orders
  contract:
    rules:
      - action: hold
        pattern:
          column: code
          matches: ^a[$${]
`, stdout)
	assert.Contains(t, stderr, "orders.yaml:8: schema[0].quality[0] is not checked")

	code, stdout, stderr = commandLine(t, "contracts", "import", path, "--table", "shop.orders", "--strict")
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "cannot check 1 promise")
	for _, flags := range [][]string{{}, {"--table", "shop.orders", "--action", "drop"}} {
		code, _, _ = commandLine(t, append([]string{"contracts", "import", path}, flags...)...)
		assert.Equal(t, 2, code, flags)
	}
}
