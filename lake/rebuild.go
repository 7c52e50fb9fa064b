package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

const (
	readBatchRows = 8192
	// runRows bounds the keys that a rebuild sorts in memory.
	runRows = 1 << 18
)

// liveFile is a data file and the positions deleted from it.
type liveFile struct {
	location string
	deleted  *roaring.Bitmap
}

// rebuildIndex makes entries describe the table's current snapshot, from the table alone.
func (l *Lake) rebuildIndex(ctx context.Context, entries *keyindex.Table, scratch string, t *catalog.Table, schema *cdc.Schema) error {
	files, err := l.liveFiles(ctx, t)
	if err != nil {
		return err
	}
	slog.DebugContext(ctx, "rebuilding the key index", "table", t.Name, "files", len(files))
	if err := entries.Clear(); err != nil {
		return err
	}
	update, err := entries.NewUpdate(len(schema.Key) > 0)
	if err != nil {
		return err
	}
	defer update.Close()
	spill := keys.NewSpiller(scratch, runRows)
	defer spill.Close()
	for _, file := range files {
		first := update.AddFile(file.location)
		position := uint32(0)
		err := l.readColumns(ctx, file.location, keys.Columns(schema), func(rows int, columns []arrow.Array) error {
			encoder, err := keys.NewEncoder(schema, columns)
			for row := 0; row < rows && err == nil; row, position = row+1, position+1 {
				if !file.deleted.Contains(position) {
					err = spill.Add(encoder, row, first+uint64(position))
				}
			}
			return store.Explain(err, scratch)
		})
		if err != nil {
			return err
		}
	}
	runs, err := spill.Runs()
	if err != nil {
		return store.Explain(err, scratch)
	}
	if err := update.Resolve(runs); err != nil {
		return err
	}
	if doubled, err := update.Superseded(); err != nil {
		return err
	} else if len(doubled) > 0 {
		return diverged(fmt.Sprintf("the lake's %s holds a key twice", t.Name))
	}
	return update.Commit(stampOf(t.Metadata.CurrentSnapshot().SnapshotID, schema))
}

func (l *Lake) liveFiles(ctx context.Context, t *catalog.Table) ([]liveFile, error) {
	var files []liveFile
	deleted := map[string]*roaring.Bitmap{}
	positionsOf := func(location string) *roaring.Bitmap {
		if deleted[location] == nil {
			deleted[location] = roaring.New()
		}
		return deleted[location]
	}
	err := snapshot.Files(l.store, t.Metadata.CurrentSnapshot(), func(entry iceberg.ManifestEntry) error {
		file := entry.DataFile()
		switch {
		case file.FileFormat() != iceberg.ParquetFile || file.ContentType() == iceberg.EntryContentEqDeletes:
			return diverged(fmt.Sprintf("another writer added equality deletes, or files other than Parquet, to %s", t.Name))
		case file.ContentType() == iceberg.EntryContentData:
			files = append(files, liveFile{file.FilePath(), positionsOf(file.FilePath())})
			return nil
		}
		return l.readColumns(ctx, file.FilePath(), []int{idDeletePath, idDeletePosition}, func(rows int, columns []arrow.Array) error {
			targets, ok1 := columns[0].(*array.String)
			positions, ok2 := columns[1].(*array.Int64)
			if !ok1 || !ok2 {
				return store.Unreadable(file.FilePath(), errors.New("it holds no position deletes"))
			}
			var from *roaring.Bitmap
			for row := range rows {
				if row == 0 || targets.Value(row) != targets.Value(row-1) {
					from = positionsOf(strings.Clone(targets.Value(row)))
				}
				from.Add(uint32(positions.Value(row)))
			}
			return nil
		})
	})
	return files, err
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
	err = parquetfile.Read(ctx, file, ids, readBatchRows, func(rows int, columns []arrow.Array) error {
		visitErr = visit(rows, columns)
		return visitErr
	})
	if err == nil || visitErr != nil || ctx.Err() != nil {
		return err
	}
	return store.Unreadable(location, err)
}
