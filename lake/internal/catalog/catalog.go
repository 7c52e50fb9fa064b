// Package catalog commits to Iceberg tables in a SQL, REST or Glue catalog. A
// commit is conditional on the version that it was made from, and is sent once.
//
// iceberg-go's catalogs are not used. Its SQL and Glue ones load the table again
// and apply the updates to what they find, and write metadata without fsync. Its
// REST one cannot stage a table before the table's files are written.
package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// patience bounds one operation, with its waits for a lock or a throttled service.
const patience = 2 * time.Minute

var (
	// ErrNoCatalog says that a SQL catalog has not been created.
	ErrNoCatalog = errors.New("no lake")
	// ErrNoTable says that the catalog has no table of that name.
	ErrNoTable = errors.New("no such table")
	// ErrConflict says that a table changed after it was loaded.
	ErrConflict = errors.New("the table changed during the commit")
	// ErrUnfit says that the catalog cannot hold this table, though it can hold others.
	ErrUnfit = errors.New("the catalog cannot hold the table")
)

// Table is one version of a table.
type Table struct {
	Name     cdc.TableName
	Metadata table.Metadata
	// Location is that of the metadata file. It is empty until the table is created.
	Location string
}

// Commit is what to do to exactly one version of a table.
type Commit struct {
	Base    *Table
	Updates []table.Update
}

// backend is a kind of catalog. Its methods are described by those of [Catalog].
type backend interface {
	list(ctx context.Context) ([]cdc.TableName, error)
	load(ctx context.Context, name cdc.TableName) (*Table, error)
	place(ctx context.Context, draft *Table) (*Table, error)
	// commit is given several tables only if the backend is atomic.
	commit(ctx context.Context, commits []Commit) ([]*Table, error)
	drop(ctx context.Context, name cdc.TableName) error
	atomic() bool
	close() error
}

// Catalog is safe for concurrent use, also by several processes.
type Catalog struct {
	backend backend
	store   *store.Store
	creates bool
}

// Close releases the connections.
func (c *Catalog) Close() error { return c.backend.close() }

// List returns every table's name, sorted.
func (c *Catalog) List(ctx context.Context) ([]cdc.TableName, error) {
	names, err := c.backend.list(ctx)
	slices.SortFunc(names, cdc.TableName.Compare)
	return names, err
}

// Load returns a table's current version.
func (c *Catalog) Load(ctx context.Context, name cdc.TableName) (*Table, error) {
	return c.backend.load(ctx, name)
}

// ChoosesLocations reports whether the catalog may put a table anywhere, whatever its draft says.
func (c *Catalog) ChoosesLocations() bool {
	_, chooses := c.backend.(*rest)
	return chooses
}

// Place returns the version on which to make a table's first commit, given a
// draft without columns. The catalog may choose another location, or create the
// table empty. One that was opened only to read returns the draft.
func (c *Catalog) Place(ctx context.Context, draft *Table) (*Table, error) {
	if !c.creates {
		return draft, nil
	}
	return c.backend.place(ctx, draft)
}

// Commit applies updates to exactly the version base, and never rebases them.
// After an error other than ErrConflict the outcome is unknown.
//
// A REST catalog tells versions apart by their refs, schema, partition spec and
// sort order. So a commit that only sets properties fences nobody.
func (c *Catalog) Commit(ctx context.Context, base *Table, updates []table.Update) (*Table, error) {
	next, err := c.send(ctx, []Commit{{base, updates}})
	if err != nil {
		return nil, err
	}
	return next[0], nil
}

// Atomic reports whether CommitAll changes all its tables or none.
func (c *Catalog) Atomic() bool { return c.backend.atomic() }

// CommitAll commits to distinct tables, and returns their new versions in order.
// Unless the catalog is Atomic, some may have been committed when it fails.
func (c *Catalog) CommitAll(ctx context.Context, commits []Commit) ([]*Table, error) {
	if c.Atomic() && len(commits) > 0 {
		return c.send(ctx, commits)
	}
	next := make([]*Table, len(commits))
	for i, commit := range commits {
		var err error
		if next[i], err = c.Commit(ctx, commit.Base, commit.Updates); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// Drop makes the catalog forget a table, if it has it. The files stay.
func (c *Catalog) Drop(ctx context.Context, name cdc.TableName) error {
	return c.backend.drop(ctx, name)
}

// call runs an operation on the catalog through the store's interceptor.
func call(ctx context.Context, files *store.Store, operation, target string, do func(context.Context) error) error {
	return files.Do("catalog-"+operation, target, func() error {
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err := do(limited)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	})
}

// versions keeps each table's last version, which saves reading and parsing it again.
type versions struct {
	mu     sync.Mutex
	latest map[cdc.TableName]*Table
}

func (v *versions) recall(name cdc.TableName, location string) *Table {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known := v.latest[name]; known != nil && known.Location == location {
		return known
	}
	return nil
}

func (v *versions) remember(t *Table) *Table {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.latest == nil {
		v.latest = map[cdc.TableName]*Table{}
	}
	v.latest[t.Name] = t
	return t
}
