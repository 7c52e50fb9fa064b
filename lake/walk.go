package lake

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"
)

// StoredFile is a file that a walk has found.
type StoredFile struct {
	// File has no digest.
	File
	Modified time.Time
}

// Walk visits every file below a folder of the warehouse, which need not exist.
func (l *Lake) Walk(ctx context.Context, folder string, visit func(StoredFile) error) error {
	root, err := l.locate(File{Path: folder})
	if err != nil {
		return err
	}
	return l.store.Walk(ctx, root, func(location string, size int64, modified time.Time) error {
		return visit(StoredFile{File{Path: path.Join(folder, strings.TrimPrefix(location, root)), Size: size}, modified})
	})
}

// RemoveEmptyFolders removes those below a folder of the warehouse that have not changed since a time.
func (l *Lake) RemoveEmptyFolders(folder string, since time.Time) error {
	root, err := l.locate(File{Path: folder})
	if err != nil {
		return err
	}
	return l.store.RemoveEmptyFolders(root, since)
}

// RemoveScratch deletes what rewrites that crashed before a time have left.
func (l *Lake) RemoveScratch(ctx context.Context, before time.Time) (removed Removed, err error) {
	err = l.Walk(ctx, rewriteFolder, func(file StoredFile) error {
		if !file.Modified.Before(before) {
			return nil
		}
		removed = removed.Plus(Removed{1, file.Size})
		return l.Remove(file.File)
	})
	return removed, cmp.Or(err, l.RemoveEmptyFolders(rewriteFolder, before))
}
