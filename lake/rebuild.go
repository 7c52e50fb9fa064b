package lake

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/store"
)

// runRows bounds the keys that a rebuild sorts in memory.
const runRows = 1 << 18

// rebuildIndex makes entries describe the table's current snapshot, from the table alone.
func (l *Lake) rebuildIndex(ctx context.Context, entries *keyindex.Table, scratch string, t *catalog.Table, schema *cdc.Schema) error {
	files, err := l.liveFiles(ctx, t.Name, t.Metadata.CurrentSnapshot())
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
