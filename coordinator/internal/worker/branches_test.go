package worker

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// ordersHeld opens a breach, as a declared rule would.
func ordersHeld() event {
	return event{Decision: cdc.Decision{Kind: cdc.ContractBreached, Table: orders, Review: "r1", Cause: "a rule is broken"}}
}

// divertedStory holds orders from its second cut on.
func divertedStory() story {
	return story{
		{decided(cdc.TableCreated, orders, keyed), changed(orders, "+1,a", "+2,b"), decided(cdc.TableCreated, clicks, keyless)},
		{ordersHeld(), changed(orders, "1,a>1,wrong", "+3,c")},
		{decided(cdc.TableAltered, orders, wider), changed(orders, "-2,b", "+4,d,new"), changed(clicks, "+home,x")},
	}
}

// onBranch returns the rows on the branch of orders, or nil without one.
func (r *rig) onBranch() []string {
	scanned, err := r.lake.Scan(r.Context(), orders, lake.ScanOptions{Branch: lake.HeldBranch})
	if err != nil {
		require.Regexp(r, "has no (branch|table)", err.Error())
		return nil
	}
	rows := []string{}
	for batch, err := range scanned.Batches {
		require.NoError(r, err)
		rows = append(rows, rowsOf(batch.Columns())...)
	}
	slices.Sort(rows)
	return rows
}

func (r *rig) untilOnBranch(s story, cut int) {
	r.Helper()
	r.until("the branch shows the cut", func() bool { return slices.Equal(s.rowsAt(orders, cut), r.onBranch()) })
}

func TestABranchFollowsAHeldTableUntilItIsReleased(t *testing.T) {
	t.Parallel()
	r, source := newRig(t), newTeller(divertedStory())
	run := r.start(r.worker(Config{Source: source}))
	r.untilOnBranch(source.told(), 3)
	source.add([]event{changed(orders, "3,c>3,later"), changed(clicks, "+cart,y")})
	r.untilOnBranch(source.told(), 4)
	r.untilShown(clicks, 4)
	assert.Equal(t, []string{"1,a", "2,b"}, r.scan(orders, 0))
	status := r.observe(orders)
	assert.Equal(t, &BranchStatus{Name: "weir-held"}, status.Branch)
	assert.Equal(t, status.Branch, status.Reviews[0].Branch)

	r.stop(run)
	r.closeBreachOfOrders()
	require.NoError(t, r.catchUp(source))
	assert.Equal(t, source.told().rowsAt(orders, 4), r.scan(orders, 0))
	assert.Nil(t, r.onBranch())
	assert.Nil(t, r.observe(orders).Branch)
}

// closeBreachOfOrders does so as a new owner, and publishes nothing.
func (r *rig) closeBreachOfOrders() {
	w := r.worker(Config{TakeOver: true})
	owned, err := w.takeOver(r.Context(), w.path("owners", "approver.lock"))
	require.NoError(r, err)
	owned.decide(cdc.Decision{Kind: cdc.ReviewApproved, Table: orders, Review: "r1"})
	owned.tables.update(orders, func(state *lineage.TableState) { state.Gate = 0 })
	require.NoError(r, owned.commitDecisions(r.Context()))
}

func TestTheBranchOfATableThatIsGivenUpIsRemoved(t *testing.T) {
	t.Parallel()
	r, source := newRig(t), newTeller(divertedStory())
	run := r.start(r.worker(Config{Source: source}))
	r.untilOnBranch(source.told(), 3)
	source.add([]event{decided(cdc.TableUnfollowed, orders, nil)})
	r.until("the branch is gone", func() bool { return r.onBranch() == nil })
	r.stop(run)
	assert.Equal(t, []string{"1,a", "2,b"}, r.scan(orders, 0))
}

func TestASchemaThatWouldHarmMainStopsTheBranchBeforeItsRead(t *testing.T) {
	t.Parallel()
	retyped := &cdc.Schema{Columns: textColumns("id", "value", "note"), Key: keyed.Key}
	retyped.Columns[1].Type.Kind = cdc.Long
	r, s := newRig(t), append(divertedStory(),
		[]event{decided(cdc.TableStale, orders, nil), changed(orders, "+5,only part of a transaction")},
		[]event{decided(cdc.TableAltered, orders, retyped), decided(cdc.ReadEnded, orders, nil)})
	require.ErrorContains(t, r.catchUp(newTeller(s)), "shop.orders is held")
	assert.Equal(t, s.rowsAt(orders, 3), r.onBranch())
	assert.Contains(t, r.observe(orders).Branch.Stopped, "the column value changes from string to long")
	assert.Equal(t, []string{"1,a", "2,b"}, r.scan(orders, 0))
}

