package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// unfinishedPrefix starts the name of a file until it is whole.
const unfinishedPrefix = ".unfinished-"

// Replace creates or replaces a file, so that a reader sees all of it or none.
func (s *Store) Replace(location string, content []byte) error {
	return s.Do("replace", location, func() error {
		path := Path(location)
		if err := MakeFolder(filepath.Dir(path)); err != nil {
			return err
		}
		if err := writeAtomically(path, bytes.NewReader(content)); err != nil {
			return err
		}
		return syncFolder(filepath.Dir(path))
	})
}

// List returns the sorted names of the files in a folder, which need not exist.
func (s *Store) List(location string) (names []string, err error) {
	err = s.Do("list", location, func() error {
		entries, err := os.ReadDir(Path(location))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), unfinishedPrefix) {
				names = append(names, entry.Name())
			}
		}
		return err
	})
	return names, err
}
