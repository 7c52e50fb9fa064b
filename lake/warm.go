package lake

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
)

// errNoStart says that neither the entries nor a copy would spare reading a row.
var errNoStart = errors.New("nothing to catch up from")

// Warm brings an index up to the current snapshot of a pipeline's table, as its next publication
// would, and returns the table's mark and whether it had changed. It writes nothing to the lake, and for
// a table that is as it was only asks the catalog. It may not run while the table is published with that index.
//
// The error is ErrNoTable, ErrRefused or ErrDiverged for a table that cannot be published as it is.
func (l *Lake) Warm(ctx context.Context, index *Index, name cdc.TableName, pipeline string) (mark uint64, changed bool, err error) {
	t, err := l.catalog.Load(ctx, name)
	if err == nil {
		err = checkOwner(t, pipeline)
	}
	if err != nil {
		return 0, false, err
	}
	log, identity := t.Metadata.Properties()[summaryLog], identityOf(t)
	if mark = markOf(t, log); identity == nil {
		return mark, false, nil
	}
	entries, err := index.entriesOf(t)
	want := currentStamp(t, identity)
	if err != nil || entries.Stamp() == want && entries.Masked() {
		return mark, false, err
	}
	if err := l.checkRows(ctx, t, log); err != nil {
		return mark, false, err
	}
	if err = l.refreshIndex(ctx, index, entries, t, identity, want); errors.Is(err, keyindex.ErrDamaged) {
		err = errors.Join(err, entries.Clear())
	}
	return mark, err == nil, err
}

// identityOf returns the columns that a table's rows are known by, or nil if it has no index.
func identityOf(t *catalog.Table) *cdc.Schema {
	identity := keys.Identify(t.Metadata.Properties()[propertyKey], slices.DeleteFunc(columnsOf(t.Metadata.CurrentSchema()), isRetained))
	if identity == nil || identity.AppendOnly {
		return nil
	}
	return identity
}

// live returns the rows of each data file that are not deleted, which may be none.
func (v *inventory) live(ctx context.Context) (positions, error) {
	rows, err := v.deleted(ctx, v.holds)
	if err != nil {
		return nil, err
	}
	for _, file := range v.data {
		all := roaring.New()
		all.AddRange(0, uint64(file.Count()))
		all.AndNot(rows.of(file.FilePath()))
		rows[file.FilePath()] = all
	}
	return rows, nil
}

// countIn counts the rows of some files.
func (p positions) countIn(files []string) (rows int64) {
	for _, location := range files {
		if some := p[location]; some != nil {
			rows += int64(some.GetCardinality())
		}
	}
	return rows
}

// catchUp reads the keys of only the rows that have no entry. The key at a file's position never
// changes, so it does not matter what came between, or which snapshot is the older.
func (r *refresh) catchUp(ctx context.Context) (err error) {
	var indexed map[string]uint32
	if r.entries.Stamp().Keys == r.stamp.Keys {
		if indexed, err = r.entries.Files(); err != nil {
			return err
		}
	}
	covered := r.live.countIn(slices.Collect(maps.Keys(indexed)))
	if lacking, restored, err := r.restore(ctx, covered); err != nil {
		return err
	} else if restored {
		return r.advance(ctx, lacking, 0)
	}
	if covered == 0 {
		return errNoStart
	}
	lacking, lost, err := r.compare(ctx, indexed)
	if isLasting(err) {
		lacking, err = r.prune(ctx, r.between())
	}
	if err != nil {
		return err
	}
	if err := r.advance(ctx, lacking, lost); err != nil || r.entries.Stale()*r.index.rowsPerStale <= r.live.count() {
		return err
	}
	_, err = r.prune(ctx, r.stamp)
	return err
}

// between stamps entries that are all true, but describe no snapshot.
func (r *refresh) between() keyindex.Stamp { return keyindex.Stamp{Keys: r.stamp.Keys} }

// compare goes by the stamped snapshot. The error is ErrDamaged if that has expired.
func (r *refresh) compare(ctx context.Context, indexed map[string]uint32) (lacking positions, lost int64, err error) {
	l, stamped := r.files.lake, r.table.Metadata.SnapshotByID(r.entries.Stamp().Snapshot)
	if stamped == nil {
		return nil, 0, ErrDamaged
	}
	files, err := l.inventory(r.table.Name, stamped, &l.cache)
	if err != nil {
		return nil, 0, err
	}
	had, err := files.live(ctx)
	if err != nil {
		return nil, 0, err
	}
	lacking = maps.Clone(r.live)
	for location := range indexed {
		switch then, now := had[location], r.live[location]; {
		case then == nil:
			return nil, 0, ErrDamaged
		case now == nil:
			lost += int64(then.GetCardinality())
		default:
			lacking[location] = roaring.AndNot(now, then)
			lost += int64(then.GetCardinality() - then.AndCardinality(now))
		}
	}
	return lacking, lost, nil
}

// prune goes through all the entries, and reads nothing from the lake.
func (r *refresh) prune(ctx context.Context, stamp keyindex.Stamp) (lacking positions, err error) {
	err = r.update(ctx, stamp, func(update *keyindex.Update) (err error) {
		lacking, err = update.Prune(r.live)
		return err
	})
	return lacking, err
}

func (r *refresh) advance(ctx context.Context, lacking positions, lost int64) error {
	return r.withKeysOf(ctx, lacking, func(update *keyindex.Update, runs []keys.Run) error {
		return update.Advance(keyindex.Advance{Live: r.live, Gained: runs, Lost: lost})
	})
}
