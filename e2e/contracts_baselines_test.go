package e2e

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tableContract is the part of `weir contracts show TABLE --json` that tests look at.
type tableContract struct {
	Baseline  struct{ State string }
	Incidents []struct{ Cause, Severity string }
}

func (n *node) contractOf(t *testing.T, d database, table string) (shown tableContract) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "contracts", "show", d.name+"."+table, "--json")), &shown))
	return shown
}

func TestContractsOnlyWarnByDefaultAndBaselinesHaveVersions(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	n, table := s.node, s.name+".sales"
	n.configure(t, s.database, settings{})
	n.catchUp(t)
	assert.Regexp(t, `(?s)learning, version 1\. Its findings only warn.*amount +empty in 0%, median.*Relations`, n.succeed(t, "contracts", "show", table))

	sellInCents := func() {
		s.inCents.Store(true)
		s.run(t, s.sell(300))
	}
	sellInCents()
	n.loseDisk(t)
	n.catchUp(t)
	require.NoError(t, s.complete(t))
	open := n.contractOf(t, s.database, "sales").Incidents
	require.Len(t, open, 1)
	assert.Regexp(t, `^amount is .*100 times its usual size since .*; tax did not move$`, open[0].Cause)
	assert.Equal(t, "warning", open[0].Severity)

	p := n.start(t)
	p.awaitReady(t)
	assert.Contains(t, n.succeed(t, "contracts", "accept", table, "-m", "prices are in cents now"), "the new normal: prices are in cents now")
	require.Empty(t, n.contractOf(t, s.database, "sales").Incidents)
	assert.Contains(t, n.fail(t, "contracts", "rollback", table, "--to", "99"), "has no version 99")
	n.succeed(t, "contracts", "pin", table, "--to", "1")
	sellInCents()
	p.await(t, func() error {
		return expect(len(n.contractOf(t, s.database, "sales").Incidents) == 1, "version 1 has no finding")
	})
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	assert.Equal(t, "pinned", n.contractOf(t, s.database, "sales").Baseline.State)
	n.succeed(t, "contracts", "unpin", table)
	assert.Regexp(t, `(?s)\n1 .*warm-up has ended.*accepted its findings.*went back to version 1`, n.succeed(t, "contracts", "history", table))
}
