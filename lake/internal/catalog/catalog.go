// Package catalog is the embedded Iceberg catalog: the tables of Iceberg's JDBC
// catalog, in SQLite, which other engines read while Weir writes.
//
// iceberg-go's SQL catalog is not used for it, because that writes metadata
// without fsync, parses it again at every commit, and percent-encodes its
// location, which other engines then cannot open.
package catalog

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// FileName is the database's name within the warehouse.
const FileName = "catalog.db"

var (
	// ErrNoTable says that the catalog has no table of that name.
	ErrNoTable = errors.New("no such table")
	// ErrConflict says that a table changed after it was loaded.
	ErrConflict = errors.New("the table changed during the commit")
)

// Table is one version of a table.
type Table struct {
	Name     cdc.TableName
	Metadata table.Metadata
	// Location is that of the metadata file. It is empty until the table is created.
	Location string
}

// Catalog is safe for concurrent use, also by several processes.
type Catalog struct {
	db    *sql.DB
	store *store.Store
	path  string

	mu     sync.Mutex
	latest map[cdc.TableName]*Table
}

// Open opens a warehouse's catalog, and creates it if asked to.
func Open(ctx context.Context, files *store.Store, create bool) (*Catalog, error) {
	path := store.Path(files.Location(FileName))
	options := "_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_txlock=immediate"
	if !create {
		options += "&mode=rw"
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // Commits queue here, since SQLite's own waiting is by sleeps.
	c := &Catalog{db: db, store: files, path: path, latest: map[cdc.TableName]*Table{}}
	if create {
		if err := c.do("catalog-open", "", func() error { return c.createSchema(ctx) }); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return c, nil
}

// Close releases the database.
func (c *Catalog) Close() error { return c.db.Close() }

func (c *Catalog) do(operation, target string, do func() error) error {
	return c.store.Do(operation, target, func() error { return c.explain(do()) })
}

// List returns every table's name, sorted.
func (c *Catalog) List(ctx context.Context) (names []cdc.TableName, err error) {
	err = c.do("catalog-list", "", func() (err error) {
		names, err = c.selectNames(ctx)
		return err
	})
	return names, err
}

// Load returns a table's current version.
func (c *Catalog) Load(ctx context.Context, name cdc.TableName) (*Table, error) {
	var location string
	err := c.do("catalog-load", name.String(), func() (err error) {
		location, err = c.selectLocation(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	known := c.latest[name]
	c.mu.Unlock()
	if known != nil && known.Location == location {
		return known, nil
	}
	content, err := c.store.ReadFile(location)
	if err != nil {
		return nil, store.Damaged(location, err)
	}
	metadata, err := table.ParseMetadataBytes(content)
	if err != nil {
		return nil, store.Unreadable(location, err)
	}
	return c.remember(&Table{name, metadata, location}), nil
}

func (c *Catalog) remember(t *Table) *Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest[t.Name] = t
	return t
}

// Commit is what to do to exactly one version of a table.
type Commit struct {
	Base    *Table
	Updates []table.Update
}

// Commit applies updates to exactly the version base, and never rebases them.
// After an error other than ErrConflict the outcome is unknown.
func (c *Catalog) Commit(ctx context.Context, base *Table, updates []table.Update) (*Table, error) {
	next, err := c.CommitAll(ctx, []Commit{{base, updates}})
	if err != nil {
		return nil, err
	}
	return next[0], nil
}

// Atomic reports whether CommitAll changes all its tables or none.
func (c *Catalog) Atomic() bool { return true }

// CommitAll commits to distinct tables, and returns their new versions in order.
// Unless the catalog is Atomic, some may have been committed when it fails.
func (c *Catalog) CommitAll(ctx context.Context, commits []Commit) ([]*Table, error) {
	next, names := make([]*Table, len(commits)), make([]string, len(commits))
	for i, commit := range commits {
		var err error
		if next[i], err = c.writeMetadata(commit.Base, commit.Updates); err != nil {
			return nil, err
		}
		names[i] = commit.Base.Name.String()
	}
	err := c.do("catalog-commit", strings.Join(names, ","), func() error {
		tx, err := c.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
		for i, commit := range commits {
			if err := swap(ctx, tx, commit.Base.Name, commit.Base.Location, next[i].Location); err != nil {
				return err
			}
		}
		return tx.Commit()
	})
	for i, commit := range commits {
		if err == nil {
			c.removeForgotten(commit.Base.Metadata, c.remember(next[i]).Metadata)
		} else if errors.Is(err, ErrConflict) {
			_ = c.store.Remove(next[i].Location) // A file left behind only takes room.
		}
	}
	if err != nil {
		return nil, err
	}
	return next, nil
}

func (c *Catalog) writeMetadata(base *Table, updates []table.Update) (*Table, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.Location)
	if err != nil {
		return nil, fmt.Errorf("updating the metadata of %s: %w", base.Name, err)
	}
	content, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", metadata.Location(), nextVersion(base.Location), uuid.New())
	return &Table{base.Name, metadata, location}, c.store.WriteFile(location, content)
}

func nextVersion(location string) int {
	prefix, _, _ := strings.Cut(path.Base(location), "-")
	version, err := strconv.Atoi(prefix)
	if err != nil {
		return 0
	}
	return version + 1
}

// removeForgotten deletes the metadata files that a commit dropped from the table's metadata log.
func (c *Catalog) removeForgotten(before, after table.Metadata) {
	if !after.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := map[string]bool{}
	for entry := range after.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range before.PreviousFiles() {
		if !kept[entry.MetadataFile] && strings.HasPrefix(entry.MetadataFile, after.Location()+"/") {
			_ = c.store.Remove(entry.MetadataFile) // A file left behind only takes room.
		}
	}
}
