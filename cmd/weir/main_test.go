package main

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// commandLine runs weir in this process.
func commandLine(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &out, stderr: &errs}
	code = a.execute(t.Context(), append([]string{}, args...))
	return code, out.String(), errs.String()
}

func TestAWrongCommandLineExitsWith2(t *testing.T) {
	for line, want := range map[string]string{
		"statsu":               "weir: unknown command \"statsu\" (the nearest is \"status\"); see `weir --help`\n",
		"table xyzzy":          "weir: unknown command \"xyzzy\"; see `weir table --help`\n",
		"run --fast":           "weir: unknown flag: --fast; see `weir run --help`\n",
		"run weir.yaml":        "weir: unexpected argument \"weir.yaml\"; see `weir run --help`\n",
		"run --log-format xml": "weir: --log-format must be text or json; see `weir run --help`\n",
	} {
		code, stdout, stderr := commandLine(t, strings.Fields(line)...)
		require.Equal(t, want, stderr)
		require.Equal(t, exitUsage, code, line)
		require.Empty(t, stdout, line)
	}
}

func TestAFailurePrintsOnceAndExitsWith1(t *testing.T) {
	folder := t.TempDir()
	code, stdout, stderr := commandLine(t, "status", "-c", filepath.Join(folder, "a\x1b[2J.yaml"))
	require.Equal(t, "weir: there is no file "+folder+"/a\\x1b[2J.yaml; write one with `weir init`, or name yours with -c\n", stderr)
	require.Equal(t, exitFailure, code)
	require.Empty(t, stdout)
}

func TestNoArgumentsPrintsHelp(t *testing.T) {
	code, stdout, _ := commandLine(t)
	require.Zero(t, code)
	require.Contains(t, stdout, "Available Commands:")
}

func TestVersionInBothForms(t *testing.T) {
	_, asJSON, _ := commandLine(t, "version", "--json")
	var build map[string]string
	require.NoError(t, json.Unmarshal([]byte(asJSON), &build))
	require.Equal(t, runtime.Version(), build["go"])
	code, asText, _ := commandLine(t, "version")
	require.Zero(t, code)
	require.Equal(t, "weir "+build["version"]+" ("+build["go"]+", "+build["platform"]+")\n", asText)
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 表 it's a\\b \u200d":     "naïve 表 it's a\\b \u200d",
		"a\x1b[31m\r\n\t\x00\x7f":      `a\x1b[31m\r\n\t\x00\x7f`,
		"\u009b\u202e\u2028\xff\ufffd": `\u009b\u202e\u2028\xff` + "\ufffd",
	} {
		require.Equal(t, want, printable(text))
	}
}
