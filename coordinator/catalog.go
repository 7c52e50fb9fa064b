package coordinator

import "net/http"

// serveCatalog answers only for the embedded catalog. Any other has its own server, and its own rules of access.
func (n *node) serveCatalog(w http.ResponseWriter, r *http.Request) {
	switch handler := n.catalog.Load(); {
	case !n.config.Lake.Catalog.Embedded():
		http.Error(w, "only a SQLite catalog is served here; attach the engine to the one in lake.catalog", http.StatusNotFound)
	case handler == nil:
		http.Error(w, "the node is starting", http.StatusServiceUnavailable)
	default:
		(*handler).ServeHTTP(w, r)
	}
}
