package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestContractsShowHeldChangesOnABranch(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	n, scan := s.node, []string{"table", "scan", s.name + ".sales", "--branch", "weir-held", "--columns", "id,amount", "--format", "csv"}
	require.Contains(t, n.fail(t, scan...), "only while a contract holds its changes")
	onBranch := func() error {
		want := s.server.query(t, "SELECT id, amount FROM "+s.name+".sales ORDER BY id DESC LIMIT 1")[0]
		shown := n.succeed(t, scan...)
		return expect(strings.Contains(shown, strings.ReplaceAll(line(want), " ", ",")) && strings.Count(shown, "\n") == int(s.last.Load()), "the branch is behind")
	}

	s.inCents.Store(true)
	s.run(t, s.sell(600)+"; DELETE FROM sales WHERE id = 7")
	held := s.catchUpHeld(t)
	require.NoError(t, onBranch())
	require.Contains(t, n.succeed(t, "status"), "the held changes are on the branch weir-held")
	require.Contains(t, n.succeed(t, "review", "show", held.ID), "--branch weir-held")

	n.loseDisk(t)
	p := n.start(t)
	s.run(t, s.sell(5)+"; UPDATE sales SET tax = 0 WHERE id < 5")
	p.await(t, onBranch)
	s.run(t, "ALTER TABLE sales MODIFY visits BIGINT; "+s.sell(5))
	p.await(t, func() error {
		return expect(strings.Contains(n.succeed(t, "status"), "visits changes from int to long"), "the status does not say why the branch stops")
	})
	s.audit(t)

	n.succeed(t, "review", "approve", held.ID)
	p.await(t, func() error { return s.complete(t) })
	require.Contains(t, n.fail(t, scan...), "no branch weir-held")
}
