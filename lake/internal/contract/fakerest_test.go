package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
)

type object = map[string]any

// fakeREST chooses its tables' locations, and lists them one to a page.
type fakeREST struct {
	// plain has neither staged creation nor transactions.
	plain bool
	// root holds the tables.
	root string
	// around may answer in the catalog's place, or do more.
	around func(w http.ResponseWriter, r *http.Request, serve http.Handler)
	// vend gives what is added to a table's reply when credentials are asked for.
	vend func(location string) object
	// committed is called before a commit's reply is made.
	committed func(name cdc.TableName)

	url        string
	namespaces []string
	tables     map[cdc.TableName]table.Metadata
}

type fakeChange struct {
	Identifier struct {
		Namespace []string
		Name      string
	}
	Requirements table.Requirements
	Updates      table.Updates
}

func newFakeREST(t *testing.T, f *fakeREST) *fakeREST {
	if f.tables = map[cdc.TableName]table.Metadata{}; f.root == "" {
		f.root = "file://" + t.TempDir()
	}
	routes := http.NewServeMux()
	const namespace = "/v1/main/namespaces/{namespace}"
	for pattern, handle := range map[string]func(*http.Request, cdc.TableName) (int, any){
		"GET /v1/config": f.config, "GET /v1/main/namespaces": f.listNamespaces, "POST /v1/main/namespaces": f.createNamespace, "GET " + namespace: f.listTables,
		"GET " + namespace + "/tables": f.listTables, "POST " + namespace + "/tables": f.create, "GET " + namespace + "/tables/{table}": f.load,
		"POST " + namespace + "/tables/{table}": f.commit, "DELETE " + namespace + "/tables/{table}": f.drop, "POST /v1/main/transactions/commit": f.commit,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, reply := handle(r, cdc.TableName{Namespace: r.PathValue("namespace"), Name: r.PathValue("table")})
			if status >= http.StatusBadRequest {
				reply = object{"error": object{"message": fmt.Sprint(reply), "code": status}}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if f.around != nil {
			f.around(w, r, routes)
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fakeREST) adapter() adapter { return adapter{Catalog: catalog.Config{URL: f.url}} }

func (f *fakeREST) config(*http.Request, cdc.TableName) (int, any) {
	reply := object{"overrides": object{"prefix": "main"}}
	if !f.plain {
		reply["endpoints"] = []string{"POST /v1/{prefix}/transactions/commit"}
	}
	return http.StatusOK, reply
}

func (f *fakeREST) listNamespaces(*http.Request, cdc.TableName) (int, any) {
	return http.StatusOK, object{"namespaces": slices.Collect(slices.Chunk(f.namespaces, 1))}
}

func (f *fakeREST) createNamespace(r *http.Request, _ cdc.TableName) (int, any) {
	var asked struct{ Namespace []string }
	err := json.NewDecoder(r.Body).Decode(&asked)
	f.namespaces = append(f.namespaces, asked.Namespace...)
	return http.StatusOK, err
}

func (f *fakeREST) listTables(r *http.Request, in cdc.TableName) (int, any) {
	if !slices.Contains(f.namespaces, in.Namespace) {
		return http.StatusNotFound, nil
	}
	for _, name := range slices.SortedFunc(maps.Keys(f.tables), cdc.TableName.Compare) {
		if name.Namespace == in.Namespace && name.Name > r.URL.Query().Get("pageToken") {
			return http.StatusOK, object{"identifiers": []object{{"namespace": []string{name.Namespace}, "name": name.Name}}, "next-page-token": name.Name}
		}
	}
	return http.StatusOK, object{}
}

func (f *fakeREST) describe(r *http.Request, metadata table.Metadata) (int, any) {
	reply := object{"metadata": metadata, "metadata-location": fmt.Sprintf("%s/%d-%d.json", metadata.Location(), metadata.LastSequenceNumber(), metadata.LastUpdatedMillis())}
	if f.vend != nil && r.Header.Get("X-Iceberg-Access-Delegation") == "vended-credentials" {
		maps.Copy(reply, f.vend(metadata.Location()))
	}
	return http.StatusOK, reply
}

func (f *fakeREST) create(r *http.Request, name cdc.TableName) (int, any) {
	var asked struct {
		Name       string
		Schema     *iceberg.Schema
		Stage      bool `json:"stage-create"`
		Properties iceberg.Properties
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	switch name.Name = asked.Name; {
	case err != nil, asked.Stage && f.plain:
		return http.StatusBadRequest, err
	case !slices.Contains(f.namespaces, name.Namespace):
		return http.StatusNotFound, nil
	case f.tables[name] != nil:
		return http.StatusConflict, nil
	}
	metadata, err := table.NewMetadata(asked.Schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, f.root+"/"+unique(), asked.Properties)
	if err != nil {
		return http.StatusBadRequest, err
	}
	if !asked.Stage {
		f.tables[name] = metadata
	}
	return f.describe(r, metadata)
}

func (f *fakeREST) load(r *http.Request, name cdc.TableName) (int, any) {
	if f.tables[name] == nil {
		return http.StatusNotFound, nil
	}
	return f.describe(r, f.tables[name])
}

func (f *fakeREST) drop(r *http.Request, name cdc.TableName) (int, any) {
	defer delete(f.tables, name)
	return f.load(r, name)
}

func (f *fakeREST) commit(r *http.Request, single cdc.TableName) (int, any) {
	var asked struct {
		fakeChange
		Changes []fakeChange `json:"table-changes"`
	}
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		return http.StatusBadRequest, err
	}
	if single.Name != "" {
		asked.Changes = []fakeChange{asked.fakeChange}
	}
	next := maps.Clone(f.tables)
	for _, change := range asked.Changes {
		name := cdc.TableName{Namespace: strings.Join(change.Identifier.Namespace, "."), Name: change.Identifier.Name}
		for _, requirement := range change.Requirements {
			if err := requirement.Validate(next[name]); err != nil {
				return http.StatusConflict, err
			}
		}
		builder, err := table.NewMetadataBuilder(2)
		if next[name] != nil {
			builder, err = table.MetadataBuilderFromBase(next[name], "")
		} else if single.Name == "" {
			return http.StatusNotFound, nil
		}
		for i := 0; i < len(change.Updates) && err == nil; i++ {
			err = change.Updates[i].Apply(builder)
		}
		if err == nil {
			next[name], err = builder.Build()
		}
		if err != nil {
			return http.StatusBadRequest, err
		}
	}
	if f.tables = next; single.Name == "" {
		return http.StatusNoContent, nil
	}
	if f.committed != nil {
		f.committed(single)
	}
	return f.load(r, single)
}
