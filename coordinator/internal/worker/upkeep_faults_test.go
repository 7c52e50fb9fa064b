package worker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

var numbers = regexp.MustCompile(`\d+`)

func TestEachKindOfMaintenanceOperationFailsInTurn(t *testing.T) {
	t.Parallel()
	s := longShopStory(2)
	if *long {
		s = longShopStory(32)
	}
	prepare := func(t *testing.T) *rig {
		r := newRig(t)
		require.NoError(t, r.catchUp(newTeller(s[:len(s)-1])))
		return r
	}
	r := prepare(t)
	census := &saboteur{warehouse: r.warehouse}
	require.NoError(t, r.standIn(Config{Lake: r.openLake(census.intercept)}, orders).Run(t.Context()))
	require.Contains(t, census.seen, "catalog-commit shop.orders 2", "a compaction and an expiry")
	tried := map[string]bool{}
	for _, victim := range census.seen {
		kind, commits := numbers.ReplaceAllString(victim, ""), strings.HasPrefix(victim, "catalog-commit")
		if !commits && (tried[kind] || !*long && !strings.HasPrefix(victim, "remove ")) || !*long && strings.Contains(victim, "clicks") {
			continue
		}
		tried[kind] = true
		for _, fault := range []struct{ replyLost, crash bool }{{false, false}, {true, false}, {true, true}} {
			if fault.replyLost && !commits && !*long {
				continue
			}
			t.Run(fmt.Sprint(strings.ReplaceAll(victim, "/", ":"), fault), func(t *testing.T) {
				t.Parallel()
				r := prepare(t)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				saboteur := &saboteur{warehouse: r.warehouse, victim: victim, replyLost: fault.replyLost, crash: fault.crash, die: cancel}
				first := r.standIn(Config{Lake: r.openLake(saboteur.intercept)}, orders)
				_ = first.Run(ctx) // What counts is what it leaves.
				require.True(t, saboteur.struck, "the operation never came")
				require.NoError(t, r.worker(Config{Source: newTeller(s), Index: first.Index, UntilCaughtUp: true}).Run(t.Context()))
				r.requireWhole(s, orders, clicks)

				require.NoError(t, r.standIn(Config{}, orders).Run(t.Context()))
				r.requireWhole(s, orders, clicks)
				require.Empty(t, r.filesBelow("weir/pipelines/shop/chunks"))
				require.Len(t, r.filesBelow("shop/orders/data"), 1)
			})
		}
	}
}

func TestMaintenanceBesideIngestionRidesOutRandomFaults(t *testing.T) {
	t.Parallel()
	seeds := 1
	if *long {
		seeds = 20
	}
	for seed := range uint64(seeds) {
		r, s, draw := newRig(t), longShopStory(60), rand.New(rand.NewPCG(seed, 0))
		var drawing sync.Mutex
		source := newTeller(s)
		run := r.start(r.maintaining(Config{Source: source, Lake: r.openLake(func(_, _ string, do func() error) error {
			drawing.Lock()
			fate := draw.IntN(150)
			drawing.Unlock()
			if fate > 1 {
				return do()
			} else if fate == 1 {
				_ = do()
			}
			return errInjected
		})}))
		r.untilShown(orders, len(s))
		r.until("maintenance has been at work", func() bool {
			done := run.Status().Maintenance
			return done.Compactions > 0 && done.ExpiredSnapshots > 0 && len(r.head().Tables) == 0
		})
		r.stop(run)
		require.Empty(t, source.requested(), "a table was read again")
		r.requireWhole(s, orders, clicks)
	}
}

// The stale worker keeps nothing and takes every unreached file for an orphan. Its successor is
// in the middle of things when it wakes: with chunks of a read, and files of a commit that failed.
func TestAStaleWorkerDeletesNothingThatItsSuccessorNeeds(t *testing.T) {
	t.Parallel()
	for _, at := range [][2]string{
		{"walk", "shop/journal"}, {"walk", "shop/chunks"}, {"walk", "log_shop/metadata"}, {"walk", "orders/metadata"}, {"walk", "orders/data"},
		{"remove", "shop/journal"}, {"remove", "shop/state"}, {"remove", "orders/data"}, {"list", "shop/holds"}, {"catalog-commit", "shop.orders"},
	} {
		t.Run(at[0]+" "+strings.ReplaceAll(at[1], "/", ":"), func(t *testing.T) {
			t.Parallel()
			r, s := newRig(t), countingStory(orders, 6)
			s = append(s,
				[]event{changed(orders, "+7,x"), unseen(clicks, "+a,b", "+c,d"), decided(cdc.TableStale, clicks, nil), decided(cdc.ReadBegan, clicks, keyless), chunked(clicks, "a,b")},
				[]event{chunked(clicks, "c,d"), decided(cdc.ReadEnded, clicks, nil)})
			require.NoError(t, r.worker(Config{Source: newTeller(s[:4]), Cluster: "one", Assignment: 1, UntilCaughtUp: true}).Run(t.Context()))
			ice := &freezer{operation: at[0], target: at[1], nth: 1, frozen: make(chan struct{}), thawed: make(chan struct{})}
			thaw := sync.OnceFunc(func() { close(ice.thawed) })
			defer thaw()
			tidy := r.standIn(Config{Lake: r.openLake(ice.intercept), Cluster: "one", Assignment: 1}, orders)
			tidy.Maintenance.OrphanAge = -patience
			stale := r.start(tidy)
			<-ice.frozen
			require.NoError(t, r.worker(Config{Source: newTeller(s[:6]), Cluster: "one", Assignment: 2, UntilCaughtUp: true}).Run(t.Context()))
			require.Error(t, r.worker(Config{Source: newTeller(s[:7]), UntilCaughtUp: true, Lake: r.openLake(func(operation, target string, do func() error) error {
				if operation == "catalog-commit" && strings.Contains(target, orders.String()) {
					return errInjected
				}
				return do()
			})}).Run(t.Context()))
			needed, snapshots := r.filesOfEpochsFrom(3), r.snapshots(orders)

			thaw()
			require.ErrorIs(t, r.end(stale), lineage.ErrFenced)
			require.Equal(t, needed, r.filesOfEpochsFrom(3))
			require.Subset(t, r.snapshots(orders), snapshots) // It may still compact, as any engine may.
			source := newTeller(s)
			require.NoError(t, r.catchUp(source))
			require.Empty(t, source.requested(), "a table was read again")
			r.requireWhole(s, orders, clicks)
		})
	}
}

// filesOfEpochsFrom returns the staged files of later epochs, and the tables' copies of them.
func (r *rig) filesOfEpochsFrom(epoch int) (paths []string) {
	staged := regexp.MustCompile(fmt.Sprintf(`/[%d-9]-\d+-[^/]*$`, epoch))
	for _, path := range r.filesBelow("") {
		if staged.MatchString(path) {
			paths = append(paths, path)
		}
	}
	require.NotEmpty(r, paths)
	return paths
}
