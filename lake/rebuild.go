package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/store"
)

// runRows bounds the keys that are sorted in memory.
const runRows = 1 << 18

// refreshIndex makes entries describe the table's current snapshot, from the table alone.
// If only the files have changed since, whoever rewrote them, it reads just the added ones.
func (l *Lake) refreshIndex(ctx context.Context, entries *keyindex.Table, scratch string, t *catalog.Table, schema *cdc.Schema, want keyindex.Stamp) error {
	had := entries.Stamp()
	if had == want {
		return nil
	}
	files, err := l.inventory(t.Name, t.Metadata.CurrentSnapshot(), &l.cache)
	if err != nil {
		return err
	}
	scan := keyScan{files, entries, scratch, schema, want}
	if had.Rows == want.Rows && had.Keys == want.Keys {
		if err := scan.followRewrites(ctx); !errors.Is(err, keyindex.ErrNotMoved) {
			return err
		}
		return diverged(fmt.Sprintf("another writer changed the rows of %s, and then rewrote its files", t.Name))
	}
	slog.DebugContext(ctx, "rebuilding the key index", "table", t.Name, "files", len(files.data))
	if err := entries.Clear(); err != nil {
		return err
	}
	return scan.apply(ctx, files.holds, func(update *keyindex.Update, runs []keys.Run) error {
		if err := update.Resolve(runs); err != nil {
			return err
		}
		doubled, err := update.Superseded()
		if len(doubled) > 0 {
			return diverged(fmt.Sprintf("the lake's %s holds a key twice", t.Name))
		}
		return err
	})
}

type keyScan struct {
	files   *inventory
	entries *keyindex.Table
	scratch string
	schema  *cdc.Schema
	stamp   keyindex.Stamp
}

// followRewrites needs no snapshot but the current one, so the stamped one may have expired.
func (s keyScan) followRewrites(ctx context.Context) error {
	indexed, err := s.entries.Files()
	if err != nil {
		return err
	}
	gone := map[uint32]bool{}
	for location, id := range indexed {
		if !s.files.holds(location) {
			gone[id] = true
		}
	}
	added := func(location string) bool {
		_, known := indexed[location]
		return !known && s.files.holds(location)
	}
	return s.apply(ctx, added, func(update *keyindex.Update, runs []keys.Run) error {
		return update.Relocate(keyindex.Relocation{From: gone, To: runs})
	})
}

// apply commits what use makes of the keys of the live rows of some files.
func (s keyScan) apply(ctx context.Context, wanted func(location string) bool, use func(*keyindex.Update, []keys.Run) error) error {
	deleted, err := s.files.deleted(ctx, wanted)
	if err != nil {
		return err
	}
	update, err := s.entries.NewUpdate(keys.SharingOf(s.schema))
	if err != nil {
		return err
	}
	defer update.Close()
	spill := keys.NewSpiller(s.scratch, runRows)
	defer spill.Close()
	for _, file := range s.files.data {
		if location := file.FilePath(); wanted(location) {
			if err := s.addKeys(ctx, spill, liveFile{location: location, deleted: deleted.of(location)}, update.AddFile(location)); err != nil {
				return err
			}
		}
	}
	runs, err := spill.Runs()
	if err != nil {
		return store.Explain(err, s.scratch)
	}
	if err := use(update, runs); err != nil {
		return err
	}
	return update.Commit(s.stamp)
}

func (s keyScan) addKeys(ctx context.Context, spill *keys.Spiller, file liveFile, first uint64) error {
	ids, position := keys.Columns(s.schema), uint32(0)
	return s.files.lake.readColumns(ctx, file.location, ids, func(rows int, columns []arrow.Array) (err error) {
		for i, id := range ids {
			if columns[i] == nil {
				if columns[i], err = columnar.Missing(s.schema.Columns[s.schema.Index(id)], rows); err != nil {
					return err
				}
			}
		}
		encoder, err := keys.NewEncoder(s.schema, columns)
		for row := 0; row < rows && err == nil; row, position = row+1, position+1 {
			if !file.deleted.Contains(position) {
				err = spill.Add(encoder, row, first+uint64(position))
			}
		}
		return store.Explain(err, s.scratch)
	})
}
