package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// archivedShop is a folder whose pipeline follows shop.other, which gets the one row id = 1 in a recorded binlog.
type archivedShop struct{ t *testing.T }

// newArchivedShop keeps the recording's first two transactions. Later ones would pause the table.
func newArchivedShop(t *testing.T) archivedShop {
	const magicBytes, typeAt, lengthAt, commitEvent = 4, 4, 9, 16
	binlog, err := os.ReadFile("../../cdc/mysql/internal/follow/testdata/binlog.000001")
	require.NoError(t, err)
	end := magicBytes
	for commits := 0; commits < 2; end += int(binary.LittleEndian.Uint32(binlog[end+lengthAt:])) {
		if binlog[end+typeAt] == commitEvent {
			commits++
		}
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("binlog.000001", binlog[:end], 0o600))
	return archivedShop{t}
}

func (s archivedShop) setSteps(steps string) {
	require.NoError(s.t, os.WriteFile("weir.yaml", []byte(`listen: 127.0.0.1:0
lake: {warehouse: lake}
pipelines:
  - name: shop
    source: {binlog_files: [binlog.000001], tables: [shop.other]}
    tables: [{match: shop.other, steps: [`+steps+`]}]
`), 0o600))
}

func (s archivedShop) weir(line string) string {
	s.t.Helper()
	code, stdout, stderr := commandLine(s.t, strings.Fields(line)...)
	require.Zero(s.t, code, "%s: %s", line, stderr)
	return stdout
}

func TestAVersionIsTriedAppliedAndRolledBack(t *testing.T) {
	s := newArchivedShop(t)
	s.setSteps(`{compute: {twice: "id * 2"}}`)
	require.Regexp(t, `\nshop +never run +- +\w{12} `, s.weir("pipeline list"))
	require.Equal(t, "There is no open dead letter.\n", s.weir("dlq list"))
	s.weir("run --until-caught-up")
	require.Regexp(t, `\nshop +stopped +\w{12} +the same `, s.weir("pipeline list"))
	require.Contains(t, s.weir("pipeline diff"), "No difference")
	require.Contains(t, s.weir("savepoint create first"), "the tag weir-savepoint-first")
	require.Regexp(t, `\nshop.other +\d+\n$`, s.weir("savepoint show first"))

	s.setSteps(`{compute: {twice: "id + 2"}}, {rename: {id: number}}`)
	preview := s.weir("pipeline apply --preview")
	require.Contains(t, preview, "-              twice: id * 2\n+              twice: id + 2\n")
	require.Contains(t, preview, "  ~ id is renamed to number\n")
	require.Contains(t, preview, "    1 changed\n        {\"id\":1}\n          twice: 2 → 3\n")
	require.Contains(t, s.weir("table replay shop.other --into scratch.other"), "scratch.other has 1 row\n")
	require.Equal(t, "number,twice\n1,3\n", s.weir("table scan scratch.other --format csv"))

	require.Contains(t, s.weir("pipeline apply -m plus --reprocess --max-dead-letters 0.5%"), "shop.other is made again from the journal")
	require.Equal(t, "number,twice\n1,3\n", s.weir("table scan shop.other --format csv"))
	require.Regexp(t, `is on trial for another 10m0s; 0 of \d rows? have failed, and the limit is 0.5%\n`, s.weir("status"))
	require.Contains(t, s.weir("pipeline show"), "twice: id + 2\n")

	var back struct{ From, To string }
	require.NoError(t, json.Unmarshal([]byte(s.weir("pipeline rollback shop -m oops --json")), &back))
	require.Equal(t, "id,twice\n1,2\n", s.weir("table scan shop.other --format csv"))
	require.Regexp(t, `\n`+back.From+` .* applied .* rolled back +plus\n`+back.To+` .* returned to .* oops\n$`, s.weir("pipeline history"))

	require.Contains(t, s.weir("savepoint restore first"), "It started from savepoint first.")
	require.Regexp(t, `\nfirst +\d+ +`+back.To, s.weir("savepoint list"))
	s.weir("savepoint delete first")
	require.NotContains(t, s.weir("savepoint list"), "first")
}

