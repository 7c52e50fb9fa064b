package stateful

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const tumbling = "\nsteps: [window: {by: [car], tumble: 10s, aggregates: {n: count()}}]"

func TestAnIdlePartitionIsWaitedForOnlySoLong(t *testing.T) {
	g := newRig(t, "time: {column: at, delay: 5s, idle_after: 1m}"+tumbling)
	g.send(0, "a", 100, 0)
	assert.Equal(t, "t/1", g.cut(false, false).Tables[outTable].HeldBy)
	g.now = g.now.Add(time.Minute)
	g.restart()
	g.send(0, "a", 120, 0)
	assert.EqualValues(t, -1, g.watermark(false, true), "a partition with a backlog is never idle")
	assert.EqualValues(t, 115, g.watermark(false, false))
	assert.Equal(t, []string{"100 1"}, g.table(startColumn, "n"))

	g.send(1, "a", 110, 0)
	g.send(0, "a", 200, 0)
	assert.EqualValues(t, 115, g.watermark(false, false), "it holds the watermark again, but does not take it back")
	assert.EqualValues(t, 1, g.total.Late)
}

func TestWindowsCloseWhenAllIsIdleAndOnlyThatIsCommitted(t *testing.T) {
	g := newRig(t, "time: {column: at, idle_after: 1m}"+tumbling)
	g.send(0, "a", 100, 0)
	g.cut(false)
	g.now = g.now.Add(61 * time.Second)
	g.cut(false)
	g.now = g.now.Add(8 * time.Second)
	assert.False(t, g.cut(false).Changed)
	assert.Empty(t, g.rows)
	g.now = g.now.Add(time.Second)
	assert.EqualValues(t, 110, g.watermark(false))
	assert.Len(t, g.rows, 1)
	g.now = g.now.Add(time.Hour)
	g.restart()
	assert.False(t, g.cut(false).Changed)
}

func TestAnotherStreamHoldsTheWatermarkOnlyUntilItIsKnown(t *testing.T) {
	g := newRig(t, "time: {column: at}"+tumbling)
	for _, caughtUp := range []bool{false, true} {
		g.send(0, "a", 100, 0)
		record, err := g.Cut(t.Context(), cdc.Cut{CaughtUp: caughtUp, Backlogs: []cdc.Backlog{{Stream: "t"}, {Stream: "other", Behind: true}}})
		require.NoError(t, err)
		assert.Equal(t, caughtUp, !record.Tables[outTable].Watermark.IsZero())
	}
}

func TestTheFilesOfAReplayDoNotHoldTheWatermark(t *testing.T) {
	g := newRig(t, "time: {column: at, idle_after: 24h}"+tumbling)
	g.Replay(Record{Clock: g.now})
	g.send(0, "a", 100, 0)
	g.cut()
	g.send(1, "a", 200, 0)
	assert.EqualValues(t, 200, g.watermark())
}

func TestTheFutureDoesNotDragTheWatermark(t *testing.T) {
	g := newRig(t, "time: {column: at, max_ahead: 1h}"+tumbling)
	now := g.now.Unix()
	g.send(0, "a", now-100, 0)
	g.send(0, "a", now+3601, 0)
	g.send(0, "a", 1<<42, 0)
	g.give(inserts(eventTable, eventSchema, row{"t/0@7", 7, "a", nil, 0, 0, 0, 0.0}))
	// In a backlog, the future starts when the event was recorded.
	old := inserts(eventTable, eventSchema, row{"t/0@8", 8, "a", (now - 50) * second, 0, 0, 0, 0.0})
	old.After.Origins[0].UnixMicros = (now - 9000) * second
	g.give(old)
	assert.Equal(t, now-100, g.watermark(false))
	require.Len(t, g.letters, 4)
	assert.Equal(t, "its time is more than 1h0m0s in the future; correct its producer's clock, or raise time.max_ahead", g.letters[0].Reason)
	assert.Contains(t, g.letters[2].Reason, "it has no time")
	assert.Equal(t, g.letters[0].Reason, g.letters[3].Reason)

	g.send(0, "a", now+3600, 0)
	assert.Equal(t, now, g.watermark(false), "an event that is allowed ahead counts only as now")
	assert.Len(t, g.letters, 4)
}

