package worker

import (
	"os"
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

// sleeper stops a worker just before the operation that a saboteur would give a name.
type sleeper struct {
	saboteur
	asleep, woken chan struct{}
}

func (s *sleeper) intercept(operation, target string, do func() error) error {
	reached := false
	err := s.saboteur.intercept(operation, target, func() error { reached = true; return do() })
	if reached {
		return err
	}
	close(s.asleep)
	<-s.woken
	return do()
}

// The successor has no change to publish and nothing to expire, and takes every unreached file for an
// orphan, as it would once orphan_age had passed. The sleeper compacts, and keeps nothing.
func TestAnOwnerThatSleptAnywhereInItsMaintenanceDoesNoHarm(t *testing.T) {
	t.Parallel()
	s := countingStory(orders, 3)
	prepare := func(t *testing.T) *rig {
		r := newRig(t)
		require.NoError(t, r.worker(Config{Source: newTeller(s), Cluster: "one", Assignment: 1, UntilCaughtUp: true}).Run(t.Context()))
		return r
	}
	r := prepare(t)
	census := &saboteur{warehouse: r.warehouse}
	require.NoError(t, r.standIn(Config{Lake: r.openLake(census.intercept)}, orders).Run(t.Context()))
	require.Contains(t, census.seen, "catalog-commit shop.orders 2", "a compaction and an expiry")
	owning, tried := false, map[string]bool{}
	for _, victim := range census.seen {
		kind := numbers.ReplaceAllString(victim, "")
		decisive := strings.Contains(victim, orders.String()) || strings.HasPrefix(victim, "write shop/orders") || !tried[kind] && strings.Contains(victim, "compacted-")
		if tried[kind] = true; !owning || !decisive && !*long {
			owning = owning || strings.HasPrefix(victim, "catalog-commit weir.log_shop")
			continue
		}
		t.Run(strings.ReplaceAll(victim, "/", ":"), func(t *testing.T) {
			t.Parallel()
			prepare(t).sleepThroughATakeover(s, victim)
		})
	}
}

func (r *rig) sleepThroughATakeover(s story, victim string) {
	nap := &sleeper{saboteur{warehouse: r.warehouse, victim: victim}, make(chan struct{}), make(chan struct{})}
	wake := sync.OnceFunc(func() { close(nap.woken) })
	defer wake()
	stale := r.start(r.standIn(Config{Lake: r.openLake(nap.intercept), Cluster: "one", Assignment: 1}, orders))
	select {
	case <-nap.asleep:
	case <-stale.done:
		r.Fatal("the operation never came")
	}
	for _, letter := range r.filesBelow("weir/pipelines/shop/requests") {
		require.NoError(r, os.Remove(letter))
	}
	keepAll := Maintenance{Enabled: true, SnapshotRetention: time.Hour, FullHistory: time.Hour, JournalRetention: time.Hour, JournalLimit: time.Hour, OrphanAge: -patience}
	require.NoError(r, r.standIn(Config{Cluster: "one", Assignment: 2, Maintenance: keepAll}).Run(r.Context()))
	version := r.metadataLocation(orders)

	wake()
	if err := r.end(stale); err != nil {
		require.ErrorIs(r, err, lineage.ErrFenced)
	}
	// Past its last look at the log and with no file to lose, it may finish a commit, as any engine may.
	if !strings.Contains(victim, "metadata.json") {
		require.Equal(r, version, r.metadataLocation(orders), "the sleeper committed")
	}
	r.lake = r.openLake(nil)
	r.requireWhole(s, orders)
	s = countingStory(orders, len(s)+1)
	source := newTeller(s)
	require.NoError(r, r.catchUp(source))
	require.Empty(r, source.requested(), "the table was read again")
	r.requireWhole(s, orders)
}

func TestAnOwnerThatSleptMovesNoSavepointsTag(t *testing.T) {
	t.Parallel()
	s := countingStory(orders, 3)
	u := newUpgrades(t, s[:2])
	u.runFile("plain")
	u.place(cdc.Save, mailbox.Order{Savepoint: "one"})
	census := &saboteur{warehouse: u.warehouse}
	require.NoError(t, u.node("plain", Config{Lake: u.openLake(census.intercept), UntilCaughtUp: true}).Run(t.Context()))
	before := census.seen[:slices.Index(census.seen, "catalog-commit shop.orders 1")]
	before = slices.DeleteFunc(before, func(name string) bool { return !strings.HasPrefix(name, "catalog-load shop.orders") })

	u = newUpgrades(t, s[:2])
	u.runFile("plain")
	order := u.place(cdc.Save, mailbox.Order{Savepoint: "one"})
	nap := &sleeper{saboteur{warehouse: u.warehouse, victim: before[len(before)-1]}, make(chan struct{}), make(chan struct{})}
	wake := sync.OnceFunc(func() { close(nap.woken) })
	defer wake()
	stale := u.start(u.node("plain", Config{Lake: u.openLake(nap.intercept), Cluster: "one", Assignment: 1, UntilCaughtUp: true}))
	<-nap.asleep
	require.NoError(t, mailbox.Open(u.lake, "shop").Remove(order.ID))
	u.source = newTeller(s)
	require.NoError(t, u.node("plain", Config{Cluster: "one", Assignment: 2, UntilCaughtUp: true}).Run(t.Context()))
	u.place(cdc.Save, mailbox.Order{Savepoint: "one"})
	u.runFile("plain")
	version := u.metadataLocation(orders)

	wake()
	require.ErrorIs(t, u.end(stale), lineage.ErrFenced)
	require.Equal(t, version, u.metadataLocation(orders), "the sleeper committed")
}
