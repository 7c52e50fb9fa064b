package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// RemoveEmptyFolders removes those below a folder that have not changed since a time.
// An object store has none.
func (s *Store) RemoveEmptyFolders(folder string, since time.Time) error {
	if !strings.HasPrefix(folder, "file:") {
		return nil
	}
	return s.Do("remove-folders", folder, func() error { return removeEmptyBelow(Path(folder), since) })
}

func removeEmptyBelow(folder string, since time.Time) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if !entries[i].IsDir() {
			continue
		}
		child := filepath.Join(folder, entries[i].Name())
		info, gone := entries[i].Info()
		if err = removeEmptyBelow(child, since); gone == nil && info.ModTime().Before(since) {
			_ = os.Remove(child) // It fails unless the folder is empty.
		}
	}
	return err
}
