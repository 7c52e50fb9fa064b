package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

type countedRuns struct {
	cdc.Source
	runs atomic.Int64
}

func (c *countedRuns) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	c.runs.Add(1)
	return c.Source.Run(ctx, from, sink)
}

func TestIncidentsFollowFromTheLogAndARemarkRestartsNothing(t *testing.T) {
	t.Parallel()
	u := newUpgrades(t, readShop())
	w := u.node("number", Config{})
	source := &countedRuns{Source: w.Source}
	w.Source, w.pace.mailbox = source, time.Millisecond
	run := u.start(w)
	u.until("both tables have an incident", func() bool { return len(w.Status().Incidents) == 2 })
	u.place(cdc.Acknowledge, mailbox.Order{Incident: w.Status().Incidents[0].ID})
	u.until("one is acknowledged", func() bool { return w.Status().Incidents[0].AcknowledgedBy != "" })
	require.EqualValues(t, 1, source.runs.Load())
	u.place(cdc.Discard, mailbox.Order{})
	u.until("both are resolved", func() bool { return len(w.Status().Incidents) == 0 })
	u.stop(run)

	var projected lineage.Incidents
	for _, checkpoint := range u.checkpoints() {
		projected = projected.After(checkpoint)
	}
	log, err := lineage.Open(t.Context(), u.lake, "shop")
	require.NoError(t, err)
	stored, err := log.Incidents()
	require.NoError(t, err)
	require.Len(t, stored.Resolved, 2)
	require.True(t, projected.Equal(stored), "%+v\n%+v", projected, stored)
}

func TestBreakerGoesByItsWindow(t *testing.T) {
	breaker, start := Breaker{MaxRate: 0.1, Window: time.Hour, MinCount: 10}, time.Now()
	var w window
	for _, c := range []struct {
		why                      string
		minute, letters, records int64
		trips                    bool
	}{
		{"too few", 0, 9, 9, false},
		{"exactly the limit", 10, 91, 991, false},
		{"the first have left the window", 65, 8, 9, false},
		{"good records alone", 71, 0, 1, false},
		{"past the limit", 72, 2, 2, true},
	} {
		cause := w.add(breaker, start.Add(time.Duration(c.minute)*time.Minute), c.letters, c.records)
		require.Equal(t, c.trips, cause != "", "%s: %s", c.why, cause)
	}
	for second := range 10_000 {
		w.add(breaker, start.Add(2*time.Hour+time.Duration(second)*time.Second), 0, 1)
	}
	require.LessOrEqual(t, len(w), windowSlots+1)
	require.Empty(t, w.add(Breaker{}, start, 1000, 1000))
}
