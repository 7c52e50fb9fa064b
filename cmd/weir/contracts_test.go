package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ordersFile has an order a minute, but none for two hours before row 2000. Amounts are in cents from row 3000.
func ordersFile(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	var content strings.Builder
	content.WriteString("at,amount,tax\n")
	for row := range 3760 {
		amount := 10 + 90*random.Float64()
		at := time.Date(2024, 1, 1, 0, row+120*min(row/2000, 1), 0, 0, time.UTC)
		fmt.Fprintf(&content, "%s,%.2f,%.2f\n", at.Format(time.DateTime), amount*float64(1+99*(row/3000)), amount*0.08)
	}
	path := filepath.Join(t.TempDir(), "orders.csv")
	require.NoError(t, os.WriteFile(path, []byte(content.String()), 0o600))
	return path
}

func TestBacktestInBothForms(t *testing.T) {
	path := ordersFile(t)
	code, stdout, stderr := commandLine(t, "contracts", "backtest", path, "--window-rows=250", "--warmup-rows=2500", "--json")
	require.Zero(t, code, stderr)
	var report struct{ Findings []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	require.Len(t, report.Findings, 3)
	for i, f := range report.Findings {
		assert.Subset(t, f, map[string]any{"row": float64(3000 + 250*i), "columns": []any{"amount"}, "kind": "scale", "severity": "critical"})
	}

	_, stdout, _ = commandLine(t, "contracts", "backtest", path, "--time-column=at")
	assert.Regexp(t, `^warning   row 2000
 +no rows have come since 2024-01-02 09:30 UTC; at least 30 usually would have

critical  rows 3000 to 3759
 +amount is about 100 times its usual size; its median is \d+, and usually [\d.]+; tax did not move
 +Proposed fix: divide amount by 100

Note: volume is judged only for silence.*
Rows read: 3760. Windows judged: 5. Critical: 1. Warnings: 1.
$`, stdout)
}

func TestBacktestSaysWhatIsWrong(t *testing.T) {
	path := ordersFile(t)
	for args, want := range map[string]string{
		"--window-rows=0":     "2 weir: --window-rows takes 30 or more",
		"--count-column=tax":  "2 weir: --count-column and --interval need --time-column",
		"--time-column=tax":   `1 weir: the sample has no column "tax" of times of day; choose among ["at"]`,
		"--warmup-rows=10000": "0 Note: no values are judged: the warm-up takes 10000 rows, and there are 3760.",
	} {
		code, stdout, stderr := commandLine(t, "contracts", "backtest", path, args)
		assert.Contains(t, fmt.Sprint(code, " ", stdout, stderr), want)
	}
}
