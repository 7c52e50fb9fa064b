package keyindex

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
)

type position struct {
	file string
	row  uint32
}

// model checks an index against a map of where each key's live rows are.
type model struct {
	t       *testing.T
	dir     string
	index   *Index
	sharing keys.Sharing
	live    map[position]string
	files   int
	spilled int
}

func newModel(t *testing.T, sharing keys.Sharing) *model {
	m := &model{t: t, dir: t.TempDir(), sharing: sharing, live: map[position]string{}}
	m.open()
	t.Cleanup(func() { assert.NoError(t, m.index.Close()) })
	require.NoError(t, m.table("t").Clear())
	return m
}

func (m *model) open() {
	var err error
	m.index, err = Open(m.dir)
	require.NoError(m.t, err)
}

func (m *model) table(name string) *Table {
	table, err := m.index.Table(cdc.TableName{Namespace: "n", Name: name})
	require.NoError(m.t, err)
	return table
}

func keyOf(n int) string { return fmt.Sprintf("%d%015d", n%4, n) }

// run returns a new file's entries, sorted, and adds its rows to the model.
func (m *model) run(update *Update, entries []keys.Entry) keys.Run {
	m.files++
	file := fmt.Sprint("file", m.files)
	for i, entry := range entries {
		if entries[i].Row = uint64(i); !entry.Remove {
			m.live[position{file, uint32(i)}] = string(entry.Key)
		}
	}
	slices.SortStableFunc(entries, func(a, b keys.Entry) int { return bytes.Compare(a.Key, b.Key) })
	var content bytes.Buffer
	writer := keys.NewWriter(&content)
	for _, entry := range entries {
		require.NoError(m.t, writer.Add(entry))
	}
	require.NoError(m.t, writer.Close())
	return keys.Run{Base: update.AddFile(file), Open: func() (io.ReadCloser, error) { return io.NopCloser(&content), nil }}
}

func (m *model) counts() map[string]int {
	counts := map[string]int{}
	for _, key := range m.live {
		counts[key]++
	}
	return counts
}

func (m *model) step(draw *rand.Rand, size, keyRange int, commit bool) {
	table, before, want := m.table("t"), maps.Clone(m.live), m.counts()
	update, err := table.NewUpdate(m.sharing)
	require.NoError(m.t, err)
	defer update.Close()
	for _, shard := range draw.Perm(4) {
		if prefix := fmt.Sprint(shard); m.sharing != keys.Copies && draw.IntN(5) == 0 {
			update.RemovePrefix([]byte(prefix))
			maps.DeleteFunc(want, func(key string, _ int) bool { return strings.HasPrefix(key, prefix) })
		}
	}
	var runs []keys.Run
	unmatched, newest := 0, map[string]position{}
	for range draw.IntN(2) + min(size, 2) {
		entries := make([]keys.Entry, size)
		for i := range entries {
			key := keyOf(draw.IntN(keyRange))
			switch entries[i] = (keys.Entry{Key: []byte(key), Remove: draw.IntN(3) == 0}); {
			case !entries[i].Remove && m.sharing == keys.Unique:
				want[key], newest[key] = 1, position{fmt.Sprint("file", m.files+1), uint32(i)}
			case !entries[i].Remove:
				want[key]++
			case m.sharing == keys.Grouped:
				want[key] = 0
			case want[key] > 0:
				want[key]--
				delete(newest, key)
			case m.sharing == keys.Copies:
				unmatched++
			}
		}
		runs = append(runs, m.run(update, entries))
	}
	require.NoError(m.t, update.Resolve(runs))
	require.Equal(m.t, unmatched, update.Unmatched())
	superseded, err := update.Superseded()
	require.NoError(m.t, err)
	for file, rows := range superseded {
		for row := range roaring.Values(rows) {
			if m.live[position{file, row}] == "" {
				require.FailNow(m.t, "a row was superseded twice", "%s %d", file, row)
			}
			delete(m.live, position{file, row})
		}
	}
	maps.DeleteFunc(want, func(_ string, count int) bool { return count == 0 })
	require.True(m.t, maps.Equal(want, m.counts()), "the rows that are left")
	for key, at := range newest {
		if m.live[at] != key {
			require.FailNow(m.t, "the last row of a key is gone", key)
		}
	}
	if !commit {
		m.live = before
		return
	}
	if update.out.spilled() {
		m.spilled++
	}
	stamp := Stamp{int64(m.files), "keys", "rows"}
	require.NoError(m.t, update.Commit(stamp))
	require.Equal(m.t, stamp, m.table("t").Stamp())
}

