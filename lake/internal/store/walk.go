package store

import (
	"context"
	"os"
	"path"
	"strings"
	"time"

	"github.com/weir/weir/lake/internal/bucket"
)

// Walk visits every file below a folder, which need not exist, including what a
// crash left half written. visit may remove the file, and its error ends the walk.
func (s *Store) Walk(ctx context.Context, folder string, visit func(location string, size int64, modified time.Time) error) error {
	root, _ := bucket.Split(folder)
	return s.on("walk", folder,
		func(path string) error { return walkDisk(ctx, path, visit) },
		func(b *bucket.Bucket, key string) error {
			return b.List(ctx, key, true, func(o bucket.Object) error { return visit(root+"/"+o.Key, o.Size, o.Modified) })
		})
}

// List returns the sorted names of the files in a folder, which need not exist.
func (s *Store) List(location string) (names []string, err error) {
	err = s.on("list", location, func(folder string) error {
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), unfinishedPrefix) {
				names = append(names, entry.Name())
			}
		}
		return unlessAbsent(err)
	}, func(b *bucket.Bucket, key string) error {
		return b.List(context.Background(), key, false, func(o bucket.Object) error {
			names = append(names, path.Base(o.Key))
			return nil
		})
	})
	return names, err
}
