package lake_test

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkState measures the process, so run it alone, with -benchtime 1x. Keys and values are 16 random bytes each.
// A checkpoint's CPU time includes the merges and Pebble's compactions that fall due meanwhile.
func BenchmarkState(b *testing.B) {
	const (
		small, large         = 100_000, 10_000_000
		changed, checkpoints = 5_000, 200
	)
	// As in the binary.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(400 << 20))
	type cost struct{ cpu, wall, bytes float64 }
	measure := func(keys int) cost {
		r, draw := newStateRig(b), rand.New(rand.NewPCG(1, 1))
		var source rand.PCG
		key, value := make([]byte, 17), make([]byte, 16)
		keyOf := func(n int) []byte {
			source.Seed(uint64(n), 0)
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(key[:0], 'k'), source.Uint64()), source.Uint64())
		}
		set := func(n int) {
			if err := r.Set(keyOf(n), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(value[:0], draw.Uint64()), draw.Uint64()), 1<<50); err != nil {
				b.Fatal(err)
			}
		}
		expect := func(n int, present bool) {
			if _, found, err := r.Get(keyOf(n)); found != present || err != nil {
				b.Fatal(n, found, err)
			}
		}
		require.NoError(b, r.Advance([]byte("k"), 1))
		began := processCPU()
		for n := range keys {
			expect(n, false)
			if set(n); r.Large() {
				r.commit()
			}
		}
		r.commit()
		r.AwaitMerges()
		image, loading := r.commit(), processCPU()-began
		// A copy that is made afresh has no compactions of the load left to do.
		r.restart(b.TempDir())
		began = processCPU()
		require.NoError(b, r.Restore(b.Context(), image))
		awaitQuiet()
		b.Logf("%d keys: %d MB in %d runs; %.0f new keys per CPU-second; %.1f CPU-seconds to restore on an empty disk",
			keys, image.Bytes()/1e6, len(image.Runs), float64(keys)/loading.Seconds(), (processCPU() - began).Seconds())

		var sealing time.Duration
		var sealed int64
		began = processCPU()
		for range checkpoints {
			for range changed {
				set(draw.IntN(keys))
			}
			start := time.Now()
			runs := r.commit().Runs
			sealing, sealed = sealing+time.Since(start), sealed+runs[len(runs)-1].Size
		}
		r.AwaitMerges()
		awaitQuiet()
		c := cost{(processCPU() - began).Seconds() * 1000 / checkpoints, sealing.Seconds() * 1000 / checkpoints, float64(sealed) / checkpoints}
		began = processCPU()
		for range small {
			expect(draw.IntN(keys), true)
		}
		b.Logf("%d keys: a checkpoint of %d changes takes %.1f ms, costs %.1f CPU-ms and writes %.0f kB; a read of a random key costs %.1f CPU-µs",
			keys, changed, c.wall, c.cpu, c.bytes/1000, (processCPU()-began).Seconds()*1e6/small)
		b.Logf("%d keys: merges included, the warehouse was given each change %.1f times", keys, float64(storedBytes(r))/float64(image.Bytes()+sealed))
		return c
	}
	for b.Loop() {
		few, many := measure(small), measure(large)
		b.ReportMetric(many.cpu/few.cpu, "cpu-ratio")
		b.ReportMetric(many.wall/few.wall, "latency-ratio")
		b.ReportMetric(many.bytes/few.bytes, "bytes-ratio")
		b.ReportMetric(float64(peakMiB()), "peak-MiB")
		require.Less(b, many.bytes/few.bytes, 1.25, "for a state that is %d times as large", large/small)
		require.Less(b, peakMiB(), int64(1024))
	}
	b.ReportMetric(0, "ns/op")
}

// awaitQuiet returns once the process uses next to no CPU.
func awaitQuiet() {
	for before := time.Duration(0); processCPU()-before > 5*time.Millisecond; time.Sleep(500 * time.Millisecond) {
		before = processCPU()
	}
}

func storedBytes(r *stateRig) (size int64) {
	files, err := os.ReadDir(filepath.Join(r.warehouse, "state"))
	require.NoError(r, err)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(r, err)
		size += info.Size()
	}
	return size
}

func peakMiB() int64 {
	var usage syscall.Rusage
	if _ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage); runtime.GOOS == "darwin" { // It fails only on bad arguments.
		return usage.Maxrss >> 20
	}
	return usage.Maxrss >> 10
}
