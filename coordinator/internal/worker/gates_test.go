package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

func TestAFaultNeverReachesMainWhereverItBegins(t *testing.T) {
	t.Parallel()
	for name, cuts := range map[string][][]spell{
		"in the last row of a commit":     {{{999, nil}, {1, inCents}}, {{300, inCents}}},
		"and then the source goes quiet":  {{{20_000, nil}, {6, inCents}}},
		"one row a commit":                slices.Repeat([][]spell{{{1, inCents}}}, 6),
		"and ends within one commit":      {{{10_000, nil}, {30, inCents}, {10_000, nil}}, {{300, nil}}},
		"with no row out of bounds, late": {{{245, nil}, {5, refunded}}, {{250, refunded}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTill(t, true)
			require.NoError(t, s.catchUp())
			for _, cut := range cuts {
				s.sell(cut...)
			}
			require.ErrorContains(t, s.catchUp(), "is held: amount ")
			assert.Equal(t, 4000, s.shown())
			incidents := s.openIncidents()
			require.Len(t, incidents, 1)
			assert.Equal(t, lineage.Critical, incidents[0].Severity)
			assert.NotContains(t, incidents[0].Cause, "median", "the log holds no value")
		})
	}
}

func TestSoundRowsArePublishedAWindowBehindOrAtTheDeadline(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	run := s.start(s.node(Config{}))
	s.untilShows(4000)
	first := s.sell(spell{300, nil})
	all := s.sell(spell{300, nil})
	s.untilShows(first)
	s.untilCommitted()
	s.stop(run)
	require.Equal(t, first, s.shown(), "a stop leaves the verdict to the next run")

	s.learning.Deadline = 50 * time.Millisecond
	run = s.start(s.node(Config{}))
	s.untilShows(all)
	s.until("the log has the open gate", func() bool { return s.log().Head().Tables[orders].Gate == 0 })
	s.stop(run)
	assert.Empty(t, s.openIncidents())
}

func TestRowsWithoutAVerdictAreJudgedAfterATakeover(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	require.NoError(t, s.catchUp())
	run := s.start(s.node(Config{}))
	s.sell(spell{100, nil}, spell{6, inCents})
	s.untilCommitted()
	s.stop(run)
	require.Empty(t, s.log().Head().Tables[orders].Breach.ID)
	require.ErrorContains(t, s.catchUp(), "is held")
	assert.Equal(t, 4000, s.shown())
}

func TestAcceptedRowsAreTheNewNormalUntilTheBaselineIsRolledBack(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	run := s.start(s.node(Config{}))
	s.untilShows(4000)
	held := s.sell(spell{600, inCents})
	review := s.untilHeld()
	assert.Contains(t, review.Cause, "amount is about 100 times its usual size")
	s.order(cdc.Approve, mailbox.Order{Review: review.ID})
	s.untilShows(held)
	for range 7 {
		held = s.sell(spell{250, inCents})
	}
	s.sell(spell{250, inCents})
	s.untilShows(held)
	s.stop(run)
	require.NoError(t, s.catchUp())
	require.Empty(t, s.openIncidents())

	all := s.shown()
	s.steer(judge.RollBack, 1)
	require.NoError(t, s.catchUp())
	s.sell(spell{250, inCents})
	require.ErrorContains(t, s.catchUp(), "is held")
	assert.Equal(t, all, s.shown())
	var causes []string
	for _, version := range s.baseline().Versions {
		causes = append(causes, version.Cause)
	}
	assert.Regexp(t, "^its warm-up has ended.*accepted its findings.*went back to version 1$", strings.Join(causes, "|"))
}

