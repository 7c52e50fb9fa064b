package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// rewrite replaces a Bolt file, which here is small, by a copy of its keys and values. Damage to
// its other parts, such as the list of free pages, would otherwise show only at some later write,
// as a panic in one of Raft's goroutines.
func rewrite(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(content) == 0 {
		return errUnreadable
	}
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	from, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	defer to.Close()
	err = from.View(func(read *bbolt.Tx) error {
		walk := pageWalk{file: content, pageBytes: uint64(from.Info().PageSize), seen: map[uint64]bool{}}
		if !walk.isTree(uint64(read.Cursor().Bucket().Root())) {
			return errUnreadable
		}
		return to.Update(func(write *bbolt.Tx) error { return copyBuckets(read, write, len(content)) })
	})
	if err := errors.Join(err, from.Close(), to.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func copyBuckets(read, write *bbolt.Tx, budgetBytes int) error {
	return read.ForEach(func(name []byte, from *bbolt.Bucket) error {
		to, err := write.CreateBucket(name)
		if err != nil {
			return err
		}
		return from.ForEach(func(key, value []byte) error {
			if budgetBytes -= len(key) + len(value); budgetBytes < 0 {
				return errUnreadable
			}
			return to.Put(key, value)
		})
	})
}
