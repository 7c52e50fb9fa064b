package opstate

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestTheLocalCopyShedsWhatHasExpired(t *testing.T) {
	local, err := OpenLocal(t.TempDir())
	require.NoError(t, err)
	defer local.Close(false)
	const perRun, life = 100, 10
	for now := range int64(200) {
		o := NewOverlay(local)
		for i := range perRun {
			require.NoError(t, o.Set(fmt.Append(nil, "k", i, now), nil, now+life))
		}
		require.NoError(t, o.Advance([]byte("k"), now))
		header, entries := o.Run()
		require.NoError(t, local.Apply("line", uint64(now+1), header, entries))
	}
	stored := 0
	it, err := local.scanner(nil, cdc.PrefixEnd(nil))
	require.NoError(t, err)
	for it.First(); it.Valid(); it.Next() {
		stored++
	}
	require.GreaterOrEqual(t, stored, life*perRun)
	require.LessOrEqual(t, stored, 2*life*perRun)
}

func TestMergingRewritesAnEntryOnlyAFewTimes(t *testing.T) {
	const runs = 100_000
	var sizes []int64
	var rewritten int64
	for range runs {
		sizes = append(sizes, 1)
		if from, to := Choose(sizes, 8); to > 0 {
			var merged int64
			for _, size := range sizes[from:to] {
				merged += size
			}
			sizes, rewritten = append(append(sizes[:from], merged), sizes[to:]...), rewritten+merged
		}
		require.Less(t, len(sizes), 24)
	}
	require.Less(t, rewritten/runs, int64(12))
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("\x02{}\x00\x01a\x02\x00v\x01\x01b\x00"))
	f.Add([]byte("\x24{\"clocks\":[{\"prefix\":\"YQ==\",\"now\":9}]}\x00\x01a\x09\x01\x00\x00\x00\x00\x00\x00\x00\x01"))
	packer, err := zstd.NewWriter(nil, zstd.WithWindowSize(windowBytes))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, body []byte) {
		run, err := NewReader(bytes.NewReader(packer.EncodeAll(body, []byte(magic))))
		if err != nil {
			return
		}
		var merged bytes.Buffer
		if header, entries := Merge([]*Reader{run}, true); WriteRun(&merged, header, entries) != nil {
			return
		}
		run, err = NewReader(&merged)
		require.NoError(t, err)
		require.NoError(t, run.Entries(func(key, cell []byte) error {
			_, live := run.Clocks.open(key, cell)
			require.True(t, live)
			return nil
		}))
	})
}
