package files

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFilesComeInTheOrderOfTimeAndName(t *testing.T) {
	r := newRig("text")
	r.put("b", "2", 1)
	r.put("a", "1", 1)
	r.put("0", "3\n4", 2)
	require.Equal(t, []string{"a:1 1", "b:1 2", "0:1 3", "0:2 4"}, r.catchUp(t))
	before := r.cursor
	require.Empty(t, r.catchUp(t))
	require.Equal(t, before, r.cursor)
}

func TestALargeFileIsResumedAfterCrashesAndOutages(t *testing.T) {
	var content strings.Builder
	var want []string
	for i := range 3*batchSteps + 7 {
		fmt.Fprintf(&content, "%060d,x\n", i)
		want = append(want, fmt.Sprintf("big:%d %060d,x", i+2, i))
	}
	for format, stored := range map[string]string{"text": "\n" + content.String(), "csv": "n,x\n" + content.String(), "json": gzipped("\n" + content.String())} {
		r := newRig(format)
		r.put("big", stored, 5)
		got, err := r.try(t, 1)
		require.NoError(t, err)
		r.put("older", "n,x", 1) // It must not come between the halves.
		r.breakAfter = 1
		_, err = r.try(t, -1)
		require.ErrorIs(t, err, fs.ErrInvalid, "an outage is no fault of the file")
		for range 3 {
			more, err := r.try(t, 1)
			require.NoError(t, err)
			got = append(got, more...)
		}
		require.Equal(t, want, got[:len(want)], format)
		require.Empty(t, r.catchUp(t))
	}
}

func TestAnOutageLosesNoRecordBeforeIt(t *testing.T) {
	r := newRig("text")
	r.put("a", "1", 1)
	r.put("b", "2", 2)
	r.breakAfter = 2
	lines, err := r.try(t, -1)
	require.ErrorIs(t, err, fs.ErrInvalid)
	require.Equal(t, []string{"a:1 1"}, lines)
	require.Equal(t, []string{"b:1 2"}, r.catchUp(t))
}

func TestAFileThatChangesWhileItIsHalfTakenIsReported(t *testing.T) {
	for _, change := range []func(*rig){func(r *rig) { delete(r.objects, "big") }, func(r *rig) { r.put("big", strings.Repeat("y\n", 2*batchSteps), 2) }} {
		r := newRig("text")
		r.put("big", strings.Repeat("x\n", 2*batchSteps), 1)
		first, err := r.try(t, 1)
		require.NoError(t, err)
		change(r)
		require.Equal(t, []string{fmt.Sprintf("big:%d FAULT the file was changed or removed before all of it was read", len(first)+1)}, r.catchUp(t))
		require.NotContains(t, strings.Join(r.catchUp(t), "\n"), " y")
	}
}

// Files come on time and late, change and go, while the cursor lists only a handful of them.
func TestEachFileIsTakenOnceAndEachChangeIsReported(t *testing.T) {
	for seed := range uint64(20) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig("text")
		r.generation, r.queued = 3, 4
		for now := 1; now <= 25; now++ {
			var want []string
			for _, name := range slices.Sorted(maps.Keys(r.objects)) {
				switch random.IntN(30) {
				case 0:
					delete(r.objects, name)
				case 1:
					r.put(name, "again", now)
					want = append(want, changed(name))
				}
			}
			for i := range 1 + random.IntN(12) {
				name, at := fmt.Sprintf("%x-%d-%d", random.Uint32(), now, i), now
				if random.IntN(4) == 0 {
					at = random.IntN(now)
				}
				r.put(name, "new", at)
				want = append(want, name+":1 new")
			}
			got, err := r.try(t, random.IntN(3))
			require.NoError(t, err)
			require.ElementsMatch(t, want, append(got, r.catchUp(t)...), "seed %d at %d", seed, now)
		}
	}
}

func manyFiles(t *testing.T, count int) *rig {
	t.Helper()
	r := newRig("text")
	r.generation = 50
	for i := range count {
		r.put(fmt.Sprint("f", i), "x", 100)
	}
	require.Len(t, r.catchUp(t), count)
	return r
}

func TestTheCursorDoesNotGrowWithTheFiles(t *testing.T) {
	require.InDelta(t, len(manyFiles(t, 500).cursor), len(manyFiles(t, 5000).cursor), 20)
}

func TestTooManyLateFilesStopTheReaderUntilTheyAreTouched(t *testing.T) {
	r := manyFiles(t, 200)
	late := func(count, second int) {
		for i := range count {
			r.put(fmt.Sprint("late", count, "-", i), "x", second)
		}
	}
	late(sketchDifferences, 1)
	require.Len(t, r.catchUp(t), sketchDifferences)
	late(3000, 1)
	_, err := r.try(t, -1)
	require.ErrorContains(t, err, "with times before 2020-01-01T00:01:40Z")
	late(3000, 200)
	require.Len(t, r.catchUp(t), 3000)
}

func TestACopiedFolderIsNotDoubled(t *testing.T) {
	r := manyFiles(t, 3000)
	want := []string{"new:1 x"}
	for name := range r.objects {
		r.put(name, "x", 200)
		want = append(want, changed(name))
	}
	r.put("new", "x", 200)
	require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(r.catchUp(t))))
	require.Empty(t, r.catchUp(t))
}

func TestAFolderThatIsEmptyForAWhileIsNotDoubled(t *testing.T) {
	r := manyFiles(t, 300)
	objects := r.objects
	r.objects = nil
	require.Empty(t, r.catchUp(t))
	r.objects = objects
	require.Empty(t, r.catchUp(t))
}

func TestAPurgeIsToldOfAndLeavesLateFilesRecognizable(t *testing.T) {
	r := manyFiles(t, 3000)
	maps.DeleteFunc(r.objects, func(name string, _ *fstest.MapFile) bool { return len(name) == 5 })
	require.Empty(t, r.catchUp(t))
	require.Contains(t, r.log.String(), "many old files were removed at once")
	r.put("late", "x", 1)
	require.Equal(t, []string{"late:1 x"}, r.catchUp(t))
}

func TestAnotherCursorIsRefused(t *testing.T) {
	for _, cursor := range []string{"", `{"format":"files/2"}`, `{"format":"files/1","earlier":"AAAA"}`} {
		_, err := newRig("text").Reader.Open(t.Context(), []byte(cursor))
		require.ErrorContains(t, err, "upgrade Weir")
	}
}

// million is a bucket of that many files, which it makes up as it is asked.
type million struct{}

func (million) Walk(_ context.Context, _ string, visit func(string, int64, time.Time) error) (err error) {
	for i := 0; i < 1e6 && err == nil; i++ {
		err = visit(prefix+"/"+strconv.Itoa(i), 1, longAgo.Add(time.Duration(i%1000)*time.Second))
	}
	return err
}

func (million) Open(string) (fs.File, error) { return fstest.MapFS{"f": {Data: []byte("x")}}.Open("f") }

func BenchmarkAMillionFiles(b *testing.B) {
	for b.Loop() {
		s, err := New(Config{Path: prefix}, Options{Format: "text", Buckets: million{}}).Open(b.Context(), nil)
		require.NoError(b, err)
		taken, largest := 0, 0
		for !s.Mark().CaughtUp {
			records, err := s.Next(b.Context(), nil)
			require.NoError(b, err)
			taken, largest = taken+len(records), max(largest, len(s.Mark().Cursor))
		}
		require.Equal(b, 1_000_000, taken)
		require.NoError(b, s.Close())
		b.ReportMetric(float64(largest), "cursor-bytes")
	}
}
