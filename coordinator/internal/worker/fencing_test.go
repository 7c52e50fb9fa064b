package worker

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// countingStory creates a table, and adds or changes a row in each later cut.
func countingStory(table cdc.TableName, cuts int) story {
	s := story{{decided(cdc.TableCreated, table, keyed), changed(table, "+0,1")}}
	for cut := 2; cut <= cuts; cut++ {
		s = append(s, []event{changed(table, fmt.Sprintf("0,%d>0,%d", cut-1, cut), fmt.Sprintf("+%d,x", cut))})
	}
	return s
}

// freezer stops a worker just before the nth such operation, as a paused machine would.
type freezer struct {
	operation, target string
	nth               int32
	count             atomic.Int32
	frozen, thawed    chan struct{}
}

func (f *freezer) intercept(operation, target string, do func() error) error {
	if operation == f.operation && strings.Contains(target, f.target) && f.count.Add(1) == f.nth {
		close(f.frozen)
		<-f.thawed
	}
	return do()
}

func TestAStaleWriterNeitherCommitsNorRepublishes(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]struct {
		operation, target string
		nth               int32
		// cuts is how far the successor goes meanwhile.
		cuts int
	}{
		"about to commit":                 {"catalog-commit", "weir.log_shop", 3, 4},
		"about to commit to expired log":  {"write", "weir/log_shop/data", 3, 70},
		"about to load the table":         {"catalog-load", "shop.orders", 2, 4},
		"about to load the new table":     {"catalog-load", "shop.orders", 1, 4},
		"about to commit to the table":    {"catalog-commit", "shop.orders", 2, 4},
		"about to commit the first table": {"catalog-commit", "shop.orders", 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, s := newRig(t), countingStory(orders, at.cuts)
			ice := &freezer{operation: at.operation, target: at.target, nth: at.nth, frozen: make(chan struct{}), thawed: make(chan struct{})}
			thaw := sync.OnceFunc(func() { close(ice.thawed) })
			defer thaw()
			stale := r.start(r.worker(Config{Lake: r.openLake(ice.intercept), Source: newTeller(s), Cluster: "one", Assignment: 1, UntilCaughtUp: true}))
			<-ice.frozen
			require.NoError(t, r.worker(Config{Source: newTeller(s), Cluster: "one", Assignment: 2, UntilCaughtUp: true}).Run(t.Context()))
			log, snapshots := r.checkpoints(), r.snapshots(orders)

			thaw()
			err := r.end(stale)
			require.Equal(t, snapshots, r.snapshots(orders), "the stale writer published")
			require.Equal(t, log, r.checkpoints(), "the stale writer committed")
			require.ErrorIs(t, err, lineage.ErrFenced)
			require.ErrorContains(t, err, "another node has taken over")
			r.requireEqualTo(s, orders)

			// Nor has it deleted what the next run needs.
			s = countingStory(orders, at.cuts+1)
			require.NoError(t, r.catchUp(newTeller(s)))
			require.Equal(t, s.rowsAt(orders, len(s)), r.scan(orders, 0))
		})
	}
}

func (r *rig) epochs() uint64 {
	log := r.checkpoints()
	return log[len(log)-1].Owner.Epoch
}

func TestTwoNodesOnOneLakeDoNotFight(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 6)
	sources := []*teller{newTeller(s[:2]), newTeller(s[:2])}
	first, second := r.worker(Config{Source: sources[0], Node: "a"}), r.worker(Config{Source: sources[1], Node: "b"})
	owner, standby := r.start(first), r.start(second)
	r.until("one gives way", func() bool {
		a, b := owner.Status(), standby.Status()
		return a.State == Standby || b.State == Standby || max(a.Epoch, b.Epoch) > 1
	})
	require.LessOrEqual(t, max(owner.Status().Epoch, standby.Status().Epoch), uint64(1), "a living owner was displaced")
	if owner.Status().State == Standby {
		owner, standby = standby, owner
	}
	for _, source := range sources {
		source.add(s[2:4]...)
	}
	r.untilShown(orders, 4)
	require.EqualValues(t, 1, r.epochs())
	require.Contains(t, standby.Status().Problem, "node "+owner.Node+" is running this pipeline")
	require.ErrorContains(t, r.catchUp(newTeller(s)), "node "+owner.Node+" is running this pipeline")

	r.stop(owner)
	for _, source := range sources {
		source.add(s[4:]...)
	}
	r.untilShown(orders, 6)
	r.stop(standby)
	require.EqualValues(t, 2, r.epochs())
	r.requireEqualTo(s, orders)
}

func TestAnIdleOwnerRenewsItsLeaseAndAFrozenOneLosesIt(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 2)
	// The third renewal never arrives.
	ice := &freezer{operation: "catalog-commit", target: "weir.log_shop", nth: 5, frozen: make(chan struct{}), thawed: make(chan struct{})}
	thaw := sync.OnceFunc(func() { close(ice.thawed) })
	defer thaw()
	frozen := r.start(r.worker(Config{Lake: r.openLake(ice.intercept), Source: newTeller(s[:1]), TakeoverAfter: 60 * time.Millisecond}))
	<-ice.frozen
	successor := r.start(r.worker(Config{Source: newTeller(s)}))
	r.untilShown(orders, 2)
	thaw()
	require.ErrorIs(t, r.end(frozen), lineage.ErrFenced)
	r.stop(successor)
	require.Equal(t, "the previous owner let its lease run out", r.checkpoints()[4].Decisions[0].Cause)
	r.requireEqualTo(s, orders)
}
