package lake_test

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

func TestAFileIsCheckedAgainstItsDigest(t *testing.T) {
	r := newRig(t)
	file, err := r.Put("a/b", []byte("content"))
	require.NoError(t, err)
	content, err := r.Get(file)
	require.NoError(t, err)
	assert.Equal(t, "content", string(content))

	require.NoError(t, os.WriteFile(filepath.Join(r.warehouse, "a/b"), []byte("contend"), 0o600))
	_, err = r.Get(file)
	assert.ErrorIs(t, err, lake.ErrDamaged)
	require.NoError(t, r.Remove(file))
	_, err = r.Get(file)
	assert.ErrorIs(t, err, lake.ErrDamaged)
	assert.ErrorContains(t, r.Remove(lake.File{Path: "../b"}), "outside the warehouse")
}

func TestAFailedStageLeavesNothing(t *testing.T) {
	r := newRig(t)
	for failing := range 3 {
		writes := 0
		r.intercept(func(operation, _ string, do func() error) error {
			if writes++; operation == "write" && writes == failing+1 {
				return cmp.Or(do(), errInjected)
			}
			return do()
		})
		_, err := r.Stage(r.batch(simple(), event{row{colID: "1"}, row{colID: "2"}}), lake.Staging{Path: "staged/x"})
		require.ErrorIs(t, err, errInjected)
		left, err := r.List("staged")
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestTheMailboxShowsOnlyWholeFiles(t *testing.T) {
	r := newRig(t)
	_, err := r.Read("box/a")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, r.Post("../a", nil), "outside the warehouse")

	letter, done := bytes.Repeat([]byte("x"), 1<<20), make(chan struct{})
	var poster sync.WaitGroup
	poster.Go(func() {
		defer close(done)
		for _, path := range []string{"box/b", "box/a", "box/b", "box/b", "box/inner/c"} {
			assert.NoError(t, r.Post(path, letter))
		}
	})
	defer poster.Wait()
	var paths []string
	for last := false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		paths, err = r.List("box")
		require.NoError(t, err)
		for _, path := range paths {
			content, err := r.Read(path)
			require.NoError(t, err)
			require.True(t, bytes.Equal(letter, content))
		}
	}
	assert.Equal(t, []string{"box/a", "box/b"}, paths)
}

func TestPresenceEndsWithItsHolder(t *testing.T) {
	r := newRig(t)
	release, err := r.Announce("nodes/a")
	require.NoError(t, err)
	for _, want := range []bool{true, false} {
		present, err := r.Present("nodes/a")
		require.NoError(t, err)
		assert.Equal(t, want, present)
		release()
	}
}
