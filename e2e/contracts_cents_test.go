package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var fixRounds = flag.Int("fix-rounds", 6, "how often the long form fixes a breach and undoes that under kills")

func TestContractsCatchHealAndUndoDollarsThatBecomeCents(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	n, before := s.node, s.node.read(t, s.database, "sales")
	removeWitness := plantWitness(t, s.database, "sales", "1, 0.19, 0")
	p := n.start(t)
	stopSelling := s.keepSelling(t)
	p.awaitCommitTo(t, s.database, "sales")
	s.inCents.Store(true)
	p.awaitCondition(t, "sales", "held")

	held := s.breach(t)
	require.Equal(t, fmt.Sprintf("id >= %d ? amount / 100 : amount", s.firstInCents.Load()), held.Proposal.Edit.Steps[0].Compute["amount"])
	require.True(t, held.Proposal.Sure, held.Proposal.Cautions)
	shown := n.succeed(t, "review", "show", held.ID, "--node", "http://"+n.address)
	t.Log("\n" + shown)
	require.Contains(t, shown, "times its usual size")
	require.Regexp(t, fmt.Sprintf(`id %d: amount \d+\.00 → %s`, s.firstInCents.Load(), dollarsOf(s.firstInCents.Load())), shown)
	proposed := n.succeed(t, "review", "show", held.ID, "--patch")

	require.Contains(t, n.succeed(t, "review", "approve", held.ID, "--fix", "--node", "http://"+n.address), "sales is made again from the journal")
	p.awaitCommitTo(t, s.database, "sales")
	stopSelling()
	removeWitness()
	p.await(t, func() error { return s.complete(t) })
	require.Equal(t, proposed, n.succeed(t, "pipeline", "diff", "--patch"))
	healed := n.read(t, s.database, "sales")
	require.Equal(t, before.Types, healed.Types)
	require.Equal(t, before.IDs, healed.IDs)

	// The source is not needed for an undo, and main keeps its right rows.
	undone := n.rollBack(t)
	require.Equal(t, []string{s.name + ".sales"}, undone.Replayed)
	require.Empty(t, undone.Reread)
	require.Len(t, undone.Held, 1)
	require.Equal(t, healed.Snapshot, n.currentSnapshot(t, s.database, "sales"))
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	// Without a node, and on top of the undo.
	s.run(t, s.sell(20))
	again := s.catchUpHeld(t)
	require.Equal(t, held.Proposal.Edit, again.Proposal.Edit)
	n.succeed(t, "review", "approve", again.ID, "--fix")
	require.NoError(t, s.complete(t))
	require.Contains(t, n.patchFile(t, proposed), "# Nothing wrong may reach the dashboards.")
	require.Contains(t, n.succeed(t, "pipeline", "diff"), "No difference")

	log := n.log(t)
	require.Contains(t, strings.Join(decided(log, "contract_breached"), "\n"), "times its usual size")
	require.Contains(t, strings.Join(decided(log, "version_applied"), "\n"), "divide amount by 100")
	require.Len(t, decided(log, "rolled_back"), 1)
	require.Len(t, decided(log, "read_began"), len(decided(log[:5], "read_began")), "the table was read again")

	// The fix knows which rows are old, so it holds for a re-read too.
	n.succeed(t, "table", "resync", s.name+".sales")
	n.catchUp(t)
	s.audit(t)
}

func TestContractsHealAMigrationOfAllRows(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	s.run(t, s.sell(40)+"; DELETE FROM sales WHERE id = 7; UPDATE sales SET amount = amount * 100")
	s.inCents.Store(true)
	s.run(t, s.sell(40)+"; UPDATE sales SET visits = 4 WHERE id < 20")
	held := s.catchUpHeld(t)
	require.Equal(t, "amount / 100", held.Proposal.Edit.Steps[0].Compute["amount"])
	require.True(t, held.Proposal.Sure, held.Proposal.Cautions)
	require.Contains(t, held.Proposal.Evidence, "the before images show just that fault being made in 3,039 updates")

	// A read finds the same, and can only be fixed as a whole.
	s.node.succeed(t, "review", "reject", held.ID)
	held = s.catchUpHeld(t)
	require.False(t, held.Proposal.Sure)
	require.Contains(t, s.node.fail(t, "review", "approve", held.ID, "--from", "held"), "--from all")
	s.node.succeed(t, "review", "approve", held.ID, "--fix")
	s.node.catchUp(t)
	require.NoError(t, s.complete(t))
	s.audit(t)
}

