package lake

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/weir/weir/lake/internal/store"
)

// Announce locks a new file in the warehouse until release is called or the
// process ends, however it ends. That lets another node prove it gone.
//
// An object store has no locks. There the file is only removed by release, and outlives a crash.
func (l *Lake) Announce(path string) (release func(), err error) {
	location := l.store.Location(path)
	if !l.Local() {
		if err := l.store.Replace(location, []byte("present\n")); err != nil {
			return nil, err
		}
		return func() { _ = l.store.Remove(location) }, nil // If it stays, the lease runs out instead.
	}
	lock := flock.New(store.Path(location), flock.SetPermissions(0o644))
	release = func() {
		// The kernel frees the lock at exit anyway, and a free lock means the same as none.
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}
	err = l.store.Do("lock", location, func() error {
		if err := store.MakeFolder(filepath.Dir(lock.Path())); err != nil {
			return err
		}
		return lock.Lock()
	})
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Present reports whether whoever announced path may still hold it, and removes it if not.
func (l *Lake) Present(path string) (present bool, err error) {
	location, err := l.locate(File{Path: path})
	if err != nil {
		return false, err
	}
	if !l.Local() {
		if _, err = l.store.ReadFile(location); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return err == nil, err
	}
	err = l.store.Do("probe", location, func() error {
		// A shared lock, so that two who probe do not take each other for the owner.
		lock := flock.New(store.Path(location), flock.SetFlag(os.O_RDONLY))
		free, err := lock.TryRLock()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if present = !free; free {
			_ = os.Remove(lock.Path()) // A free lock means the same as none.
		}
		return errors.Join(err, lock.Close())
	})
	return present, err
}
