package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
)

func newWarmTill(t *testing.T) *till {
	t.Helper()
	s := newTill(t, true)
	require.NoError(t, s.catchUp())
	return s
}

// own begins an epoch that the test steps through.
func (s *till) own() *committer {
	w := s.node(Config{UntilCaughtUp: true})
	owned, err := w.takeOver(s.Context(), w.path("owners", "test.lock"))
	require.NoError(s, err)
	return owned
}

func TestAHeldTableKeepsTheBaselineThatHoldsIt(t *testing.T) {
	t.Parallel()
	s := newWarmTill(t)
	s.sell(spell{600, inCents})
	require.ErrorContains(t, s.catchUp(), "is held")
	before := s.baseline()
	for _, action := range []judge.Action{judge.Accept, judge.Relearn} {
		s.steer(action, 0)
		require.ErrorContains(t, s.catchUp(), "is held")
		assert.Equal(t, before.Description, s.baseline().Description, action)
	}
}

func TestAFaultInTheLastRowsOfATableThatIsNoLongerFollowedIsHeld(t *testing.T) {
	t.Parallel()
	s := newWarmTill(t)
	all := s.sell(spell{600, inCents})
	s.endings = map[int]cdc.Decision{1: {Kind: cdc.TableUnfollowed, Table: orders}}
	require.ErrorContains(t, s.catchUp(), "is held")
	require.Equal(t, 4000, s.shown())
	s.order(cdc.Approve, mailbox.Order{Review: s.untilHeld().ID})
	require.NoError(t, s.catchUp())
	assert.Equal(t, all, s.shown())
}

func TestAHoldThatIsDroppedForAReadLeavesNoDeadlineToPublishItsRows(t *testing.T) {
	t.Parallel()
	c := newWarmTill(t).own()
	c.gates.waiting[orders] = []gated{{checkpoint: 9, from: 9}}
	c.setGate(orders, 9)
	c.requestReread(orders, "it has diverged")
	c.holdFor(orders, []contracts.Finding{{Columns: []string{"amount"}}})
	assert.True(t, c.gates.orphaned(orders, c.tables.states[orders]))
}

func TestAReplayFromNothingIsJudgedAsOneAfterACrash(t *testing.T) {
	t.Parallel()
	s := newWarmTill(t)
	s.sell(spell{600, weightless})
	rows := s.cuts[1]
	s.cuts = s.cuts[:1]
	c := s.own()
	stop, err := c.startJudge(t.Context())
	require.NoError(t, err)
	next := c.log.Head().Number + 1
	segment, err := s.lake.Stage(rows, lake.Staging{Path: c.worker.stagedPath("chunks", c.owner.Epoch, next), Checkpoint: next, Derived: true})
	require.NoError(t, err)
	require.NoError(t, c.commit(t.Context(), stretch{
		Cut: cdc.Cut{Bookmark: c.bookmark}, chunks: []*staged{{table: orders, segment: segment}},
		replayed: map[cdc.TableName]int64{orders: 0}, replays: map[cdc.TableName]uint64{orders: 1},
	}))
	stop()
	require.ErrorContains(t, s.node(Config{UntilCaughtUp: true, TakeOver: true}).Run(t.Context()), "is held: weight")
	assert.Equal(t, 4000, s.shown())
}
