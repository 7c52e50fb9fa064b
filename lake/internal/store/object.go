package store

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/weir/weir/lake/internal/bucket"
)

// Small reads are served from blocks, and a large one costs one request. A Parquet reader
// moves through all its columns at once, so an open object holds a block for each.
const (
	blockBytes = 1 << 20
	blocksKept = 64
)

type block struct {
	offset  int64
	content []byte
}

// object is an open file in an object store. It is its own fs.FileInfo.
type object struct {
	*io.SectionReader
	store    *Store
	location string

	mu sync.Mutex
	// blocks has the last one used first.
	blocks []block
}

// openObject reads the first block, which tells the size and is all there is of most files.
func (s *Store) openObject(location string) (icebergio.File, error) {
	o := &object{store: s, location: location}
	first, size, err := o.fetch("open", 0, blockBytes)
	if err != nil {
		return nil, err
	}
	o.SectionReader, o.blocks = io.NewSectionReader(readerAt(o.readWithin), 0, size), []block{{0, first}}
	return o, nil
}

type readerAt func(p []byte, offset int64) (int, error)

func (f readerAt) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func (o *object) fetch(operation string, offset, length int64) (content []byte, size int64, err error) {
	err = o.store.on(operation, o.location, nil, func(b *bucket.Bucket, key string) (err error) {
		content, size, err = b.Get(key, offset, length)
		return err
	})
	return content, size, err
}

// readWithin is never asked for more than the file has.
func (o *object) readWithin(p []byte, offset int64) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		found, err := o.blockAt(at, int64(len(p)-n))
		if err == nil && at-found.offset >= int64(len(found.content)) {
			err = io.ErrNoProgress // The object has been replaced by a shorter one.
		}
		if err != nil {
			return n, &fs.PathError{Op: "read", Path: o.location, Err: err} // Not to be taken for damage.
		}
		n += copy(p[n:], found.content[at-found.offset:])
		if end := found.offset + int64(len(found.content)); offset+int64(n) == end && end < o.Size() {
			// Whoever reads past a block is unlikely to come back.
			o.blocks = slices.DeleteFunc(o.blocks, func(b block) bool { return b.offset == found.offset })
		}
	}
	return n, nil
}

func (o *object) blockAt(at, wanted int64) (found block, err error) {
	found.offset = at - at%blockBytes
	if i := slices.IndexFunc(o.blocks, func(b block) bool { return b.offset == found.offset }); i >= 0 {
		found = o.blocks[i]
		o.blocks = slices.Delete(o.blocks, i, i+1)
	} else if wanted >= blockBytes {
		content, _, err := o.fetch("read", at, wanted)
		return block{at, content}, err
	} else if found.content, _, err = o.fetch("read", found.offset, blockBytes); err != nil {
		return found, err
	}
	o.blocks = slices.Insert(o.blocks[:min(len(o.blocks), blocksKept-1)], 0, found)
	return found, nil
}

func (o *object) Close() error               { return nil }
func (o *object) Stat() (fs.FileInfo, error) { return o, nil }
func (o *object) Name() string               { return path.Base(o.location) }
func (o *object) Mode() fs.FileMode          { return 0o444 }
func (o *object) ModTime() time.Time         { return time.Time{} }
func (o *object) IsDir() bool                { return false }
func (o *object) Sys() any                   { return nil }
