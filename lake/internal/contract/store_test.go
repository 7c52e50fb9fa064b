package contract

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/store"
)

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // It cannot fail.
	return content
}

func requireContent(t *testing.T, s *store.Store, location string, want []byte) {
	t.Helper()
	got, err := s.ReadFile(location)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%s has %d bytes that are not the %d written", location, len(got), len(want))
}

func TestStoreGivesBackWhatWasWritten(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		s, draw := a.store(), rand.New(rand.NewPCG(1, 1))
		for _, size := range []int{0, 1, 3000, 2*bucket.PartBytes + 12345} {
			content, location := noise(size), s.Location(fmt.Sprint("a b/é=1+&/", size))
			require.NoError(t, s.Write(location, func(w io.Writer) error {
				_, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(content)}, make([]byte, 700_001))
				return err
			}))
			requireContent(t, s, location, content)

			file, err := s.Open(location)
			require.NoError(t, err)
			info, err := file.Stat()
			require.NoError(t, err)
			assert.EqualValues(t, size, info.Size())
			if size < 5000 {
				require.NoError(t, iotest.TestReader(file, content))
			}
			for range min(size, 12) {
				offset := draw.IntN(size)
				got := make([]byte, 1+draw.IntN(1<<draw.IntN(23)))
				want := content[offset:min(offset+len(got), size)]
				n, err := file.ReadAt(got, int64(offset))
				require.Equal(t, n < len(got), errors.Is(err, io.EOF), err)
				require.True(t, bytes.Equal(want, got[:n]), "%d bytes at %d of %d", len(got), offset, size)
			}
			require.NoError(t, file.Close())
		}
	})
}

func TestStoreShowsNothingOfAFailedWrite(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		s, broken := a.store(), errors.New("broken")
		for _, size := range []int{10, bucket.PartBytes + 10} {
			location := s.Location(fmt.Sprint(size))
			require.ErrorIs(t, s.Write(location, func(w io.Writer) error {
				_, err := w.Write(noise(size))
				return errors.Join(err, broken)
			}), broken)
			_, err := s.ReadFile(location)
			assert.ErrorIs(t, err, fs.ErrNotExist)
			_, err = s.Open(location)
			assert.ErrorIs(t, store.Damaged(location, err), store.ErrDamaged)
		}
	})
}

func TestStoreCopiesOutliveTheirSource(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		s, content := a.store(), noise(100)
		source, target, onDisk, back := s.Location("a b/é+"), s.Location("c d/k=v%2F"), "file://"+t.TempDir()+"/x/y", s.Location("back")
		require.NoError(t, s.WriteFile(source, content))
		for range 2 {
			require.NoError(t, errors.Join(s.Copy(source, target), s.Copy(source, onDisk), s.Copy(onDisk, back)))
		}
		for range 2 {
			require.NoError(t, s.Remove(source))
		}
		for _, location := range []string{target, onDisk, back} {
			requireContent(t, s, location, content)
		}
		assert.ErrorIs(t, s.Copy(source, s.Location("late")), fs.ErrNotExist)
	})
}

func TestStoreListsAndWalksOneFolder(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		s := a.store()
		for _, path := range []string{"box/b", "box/a", "box/b", "box/inner/c", "box2/d", "box.e"} {
			require.NoError(t, s.Replace(s.Location(path), []byte(path)))
		}
		names, err := s.List(s.Location("box"))
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b"}, names)

		for _, want := range [][]string{{"box/a", "box/b", "box/inner/c"}, nil} {
			var walked []string
			require.NoError(t, s.Walk(t.Context(), s.Location("box"), func(location string, size int64, modified time.Time) error {
				path := strings.TrimPrefix(location, s.Location("")+"/")
				walked = append(walked, path)
				assert.EqualValues(t, len(path), size)
				assert.WithinDuration(t, time.Now(), modified, time.Hour)
				return s.Remove(location)
			}))
			assert.Equal(t, want, walked)
		}
		assert.ErrorIs(t, s.Walk(t.Context(), s.Location(""), func(string, int64, time.Time) error { return io.ErrClosedPipe }), io.ErrClosedPipe)
		names, err = s.List(s.Location("nothing"))
		require.NoError(t, err)
		assert.Empty(t, names)
	})
}

func TestStoreListsMoreThanOnePage(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		s := a.store()
		if s.Local() {
			t.Skip("a disk has no pages")
		}
		var writers errgroup.Group
		writers.SetLimit(4)
		want := make([]string, 1010)
		for i := range want {
			want[i] = fmt.Sprintf("%04d", i)
			writers.Go(func() error { return s.WriteFile(s.Location("many/"+want[i]), []byte("x")) })
		}
		require.NoError(t, writers.Wait())
		names, err := s.List(s.Location("many"))
		require.NoError(t, err)
		assert.Equal(t, want, names)
	})
}

func TestStoreExplainsWhatItCannotReach(t *testing.T) {
	stores().each(t, func(t *testing.T, a adapter) {
		for cause, s := range map[string]*store.Store{"does not exist": store.NewWith(a.Absent, a.Properties, nil), "does not let Weir": store.NewWith(a.Root, a.Strangers, nil)} {
			if s.Local() || cause != "does not exist" && a.Strangers == nil {
				continue
			}
			_, listErr := s.List(s.Location("a"))
			for _, err := range []error{s.WriteFile(s.Location("a"), []byte("x")), listErr} {
				var problem *cdc.Problem
				require.ErrorAs(t, err, &problem)
				assert.Contains(t, problem.Cause, cause)
				assert.NotErrorIs(t, store.Unreadable(s.Location("a"), err), store.ErrDamaged)
			}
		}
	})
}
