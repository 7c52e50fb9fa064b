package lake

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/store"
)

// liveFile is a data file and the positions deleted from it.
type liveFile struct {
	location string
	deleted  *roaring.Bitmap
	// The bounds of the shard column, or nil where they are unknown.
	lowShard, highShard []byte
}

func (f liveFile) mayHoldShard(shard string) bool {
	return string(f.lowShard) <= shard && (f.highShard == nil || shard <= string(f.highShard))
}

func (l *Lake) liveFiles(ctx context.Context, name cdc.TableName, of *table.Snapshot) ([]liveFile, error) {
	all, err := l.inventory(name, of, nil)
	if err != nil {
		return nil, err
	}
	deleted, err := all.deleted(ctx, all.holds)
	if err != nil {
		return nil, err
	}
	files := make([]liveFile, len(all.data))
	for i, file := range all.data {
		files[i] = liveFile{file.FilePath(), deleted.of(file.FilePath()), file.LowerBoundValues()[cdc.ShardColumn], file.UpperBoundValues()[cdc.ShardColumn]}
	}
	return files, nil
}

// readColumns tells the errors of visit from those of the file, which mean damage.
func (l *Lake) readColumns(ctx context.Context, location string, ids []int, visit func(rows int, columns []arrow.Array) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := l.store.Open(location)
	if err != nil {
		return store.Damaged(location, err)
	}
	defer file.Close()
	var visitErr error
	err = parquetfile.Read(ctx, file, ids, func(rows int, columns []arrow.Array) error {
		visitErr = visit(rows, columns)
		return visitErr
	})
	if err == nil || visitErr != nil || ctx.Err() != nil {
		return err
	}
	return store.Unreadable(location, err)
}

// readLive is readColumns without the deleted rows.
func (l *Lake) readLive(ctx context.Context, file liveFile, ids []int, visit func(rows int, columns []arrow.Array) error) error {
	next := uint32(0)
	return l.readColumns(ctx, file.location, ids, func(rows int, columns []arrow.Array) (err error) {
		first := next
		next += uint32(rows)
		if rows, columns, err = columnar.Drop(ctx, rows, columns, file.deleted, first); err != nil || rows == 0 {
			return err
		}
		return visit(rows, columns)
	})
}