func TestUpdatesAgreeWithAModel(t *testing.T) {
	for _, sharing := range []keys.Sharing{keys.Unique, keys.Copies, keys.Grouped} {
		m, draw := newModel(t, sharing), rand.New(rand.NewPCG(1, 1))
		for i := range 80 {
			m.step(draw, draw.IntN(12), 40, draw.IntN(5) > 0)
			if i%20 == 19 {
				require.NoError(t, m.table("other").Clear())
				require.NoError(t, m.index.Close())
				m.open()
			}
		}
		for i := range 4 {
			m.step(draw, 20000, 60000, i != 1)
			m.step(draw, 100, 60000, true)
		}
		assert.GreaterOrEqual(t, m.spilled, 3, "large updates are ingested")
		left, err := os.ReadDir(m.index.Scratch())
		require.NoError(t, err)
		assert.Empty(t, left)

		require.NoError(t, m.table("t").Clear())
		assert.Zero(t, m.table("t").Stamp())
		clear(m.live)
		m.step(draw, 100, 40, true)
	}
}

func (m *model) spoil(pattern string, spoil func(content []byte) []byte) {
	require.NoError(m.t, m.index.Close())
	paths, err := filepath.Glob(filepath.Join(m.dir, layout, pattern))
	require.NoError(m.t, err)
	require.NotEmpty(m.t, paths)
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil && spoil != nil {
			require.NoError(m.t, os.WriteFile(path, spoil(content), 0o600))
		} else {
			require.NoError(m.t, os.Remove(path))
		}
	}
	m.open()
}

func TestDamageIsNoticedAndMended(t *testing.T) {
	m, draw := newModel(t, keys.Unique), rand.New(rand.NewPCG(1, 1))
	m.step(draw, 30000, 60000, true)
	m.spoil("*.sst", func(content []byte) []byte {
		if len(content) > 50<<10 {
			content[len(content)/3] ^= 1
		}
		return content
	})
	update, err := m.table("t").NewUpdate(keys.Unique)
	require.NoError(t, err)
	for shard := range 4 {
		update.RemovePrefix([]byte(fmt.Sprint(shard)))
	}
	assert.ErrorIs(t, update.Resolve(nil), ErrDamaged)
	update.Close()

	require.NoError(t, m.table("t").Clear())
	clear(m.live)
	m.step(draw, 30000, 60000, true)
	require.NoError(t, m.index.Close())
	m.open()
	assert.Zero(t, m.table("t").Stamp(), "the next start is rid of the damaged file")
}

func TestAnIndexThatDoesNotOpenStartsAfresh(t *testing.T) {
	for pattern, spoil := range map[string]func([]byte) []byte{"*.sst": nil, "MANIFEST*": bytes.ToLower} {
		m := newModel(t, keys.Unique)
		m.step(rand.New(rand.NewPCG(1, 1)), 30000, 60000, true)
		m.spoil(pattern, spoil)
		assert.Zero(t, m.table("t").Stamp(), pattern)
	}
}

func TestAnIndexInUseIsLeftAlone(t *testing.T) {
	m, draw := newModel(t, keys.Unique), rand.New(rand.NewPCG(1, 1))
	m.step(draw, 10, 10, true)
	_, err := Open(m.dir)
	assert.ErrorContains(t, err, "is in use")
	require.NoError(t, m.index.Close())
	m.open()
	m.step(draw, 10, 10, true)
}
