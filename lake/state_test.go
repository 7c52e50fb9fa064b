package lake_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/statetest"
	"github.com/weir/weir/lake"
)

// stateRig is a warehouse, and one node's state in it.
type stateRig struct {
	testing.TB
	*lake.State
	warehouse, dataDir string
	lake               *lake.Lake
	index              *lake.Index
	// failIn counts down to an operation that fails. opened has the runs that were read.
	failIn atomic.Int64
	opened sync.Map
}

func newStateRig(t testing.TB) *stateRig {
	r := &stateRig{TB: t, warehouse: t.TempDir()}
	var err error
	r.lake, err = lake.Open(t.Context(), lake.Config{Warehouse: r.warehouse, Intercept: func(operation, target string, do func() error) error {
		if operation == "open" {
			r.opened.Store(target, true)
		}
		if r.failIn.Add(-1) == 0 {
			return errInjected
		}
		return do()
	}})
	require.NoError(t, err)
	r.start(t.TempDir())
	t.Cleanup(func() {
		r.stop()
		assert.NoError(t, r.lake.Close())
	})
	require.NoError(t, r.Restore(t.Context(), lake.StateImage{}))
	return r
}

func (r *stateRig) start(dataDir string) {
	var err error
	r.dataDir = dataDir
	r.index, err = lake.OpenIndex(dataDir)
	require.NoError(r, err)
	r.State, err = r.lake.OpenState(r.index, "fleet", func() string { return "state/" + uuid.NewString() })
	require.NoError(r, err)
}

func (r *stateRig) stop() {
	r.Close()
	require.NoError(r, r.index.Close())
}

func (r *stateRig) restart(dataDir string) {
	r.stop()
	r.start(dataDir)
}

func (r *stateRig) commit() lake.StateImage {
	image, err := r.Seal(r.Context())
	require.NoError(r, err)
	r.Logged(image)
	return image
}

func (r *stateRig) fill(prefix string, keys int, expires int64) {
	for i := range keys {
		require.NoError(r, r.Set(fmt.Append(nil, prefix, i), []byte(uuid.NewString()), expires))
	}
}

func (r *stateRig) runsRead() (count int) {
	r.opened.Range(func(_, _ any) bool { count++; return true })
	r.opened.Clear()
	return count
}

func entriesOf(state cdc.State, from, to string, limit int) (all []string, err error) {
	err = state.Scan([]byte(from), []byte(to), func(key, value []byte) (bool, error) {
		all = append(all, string(key)+"="+string(value))
		_, found, err := state.Get(key)
		if !found {
			all = append(all, "but Get lacks it")
		}
		return len(all) != limit, err
	})
	return all, err
}

func everything(t testing.TB, state cdc.State) []string {
	all, err := entriesOf(state, "", "\xff\xff", -1)
	require.NoError(t, err)
	return all
}

// change does one thing to a state, and returns what that shows.
func change(state cdc.State, seed uint64, now int64) (any, error) {
	draw := rand.New(rand.NewPCG(seed, 1))
	key := func(length int) (key []byte) {
		for range length {
			key = append(key, "abc"[draw.IntN(3)])
		}
		return key
	}
	switch n := draw.IntN(100); {
	case n < 20:
		return nil, state.Set(key(1+draw.IntN(4)), key(draw.IntN(3)), cdc.Forever)
	case n < 50:
		return nil, state.Set(key(1+draw.IntN(4)), key(draw.IntN(9)), now+draw.Int64N(200))
	case n < 60:
		return nil, state.Delete(key(1 + draw.IntN(4)))
	case n < 61:
		return nil, state.Drop(key(draw.IntN(12) % 4))
	case n < 68:
		return nil, state.Advance(key(1), now-draw.Int64N(20))
	case n < 85:
		value, found, err := state.Get(key(1 + draw.IntN(4)))
		return fmt.Sprint(string(value), found), err
	}
	return entriesOf(state, string(key(draw.IntN(3))), string(key(1+draw.IntN(3))), draw.IntN(20))
}

