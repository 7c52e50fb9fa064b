package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSchemaMatchInBothForms(t *testing.T) {
	old, fresh := filepath.Join(t.TempDir(), "old.csv"), filepath.Join(t.TempDir(), "new.jsonl")
	require.NoError(t, os.WriteFile(old, []byte("userName,age\nann,31\nbob,45\n"), 0o600))
	require.NoError(t, os.WriteFile(fresh, []byte(`{"user":{"name":"ann"},"note":"hello"}`+"\n"), 0o600))

	code, stdout, stderr := commandLine(t, "schema", "match", old, fresh)
	require.Zero(t, code, stderr)
	require.Contains(t, stdout, "renamed  userName -> user.name  (sure, 0.99)\n  - the names differ only in case and punctuation\n")
	require.Contains(t, stdout, "added    note\ndropped  age\nNote: no embedding model was given")

	_, stdout, _ = commandLine(t, "schema", "match", old, old, "--json")
	require.JSONEq(t, `{"renames": [], "added": [], "dropped": [],
		"notes": ["no embedding model was given, so only names and values were compared"]}`, stdout)

	code, _, stderr = commandLine(t, "schema", "match", old, fresh, "--model", "nothing")
	require.Equal(t, exitFailure, code)
	require.Contains(t, stderr, "neither a folder nor a name")

	code, _, _ = commandLine(t, "schema", "match", old)
	require.Equal(t, exitUsage, code)
}