func TestContractsApplyASureFixUnasked(t *testing.T) {
	t.Parallel()
	s := openTill(t, ", autonomy: apply")
	s.run(t, s.sell(40)+"; UPDATE sales SET amount = amount * 100")
	s.inCents.Store(true)
	s.run(t, s.sell(40))
	p := s.node.start(t)
	p.await(t, func() error { return s.complete(t) })
	require.Empty(t, s.node.openReviews(t))
	s.audit(t)
}

func TestContractsAcceptCentsAsTheNewNormal(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	s.inCents.Store(true)
	s.run(t, s.sell(600))
	held := s.catchUpHeld(t)
	s.audit(t)
	require.Contains(t, s.node.succeed(t, "review", "approve", held.ID, "-m", "finance wants cents"), "the new normal")
	requireEqual(t, s.database, s.node)
	s.run(t, s.sell(1500))
	s.node.catchUp(t)
	requireEqual(t, s.database, s.node)
	require.Contains(t, strings.Join(decided(s.node.log(t), "review_approved"), "\n"), "finance wants cents")
}

func TestContractsTakeAPersonsStepsAndOnset(t *testing.T) {
	t.Parallel()
	s := openTill(t, "")
	s.run(t, s.sell(30))
	s.inCents.Store(true)
	s.run(t, s.sell(600))
	executed := s.server.value(t, "SELECT @@global.gtid_executed")
	held := s.catchUpHeld(t)
	write := func(steps string) {
		require.NoError(t, os.WriteFile(filepath.Join(s.node.dir, "fix.yaml"), []byte(steps), 0o600))
	}
	write("- compute: {amount: amuont / 100}\n")
	require.Contains(t, s.node.fail(t, "review", "approve", held.ID, "--steps", "fix.yaml"), "amuont")
	write("- compute: {amount: amount / 100}\n")
	require.Contains(t, s.node.fail(t, "review", "approve", held.ID, "--steps", "fix.yaml"), "which its rows do not hold")
	write("- compute: {amount: 'decimal(amount / 100, 12, 2)', mended: 'true'}\n")
	require.Contains(t, s.node.fail(t, "review", "approve", held.ID, "--steps", "fix.yaml", "--from", executed+"0"), "no held change")
	require.Equal(t, held.ID, s.breach(t).ID, "a refusal has changed something")

	s.node.succeed(t, "review", "approve", held.ID, "--steps", "fix.yaml")
	require.NoError(t, s.complete(t))
	require.Equal(t, 600, strings.Count(strings.Join(s.node.read(t, s.database, "sales").lines("mended"), " "), "1"))
	s.audit(t)
}

func TestContractsHealAndUndoUnderKills(t *testing.T) {
	if !*long {
		t.Skip("it needs -long")
	}
	t.Parallel()
	s, draw := openTill(t, ""), dice{seeded(t)}
	n, first := s.node, s.node.version(t)
	removeWitness := plantWitness(t, s.database, "sales", "1, 0.19, 0")
	// kill lets a command run beside a node, and ends the node and perhaps the command at any moment.
	kill := func(args ...string) {
		p := n.start(t)
		p.awaitReady(t)
		command := n.command(t.Context(), append(args, "--json")...)
		require.NoError(t, command.Start())
		time.Sleep(time.Duration(draw.IntN(1500)) * time.Millisecond)
		if p.stop(t, syscall.SIGKILL); draw.oneIn(2) {
			time.Sleep(time.Duration(draw.IntN(500)) * time.Millisecond)
			_ = command.Process.Kill() // It may have ended.
		}
		if _ = command.Wait(); draw.oneIn(3) && n.hasDisk() { // The log tells what it has done.
			n.loseDisk(t)
		}
	}
	until := func(reached func() bool, args func() []string) {
		for attempt := 0; !reached(); attempt++ {
			require.Less(t, attempt, 30, "weir %s has no effect", args())
			kill(args()...)
		}
	}
	status := func() []string { return []string{"status"} }
	for round := range *fixRounds {
		stopSelling := s.keepSelling(t)
		kill("status")
		s.inCents.Store(true)
		until(func() bool { return len(n.openReviews(t)) > 0 }, status)
		until(func() bool { return n.version(t) != first }, func() []string {
			return []string{"review", "approve", append(n.openReviews(t), breach{ID: "none"})[0].ID, "--fix"}
		})
		kill("status")
		stopSelling()
		n.catchUp(t)
		removeWitness()
		require.NoError(t, s.complete(t), "round %d", round)
		s.audit(t)
		removeWitness = plantWitness(t, s.database, "sales", "1, 0.19, 0")
		until(func() bool { return n.version(t) == first }, func() []string { return []string{"pipeline", "rollback"} })
		s.catchUpHeld(t)
		s.audit(t)
	}
	t.Logf("%d sales, %d snapshots audited", s.last.Load(), len(s.audited))
}
