package e2e

import (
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
