// Package lake keeps Iceberg tables, the files staged for them, and the key
// index that turns changed keys into position deletes.
//
// A change reaches a table in two steps. [Lake.Stage] stores a batch as a
// [Segment]; once a checkpoint names the segment, [Lake.Publish] shows it.
// Publishing is idempotent and never rebases, so any number of writers, however
// stale, leave each change in the table once.
//
// [Lake.Rows] and [Lake.Replay] give back what a table and the journal hold, and
// [Lake.Adopt] takes over a table that another tool made.
package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/store"
)

var (
	// ErrNoLake says that a warehouse has no catalog yet.
	ErrNoLake = catalog.ErrNoCatalog
	// ErrNoTable says that the lake has no table of that name.
	ErrNoTable = catalog.ErrNoTable
	// ErrConflict says that somebody else committed first, and this commit did not happen.
	ErrConflict = catalog.ErrConflict
	// ErrDamaged says that a file is missing, or is not what was written.
	ErrDamaged = store.ErrDamaged
)

// Lake is a warehouse and its catalog. It is safe for concurrent use.
type Lake struct {
	cache   fileCache
	store   *store.Store
	catalog *catalog.Catalog
}

// Open opens a lake, and creates it if there is none.
func Open(ctx context.Context, config Config) (*Lake, error) { return open(ctx, config, true) }

// OpenExisting opens a lake without creating anything.
func OpenExisting(ctx context.Context, config Config) (*Lake, error) { return open(ctx, config, false) }

func open(ctx context.Context, config Config, create bool) (_ *Lake, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Local() {
		if config.Warehouse, err = filepath.Abs(config.Warehouse); err == nil && create {
			err = store.MakeFolder(config.Warehouse)
		}
	}
	if err == nil && config.Catalog.URL != "" && config.Catalog.Embedded() {
		config.Catalog.URL, err = filepath.Abs(config.Catalog.URL)
	}
	if err != nil {
		return nil, store.Explain(err, config.Warehouse)
	}
	l := &Lake{store: store.NewWith(config.Warehouse, config.storeProperties(), config.Intercept)}
	if l.catalog, err = catalog.Connect(ctx, l.store, catalog.Config(config.Catalog), config.storeProperties(), create); err != nil {
		return nil, err
	}
	return l, nil
}

// Local reports whether the warehouse is on a disk, where requests cost nothing and files can be locked.
func (l *Lake) Local() bool { return l.store.Local() }

// Close releases the catalog.
func (l *Lake) Close() error { return l.catalog.Close() }

// Tables returns the name of every table, sorted.
func (l *Lake) Tables(ctx context.Context) ([]cdc.TableName, error) { return l.catalog.List(ctx) }

// load returns a table for iceberg-go to read.
func (l *Lake) load(ctx context.Context, name cdc.TableName) (*table.Table, error) {
	loaded, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return l.scannable(loaded), nil
}

func (l *Lake) scannable(t *catalog.Table) *table.Table {
	files := func(context.Context) (icebergio.IO, error) { return l.store, nil }
	return table.New(table.Identifier{t.Name.Namespace, t.Name.Name}, t.Metadata, t.Location, files, nil)
}

// housekeeping returns the properties that bound a table's metadata files and compress its rewrites.
func housekeeping() iceberg.Properties {
	return iceberg.Properties{table.MetadataDeleteAfterCommitEnabledKey: "true", table.MetadataPreviousVersionsMaxKey: "50", table.ParquetCompressionKey: "zstd"}
}

// loadOrDraft returns a table, or else a version of it that its first commit will create.
func (l *Lake) loadOrDraft(ctx context.Context, name cdc.TableName, properties iceberg.Properties) (*catalog.Table, error) {
	loaded, err := l.catalog.Load(ctx, name)
	if !errors.Is(err, ErrNoTable) {
		return loaded, refuseUnfit(err)
	}
	maps.Copy(properties, housekeeping())
	properties[table.PropertyFormatVersion] = "2"
	// The columns come with the first commit, since a new table's ids are assigned afresh.
	location := l.store.Location(filepath.Join(folderName(name.Namespace), folderName(name.Name)))
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, properties)
	if err != nil {
		return nil, fmt.Errorf("drafting %s: %w", name, err)
	}
	placed, err := l.catalog.Place(ctx, &catalog.Table{Name: name, Metadata: metadata})
	return placed, refuseUnfit(err)
}

// refuseUnfit has a table that the catalog cannot hold stop alone.
func refuseUnfit(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok && errors.Is(err, catalog.ErrUnfit) {
		return &cdc.Problem{Cause: problem.Cause, Remedy: problem.Remedy, Err: ErrRefused}
	}
	return err
}