func TestWithoutEnforcementAFaultIsPublishedWarnedOfAndNotLearned(t *testing.T) {
	t.Parallel()
	s := newTill(t, false)
	require.NoError(t, s.catchUp())
	for range 12 {
		rows := s.sell(spell{300, inCents})
		require.NoError(t, s.catchUp())
		require.Equal(t, rows, s.shown())
		incidents := s.openIncidents()
		require.Len(t, incidents, 1)
		require.Equal(t, lineage.Warning, incidents[0].Severity)
		require.Equal(t, lineage.Contract, incidents[0].Kind)
	}
	assert.Contains(t, s.baseline().Findings[0].Message, "its median is")
	s.steer(judge.Accept, 0)
	s.sell(spell{300, inCents})
	require.NoError(t, s.catchUp())
	assert.Empty(t, s.openIncidents())
}

func TestAPinnedBaselineLearnsNothing(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	require.NoError(t, s.catchUp())
	learned := func(action judge.Action) int64 {
		s.steer(action, 0)
		before := s.baseline().Rows
		s.sell(spell{300, nil})
		require.NoError(t, s.catchUp())
		return s.baseline().Rows - before
	}
	assert.Zero(t, learned(judge.Pin))
	assert.Equal(t, "pinned", s.baseline().State)
	assert.EqualValues(t, 300, learned(judge.Unpin))
}

func TestASupervisedBaselineHoldsNothingUntilItIsApproved(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	s.learning.Supervised = true
	require.NoError(t, s.catchUp())
	s.sell(spell{300, inCents})
	require.NoError(t, s.catchUp())
	require.Equal(t, "unapproved", s.baseline().State)
	s.order(cdc.Approve, mailbox.Order{Review: s.log().Head().Tables[orders].Warmup.ID})
	s.sell(spell{300, inCents})
	require.ErrorContains(t, s.catchUp(), "is held")
	assert.Empty(t, s.log().Head().Tables[orders].Warmup.ID)
}

func TestPastTheDeadlineTheLastGoodBaselineDecides(t *testing.T) {
	t.Parallel()
	s := newTill(t, true)
	s.learning.Deadline = 10 * time.Millisecond
	w := s.node(Config{})
	w.pace.leastPatience = 0
	run := s.start(w)
	s.untilShows(4000)
	s.until("the baseline is in force", func() bool { return s.decided(cdc.BaselineChanged) })
	stuck := make(chan struct{})
	stalled, resume := context.WithCancel(t.Context())
	w.judge.Load().Tend(time.Now(), func(cdc.TableName) Learning {
		close(stuck)
		<-stalled.Done()
		return s.learning
	})
	<-stuck
	sound := s.sell(spell{300, nil})
	s.untilShows(sound)
	s.sell(spell{300, nil}, spell{6, inCents})
	s.untilHeld()
	resume()
	s.stop(run)
	assert.True(t, s.decided(cdc.VerdictMissed))
	assert.Equal(t, sound, s.shown())
}

func TestOnlyTheBaselinesFilesThatTheHeadLeadsToAreKept(t *testing.T) {
	t.Parallel()
	s := newTill(t, false)
	for range 3 {
		s.sell(spell{300, nil})
		require.NoError(t, s.catchUp())
	}
	w := s.node(Config{UntilCaughtUp: true})
	_, err := s.lake.Put(w.stagedPath(baselinesFolder, 1, 0)+".json", []byte("a crash has left it"))
	require.NoError(t, err)
	files := func() []string {
		found, err := filepath.Glob(filepath.Join(s.warehouse, w.path(baselinesFolder), "*", "*"))
		require.NoError(t, err)
		return found
	}
	require.Len(t, files(), 3)
	owned, err := w.takeOver(t.Context(), w.path("owners", "sweeper.lock"))
	require.NoError(t, err)
	require.NoError(t, owned.upkeep.sweepBaselines(t.Context()))
	require.Len(t, files(), 2, "the record and the first version")
	require.NotNil(t, s.baseline())

	for _, file := range files() {
		require.NoError(t, os.Remove(file))
	}
	rows := s.sell(spell{300, nil})
	require.NoError(t, s.node(Config{UntilCaughtUp: true, TakeOver: true}).Run(t.Context()))
	assert.Equal(t, rows, s.shown())
	assert.Equal(t, "warming up", s.baseline().State, fmt.Sprint(s.decisionsAbout(orders)))
}
