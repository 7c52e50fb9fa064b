// Package embedtest finds the real model for tests.
package embedtest

import (
	"os"
	"testing"
)

// Folder returns the folder of all-MiniLM-L6-v2. Without it the test is skipped, or fails under CI=true.
func Folder(t testing.TB) string {
	t.Helper()
	folder := os.Getenv("WEIR_EMBEDDING_MODEL")
	if folder == "" {
		const missing = "$WEIR_EMBEDDING_MODEL names no model: run `. .ci/tools.sh; use_embedding_model`"
		if os.Getenv("CI") == "true" {
			t.Fatal(missing)
		}
		t.Skip("SKIPPED: " + missing)
	}
	return folder
}
