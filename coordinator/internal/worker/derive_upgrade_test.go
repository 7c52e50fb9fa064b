package worker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

func dropping(version string) mailbox.Order {
	order := applying(version)
	order.DropState = true
	return order
}

func reprocessing(version string) mailbox.Order {
	order := applying(version)
	order.Reprocess = true
	return order
}

func (d derivations) causes(kind cdc.DecisionKind, table cdc.TableName) (causes []string) {
	for _, checkpoint := range d.checkpoints() {
		for _, decision := range checkpoint.Decisions {
			if decision.Kind == kind && decision.Table == table {
				causes = append(causes, decision.Cause)
			}
		}
	}
	return causes
}

func TestDerivedStateIsKeptByAnUpgradeThatCanUseIt(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 3)
	d.runFile("ten")
	_, before := d.rows()
	d.goOn(4)
	require.Empty(t, d.order("ten", cdc.Apply, applying("busy")))
	require.Contains(t, d.causes(cdc.StateCarried, tallied), "the open windows and the events that wait for them: kept")
	wantPairs, busy := derivationOf("busy").makes(d.source.told(), 1)
	pairs, tallies := d.rows()
	require.Equal(t, wantPairs, pairs)
	require.Equal(t, slices.Compact(slices.Sorted(slices.Values(append(before, busy...)))), tallies)
}

func TestDerivedStateIsLostOnlyWithConsent(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 3)
	d.runFile("ten")
	require.Contains(t, d.order("ten", cdc.Apply, applying("twenty")), "would lose state: of shop.tallies the open windows and the events that wait for them (its length changed)")
	require.Contains(t, d.order("ten", cdc.Apply, reprocessing("none")), "would lose state")
	require.ErrorContains(t, d.node("twenty", Config{UntilCaughtUp: true}).Run(t.Context()), "--drop-state")
	require.Contains(t, d.order("ten", cdc.Apply, reprocessing("shy")), "the journal holds values of shop.visits that its rules now conceal")
	d.expireJournal()
	require.Contains(t, d.order("ten", cdc.Apply, reprocessing("twenty")), "it cannot be made again: its rows are older than the journal")
	d.goOn(2)
	d.runFile("ten")
	d.requireMadeBy("ten")

	require.Empty(t, d.order("ten", cdc.Apply, dropping("none")))
	require.Zero(t, d.rig.head().Derivation)
	require.Contains(t, d.decisionsAbout(tallied), cdc.TableUnfollowed)
	d.requireMadeBy("ten")
}

func TestDerivedStateNeverOutlivesANewMask(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 2)
	d.runFile("ten")
	require.Contains(t, d.order("ten", cdc.Apply, dropping("shy")), "conceals values of shop.visits that the state of shop.joined still holds")
	require.Empty(t, d.order("ten", cdc.Apply, dropping("none")))
	require.Empty(t, d.order("none", cdc.Apply, dropping("shy")))
}

func TestDerivedTablesAreRolledBackInOneCommit(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"twenty", "busy", "none", "loud"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			d := newDerivations(t, 3)
			d.runFile("ten")
			d.expireJournal() // So only the savepoint's state can give the right rows.
			d.goOn(4)
			require.Empty(t, d.order("ten", cdc.Apply, dropping(version)))
			snapshots := len(d.snapshots(joined))
			require.Empty(t, d.order("ten", cdc.RollBack, mailbox.Order{}))
			require.Len(t, d.snapshots(joined), snapshots+1)
			require.Contains(t, d.decisionsAbout(tallied), cdc.TableReplayed)
			if version != "none" { // Without a watermark to go by, its windows close at the next cut.
				d.requireMadeBy("ten")
			}

			// The restored state outlives the savepoint and its journal.
			_, register := d.head()
			require.Empty(t, d.order("ten", cdc.Release, mailbox.Order{Savepoint: register.Savepoints[0].Name}))
			d.expireJournal()
			d.goOn(3)
			d.runFile("ten")
			d.requireMadeBy("ten")
			d.requireWhole(d.source.told())
		})
	}
}

func TestDerivedTablesAreRestoredAcrossAReadOfTheLookupTable(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 2)
	d.runFile("ten")
	require.Empty(t, d.order("ten", cdc.Save, mailbox.Order{Savepoint: "monday"}))
	d.goOn(2)
	old := d.source.told().rowsAt(orders, 5)
	d.source.add([]event{
		unseen(orders, old[0]+">a,new", "+d,4"),
		decided(cdc.TableStale, orders, nil), decided(cdc.ReadBegan, orders, keyed), chunked(orders, "a,new", old[1], old[2], "d,4"), decided(cdc.ReadEnded, orders, nil),
	})
	d.goOn(3)
	d.runFile("ten")
	d.requireMadeBy("ten")
	inputs := d.scan(tallied, 0, "page", "window_start", "_weir_inputs")
	require.Empty(t, d.order("ten", cdc.Restore, mailbox.Order{Savepoint: "monday"}))
	require.Contains(t, d.decisionsAbout(joined), cdc.TableReplayed)
	d.requireMadeBy("ten")
	require.Equal(t, inputs, d.scan(tallied, 0, "page", "window_start", "_weir_inputs"))
	require.Empty(t, d.causes(cdc.StateCarried, orders))
}

func TestDerivedTablesAreReprocessed(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 4)
	d.runFile("none")
	d.goOn(2)
	require.Empty(t, d.order("none", cdc.Apply, applying("ten")))
	want, _ := derivationOf("ten").makes(d.source.told(), 6)
	pairs, _ := d.rows()
	require.Equal(t, want, pairs, "a new derive takes its lookup table from the lake, and the events from then on")
	require.Zero(t, d.rereads())

	for _, version := range []string{"ten", "twenty", "busy"} {
		d.goOn(2)
		require.Empty(t, d.order("none", cdc.Apply, reprocessing(version)))
		d.requireMadeBy(version)
	}
	require.Empty(t, d.order("none", cdc.RollBack, mailbox.Order{}))
	d.requireMadeBy("twenty")
}

func TestDerivedTableThatAReplayLeavesPausedSaysSo(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 2)
	d.runFile("ten")
	d.place(cdc.Apply, reprocessing("astray"))
	_ = d.node("ten", Config{UntilCaughtUp: true}).Run(t.Context()) // It may end with the pause.
	require.Len(t, d.causes(stateful.DerivePaused, joined), 1)
	status, err := Observe(t.Context(), d.lake, "shop")
	require.NoError(t, err)
	require.NotEmpty(t, status.Incidents)
	require.Equal(t, lineage.TablePaused, status.Incidents[0].Kind)
}

func TestDerivedDeadLettersAreSettledByAReplayAndMadeAgain(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 1)
	d.runFile("ten")
	require.Empty(t, d.order("ten", cdc.Save, mailbox.Order{Savepoint: "monday"}))
	d.goOn(3)
	d.source.add([]event{changed(visits, "+late,a,1700000001")})
	d.runFile("ten")
	open := func() int64 {
		status, err := Observe(t.Context(), d.lake, "shop")
		require.NoError(t, err)
		require.EqualValues(t, 1_700_000_034, status.Derived[tallied].Watermark.Unix())
		require.Equal(t, lineage.DeadLetters, status.Incidents[0].Kind)
		return status.OpenDeadLetters
	}
	require.EqualValues(t, 1, open())
	require.Empty(t, d.order("ten", cdc.Restore, mailbox.Order{Savepoint: "monday"}))
	require.EqualValues(t, 1, open())
	require.Len(t, d.scan(lineage.DeadLetterTable("shop"), 0), 3, "the letter, its outcome, and the letter again")
}
