package catalog

import (
	"cmp"
	"context"
	"strings"

	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/store"
)

// FileName is the embedded catalog's name within the warehouse.
const FileName = "catalog.db"

// Kind is a kind of catalog.
type Kind string

// The kinds of catalog.
const (
	SQLite     Kind = "SQLite"
	PostgreSQL Kind = "PostgreSQL"
	MySQL      Kind = "MySQL"
	REST       Kind = "REST"
	Glue       Kind = "Glue"
)

// Config is lake.CatalogConfig, which describes it.
type Config struct {
	URL, Name                               string
	Warehouse, Token                        string
	ClientID, ClientSecret, TokenURL, Scope string
	SigningName, StorageCredentials         string
	Region, Endpoint                        string
}

// Kind is "" for a URL of an unknown scheme.
func (c Config) Kind() Kind {
	switch scheme, _, isURL := strings.Cut(c.URL, "://"); {
	case !isURL:
		return SQLite
	case scheme == "postgres", scheme == "postgresql":
		return PostgreSQL
	case scheme == "mysql":
		return MySQL
	case scheme == "http", scheme == "https":
		return REST
	case scheme == "glue":
		return Glue
	}
	return ""
}

// Open opens a warehouse's embedded catalog, and creates it if asked to.
func Open(ctx context.Context, files *store.Store, create bool) (*Catalog, error) {
	return Connect(ctx, files, Config{}, nil, create)
}

// Connect opens the catalog of a valid configuration. Requests to AWS are signed
// with the keys in properties, or else with those of the usual chain.
func Connect(ctx context.Context, files *store.Store, config Config, properties bucket.Properties, create bool) (*Catalog, error) {
	c := &Catalog{store: files, creates: create}
	var registry registry
	var err error
	switch config.Kind() {
	case REST:
		c.backend, err = openREST(ctx, files, config, properties)
	case Glue:
		registry, err = openGlue(ctx, config, properties)
	default:
		config.URL = cmp.Or(config.URL, store.Path(files.Location(FileName)))
		registry, err = openSQL(ctx, files, config, create)
	}
	if err != nil {
		return nil, err
	}
	if c.backend == nil {
		c.backend = &pointers{registry: registry, files: files}
	}
	return c, nil
}
