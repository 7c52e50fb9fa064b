package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestClusterChaosMissesEachGuard runs a binary that lacks one guard, until the reader objects.
func TestClusterChaosMissesEachGuard(t *testing.T) {
	needLong(t)
	const swap, condition = "lake/internal/catalog/sql_swap.go", `" AND metadata_location = ?"`
	for name, guard := range map[string]struct {
		file, text, without string
		fault               nodeFault
		symptom             string
	}{
		"the fence": {
			swap, condition, `" AND (metadata_location = ? OR table_namespace = 'weir')"`, stopAtCommit, "a stale epoch committed",
		},
		"a table's conditional commit": {
			swap, condition, `" AND (metadata_location = ? OR table_namespace <> 'weir')"`, stopAtPublish, "a publication was overwritten",
		},
		"a table's mark": {
			"lake/publish.go", "splitAt(p.Changes, markOf(base, p.Log))", "splitAt(p.Changes, 0)", stopAtPublish, "a checkpoint was published twice",
		},
	} {
		t.Run(name, func(t *testing.T) {
			draw := seeded(t)
			c := startChaos(t, draw, 0, buildWithout(t, guard.file, guard.text, guard.without))
			guard.fault.inject(c, t, dice{draw})
			await(t, func() error {
				if violations := c.audit.violations(); !strings.Contains(violations, guard.symptom) {
					return errors.New("the reader has found only: " + violations)
				}
				return nil
			})
			t.Logf("the reader objects:\n%s", c.audit.violations())
		})
	}
}

func buildWithout(t *testing.T, file, text, replacement string) (program string) {
	t.Helper()
	original, err := filepath.Abs(filepath.Join("..", file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), text), "%s should hold the guard %q once", file, text)

	dir := t.TempDir()
	changed, overlay, program := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "weir")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), text, replacement, 1)), 0o600))
	require.NoError(t, os.WriteFile(overlay, []byte(asJSON(t, settingsMap{"Replace": settingsMap{original: changed}})), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", program, "../cmd/weir")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	said, err := build.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return program
}
