package coordinator

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMistakesInAlertsAreNamedAndNotQuoted(t *testing.T) {
	const pipelines = "lake: {warehouse: ./lake}\npipelines:\n  - name: shop\n    source: {mysql: 'mysql://root@db', tables: [shop.*]}\n"
	path := filepath.Join(t.TempDir(), "weir.yaml")
	for more, want := range map[string]string{
		"alerts: [{slack: hooks.example/hush}]":                        "is not a URL",
		"alerts: [{webhook: 'https://a.example/hush%zz'}]":             "is not a URL",
		"alerts: ['https://a.example/hush']":                           "weir.yaml:5",
		"alerts: [{pagerduty: 'https://a.example/hush'}]":              "is not a key",
		"alerts: [{pagerduty: hush, slack: 'https://a.example/hush'}]": "exactly one",
		"alerts: [{slack: 'https://a.example/hush', secret: hush}]":    "only with webhook",
		"alerts: [{pagerduty: hush}, {pagerduty: hush}]":               "the same endpoint",
		"alerts: [{pagerduty: hush, severity: high}]":                  "warning or critical",
		"alerts: [{pagerduty: '${WEIR_TEST_UNSET}'}]":                  "is not set",
		"    dead_letters: {max_rate: 0.05}":                           "like 5%",
		"    dead_letters: {max_rate: 100%}":                           "below 100%",
		"    dead_letters: {window: 1m}":                               "without max_rate",
		"    dead_letters: {max_rate: 5%, min_count: 0}":               "out of range",
		"    dead_letters: {topic: dead}":                              "reads none",
	} {
		require.NoError(t, os.WriteFile(path, []byte(pipelines+more), 0o600))
		_, err := LoadConfig(path)
		require.ErrorContains(t, err, want, more)
		require.NotContains(t, err.Error(), "hush")
	}

	require.NoError(t, os.WriteFile(path, []byte(pipelines+"alerts: [{pagerduty: '${WEIR_TEST_UNSET}'}]"), 0o600))
	_, err := LoadConfigForReading(path)
	require.NoError(t, err, "reading needs no secret")
}