func TestStateEqualsAMapThroughFaultsRestartsAndRollbacks(t *testing.T) {
	t.Parallel()
	type checkpoint struct {
		image lake.StateImage
		model *statetest.Memory
	}
	for seed := range uint64(4) {
		draw, r, model := rand.New(rand.NewPCG(seed, 0)), newStateRig(t), statetest.New()
		log, nodes := []checkpoint{{model: model.Clone()}}, []string{r.dataDir, t.TempDir()}
		for now := range int64(6000) {
			var err error
			head, lost := log[len(log)-1], false
			r.SpillAt(1500 << seed)
			switch n := draw.IntN(1000); {
			case n < 40:
				var image lake.StateImage
				if image, err = r.Seal(t.Context()); err == nil && n > 0 {
					r.Logged(image)
					log = append(log, checkpoint{image, model.Clone()})
				}
				lost = n == 0
			case n < 43:
				r.restart(nodes[draw.IntN(2)])
				lost = true
			case n < 45:
				saved := log[max(len(log)-1-draw.IntN(10), 0)]
				err, model = r.Branch(t.Context(), saved.image), saved.model.Clone()
			case n < 49:
				r.failIn.Store(1 + draw.Int64N(12))
			default:
				step := draw.Uint64()
				want, _ := change(model, step, now)
				var got any
				if got, err = change(r.State, step, now); err == nil {
					require.Equal(t, want, got, "seed %d, step %d", seed, now)
				}
			}
			for lost = lost || err != nil; lost; lost = err != nil {
				if err != nil {
					require.ErrorIs(t, err, errInjected)
				}
				if err, model = r.Restore(t.Context(), head.image), head.model.Clone(); err == nil {
					require.Equal(t, everything(t, model), everything(t, r.State), "seed %d, step %d", seed, now)
				}
			}
		}
		r.failIn.Store(0)
		r.restart(t.TempDir())
		head := log[len(log)-1]
		require.NoError(t, r.Restore(t.Context(), head.image))
		require.Equal(t, everything(t, head.model), everything(t, r.State))
	}
}

func TestACopyOfTheStateReadsOnlyTheRunsThatItLacks(t *testing.T) {
	t.Parallel()
	r := newStateRig(t)
	first := r.dataDir
	r.fill("a", 1000, cdc.Forever)
	image := r.commit()
	r.restart(t.TempDir())
	require.NoError(t, r.Restore(t.Context(), image))
	require.Equal(t, 1, r.runsRead())
	for _, prefix := range []string{"b", "c"} {
		r.fill(prefix, 1, cdc.Forever)
		image = r.commit()
	}
	r.restart(first)
	require.NoError(t, r.Restore(t.Context(), image))
	require.Equal(t, 2, r.runsRead())

	// A seal that is never logged costs no rebuild, and leaves no file.
	r.restart(first)
	require.NoError(t, r.Restore(t.Context(), image))
	r.fill("lost", 1, cdc.Forever)
	lost, err := r.Seal(t.Context())
	require.NoError(t, err)
	require.NoError(t, r.Restore(t.Context(), image))
	require.Zero(t, r.runsRead())
	require.Len(t, everything(t, r.State), 1002)
	require.NoFileExists(t, filepath.Join(r.warehouse, lost.Runs[3].Path))
}

func TestMergesBoundTheRunsAndDropWhatIsGone(t *testing.T) {
	t.Parallel()
	r := newStateRig(t)
	r.fill("t", 200, 10)
	one := r.commit().Bytes()
	for now := range int64(150) {
		r.fill(fmt.Sprint("t", now, "-"), 200, now+10)
		require.NoError(t, r.Advance([]byte("t"), now))
		image := r.commit()
		r.AwaitMerges()
		require.Less(t, len(image.Runs), 16)
		require.Less(t, image.Bytes(), 30*one, "ten runs' worth is live")
	}
	require.Len(t, everything(t, r.State), 10*200)
	require.NoError(t, r.Drop([]byte("t")))
	r.commit()
	r.AwaitMerges()
	require.Less(t, r.commit().Bytes(), one/10)
}

func TestOnlyALargeDropHasTheStateRewritten(t *testing.T) {
	t.Parallel()
	r := newStateRig(t)
	r.fill("a", 5000, cdc.Forever)
	r.fill("b", 10, cdc.Forever)
	image := r.commit()
	r.restart(r.dataDir)
	require.NoError(t, r.Restore(t.Context(), image))
	for _, prefix := range []string{"b", "a"} {
		require.NoError(t, r.Drop([]byte(prefix)))
		r.commit()
		r.AwaitMerges()
		require.Equal(t, prefix == "b", r.commit().Runs[0] == image.Runs[0])
	}
}

func TestDamageToTheState(t *testing.T) {
	t.Parallel()
	r := newStateRig(t)
	r.fill("a", 5000, cdc.Forever)
	image, want := r.commit(), everything(t, r.State)
	spoil := func(path string) (mend func()) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(string(content[:1000])+strings.Repeat("?", 10)+string(content[1010:])), 0o600))
		return func() { require.NoError(t, os.WriteFile(path, content, 0o600)) }
	}

	r.stop()
	tables, _ := filepath.Glob(filepath.Join(r.dataDir, "state", "fleet", "*", "*.sst"))
	require.Len(t, tables, 1)
	spoil(tables[0])
	r.start(r.dataDir)
	require.NoError(t, r.Restore(t.Context(), image))
	_, err := entriesOf(r.State, "", "z", -1)
	require.ErrorContains(t, err, "Weir makes it again from the lake")
	require.NoError(t, r.Restore(t.Context(), image))
	require.Equal(t, want, everything(t, r.State))

	mend := spoil(filepath.Join(r.warehouse, image.Runs[0].Path))
	r.restart(t.TempDir())
	require.ErrorIs(t, r.Restore(t.Context(), image), lake.ErrDamaged)
	mend()
	require.NoError(t, r.Restore(t.Context(), image))
	require.Equal(t, want, everything(t, r.State))
}
