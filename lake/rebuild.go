package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/RoaringBitmap/roaring/v2"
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

// refresh makes a table's entries describe its current snapshot.
type refresh struct {
	index   *Index
	entries *keyindex.Table
	table   *catalog.Table
	schema  *cdc.Schema
	stamp   keyindex.Stamp

	files *inventory
	live  positions
}

// refreshIndex starts from what leaves least to read: the entries, a copy of them, or nothing.
func (l *Lake) refreshIndex(ctx context.Context, index *Index, entries *keyindex.Table, t *catalog.Table, schema *cdc.Schema, want keyindex.Stamp) (err error) {
	had := entries.Stamp()
	if had == want && entries.Masked() {
		return nil
	}
	r := &refresh{index: index, entries: entries, table: t, schema: schema, stamp: want}
	if r.files, err = l.inventory(t.Name, t.Metadata.CurrentSnapshot(), &l.cache); err != nil {
		return err
	}
	if r.live, err = r.files.live(ctx); err != nil {
		return err
	}
	switch {
	case had == want:
	case had.Rows == want.Rows && had.Keys == want.Keys:
		if err = r.followRewrites(ctx); errors.Is(err, keyindex.ErrNotMoved) {
			return diverged(fmt.Sprintf("another writer changed the rows of %s, and then rewrote its files", t.Name))
		}
	default:
		if err = r.catchUp(ctx); errors.Is(err, errNoStart) || errors.Is(err, keyindex.ErrDoubled) {
			err = r.rebuild(ctx)
		}
	}
	if err != nil {
		return err
	}
	return entries.Mask(r.live)
}

func (r *refresh) rebuild(ctx context.Context) error {
	level, rows := slog.LevelDebug, r.live.count()
	if rows >= minCopyRows {
		level = slog.LevelInfo
	}
	slog.Log(ctx, level, "rebuilding the key index from the table", "table", r.table.Name, "rows", rows)
	if err := r.entries.Clear(); err != nil {
		return err
	}
	err := r.advance(ctx, r.live, 0)
	if errors.Is(err, keyindex.ErrDoubled) {
		return diverged(fmt.Sprintf("the lake's %s holds a key twice", r.table.Name))
	}
	return err
}

// followRewrites reads just the added files when only the files have changed, whoever rewrote them.
// It needs no snapshot but the current one, so the stamped one may have expired.
func (r *refresh) followRewrites(ctx context.Context) error {
	indexed, err := r.entries.Files()
	if err != nil {
		return err
	}
	gone, added := map[uint32]bool{}, positions{}
	for location, id := range indexed {
		if !r.files.holds(location) {
			gone[id] = true
		}
	}
	for location, rows := range r.live {
		if _, known := indexed[location]; !known {
			added[location] = rows
		}
	}
	return r.withKeysOf(ctx, added, func(update *keyindex.Update, runs []keys.Run) error {
		return update.Relocate(keyindex.Relocation{From: gone, To: runs})
	})
}

// update commits what change does, under a stamp.
func (r *refresh) update(ctx context.Context, stamp keyindex.Stamp, change func(*keyindex.Update) error) error {
	update, err := r.entries.NewUpdate(keys.SharingOf(r.schema))
	if err != nil {
		return err
	}
	defer update.Close()
	update.StopOn(ctx.Err)
	if err := change(update); err != nil {
		return err
	}
	return update.Commit(stamp)
}

// withKeysOf commits what use makes of the keys of some rows, and of having all the files known.
func (r *refresh) withKeysOf(ctx context.Context, wanted positions, use func(*keyindex.Update, []keys.Run) error) error {
	indexed, err := r.entries.Files()
	if err != nil {
		return err
	}
	scratch := r.index.keys.Scratch()
	spill := keys.NewSpiller(scratch, runRows)
	defer spill.Close()
	return r.update(ctx, r.stamp, func(update *keyindex.Update) error {
		for _, file := range r.files.data {
			location := file.FilePath()
			id, known := indexed[location]
			first := uint64(id) << 32
			if !known {
				first = update.AddFile(location)
			}
			if rows := wanted[location]; rows != nil && !rows.IsEmpty() {
				if err := r.addKeys(ctx, spill, location, rows, first); err != nil {
					return store.Explain(err, scratch)
				}
			}
		}
		runs, err := spill.Runs()
		if err != nil {
			return store.Explain(err, scratch)
		}
		return use(update, runs)
	})
}

func (r *refresh) addKeys(ctx context.Context, spill *keys.Spiller, location string, wanted *roaring.Bitmap, first uint64) error {
	ids, positions, start := keys.Columns(r.schema), wanted.Iterator(), uint32(0)
	return r.files.lake.readColumns(ctx, location, ids, func(rows int, columns []arrow.Array) (err error) {
		for i, id := range ids {
			if columns[i] == nil {
				if columns[i], err = columnar.Missing(r.schema.Columns[r.schema.Index(id)], rows); err != nil {
					return err
				}
			}
		}
		encoder, err := keys.NewEncoder(r.schema, columns)
		for err == nil && positions.HasNext() && positions.PeekNext()-start < uint32(rows) {
			position := positions.Next()
			err = spill.Add(encoder, int(position-start), first+uint64(position))
		}
		start += uint32(rows)
		return err
	})
}