func TestAnOldClockAsksForACut(t *testing.T) {
	g := newRig(t, "time: {column: at, max_ahead: 1m}"+tumbling)
	g.send(0, "a", 1, 0)
	assert.False(t, g.Due())
	g.now = g.now.Add(31 * time.Second)
	assert.True(t, g.Due())
	g.cut()
	assert.False(t, g.Due())
}

func TestLatePolicies(t *testing.T) {
	for policy, want := range map[string]struct {
		n                string
		dropped, letters int64
	}{"drop": {"1", 2, 0}, "dead_letter": {"1", 0, 2}, "update, update_for: 30s": {"2", 0, 1}} {
		g := newRig(t, "time: {column: at, late: "+policy+"}"+tumbling)
		g.send(0, "a", 100, 0)
		g.send(0, "a", 130, 0)
		g.cut()
		g.send(0, "a", 100, 0)
		g.send(0, "a", 99, 0)
		c := g.cut().Tables[outTable].Counts
		assert.Equal(t, []string{want.n}, g.table("n"), policy)
		assert.Equal(t, []int64{2, want.dropped, want.letters}, []int64{c.Late, c.Dropped, c.DeadLetters}, policy)
		for _, letter := range g.letters {
			assert.Equal(t, []any{StageLate, outTable}, []any{letter.Stage, letter.Table})
			assert.Contains(t, letter.Record, `"car":"a"`)
		}
	}
}

func TestAWindowFromBeforeUpdatesWereOnIsNotOverwritten(t *testing.T) {
	g := newRig(t, "time: {column: at, late: drop}"+tumbling)
	g.send(0, "a", 100, 0)
	g.send(0, "a", 101, 0)
	g.send(0, "b", 105, 0)
	g.cut()
	g.upgrade("time: {column: at, late: update}" + tumbling)
	g.send(0, "b", 130, 0)
	g.cut()
	g.send(0, "a", 107, 0)
	g.send(0, "a", 125, 0)
	g.cut()
	assert.Equal(t, []string{"a 100 2", "a 120 1", "b 100 1"}, g.table("car", startColumn, "n"))
	assert.Len(t, g.letters, 1)
}

func TestKeysAreForgottenByEventTime(t *testing.T) {
	g := newRig(t, "time: {column: at}\nsteps: [deduplicate: {by: [car], ttl: 10s}]")
	for _, at := range []int64{100, 109, 110, 111} {
		g.send(0, "a", at, int(at))
		g.cut()
		g.now = g.now.Add(100 * time.Hour)
	}
	assert.Equal(t, []string{"100", "111"}, g.table("speed"))

	nameless := row{"t/0@9", 9, nil, nil, 7, 0, 0, 0.0}
	g.give(inserts(eventTable, eventSchema, nameless, nameless))
	g.cut()
	assert.Equal(t, []string{"100", "111", "7", "7"}, g.table("speed"))
}

func TestLeadingStepsMayMakeTheTime(t *testing.T) {
	g := newRig(t, "time: {column: at}\nsteps: [parse_time: {at: {format: unix}}, filter: car != 'x', window: {tumble: 10s, aggregates: {n: count()}}]")
	g.give(inserts(eventTable, schemaOf(0, "car string", "at string"), row{"g:1", "a", "3"}, row{"g:1", "b", "4"}, row{"g:2", "a", "soon"}, row{"g:3", "x", "10"}))
	assert.EqualValues(t, 10, g.watermark(), "an event that is filtered out still tells the time")
	assert.Equal(t, []string{"0 10 2"}, g.table(startColumn, endColumn, "n"))
	assert.Contains(t, g.letters[0].Reason, "step 1: ")
}
