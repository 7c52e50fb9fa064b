package lake

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/store"
)

const (
	// rewriteFolder holds files only while a commit is prepared. No namespace has a folder of this name.
	rewriteFolder = ".rewrites"
	// rewriteBytes is the size in memory of the rows of one rewritten file.
	rewriteBytes = 32 << 20
)

// rewrite stages rows that come from the lake itself, so that they can be published like a source's.
type rewrite struct {
	lake     *Lake
	table    *catalog.Table
	schema   *cdc.Schema
	rows     columnar.Batcher
	segments []Segment
	// offered says that a commit may have made the files part of the table.
	offered bool
}

// newRewrite begins a rewrite, whose rows have the schema's tableColumns. The caller closes it.
func (l *Lake) newRewrite(t *catalog.Table, schema *cdc.Schema) *rewrite {
	r := &rewrite{lake: l, table: t, schema: schema}
	r.rows = columnar.Batcher{MaxBytes: rewriteBytes, Emit: r.stage}
	return r
}

func (r *rewrite) stage(values []arrow.Array) error {
	path := rewriteFolder + "/" + uuid.NewString()
	after, err := r.lake.writeParquet(path+".parquet", withValues(tableColumns(r.schema), values))
	segment := Segment{After: after}
	if err == nil && len(r.schema.Key) > 0 {
		segment.Keys, err = r.lake.writeKeys(path, &cdc.Batch{Schema: r.schema, After: cdc.Images{Columns: values}})
	}
	r.segments = append(r.segments, segment)
	return err
}

// superseded returns, for each segment so far, the rows whose key comes again in it,
// in a later one, or in those that follow.
func (r *rewrite) superseded(following []Segment, scratch string) ([]roaring.Bitmap, error) {
	if err := r.rows.Flush(); err != nil || len(r.schema.Key) == 0 || len(r.segments) == 0 {
		return nil, err
	}
	var runs []keys.Run
	for i, segment := range slices.Concat(r.segments, following) {
		runs = append(runs, r.lake.runOf(segment))
		runs[i].Base = uint64(i) << 32
	}
	dead := make([]roaring.Bitmap, len(r.segments))
	var last keys.Entry
	err := keys.Merge(runs, scratch, func(entry *keys.Entry) error {
		if segment := last.Row >> 32; segment < uint64(len(dead)) && bytes.Equal(last.Key, entry.Key) {
			dead[segment].Add(uint32(last.Row))
		}
		last.Key, last.Row = append(last.Key[:0], entry.Key...), entry.Row
		return nil
	})
	if errors.Is(err, keys.ErrCorrupt) {
		return nil, damagedKeys(r.table.Name)
	}
	return dead, store.Explain(err, scratch)
}

// repeatsKey reports whether two of the rows so far have the same key.
func (r *rewrite) repeatsKey(scratch string) (bool, error) {
	dead, err := r.superseded(nil, scratch)
	return slices.ContainsFunc(dead, func(rows roaring.Bitmap) bool { return !rows.IsEmpty() }), err
}

// thin drops the rows that other segments will replace. After a re-read that is
// nearly all of them, which the table would otherwise store and scan beside their deletes.
func (r *rewrite) thin(ctx context.Context, following []Segment, scratch string) error {
	dead, err := r.superseded(following, scratch)
	if err != nil {
		return err
	}
	all, old := r.segments, &rewrite{lake: r.lake, table: r.table}
	defer old.close()
	r.segments = nil
	for i, segment := range all {
		if dead[i].IsEmpty() {
			r.segments = append(r.segments, segment)
			continue
		}
		if old.segments = append(old.segments, segment); err == nil {
			file := liveFile{location: r.lake.store.Location(segment.After.Path), deleted: &dead[i]}
			err = r.lake.readLive(ctx, file, idsOf(tableColumns(r.schema)), func(_ int, columns []arrow.Array) error { return r.rows.Add(columns) })
		}
	}
	if err != nil {
		return err
	}
	return r.rows.Flush()
}

// settle takes the outcome of the commit that names the files.
func (r *rewrite) settle(commit error) { r.offered = !errors.Is(commit, ErrConflict) }

// close deletes what no table can hold, and leaves the rewrite empty. A file left behind only takes room.
func (r *rewrite) close() {
	for _, segment := range r.segments {
		for _, file := range segment.Files() {
			_ = r.lake.Remove(file)
		}
		if !r.offered {
			_ = r.lake.store.Remove(dataLocation(r.table, segment.After))
		}
	}
	r.segments = nil
}

// scratchFolder makes a folder for temporary files, for those who have no index to lend one.
func (l *Lake) scratchFolder() (path string, remove func(), err error) {
	path = store.Path(l.store.Location(rewriteFolder + "/" + uuid.NewString()))
	if !l.Local() {
		path = filepath.Join(os.TempDir(), "weir-"+uuid.NewString())
	}
	return path, func() { _ = os.RemoveAll(path) }, store.Explain(store.MakeFolder(path), path)
}