func TestATableThatIsHeldFromItsStartIsNotMade(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.ErrorContains(t, r.catchUp(newTeller(story{{decided(cdc.TableCreated, orders, keyed), ordersHeld(), changed(orders, "+1,a")}})), "is held")
	assert.Contains(t, r.observe(orders).Branch.Stopped, "nothing has been published to main")
	_, err := r.lake.Snapshot(t.Context(), orders)
	assert.ErrorIs(t, err, lake.ErrNoTable)
}

func TestABranchThatHangsOrFailsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	r, source := newRig(t), newTeller(divertedStory())
	var mended atomic.Bool
	hanging, failing := make(chan struct{}), make(chan struct{})
	hangs := sync.OnceFunc(func() { close(hanging) })
	run := r.start(r.worker(Config{Source: source, Lake: r.openLake(func(_, target string, do func() error) error {
		if !strings.Contains(target, "/held-") || mended.Load() {
			return do()
		}
		hangs()
		select {
		case <-failing:
		case <-t.Context().Done():
		}
		return errInjected
	})}))
	r.until("the branch hangs", func() bool { return isClosed(hanging) })
	source.add([]event{changed(clicks, "+cart,y")})
	r.untilShown(clicks, 4)

	close(failing)
	saysAfterCuts := func(text string) {
		r.until("the status says "+text, func() bool {
			source.change(func() {})
			return strings.Contains(r.observe(orders).Branch.String(), text)
		})
	}
	saysAfterCuts("is behind, and Weir keeps trying")
	mended.Store(true)
	saysAfterCuts("the held changes are on the branch")
	r.stop(run)
	assert.Equal(t, source.told().rowsAt(orders, 4), r.onBranch())
	kinds := slices.DeleteFunc(r.decisionsAbout(orders), func(kind cdc.DecisionKind) bool { return !strings.HasPrefix(string(kind), "branch") })
	assert.Equal(t, []cdc.DecisionKind{cdc.BranchStopped, cdc.BranchResumed}, kinds)
}

func TestAFencedOwnerCommitsToNoBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	approve := sync.OnceFunc(r.closeBreachOfOrders)
	err := r.worker(Config{Source: newTeller(divertedStory()), UntilCaughtUp: true, Lake: r.openLake(func(_, target string, do func() error) error {
		if strings.Contains(target, "/held-") {
			approve()
		}
		return do()
	})}).Run(t.Context())
	require.Error(t, err)
	assert.Nil(t, r.onBranch())
	require.NoError(t, r.catchUp(newTeller(divertedStory())))
	assert.Equal(t, divertedStory().rowsAt(orders, 3), r.scan(orders, 0))
}

func TestEachOperationOfABranchFailsInTurn(t *testing.T) {
	t.Parallel()
	s := divertedStory()
	prepare := func(t *testing.T) *rig {
		r := newRig(t)
		require.ErrorContains(t, r.catchUp(newTeller(s[:2])), "is held")
		return r
	}
	r := prepare(t)
	census := &saboteur{warehouse: r.warehouse}
	require.ErrorContains(t, r.worker(Config{Lake: r.openLake(census.intercept), Source: newTeller(s), UntilCaughtUp: true}).Run(t.Context()), "is held")
	require.Contains(t, census.seen, "catalog-commit shop.orders 1")
	for _, victim := range census.seen {
		for _, replyLost := range []bool{false, true} {
			if !strings.Contains(victim, "shop/orders") && !strings.Contains(victim, "shop.orders") || replyLost && !writes(victim) ||
				!*long && !writes(victim) {
				continue
			}
			t.Run(strings.ReplaceAll(victim, "/", ":"), func(t *testing.T) {
				t.Parallel()
				r := prepare(t)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				fault := &saboteur{warehouse: r.warehouse, victim: victim, replyLost: replyLost, crash: true, die: cancel}
				first := r.worker(Config{Lake: r.openLake(fault.intercept), Source: newTeller(s), UntilCaughtUp: true})
				require.Error(t, first.Run(ctx))
				require.True(t, fault.struck)
				require.Equal(t, s.rowsAt(orders, 1), r.scan(orders, 0))

				require.ErrorContains(t, r.worker(Config{Index: first.Index, Source: newTeller(s), UntilCaughtUp: true}).Run(t.Context()), "is held")
				require.Equal(t, s.rowsAt(orders, 3), r.onBranch())
				require.Len(t, r.snapshots(orders), 3, "a change was diverted twice")
				r.closeBreachOfOrders()
				require.NoError(t, r.catchUp(newTeller(s)))
				require.Equal(t, s.rowsAt(orders, 3), r.scan(orders, 0))
				require.Nil(t, r.onBranch())
			})
		}
	}
}
