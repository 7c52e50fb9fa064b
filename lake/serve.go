package lake

import (
	"net/http"

	"github.com/weir/weir/lake/internal/restserver"
)

// CatalogHandler serves the catalog over Iceberg's REST protocol, read-only, at the
// paths that start with /v1. It asks for no credentials and gives out none.
func (l *Lake) CatalogHandler() http.Handler { return restserver.New(l.catalog) }
