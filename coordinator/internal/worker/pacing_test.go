package worker

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/holds"
)

// never is an interval that does not end during a test.
const never = 1_000_000 * time.Hour

func pacedOrders(interval time.Duration) func(cdc.TableName) TableSettings {
	return func(table cdc.TableName) TableSettings {
		if table != orders {
			return TableSettings{}
		}
		return TableSettings{PublishInterval: interval}
	}
}

func bothCounting(cuts int) story {
	s, other := countingStory(orders, cuts), countingStory(clicks, cuts)
	for i := range s {
		s[i] = append(s[i], other[i]...)
	}
	return s
}

func TestChangesWaitForThePublishIntervalUnlessSomebodyWaits(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), bothCounting(6)
	source := newTeller(s[:4])
	w := r.worker(Config{Source: source, Settings: pacedOrders(never)})
	w.pace.mailbox = time.Millisecond
	run := r.start(w)
	r.untilShown(clicks, 4)
	require.Len(t, r.snapshots(orders), 1)
	require.Equal(t, conditionLive, r.observe(orders).Condition)
	view, err := ViewAt(t.Context(), r.lake, "shop", Latest)
	require.NoError(t, err)
	require.Equal(t, []string{"1", Exact, Exact}, []string{view.Position, view.Tables[0].Match, view.Tables[1].Match})

	wait := Wait{Lake: r.lake, Pipeline: "shop", Reached: func(cdc.Position) (bool, error) { return true, nil }}
	r.until("the wait ends", func() bool {
		_, missing, err := wait.Check(t.Context())
		require.NoError(t, err)
		return missing == ""
	})
	require.Len(t, r.snapshots(orders), 2)
	r.until("its requests are served", func() bool { return len(r.filesBelow("weir/pipelines/shop/requests")) == 0 })

	source.add(s[4:]...)
	r.untilShown(clicks, 6)
	r.stop(run)
	require.Len(t, r.snapshots(orders), 3)
	r.requireEqualTo(s, orders, clicks)
}

func TestAnIntervalEndsWithoutAnotherCommit(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 3)
	w := r.worker(Config{Source: newTeller(s), Settings: pacedOrders(300 * time.Millisecond)})
	w.pace.mailbox = time.Millisecond
	run := r.start(w)
	r.untilShown(orders, 3)
	r.stop(run)
}

// tell delivers the cuts of a story from first to last.
func tell(ctx context.Context, sink cdc.Sink, s story, first, last int) error {
	for at := first; at <= last; at++ {
		cut := cdc.Cut{Bookmark: bookmarkAt(s, at)}
		if err := deliver(ctx, sink, s[at-1], s.schemasAt(at-1), &cut); err != nil {
			return err
		}
		if err := sink.Cut(ctx, cut); err != nil {
			return err
		}
	}
	return nil
}

func TestAPinEndsTheIntervalAndHoldsItsSnapshot(t *testing.T) {
	t.Parallel()
	r, s, pins := newRig(t), countingStory(orders, 3), make(chan string, 1)
	run := r.start(r.maintaining(Config{Settings: pacedOrders(never), Source: scripted(func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
		if err := tell(ctx, sink, s, 1, 3); err != nil {
			return err
		}
		pin, err := sink.(cdc.Lookback).Pin(ctx, orders)
		pins <- pin
		for err == nil {
			<-sink.Due()
			err = sink.Cut(ctx, cdc.Cut{Bookmark: bookmarkAt(s, 3)})
		}
		return err
	})}))
	id, err := strconv.ParseInt(<-pins, 10, 64)
	require.NoError(t, err)
	held, err := holds.List(r.lake, "shop")
	require.NoError(t, err)
	require.True(t, r.head().Number > 5 || slices.ContainsFunc(held, func(h holds.Hold) bool { return h.Snapshot == id }))
	r.untilShown(orders, 3)
	r.stop(run)
}

func TestTheChunksOfAnAbandonedReadGoWhileTheWorkerRuns(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 5)
	require.NoError(t, r.catchUp(scripted(func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
		if _, err := sink.Stage(ctx, batchOf(orders, keyed, "+9,z")); err != nil {
			return err
		}
		if err := tell(ctx, sink, s, 1, 5); err != nil {
			return err
		}
		r.until("they are gone", func() bool { return len(r.filesBelow("weir/pipelines/shop/chunks")) == 0 })
		return sink.Cut(ctx, cdc.Cut{Bookmark: bookmarkAt(s, 5), CaughtUp: true})
	})))
	r.requireEqualTo(s, orders)
}
