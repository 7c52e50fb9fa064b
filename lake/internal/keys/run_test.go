package keys

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/parquetfile"
)

func sorted(entries []Entry) []Entry {
	slices.SortStableFunc(entries, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	return entries
}

func drawEntries(draw *rand.Rand, count int) []Entry {
	entries := make([]Entry, count)
	for i := range entries {
		key := binary.BigEndian.AppendUint16(bytes.Repeat([]byte{7}, draw.IntN(3)*20), uint16(draw.IntN(50)))
		entries[i] = Entry{key, draw.IntN(2) == 0, draw.Uint64N(1 << 40)}
	}
	return sorted(entries)
}

func encode(tb testing.TB, entries []Entry) []byte {
	tb.Helper()
	var content bytes.Buffer
	run := NewWriter(&content)
	for _, entry := range entries {
		require.NoError(tb, run.Add(entry))
	}
	require.NoError(tb, run.Close())
	return content.Bytes()
}

func runOf(content []byte, base uint64) Run {
	return Run{func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }, base}
}

func merged(scratch string, runs ...Run) ([]Entry, error) {
	entries := []Entry{}
	err := Merge(runs, scratch, func(entry *Entry) error {
		entries = append(entries, Entry{bytes.Clone(entry.Key), entry.Remove, entry.Row})
		return nil
	})
	return entries, err
}

func TestARunGivesBackAndFindsItsEntries(t *testing.T) {
	draw := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 1, 10000} {
		entries := append(drawEntries(draw, count), Entry{Key: bytes.Repeat([]byte{9}, maxKeySize)})
		content := encode(t, entries)
		got, err := merged("", runOf(content, 0))
		require.NoError(t, err)
		require.Equal(t, entries, got)
		for _, probe := range append(drawEntries(draw, 200), Entry{Key: []byte{0xff}}) {
			reader, err := NewReader(bytes.NewReader(content))
			require.NoError(t, err)
			found, err := reader.Find(probe.Key)
			require.NoError(t, err)
			want := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !bytes.Equal(e.Key, probe.Key) })
			require.Equal(t, want, append([]Entry{}, found...))
		}
	}
	assert.ErrorContains(t, NewWriter(io.Discard).Add(Entry{Key: make([]byte, maxKeySize+1)}), "over the limit")
}

func TestAnyDamageToARunIsNoticed(t *testing.T) {
	content := encode(t, drawEntries(rand.New(rand.NewPCG(1, 1)), 30))
	for i := range content {
		_, err := merged("", runOf(content[:i], 0))
		require.ErrorIs(t, err, ErrCorrupt, "cut at %d", i)
		for bit := range 8 {
			flipped := bytes.Clone(content)
			flipped[i] ^= 1 << bit
			if _, err = merged("", runOf(flipped, 0)); i == len(runMagic) {
				require.ErrorContains(t, err, "a later release")
			} else {
				require.ErrorIs(t, err, ErrCorrupt, "bit %d of byte %d", bit, i)
			}
		}
	}
}

func FuzzRun(f *testing.F) {
	valid := encode(f, drawEntries(rand.New(rand.NewPCG(1, 1)), 5))
	f.Add(valid, false)
	f.Add([]byte{0, 1, 'a', 2, 1, 1, 'b', 5}, true)
	f.Fuzz(func(t *testing.T, content []byte, asBlock bool) {
		if asBlock { // A right checksum lets the bytes reach the decoder of entries.
			var framed bytes.Buffer
			run := NewWriter(&framed)
			run.entries = content
			require.NoError(t, run.Close())
			content = framed.Bytes()
		}
		entries, err := merged("", runOf(content, 0))
		if err != nil {
			require.True(t, errors.Is(err, ErrCorrupt) || strings.Contains(err.Error(), "a later release"), err)
			return
		}
		if !slices.ContainsFunc(entries, func(e Entry) bool { return len(e.Key) > maxKeySize }) {
			again, err := merged("", runOf(encode(t, entries), 0))
			require.NoError(t, err)
			require.True(t, slices.EqualFunc(entries, again, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) && a.Remove == b.Remove && a.Row == b.Row }))
		}
	})
}

func TestAMergeKeepsTheOrderOfItsRuns(t *testing.T) {
	draw := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 1, mergeWidth, mergeWidth + 1, mergeWidth*mergeWidth + 1} {
		want, runs, scratch := []Entry{}, make([]Run, count), t.TempDir()
		for i := range runs {
			entries := drawEntries(draw, draw.IntN(4))
			runs[i] = runOf(encode(t, entries), uint64(i)<<40)
			for _, entry := range entries {
				want = append(want, Entry{entry.Key, entry.Remove, entry.Row + runs[i].Base})
			}
		}
		got, err := merged(scratch, runs...)
		require.NoError(t, err)
		require.Equal(t, sorted(want), got)
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestASpillerSortsInBoundedRuns(t *testing.T) {
	for _, c := range []struct{ rows, keySize, runRows, runs int }{{1000, 1, 64, 16}, {600, 60 << 10, 1 << 20, 3}} {
		texts, draw := make([]string, c.rows), rand.New(rand.NewPCG(1, 1))
		for i := range texts {
			texts[i] = strings.Repeat(string(rune('a'+draw.IntN(20))), c.keySize)
		}
		encoder, err := NewEncoder(&cdc.Schema{Key: []int{1}}, []arrow.Array{parquetfile.Strings(texts...)})
		require.NoError(t, err)
		spiller := NewSpiller(t.TempDir(), c.runRows)
		var want []Entry
		for row, text := range texts {
			require.NoError(t, spiller.Add(encoder, row, uint64(row)))
			want = append(want, Entry{Key: TextPrefix(text), Row: uint64(row)})
		}
		runs, err := spiller.Runs()
		require.NoError(t, err)
		assert.Len(t, runs, c.runs)
		got, err := merged("", runs...)
		require.NoError(t, err)
		assert.True(t, assert.ObjectsAreEqual(sorted(want), got))
		spiller.Close()
	}
}
