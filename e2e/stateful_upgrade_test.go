package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnUpgradeSaysWhichStateItKeeps(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.topic.produce(t, 0, strings.Split(strings.TrimSpace(f.block(t, "json")), "\n")...)
	n := f.newNode(t, f.config(t))
	n.catchUp(t)
	columns, rows := f.result()
	violations := func() []string { return n.read(t, f.database, "violations").lines(columns...) }
	inputs := n.read(t, f.database, "violations").lines("_weir_inputs")
	require.Contains(t, n.succeed(t, "status"), f.own("Table fleet.violations is derived: the watermark is at "))

	n.writeConfig(t, f.config(t, "gap: 2m", "gap: 1s"))
	preview := n.succeed(t, "pipeline", "apply", "--preview")
	require.Contains(t, preview, f.own("fleet.violations: the keys seen of event_id: kept"))
	require.Contains(t, preview, "the open windows and the events that wait for them: lost: its gap changed")
	require.Contains(t, n.fail(t, "pipeline", "apply"), "--drop-state lets it go")
	require.Contains(t, n.fail(t, "run", "--until-caught-up"), "would lose state")

	require.Contains(t, n.succeed(t, "pipeline", "apply", "--reprocess", "--trial", "0"), f.own("fleet.violations is made again from the journal"))
	require.Less(t, len(violations()), len(rows))
	n.succeed(t, "pipeline", "rollback")
	require.Equal(t, rows, violations())

	require.Contains(t, n.succeed(t, "pipeline", "apply", "--drop-state", "--trial", "0"), f.own("State of fleet.violations, the open windows"))
	n.catchUp(t)
	n.writeConfig(t, f.config(t))
	n.succeed(t, "pipeline", "apply", "--reprocess", "--trial", "0")
	require.Equal(t, rows, violations())
	require.Equal(t, inputs, n.read(t, f.database, "violations").lines("_weir_inputs"))
}

// newFiledNode has ingested one event, and returns how to give its pipeline some derives.
func newFiledNode(t *testing.T, first string) (n *node, derive func(string)) {
	t.Helper()
	needTools(t)
	n = &node{dir: t.TempDir(), address: freeAddress(t)}
	require.NoError(t, os.Mkdir(filepath.Join(n.dir, "inbox"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "inbox", "1.json"), []byte(`{"id": 1, "v": 2}`), 0o600))
	derive = func(derives string) {
		n.writeConfig(t, "lake: {warehouse: ./lake}\npipelines:\n  - name: filed\n    source: {files: {path: ./inbox, settle: 1ms}, streams: [{into: app.events}]}\n    derive: ["+derives+"]\n")
	}
	derive(first)
	return n, derive
}

func TestAnUpgradeRefusesADeriveThatDoesNotFit(t *testing.T) {
	t.Parallel()
	const first = `{into: app.once, from: app.events, steps: [{deduplicate: {by: [id], ttl: 1h}}, {filter: "v > 1"}]}`
	n, derive := newFiledNode(t, first)
	n.catchUp(t)
	derive(strings.Replace(first, "v > 1", "w > 1", 1))
	for _, command := range []string{"pipeline apply --preview", "pipeline apply --drop-state", "run --until-caught-up"} {
		require.Contains(t, n.fail(t, strings.Fields(command)...), "weir.yaml:6: the steps of app.once do not fit", command)
	}
	derive(strings.Replace(first, "v > 1", "v > 0", 1))
	n.succeed(t, "pipeline", "apply")
}

func TestAnUpgradeAsksBeforeItLosesParkedEventsOrATablesRows(t *testing.T) {
	t.Parallel()
	const once = `{into: app.once, from: app.events, steps: [{deduplicate: {by: [id], ttl: 1h}}]}`
	n, derive := newFiledNode(t, once+`, {into: app.parked, from: app.events, steps: [{lookup: {table: app.absent}}]}`)
	n.try(t, "run", "--until-caught-up")
	for _, change := range []struct{ derives, loss string }{{once, "the parked events (1)"}, {"", "the keys seen"}, {once, "its rows"}} {
		derive(change.derives)
		require.Contains(t, n.succeed(t, "pipeline", "apply", "--preview"), change.loss)
		require.Contains(t, n.fail(t, "pipeline", "apply"), change.loss)
		require.Contains(t, n.fail(t, "run", "--until-caught-up"), change.loss)
		require.Contains(t, n.succeed(t, "table", "scan", "app.once"), "(1 row)")
		n.succeed(t, "pipeline", "apply", "--drop-state", "--trial", "0")
		n.catchUp(t)
	}
}
