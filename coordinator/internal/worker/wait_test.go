package worker

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func (r *rig) waitFor(cut int, tables ...cdc.TableName) func() string {
	wait := &Wait{Lake: r.lake, Pipeline: "shop", Tables: tables, Reached: func(position cdc.Position) (bool, error) {
		at, err := strconv.Atoi(position.GTIDs)
		return at >= cut, err
	}}
	return func() string {
		_, missing, err := wait.Check(r.Context())
		if err != nil {
			return "error: " + err.Error()
		}
		return missing
	}
}

func TestWait(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := story{
		{decided(cdc.TableCreated, orders, keyed)},
		{changed(orders, "+1,a"), decided(cdc.TableCreated, clicks, keyless)},
		{decided(cdc.TableStale, orders, nil)},
		{changed(orders, "+2,b"), decided(cdc.ReadEnded, orders, nil)},
		{review(cdc.TableHeld, orders, "r")},
	}
	all, notYetCreated := r.waitFor(2), r.waitFor(2, clicks)
	require.Equal(t, "the pipeline has not read its source yet", all())
	require.NoError(t, r.catchUp(newTeller(s[:1])))
	require.Equal(t, `the log is at "1"`, notYetCreated())
	require.Contains(t, r.waitFor(1, clicks)(), "error: pipeline shop does not follow shop.clicks")

	ice := &freezer{operation: "catalog-commit", target: "shop.orders", nth: 1, frozen: make(chan struct{}), thawed: make(chan struct{})}
	run := r.start(r.worker(Config{Lake: r.openLake(ice.intercept), Source: newTeller(s[:2]), UntilCaughtUp: true}))
	<-ice.frozen
	assert.Equal(t, "checkpoint 4 is not yet published to shop.clicks", notYetCreated())
	assert.Contains(t, all(), "checkpoint 4 is not yet published")
	close(ice.thawed)
	require.NoError(t, r.end(run))
	assert.Empty(t, notYetCreated())
	require.Empty(t, all())

	covered := r.waitFor(3, orders)
	require.Error(t, r.catchUp(newTeller(s[:3])))
	require.Equal(t, "shop.orders is stale: table stale", covered())
	require.NoError(t, r.catchUp(newTeller(s[:4])))
	require.Empty(t, covered())

	require.Error(t, r.catchUp(newTeller(s)))
	require.Contains(t, r.waitFor(99)(), "error: shop.orders is held: because of r")
	require.Empty(t, r.waitFor(5, clicks)())
}

func TestAnIdlePipelineCommitsRarelyButShowsNewGTIDs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	w := r.worker(Config{CommitInterval: 20 * time.Minute, Source: scripted(func(ctx context.Context, _ cdc.Bookmark, to cdc.Sink) error {
		for _, step := range []struct {
			position int
			rested   time.Duration
		}{{1, 0}, {2, 10 * time.Minute}, {3, 21 * time.Minute}, {3, 21 * time.Minute}, {4, 21 * time.Minute}, {5, 0}} {
			to.(*sink).keptAt = time.Now().Add(-step.rested)
			assert.NoError(t, to.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(step.position)}, Filtered: 1}))
		}
		return to.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: positionAt(6)}, CaughtUp: true})
	}), UntilCaughtUp: true})
	require.NoError(t, w.Run(t.Context()))
	var kept []string
	for _, checkpoint := range r.checkpoints()[1:] {
		kept = append(kept, checkpoint.Position.GTIDs+" filtered "+strconv.FormatInt(checkpoint.Filtered, 10))
	}
	require.Equal(t, []string{"3 filtered 3", "4 filtered 2", "6 filtered 1"}, kept)
}
