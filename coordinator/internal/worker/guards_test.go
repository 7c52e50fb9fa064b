package worker

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestEachGuardIsMissed builds this package without one guard at a time, and
// expects the test that relies on it to fail.
func TestEachGuardIsMissed(t *testing.T) {
	if !*long {
		t.Skip("it builds the package many times; use -long")
	}
	const (
		faults      = "TestEachOperationFailsInTurn"
		staleWriter = "TestAStaleWriterNeitherCommitsNorRepublishes"
		twoNodes    = "TestTwoNodesOnOneLakeDoNotFight"
	)
	for name, guard := range map[string]struct{ file, text, without, test, symptom string }{
		"a lost reply is looked up": {
			"lineage/log.go", "found[0].Hash != entry.Hash", "true",
			faults + "/catalog-commit_weir.log_shop_3/reply_lost/carry_on", "another node has taken over",
		},
		"a cut waits for its files": {
			"coordinator/internal/worker/sink_cut.go", "if <-item.done; item.err != nil {", "if <-item.done; false {",
			faults + "/write_.*journal.*/before/carry_on", "a cut was lost, doubled or read again",
		},
		"the mark skips what a crash left published": {
			"lake/publish.go", "splitAt(p.Changes, markOf(base, p.Log))", "splitAt(p.Changes, 0)",
			faults + "/catalog-commit_shop.clicks,shop.orders_2/reply_lost/restart", "published twice",
		},
		"the mark stops a stale writer": {
			"lake/publish.go", "splitAt(p.Changes, markOf(base, p.Log))", "splitAt(p.Changes, 0)",
			staleWriter + "/about_to_load", "the stale writer published",
		},
		"a table's commit is conditional": {
			"lake/internal/catalog/sql_swap.go", `" AND metadata_location = ?"`, `" AND ? != ''"`,
			staleWriter + "/about_to_commit_to_the_table", "the stale writer published",
		},
		"the log's commit is conditional": {
			"lake/internal/catalog/sql_swap.go", `" AND metadata_location = ?"`, `" AND ? != ''"`,
			staleWriter + "/about_to_commit$", "the stale writer committed",
		},
		"another's checkpoint fences": {
			"lineage/log.go", "if current.Last() < entry.Number {", "if true {",
			staleWriter + "/about_to_commit$", "of the log is missing",
		},
		"a present owner is left alone": {
			"coordinator/internal/worker/takeover.go", "case !c.ownerPresent:", "case true:",
			twoNodes, "a living owner was displaced",
		},
	} {
		t.Run(name, func(t *testing.T) {
			overlay := overlayWithout(t, guard.file, guard.text, guard.without)
			command := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-failfast", "-run", "^"+guard.test, ".")
			// The build may not fit in memory, and may not be run from there.
			command.Env = append(os.Environ(), "TMPDIR="+diskTemp)
			output, err := command.CombinedOutput()
			require.Error(t, err, "the test passes without the guard")
			test, _, _ := strings.Cut(guard.test, "/")
			require.Contains(t, string(output), "--- FAIL: "+test)
			require.Contains(t, string(output), guard.symptom)
		})
	}
}

func overlayWithout(t *testing.T, file, text, replacement string) (path string) {
	original, err := filepath.Abs(filepath.Join("../../..", file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), text), "%s should hold the guard %q once", file, text)

	folder := t.TempDir()
	changed, path := filepath.Join(folder, "changed.go"), filepath.Join(folder, "overlay.json")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), text, replacement, 1)), 0o600))
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	return path
}
