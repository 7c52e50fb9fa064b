package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// scripted is a source whose run is a function.
type scripted func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error

func (s scripted) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	return s(ctx, from, sink)
}
func (scripted) Request(cdc.Request) {}

func collect(read func(visit func(*cdc.Batch) error) error) string {
	var rows []string
	err := read(func(batch *cdc.Batch) error {
		rows = append(rows, rowsOf(batch.After.Columns)...)
		return nil
	})
	if errors.Is(err, cdc.ErrUnavailable) {
		return "unavailable"
	} else if err != nil {
		return err.Error()
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func TestLookback(t *testing.T) {
	t.Parallel()
	stale := decided(cdc.TableStale, orders, nil)
	// Once the log knows the table to be published, a worker does not simply create it again.
	settle := func(r *rig) {
		require.NoError(r, r.catchUp(scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
			sink.Decide(cdc.Decision{Kind: cdc.SourceRepositioned})
			return sink.Cut(ctx, cdc.Cut{Bookmark: from, CaughtUp: true})
		})))
	}
	drop := func(r *rig, _ *outage) {
		settle(r)
		r.dropFromLake(orders)
	}
	for name, c := range map[string]struct {
		// Each case follows a run that left orders with the rows 1,a and 2,b.
		harm             func(*rig, *outage)
		cuts             story
		uncut            []event
		pinned, recalled string
	}{
		"at rest":  {pinned: "1,a 2,b", recalled: "1,a 2,b"},
		"just cut": {cuts: story{{changed(orders, "-1,a")}, {changed(orders, "+3,c")}, {changed(orders, "+4,d")}}, pinned: "2,b 3,c 4,d", recalled: "2,b 3,c 4,d"},
		"not cut":  {uncut: []event{stale, changed(orders, "1,a>1,z"), changed(orders, "-2,b")}, pinned: "1,a 2,b", recalled: "1,a 1,z 2,b"},
		"emptied":  {uncut: []event{decided(cdc.TableTruncated, orders, nil), changed(orders, "+3,c")}, pinned: "1,a 2,b", recalled: "3,c"},
		"stale":    {cuts: story{{stale, changed(orders, "+3,c")}}, pinned: "unavailable", recalled: "1,a 2,b 3,c"},
		"being read": {
			cuts:   story{{stale, changed(orders, "+3,c")}, {decided(cdc.ReadBegan, orders, keyed), chunked(orders, "4,d"), changed(orders, "+5,e")}},
			pinned: "unavailable", recalled: "4,d 5,e",
		},
		"held": {
			cuts:   story{{review(cdc.TableHeld, orders, "r"), decided(cdc.TableAltered, orders, wider), changed(orders, "+3,c,new")}},
			pinned: "unavailable", recalled: "1,a 2,b 3,c,new",
		},
		"paused": {
			harm: func(_ *rig, down *outage) { down.on.Store(true) },
			cuts: story{{changed(orders, "+3,c")}}, pinned: "unavailable", recalled: "1,a 2,b 3,c",
		},
		"dropped":     {cuts: story{{decided(cdc.TableDropped, orders, nil)}}, pinned: "unavailable", recalled: "unavailable"},
		"missing":     {harm: drop, pinned: "unavailable", recalled: "unavailable"},
		"overwritten": {harm: func(r *rig, _ *outage) { settle(r); r.overwrite(orders, keyed) }, pinned: "unavailable", recalled: "unavailable"},
		"diverged":    {harm: drop, cuts: story{{changed(orders, "+3,c")}}, pinned: "unavailable", recalled: "unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, down := newRig(t), &outage{table: orders}
			s := append(story{{decided(cdc.TableCreated, orders, keyed), changed(orders, "+1,a", "+2,b")}}, c.cuts...)
			require.NoError(t, r.catchUp(newTeller(s[:1])))
			if c.harm != nil {
				c.harm(r, down)
			}
			var pinned, recalled string
			done := &cdc.Problem{Cause: "done", Permanent: true}
			source := scripted(func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
				for at := 2; at <= len(s); at++ {
					cut := cdc.Cut{Bookmark: bookmarkAt(s, at)}
					assert.NoError(t, deliver(ctx, sink, s[at-1], s.schemasAt(at-1), &cut))
					assert.NoError(t, sink.Cut(ctx, cut))
				}
				assert.NoError(t, deliver(ctx, sink, c.uncut, s.schemasAt(len(s)), nil))
				back := sink.(cdc.Lookback)
				pinned = collect(func(visit func(*cdc.Batch) error) error {
					pin, err := back.Pin(ctx, orders)
					if err != nil {
						return err
					}
					return back.ReadPinned(ctx, orders, pin, wider, visit)
				})
				recalled = collect(func(visit func(*cdc.Batch) error) error { return back.Recall(ctx, orders, wider, visit) })
				return done
			})
			require.ErrorIs(t, r.worker(Config{Lake: r.openLake(down.intercept), Source: source, UntilCaughtUp: true}).Run(t.Context()), done)
			require.Equal(t, c.pinned, pinned)
			require.Equal(t, c.recalled, recalled)
		})
	}
}

func TestAPinOutlivesItsRunAndItsTable(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), append(countingStory(orders, 1), []event{decided(cdc.TableDropped, orders, nil)})
	within := func(do func(context.Context, cdc.Lookback)) {
		require.NoError(t, r.catchUp(scripted(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
			do(ctx, sink.(cdc.Lookback))
			return sink.Cut(ctx, cdc.Cut{Bookmark: from, CaughtUp: true})
		})))
	}
	var pin string
	require.NoError(t, r.catchUp(newTeller(s[:1])))
	within(func(ctx context.Context, back cdc.Lookback) { pin, _ = back.Pin(ctx, orders) })
	require.NoError(t, r.catchUp(newTeller(s)))
	within(func(ctx context.Context, back cdc.Lookback) {
		for pin, want := range map[string]string{pin: "0,1", "12345": "unavailable", "nonsense": "unavailable"} {
			assert.Equal(t, want, collect(func(visit func(*cdc.Batch) error) error { return back.ReadPinned(ctx, orders, pin, keyed, visit) }))
		}
	})
}

func TestLookingBackEndsWithItsSession(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{"/journal/", "/state/"} {
		r, s := newRig(t), countingStory(orders, 1)
		require.NoError(t, r.catchUp(newTeller(story{{}})))
		broken := r.openLake(func(operation, target string, do func() error) error {
			if operation == "write" && strings.Contains(target, failing) {
				return errInjected
			}
			return do()
		})
		run := r.start(r.worker(Config{Lake: broken, UntilCaughtUp: true, Source: scripted(func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
			forever, cut := context.WithoutCancel(ctx), cdc.Cut{Bookmark: bookmarkAt(s, 1)}
			if err := errors.Join(deliver(forever, sink, s[0], s.schemasAt(0), &cut), sink.Cut(forever, cut)); err != nil {
				return err
			}
			_, err := sink.(cdc.Lookback).Pin(forever, orders)
			assert.ErrorIs(t, err, errSessionOver)
			return err
		})}))
		require.ErrorIs(t, r.end(run), errInjected)
	}
}