func TestWaitingForATrialEndsWithItOrAtASignal(t *testing.T) {
	s := newArchivedShop(t)
	s.setSteps(`{compute: {twice: "id * 2"}}`)
	s.weir("run --until-caught-up")
	s.setSteps(`{compute: {twice: "id + 2"}}`)
	first := startChild(t, "weir", nil, "pipeline", "apply", "--wait")
	first.awaitLine(t, "Waiting for a node")
	require.NoError(t, first.command.Process.Signal(os.Interrupt))
	first.awaitLine(t, "stopped waiting")
	require.Equal(t, exitFailure, first.exitCode())

	again := startChild(t, "weir", nil, "pipeline", "apply", "--wait")
	again.awaitLine(t, "Waiting for a node")
	s.weir("pipeline rollback -m undone")
	again.awaitLine(t, "runs instead: undone")
	require.Equal(t, exitFailure, again.exitCode())
}

func TestDeadLettersAreCountedListedAndShown(t *testing.T) {
	s := newArchivedShop(t)
	s.setSteps(`{compute: {share: "1 % (id - 1)"}}`)
	s.weir("run --until-caught-up")
	status := s.weir("status")
	require.Contains(t, status, "Pipeline shop has 1 dead letter; see `weir dlq list`\n")
	require.NotContains(t, status, "weir.dead_letters_shop")
	require.Contains(t, s.weir("status --json"), "\n      \"dead_letters\": 1\n")
	require.Regexp(t, `\nweir.dead_letters_shop +shop +live +1 `, s.weir("table list"))
	id := regexp.MustCompile(`\n(\w{16}) .* shop.other .* step 1 +share `).FindStringSubmatch(s.weir("dlq list --since 1h"))
	require.NotNil(t, id)
	require.Contains(t, s.weir("dlq show "+id[1]), "\n{\n  \"id\": 1\n}\n")
	require.Equal(t, "[]\n", s.weir("dlq list --table shop.items --json"))

	for line, want := range map[string]string{
		"dlq show zz":                         `there is no dead letter "zz"`,
		"dlq list --version zz":               `there is no version "zz"`,
		"savepoint show last":                 `there is no savepoint "last"`,
		"pipeline rollback":                   "no version came before",
		"table resync weir.dead_letters_shop": "is Weir's own",
		"table verify weir.dead_letters_shop": "is Weir's own",
	} {
		code, _, stderr := commandLine(t, strings.Fields(line)...)
		require.Contains(t, stderr, want)
		require.Equal(t, exitFailure, code, line)
	}
}

func TestWrongFlagsForVersions(t *testing.T) {
	for line, want := range map[string]string{
		"pipeline apply --max-dead-letters 1":    "use a percentage",
		"pipeline apply --max-dead-letters NaN%": "use a percentage",
		"pipeline apply --trial -1s":             "cannot be negative",
		"pipeline apply --events 5":              "--events needs --preview",
		"pipeline apply a b":                     `unexpected argument "b"`,
		"pipeline test":                          "the test file is missing",
		"savepoint create":                       "name is missing",
		"table replay a.b":                       "--into needs",
		"dlq list --limit 0":                     "--limit must be",
		"dlq list --since yesterday":             "--since takes",
	} {
		code, _, stderr := commandLine(t, strings.Fields(line)...)
		require.Contains(t, stderr, want)
		require.Equal(t, exitUsage, code, line)
	}
}

// The page's first two YAML blocks are a configuration file and its test, and the block of text is what a mistake prints.
func TestTheDocumentedCasesPassWithoutSecretsAndCanFail(t *testing.T) {
	page, err := os.ReadFile("../../docs/testing-pipelines.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```(?:yaml|text)\n(.*?)```").FindAllStringSubmatch(string(page), 3)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("weir.yaml", []byte(blocks[0][1]), 0o600))
	require.NoError(t, os.WriteFile("orders.yaml", []byte(blocks[1][1]), 0o600))
	code, stdout, stderr := commandLine(t, "pipeline", "test", "orders.yaml")
	require.Zero(t, code, stdout+stderr)
	require.NoDirExists(t, "lake")

	require.NoError(t, os.WriteFile("weir.yaml", []byte(strings.Replace(blocks[0][1], "0.01", "0.1", 1)), 0o600))
	code, stdout, stderr = commandLine(t, "pipeline", "test", "orders.yaml")
	require.Equal(t, exitVerdict, code)
	require.Equal(t, blocks[2][1], stdout+stderr)
}
