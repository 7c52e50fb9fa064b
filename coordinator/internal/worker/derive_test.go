package worker

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// failEach runs an attempt once for each operation that matters to the state, and has that fail or crash.
func failEach(t *testing.T, prepare func(*testing.T) derivations, check func(derivations)) {
	attempt := func(t *testing.T, s *saboteur) (derivations, *Worker, error) {
		d := prepare(t)
		ctx, die := context.WithCancel(t.Context())
		defer die()
		s.warehouse, s.die = d.warehouse, die
		w := d.node("ten", Config{UntilCaughtUp: true, Lake: d.openLake(s.intercept)})
		return d, w, w.Run(ctx)
	}
	survey := &saboteur{}
	d, _, err := attempt(t, survey)
	require.NoError(t, err)
	check(d)
	victims := slices.DeleteFunc(survey.seen, func(operation string) bool {
		return !strings.Contains(operation, ".run") && !strings.HasPrefix(operation, "catalog-commit weir.log") && (!*long || !writes(operation))
	})
	require.Greater(t, len(victims), 6)
	for i, victim := range victims {
		for j, sequel := range []string{"carry on", "restart", "lose the disk"} {
			if !*long && i%3 != j {
				continue
			}
			t.Run(strings.ReplaceAll(victim, "/", ":")+"/"+sequel, func(t *testing.T) {
				t.Parallel()
				fault := &saboteur{victim: victim, replyLost: writes(victim) && i%2 == 0, crash: sequel != "carry on"}
				d, first, err := attempt(t, fault)
				require.True(t, fault.struck, "the operation never came")
				if config := (Config{UntilCaughtUp: true}); fault.crash {
					if sequel == "restart" {
						config.Index = first.Index
					}
					err = d.node("ten", config).Run(t.Context())
				}
				require.NoError(t, err)
				check(d)
				hour := Maintenance{Enabled: true, SnapshotRetention: time.Hour, JournalRetention: time.Hour, JournalLimit: time.Hour}
				require.NoError(t, d.standIn(Config{Maintenance: hour}).Run(t.Context()))
				require.Empty(t, d.strayRuns())
				d.requireWhole(d.source.told())
			})
		}
	}
}

func TestDerivedTablesSurviveAFaultAtEachOperation(t *testing.T) {
	t.Parallel()
	failEach(t, func(t *testing.T) derivations {
		d := newDerivations(t, 1)
		d.runFile("ten")
		d.goOn(3)
		return d
	}, func(d derivations) { d.requireMadeBy("ten") })
}

func TestDerivedTablesSurviveAFaultAtEachOperationOfARollback(t *testing.T) {
	t.Parallel()
	failEach(t, func(t *testing.T) derivations {
		d := newDerivations(t, 1)
		d.runFile("ten")
		d.goOn(2)
		require.Empty(t, d.order("ten", cdc.Apply, dropping("twenty")))
		d.place(cdc.RollBack, mailbox.Order{})
		d.goOn(1)
		return d
	}, func(d derivations) { d.requireMadeBy("ten") })
}

func TestDerivedStateIsMergedAndExpiresBesideRandomFaults(t *testing.T) {
	t.Parallel()
	d, draw := newDerivations(t, 40), rand.New(rand.NewPCG(2, 2))
	var mu sync.Mutex
	faulty := d.openLake(func(_, target string, do func() error) error {
		mu.Lock()
		fails := strings.HasSuffix(target, ".run") && draw.IntN(12) == 0
		mu.Unlock()
		if fails {
			return errInjected
		}
		return do()
	})
	w := d.node("ten", Config{Lake: faulty, Maintenance: keepNothing(), TakeoverAfter: 150 * time.Millisecond})
	w.Maintenance.OrphanAge, w.pace.settle, w.pace.idle = time.Hour, 20*time.Millisecond, 40*time.Millisecond
	run := d.start(w)
	d.untilShown(orders, 41)
	d.until("the runs that were merged are gone", func() bool {
		return len(slices.DeleteFunc(d.filesBelow("weir/pipelines/shop/state"), func(path string) bool { return !strings.HasSuffix(path, ".run") })) < 20
	})
	d.stop(run)
	d.requireWhole(d.source.told())
	d.goOn(3)
	d.runFile("ten")
	d.requireMadeBy("ten")
}

func TestDerivedStateOfAFencedOwnerIsNotBuiltOn(t *testing.T) {
	t.Parallel()
	d := newDerivations(t, 2)
	d.runFile("ten")
	// The old owner's source tells another third cut, which it seals and cannot commit.
	told := d.source.told()
	other := derivations{upgrades{d.rig, newTeller(told)}, rand.New(rand.NewPCG(3, 3))}
	old := d.start(other.node("ten", Config{}))
	d.until("it runs", func() bool { return old.Status().State == Running })
	d.goOn(1)
	require.NoError(t, d.node("ten", Config{UntilCaughtUp: true, TakeOver: true}).Run(t.Context()))
	other.goOn(1)
	require.ErrorIs(t, d.end(old), lineage.ErrFenced)
	d.goOn(3)
	require.NoError(t, d.node("ten", Config{UntilCaughtUp: true, Index: old.Index}).Run(t.Context()))
	d.requireMadeBy("ten")
}

func TestDerivedStateIsWarmOnAStandby(t *testing.T) {
	t.Parallel()
	d, asked := newDerivations(t, 1), &traffic{}
	by := d.standby(asked.intercept)
	runsRead := func() int {
		return len(slices.DeleteFunc(asked.take(), func(s string) bool { return !strings.HasPrefix(s, "open ") || !strings.HasSuffix(s, ".run") }))
	}
	for _, want := range []int{3, 1} {
		d.goOn(1)
		d.runFile("ten")
		require.True(t, by.round(t.Context(), time.Now()))
		require.Equal(t, want, runsRead())
	}
	by.closeState()
	d.goOn(1)
	require.NoError(t, d.node("ten", Config{UntilCaughtUp: true, Index: by.Index, Lake: by.Lake}).Run(t.Context()))
	require.Zero(t, runsRead())
	d.requireMadeBy("ten")
}

func TestDerivedStateThatIsDamagedStopsThePipelineUntilItIsMadeAgain(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"whole", "expired"} {
		d := newDerivations(t, 3)
		if d.runFile("ten"); journal == "expired" {
			d.expireJournal()
		}
		pairs, _ := d.rows()
		require.NoError(t, os.Remove(filepath.Join(d.warehouse, d.rig.head().Derivation.State.Runs[1].Path)))
		require.ErrorContains(t, d.node("ten", Config{UntilCaughtUp: true}).Run(t.Context()), "`weir pipeline apply --reprocess --drop-state`")

		order := dropping("ten")
		order.Reprocess = true
		d.goOn(3)
		if require.Empty(t, d.order("ten", cdc.Apply, order)); journal == "whole" {
			d.requireMadeBy("ten")
			continue
		}
		later, _ := derivationOf("ten").makes(d.source.told(), 5)
		got, _ := d.rows()
		require.ElementsMatch(t, append(pairs, later...), got)
	}
}

// expireJournal has maintenance delete all of it that it may.
func (d derivations) expireJournal() {
	for range 3 {
		require.NoError(d, d.standIn(Config{}).Run(d.Context()))
	}
	require.Greater(d, d.rig.head().Swept.Journal, d.rig.head().Derivation.Since)
}
