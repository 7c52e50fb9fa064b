// Package restserver serves a catalog over Iceberg's REST protocol, read-only.
package restserver

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
)

type object = map[string]any

// failure is the protocol's error body.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

func (f *failure) Error() string { return f.Message }

type server struct{ catalog *catalog.Catalog }

// New returns the handler of the paths that start with /v1.
func New(of *catalog.Catalog) http.Handler {
	s, routes := server{of}, http.NewServeMux()
	routes.Handle("GET /v1/config", route(config))
	routes.Handle("GET /v1/namespaces", route(s.listNamespaces))
	routes.Handle("GET /v1/namespaces/{namespace}", route(s.loadNamespace))
	routes.Handle("GET /v1/namespaces/{namespace}/tables", route(s.listTables))
	routes.Handle("GET /v1/namespaces/{namespace}/tables/{table}", route(s.loadTable))
	// Engines that do not go by the list of endpoints ask for views, and report their scans.
	routes.Handle("GET /v1/namespaces/{namespace}/views", route(func(*http.Request) (any, error) { return object{"identifiers": []object{}}, nil }))
	routes.HandleFunc("POST /v1/namespaces/{namespace}/tables/{table}/metrics", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	routes.Handle("/", route(refuse))
	return routes
}

// route answers HEAD too, which asks whether something exists.
type route func(*http.Request) (any, error)

func (answer route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := answer(r)
	status := http.StatusOK
	if err != nil {
		failed, ok := errors.AsType[*failure](err)
		if !ok {
			failed = &failure{err.Error(), "InternalServerError", http.StatusInternalServerError}
		}
		reply, status = object{"error": failed}, failed.Code
	} else if r.Method == http.MethodHead {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // It fails only if the caller has left.
}

func config(*http.Request) (any, error) {
	const namespace = " /v1/{prefix}/namespaces/{namespace}"
	return object{"defaults": object{}, "overrides": object{}, "endpoints": []string{
		"GET /v1/{prefix}/namespaces", "GET" + namespace, "HEAD" + namespace,
		"GET" + namespace + "/tables", "GET" + namespace + "/tables/{table}", "HEAD" + namespace + "/tables/{table}",
	}}, nil
}

func refuse(r *http.Request) (any, error) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return nil, &failure{"this catalog has only namespaces and tables", "NotFoundException", http.StatusNotFound}
	}
	return nil, &failure{"Weir serves its catalog read-only; to write, open its SQLite file as a JDBC catalog", "ForbiddenException", http.StatusForbidden}
}

func (s server) listNamespaces(r *http.Request) (any, error) {
	namespaces := [][]string{}
	if parent := r.URL.Query().Get("parent"); parent != "" {
		_, err := s.tablesOf(r, parent)
		return object{"namespaces": namespaces}, err
	}
	names, err := s.catalog.List(r.Context())
	for _, name := range names {
		namespaces = append(namespaces, []string{name.Namespace})
	}
	return object{"namespaces": slices.CompactFunc(namespaces, slices.Equal)}, err
}

// tablesOf fails for a namespace without tables, which is as good as absent to a reader.
func (s server) tablesOf(r *http.Request, namespace string) (identifiers []object, _ error) {
	names, err := s.catalog.List(r.Context())
	for _, name := range names {
		if name.Namespace == namespace {
			identifiers = append(identifiers, object{"namespace": []string{namespace}, "name": name.Name})
		}
	}
	if err == nil && identifiers == nil {
		err = &failure{"there is no namespace " + namespace, "NoSuchNamespaceException", http.StatusNotFound}
	}
	return identifiers, err
}

func (s server) loadNamespace(r *http.Request) (any, error) {
	_, err := s.tablesOf(r, r.PathValue("namespace"))
	return object{"namespace": []string{r.PathValue("namespace")}, "properties": object{}}, err
}

func (s server) listTables(r *http.Request) (any, error) {
	identifiers, err := s.tablesOf(r, r.PathValue("namespace"))
	return object{"identifiers": identifiers}, err
}

func (s server) loadTable(r *http.Request) (any, error) {
	name := cdc.TableName{Namespace: r.PathValue("namespace"), Name: r.PathValue("table")}
	loaded, err := s.catalog.Load(r.Context(), name)
	if errors.Is(err, catalog.ErrNoTable) {
		return nil, &failure{"there is no table " + name.String(), "NoSuchTableException", http.StatusNotFound}
	} else if err != nil {
		return nil, err
	}
	return object{"metadata-location": loaded.Location, "metadata": loaded.Metadata, "config": object{}}, nil
}
