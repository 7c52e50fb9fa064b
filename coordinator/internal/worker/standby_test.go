package worker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// traffic records what is asked of a lake.
type traffic struct {
	mu   sync.Mutex
	seen []string
}

func (q *traffic) intercept(operation, target string, do func() error) error {
	q.mu.Lock()
	q.seen = append(q.seen, operation+" "+target)
	q.mu.Unlock()
	return do()
}

// take returns those since it was last called.
func (q *traffic) take() (seen []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	seen, q.seen = q.seen, nil
	return seen
}

// keyReads returns the openings of a table's data files.
func keyReads(seen []string, table cdc.TableName) []string {
	return slices.DeleteFunc(slices.Clone(seen), func(request string) bool {
		return !strings.HasPrefix(request, "open ") || !strings.Contains(request, "/"+table.Name+"/data/") || strings.Contains(request, "/deletes-")
	})
}

func (r *rig) standby(through intercept) *standby {
	return &standby{StandbyConfig: StandbyConfig{Pipeline: "shop", Lake: r.openLake(through), Index: r.newIndex(), Logger: slog.New(slog.DiscardHandler)}, poll: time.Second}
}

func TestAStandbyOnlyReadsAndSparesATakeoverTheScan(t *testing.T) {
	t.Parallel()
	r, s, asked, now := newRig(t), longShopStory(4), &traffic{}, time.Now()
	by := r.standby(asked.intercept)
	for cuts := range s {
		if cuts > 0 {
			require.Equal(t, cuts == 1, r.catchUp(newTeller(s[:cuts])) != nil, "the first cut leaves a table half read")
		}
		require.True(t, by.round(t.Context(), now))
		seen := asked.take()
		for _, request := range seen {
			require.Regexp(t, `^(catalog-load|read|open) `, request)
		}
		if cuts > len(shopStory()) {
			require.Len(t, keyReads(seen, orders), 1)
			require.NotContains(t, seen, "catalog-load "+clicks.String(), "no checkpoint changed it")
		}
		now = now.Add(by.poll)
		for _, table := range by.tables {
			table.lookAt = now.Add(maxWarmRest) // Only the log is to tell of changes.
		}
	}
	require.NoError(t, r.worker(Config{Source: newTeller(s), Lake: by.Lake, Index: by.Index, UntilCaughtUp: true}).Run(t.Context()))
	require.Empty(t, keyReads(asked.take(), orders))
	r.requireEqualTo(s, orders, clicks)

	require.NoError(t, by.Index.Release("shop"))
	require.True(t, by.round(t.Context(), now))
	require.Greater(t, len(keyReads(asked.take(), orders)), 1)
}

func TestAnIdleStandbyAsksLittleAndStillFollowsACompaction(t *testing.T) {
	t.Parallel()
	r, asked, now := newRig(t), &traffic{}, time.Now()
	require.NoError(t, r.catchUp(newTeller(countingStory(orders, 3))))
	by := r.standby(asked.intercept)
	idle := func(rounds int) []string {
		for range rounds {
			require.True(t, by.round(t.Context(), now))
			now = now.Add(by.poll)
		}
		return asked.take()
	}
	idle(1)
	require.Len(t, idle(600), 600+10, "the log each second, and the table ever more rarely")

	compaction, err := r.lake.PlanCompaction(t.Context(), orders, lake.CompactionOptions{Everything: true})
	require.NoError(t, err)
	require.NoError(t, compaction.Run(t.Context(), nil))
	require.NoError(t, compaction.Commit(t.Context(), nil))
	require.Len(t, keyReads(idle(int(maxWarmRest/by.poll)), orders), 1)
}

func TestAStandbyIsWarmOnlyOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	r, asked := newRig(t), &traffic{}
	require.NoError(t, r.catchUp(newTeller(shopStory())))
	r.dropFromLake(clicks)
	var failures atomic.Int32
	by := r.standby(func(operation, target string, do func() error) error {
		if operation == "open" && strings.Contains(target, "orders/data") && failures.Add(1) <= 3 {
			return errInjected
		}
		return asked.intercept(operation, target, do)
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var told []bool
	by.poll, by.short, by.Warm = time.Millisecond, patience, func(warm bool) { told = append(told, warm); cancel() }
	by.run(ctx)
	require.Equal(t, []bool{true}, told)
	require.NotEmpty(t, keyReads(asked.take(), orders))
}

func TestAStandbyIsNotWarmWhileItCatchesUpAtLength(t *testing.T) {
	t.Parallel()
	r, told, gate := newRig(t), make(chan bool), sync.RWMutex{}
	by := r.standby(func(_, _ string, do func() error) error {
		gate.RLock()
		defer gate.RUnlock()
		return do()
	})
	ctx, cancel := context.WithCancel(t.Context())
	by.poll, by.short, by.Warm = time.Millisecond, 20*time.Millisecond, func(warm bool) {
		select {
		case told <- warm:
		case <-ctx.Done():
		}
	}
	var running sync.WaitGroup
	running.Go(func() { by.run(ctx) })
	defer running.Wait()
	defer cancel()
	require.True(t, <-told)
	gate.Lock()
	warm := <-told
	gate.Unlock()
	require.False(t, warm)
	require.True(t, <-told)
}

func TestANewNodeRestoresTheIndexThatMaintenanceCopied(t *testing.T) {
	t.Parallel()
	const folder = "weir/pipelines/shop/indexes"
	r, asked, many := newRig(t), &traffic{}, make([]string, 100_000)
	for i := range many {
		many[i] = fmt.Sprintf("+%d,a", i)
	}
	s := story{{decided(cdc.TableCreated, orders, keyed), changed(orders, many...), decided(cdc.TableCreated, clicks, keyless), changed(clicks, "+a,b")}}
	load := r.maintaining(Config{Source: newTeller(s), UntilCaughtUp: true})
	require.NoError(t, load.Run(t.Context()))
	require.Empty(t, r.filesBelow(folder))

	run := r.start(r.maintaining(Config{Source: newTeller(s), Index: load.Index}))
	r.until("the index is copied", func() bool { return len(r.filesBelow(folder)) == 2 })
	r.stop(run)
	require.Equal(t, r.filesBelow(folder), r.filesBelow(folder+"/shop/orders"))

	s = append(s, []event{changed(orders, "7,a>7,b")})
	require.NoError(t, r.worker(Config{Source: newTeller(s), Lake: r.openLake(asked.intercept), UntilCaughtUp: true}).Run(t.Context()))
	require.Empty(t, keyReads(asked.take(), orders))
	require.True(t, slices.Equal(s.rowsAt(orders, 2), r.scan(orders, 0)))

	r.dropFromLake(orders)
	require.NoError(t, r.standIn(Config{}).Run(t.Context()))
	require.Empty(t, r.filesBelow(folder))
}
