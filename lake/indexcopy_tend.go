package lake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keys"
)

// A copy is made again when that would spare reading one in renewShare rows.
const renewShare = 4

// IndexCopying says how the copy of a table's index is looked after.
type IndexCopying struct {
	// Before ends an earlier copy of a table that has changed since, which may hold the keys of deleted rows.
	Before time.Time
	// None says that the caller's last call left no file, which spares a small table a listing.
	None bool
	// Pace, which may be nil, is told of the bytes written, and may wait or fail.
	Pace func(bytes int64) error
	// Confirm is called between listing files and deleting them. It fails if another owner has begun.
	Confirm func() error
}

// IndexCopied is what a call of [Lake.CopyIndex] did.
type IndexCopied struct {
	// Made says that it wrote a copy, and None that it left no file.
	Made, None bool
	Removed    Removed
}

// CopyIndex leaves a large table of a pipeline's with one recent copy of its index in the warehouse, and any
// other with none. It may run while the table is published, but not twice at once. Without an index it only removes.
func (l *Lake) CopyIndex(ctx context.Context, index *Index, name cdc.TableName, pipeline string, how IndexCopying) (done IndexCopied, err error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil && !errors.Is(err, ErrNoTable) {
		return done, err
	}
	if index == nil {
		index = &Index{copyRows: minCopyRows}
	}
	large := err == nil && checkOwner(t, pipeline) == nil && numberIn(t, propertyRows) >= index.copyRows && identityOf(t) != nil
	if !large && how.None {
		return IndexCopied{None: true}, nil
	}
	c := &copying{IndexCopying: how, lake: l, index: index, table: t, folder: indexCopyFolder(pipeline, name)}
	listed, err := l.filesBelow(ctx, c.folder)
	if err != nil {
		return done, err
	}
	var kept *indexCopy
	if large {
		if kept, err = c.usable(ctx, listed); err != nil {
			return done, err
		}
		var made *indexCopy
		made, err = c.renew(ctx, kept)
		if done.Made = made != nil; kept != nil && (done.Made || c.overdue(kept)) {
			kept = nil
		}
	}
	// What earlier attempts have left goes even if this one failed, or they would pile up.
	garbage := slices.DeleteFunc(listed, func(file StoredFile) bool { return kept.has(file.Path) })
	removed, removeErr := l.removeListed(ctx, garbage, how.Confirm)
	err = cmp.Or(err, removeErr)
	done.Removed, done.None = removed, err == nil && kept == nil && !done.Made
	return done, err
}

func (c *indexCopy) has(file string) bool {
	return c != nil && (file == c.path || slices.ContainsFunc(c.Parts, func(part File) bool { return part.Path == file }))
}

// copying is one turn of a large table's.
type copying struct {
	IndexCopying
	lake   *Lake
	index  *Index
	table  *catalog.Table
	folder string
	live   positions
}

// usable returns nil for a table whose files Weir cannot read, which is about to be replaced.
func (c *copying) usable(ctx context.Context, listed []StoredFile) (*indexCopy, error) {
	files, err := c.lake.inventory(c.table.Name, c.table.Metadata.CurrentSnapshot(), &c.lake.cache)
	if errors.Is(err, ErrDiverged) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if c.live, err = files.live(ctx); err != nil {
		return nil, err
	}
	return c.lake.bestCopy(c.index, c.table, listed, keys.Signature(identityOf(c.table)), c.live)
}

func (c *copying) overdue(old *indexCopy) bool {
	return old != nil && old.Made.Before(c.Before) && old.Rows != currentStamp(c.table, identityOf(c.table)).Rows
}

// renew returns a new copy, or nil if the index has too little that the old one, which may be nil, lacks.
func (c *copying) renew(ctx context.Context, old *indexCopy) (*indexCopy, error) {
	if c.index.keys == nil {
		return nil, nil
	}
	view, err := c.index.keys.View(c.table.Name)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	identity := identityOf(c.table)
	stamp := currentStamp(c.table, identity)
	files, err := view.Files()
	if err != nil || view.Stamp().Keys != stamp.Keys {
		return nil, err
	}
	gain := c.live.countIn(files)
	if !c.overdue(old) {
		gain -= old.coverage()
	}
	if gain*renewShare <= c.live.count() {
		return nil, nil
	}
	writer := &copyWriter{lake: c.lake, folder: c.folder, pace: c.Pace, made: indexCopy{Keys: stamp.Keys, Rows: stamp.Rows, Files: files}}
	if err := writer.write(ctx, view, keys.SharingOf(identity), c.live); err != nil {
		return nil, err
	}
	return &writer.made, nil
}

func (l *Lake) removeListed(ctx context.Context, listed []StoredFile, confirm func() error) (Removed, error) {
	if len(listed) == 0 {
		return Removed{}, nil
	}
	if err := confirm(); err != nil {
		return Removed{}, err
	}
	files := make([]File, len(listed))
	for i, file := range listed {
		files[i] = file.File
	}
	return l.RemoveAll(ctx, files)
}

// RemoveStrayIndexCopies deletes a pipeline's copies for tables that it no longer has. confirm is that of [IndexCopying].
func (l *Lake) RemoveStrayIndexCopies(ctx context.Context, pipeline string, confirm func() error) (Removed, error) {
	listed, err := l.filesBelow(ctx, indexCopiesFolder(pipeline))
	if err != nil || len(listed) == 0 {
		return Removed{}, err
	}
	names, err := l.catalog.List(ctx)
	if err != nil {
		return Removed{}, err
	}
	strays := map[string][]StoredFile{}
	for _, file := range listed {
		strays[path.Dir(file.Path)] = append(strays[path.Dir(file.Path)], file)
	}
	for _, name := range names {
		if folder := indexCopyFolder(pipeline, name); strays[folder] != nil {
			if owner, err := l.Owner(ctx, name); err != nil || owner == pipeline {
				delete(strays, folder)
			}
		}
	}
	return l.removeListed(ctx, slices.Concat(slices.Collect(maps.Values(strays))...), confirm)
}
