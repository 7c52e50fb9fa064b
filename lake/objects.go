package lake

import (
	"context"
	"io/fs"
	"time"

	"github.com/weir/weir/lake/internal/store"
)

// Objects reads any bucket with a lake's credentials. It is safe for concurrent use.
type Objects struct{ store *store.Store }

// Objects makes no request, and needs no lake to exist.
func (c Config) Objects() Objects {
	return Objects{store.NewWith(c.Warehouse, c.storeProperties(), nil)}
}

// Walk visits every object below a prefix. An error of visit ends it.
func (o Objects) Walk(ctx context.Context, prefix string, visit func(location string, size int64, modified time.Time) error) error {
	return o.store.Walk(ctx, prefix, visit)
}

// Open returns an object that is fetched as it is read.
func (o Objects) Open(location string) (fs.File, error) { return o.store.Open(location) }
