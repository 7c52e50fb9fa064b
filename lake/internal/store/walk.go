package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"
)

// Walk visits every file below a folder, which need not exist, including what a
// crash left half written. visit may remove the file, and its error ends the walk.
func (s *Store) Walk(ctx context.Context, folder string, visit func(location string, size int64, modified time.Time) error) error {
	return s.Do("walk", folder, func() error {
		return filepath.WalkDir(Path(folder), func(path string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil && entry.Type().IsRegular() {
				info, err = entry.Info()
			}
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case info == nil:
				return err
			}
			return visit(scheme+path, info.Size(), info.ModTime())
		})
	})
}
