package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func (s *Store) expect(t *testing.T, path, want string) {
	t.Helper()
	content, err := s.ReadFile(s.Location(path))
	require.NoError(t, err)
	assert.Equal(t, want, string(content))
}

func TestAFileIsWrittenOnceAndWholly(t *testing.T) {
	s := New(t.TempDir(), nil)
	require.NoError(t, s.WriteFile(s.Location("a b/é/c"), []byte("first")))
	assert.ErrorIs(t, s.WriteFile(s.Location("a b/é/c"), []byte("second")), fs.ErrExist)
	s.expect(t, "a b/é/c", "first")

	err := s.Write(s.Location("half"), func(to io.Writer) error {
		_, err := to.Write([]byte("ha"))
		return errors.Join(err, syscall.ENOSPC)
	})
	assert.ErrorContains(t, err, "is full; free some space")
	assert.NoFileExists(t, Path(s.Location("half")))
}

func TestACopyOutlivesItsSource(t *testing.T) {
	s := New(t.TempDir(), nil)
	source := s.Location("source")
	require.NoError(t, s.WriteFile(source, []byte("rows")))
	for range 2 {
		require.NoError(t, s.Copy(source, s.Location("data/linked")))
		require.NoError(t, copyBytes(Path(source), Path(s.Location("data/copied"))))
	}
	for range 2 {
		require.NoError(t, s.Remove(source))
	}
	s.expect(t, "data/linked", "rows")
	s.expect(t, "data/copied", "rows")
	assert.ErrorIs(t, Damaged(source, s.Copy(source, s.Location("data/late"))), ErrDamaged)
	left, err := os.ReadDir(Path(s.Location("data")))
	require.NoError(t, err)
	assert.Len(t, left, 2)
}

func TestListPassesOverWhatACrashLeft(t *testing.T) {
	s := New(t.TempDir(), nil)
	require.NoError(t, s.WriteFile(s.Location("box/"+unfinishedPrefix+"1"), nil))
	require.NoError(t, s.Replace(s.Location("box/a"), []byte("old")))
	require.NoError(t, s.Replace(s.Location("box/a"), []byte("new")))
	names, err := s.List(s.Location("box"))
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, names)
	s.expect(t, "box/a", "new")
}

func TestOnlyLastingErrorsAreDamage(t *testing.T) {
	assert.ErrorIs(t, Unreadable("file:///x", errors.New("bad magic")), ErrDamaged)
	assert.ErrorIs(t, Unreadable("file:///x", &fs.PathError{Err: syscall.ENOENT}), ErrDamaged)
	assert.NotErrorIs(t, Unreadable("file:///x", &fs.PathError{Err: syscall.EIO}), ErrDamaged)

	s := New(t.TempDir(), nil)
	require.NoError(t, s.WriteFile(s.Location("file"), nil))
	var problem *cdc.Problem
	require.ErrorAs(t, s.WriteFile(s.Location("file/below"), nil), &problem)
	assert.Contains(t, problem.Remedy, "a folder that this user can read and write")
}

func TestPathReadsEverySpellingOfALocation(t *testing.T) {
	for _, location := range []string{"file:///a/b c", "file:/a/b c", "/a//b c"} {
		assert.Equal(t, "/a/b c", Path(location))
	}
}
