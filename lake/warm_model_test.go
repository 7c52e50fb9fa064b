package lake_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

func (r *rig) warm(index *lake.Index) {
	r.t.Helper()
	_, _, err := r.Warm(r.t.Context(), index, r.name, "p")
	require.NoError(r.t, err)
}

func (r *rig) inspect(index *lake.Index) lake.Indexed {
	r.t.Helper()
	found, err := r.Inspect(r.t.Context(), index, r.name)
	require.NoError(r.t, err)
	return found
}

func (r *rig) copyIndex(how lake.IndexCopying) lake.IndexCopied {
	r.t.Helper()
	how.Confirm = func() error { return nil }
	done, err := r.CopyIndex(r.t.Context(), r.index, r.name, "p", how)
	require.NoError(r.t, err)
	return done
}

func (r *rig) copyFiles(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(r.warehouse, "weir/pipelines/p/indexes/*/*", pattern))
	require.NoError(r.t, err)
	return found
}

// relay has a history published by whichever of three nodes, which follow it at their own pace and lose their disks.
type relay struct {
	*traveller
	standbys []*lake.Index
	rebuilt  *lake.Index
	// stale and restored count the looks that met stale entries, and that read a copy.
	stale, restored *atomic.Int64
}

func TestAWarmedOrRestoredIndexEqualsARebuiltOne(t *testing.T) {
	var stale, restored atomic.Int64
	t.Cleanup(func() { require.Positive(t, min(stale.Load(), restored.Load()), "the histories are too tame") })
	for name, m := range modes() {
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				r.index.Scale(0, 0)
				r.layout.FormatVersion = []int{0, 3}[(int(seed)+len(name))%2]
				v := &traveller{tender: &tender{rig: r, Rand: rand.New(rand.NewPCG(seed, uint64(len(name)))), mishapEvery: 8}, source: newSource(m, seed)}
				(&relay{v, []*lake.Index{newIndex(t).Scale(0, 0), newIndex(t).Scale(0, 2)}, newIndex(t), &stale, &restored}).run()
			})
		}
	}
}

func (y *relay) run() {
	const checkpoints = 40
	for i := range checkpoints {
		h := y.happen(i == checkpoints-1)
		if !h.whole {
			continue
		}
		y.show(h)
		require.Equal(y.t, fmt.Sprint(len(h.rows)), y.metadata().Properties()["weir.rows"], "a row was deleted twice")
		// Most histories go back too often for an index to grow old.
		if y.IntN(3) == 0 || i == checkpoints/2 {
			y.save(h)
		} else if y.IntN(3) == 0 {
			y.saved = nil
		}
		y.tidy()
		y.tendCopy()
		y.follow()
		if other := &y.standbys[y.IntN(len(y.standbys))]; y.IntN(3) == 0 {
			y.index, *other = *other, y.index
		}
	}
	if y.pending != nil {
		y.pending.Discard()
	}
}

func (y *relay) tendCopy() {
	if y.IntN(2) == 0 {
		y.copyIndex(lake.IndexCopying{})
		require.LessOrEqual(y.t, len(y.copyFiles("*.json")), 1)
	}
	if files := y.copyFiles("*"); len(files) > 0 && y.IntN(10) == 0 {
		victim := files[y.IntN(len(files))]
		content, err := os.ReadFile(victim)
		require.NoError(y.t, err)
		content[len(content)/2]++
		require.NoError(y.t, os.WriteFile(victim, content, 0o600))
	}
}

func (y *relay) follow() {
	require.NoError(y.t, y.rebuilt.Forget(y.name))
	y.warm(y.rebuilt)
	want := y.inspect(y.rebuilt)
	if published := y.inspect(y.index); published.Current {
		require.Equal(y.t, want.Live, published.Live, "the publisher's")
	}
	for i, standby := range y.standbys {
		if y.IntN(6) == 0 {
			require.NoError(y.t, standby.Release("p"))
		}
		if y.IntN(2+2*i) > 0 {
			continue
		}
		if y.IntN(4) == 0 {
			y.failing(y.Int64N(12), false, func() error { _, _, err := y.Warm(y.t.Context(), standby, y.name, "p"); return err })
		}
		y.intercept(func(operation, target string, do func() error) error {
			require.Contains(y.t, []string{"catalog-load", "walk", "read", "open"}, operation)
			if strings.HasSuffix(target, ".keys.zst") {
				y.restored.Add(1)
			}
			return do()
		})
		y.warm(standby)
		y.intercept(nil)
		got := y.inspect(standby)
		require.True(y.t, got.Current)
		require.Equal(y.t, want.Live, got.Live, "standby %d at checkpoint %d", i, y.published)
		require.LessOrEqual(y.t, got.Stale, got.Admitted)
		y.stale.Add(got.Stale)
	}
}
