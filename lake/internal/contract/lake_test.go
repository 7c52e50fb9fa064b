package contract

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/restserver"
)

func requirePassed(t *testing.T, config lake.Config) {
	t.Helper()
	findings := lake.Check(t.Context(), config)
	require.Len(t, findings, 2)
	require.Equal(t, cdc.Passed, findings[0].Verdict, findings[0].Detail)
	require.Equal(t, "it lists 0 tables, and refuses a stale commit", findings[1].Detail)
}

func TestCheckLeavesNothing(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	config := lake.Config{Warehouse: filepath.Join(folder, "a", "lake")}
	requirePassed(t, config)
	assert.Empty(t, must(os.ReadDir(folder)))

	require.NoError(t, must(lake.Open(t.Context(), config)).Close())
	requirePassed(t, config)
	requirePassed(t, config)
	assert.Len(t, must(os.ReadDir(config.Warehouse)), 1)

	s3 := newFakeS3(t)
	config = lake.Config{Warehouse: "s3://lake/a", S3: lake.S3Config{Endpoint: s3.url, Region: "eu-west-1", AccessKeyID: "good", SecretAccessKey: "x"}}
	for _, config.Catalog = range []lake.CatalogConfig{{URL: filepath.Join(folder, "new.db")}, {URL: "glue://", Endpoint: newFakeGlue(t).url}} {
		requirePassed(t, config)
		requirePassed(t, config)
		assert.Empty(t, s3.objects)
	}
}

func TestCheckFindsACatalogThatIgnoresRequirements(t *testing.T) {
	t.Parallel()
	careless := false
	f := newFakeREST(t, &fakeREST{around: func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		if serve.ServeHTTP(reply, r); careless && reply.Code == http.StatusConflict && bytes.Contains(body, []byte("assert-ref-snapshot-id")) {
			r.Method, reply = http.MethodGet, httptest.NewRecorder()
			serve.ServeHTTP(reply, r)
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}})
	config := lake.Config{Warehouse: t.TempDir(), Catalog: lake.CatalogConfig{URL: f.url}}
	requirePassed(t, config)
	careless = true
	found := lake.Check(t.Context(), config)[1]
	assert.Equal(t, cdc.Failed, found.Verdict)
	assert.Contains(t, found.Detail, "accepted a commit on a version that it had replaced")
	assert.Empty(t, f.tables)
}

func TestACollisionStopsOneTable(t *testing.T) {
	t.Parallel()
	f := newFakeGlue(t)
	c := f.adapter().rooted(t).connect(t)
	c.set(t, c.draft(t, cdc.TableName{Namespace: "shop", Name: "Orders"}), 1)
	l := must(lake.Open(t.Context(), lake.Config{
		Warehouse: t.TempDir(), Catalog: lake.CatalogConfig(f.adapter().Catalog), S3: lake.S3Config{AccessKeyID: "good", SecretAccessKey: "x"},
	}))
	index := must(lake.OpenIndex(t.TempDir()))
	defer index.Close()
	err := l.Publish(t.Context(), index, lake.Publication{Table: cdc.TableName{Namespace: "shop", Name: "orders"}, Changes: []lake.Change{{Checkpoint: 1, Schema: &cdc.Schema{}}}})
	assert.ErrorIs(t, err, lake.ErrRefused)
	assert.ErrorContains(t, err, "which ignores case")
}

func TestTheServedCatalogIsReadOnly(t *testing.T) {
	t.Parallel()
	embedded, names := adapter{}.rooted(t).connect(t), []cdc.TableName{{Namespace: "a.b", Name: "c/d +é"}, {Namespace: "shop", Name: "lines"}, {Namespace: "shop", Name: "orders"}}
	for _, name := range names {
		embedded.set(t, embedded.draft(t, name), name)
	}
	handler := restserver.New(embedded.Catalog)
	server := httptest.NewServer(handler)
	defer server.Close()
	c := adapter{Catalog: catalog.Config{URL: server.URL}}.rooted(t).connect(t)
	assert.Equal(t, names, must(c.List(t.Context())))
	assert.ErrorContains(t, c.try(t, c.expect(t, names[0], names[0]), 2), "HTTP 403 ForbiddenException Weir serves its catalog read-only")
	assert.ErrorContains(t, c.Drop(t.Context(), names[0]), "HTTP 403")
	embedded.expect(t, names[0], names[0])

	for request, want := range map[string]struct {
		status int
		kind   string
	}{
		"HEAD /shop": {204, ""}, "HEAD /shop/tables/orders": {204, ""}, "GET /shop/tables/x": {404, "NoSuchTableException"},
		"GET /x/tables": {404, "NoSuchNamespaceException"}, "GET ?parent=x": {404, "NoSuchNamespaceException"}, "POST /shop/tables": {403, "ForbiddenException"},
	} {
		method, path, _ := strings.Cut(request, " ")
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), method, "/v1/namespaces"+path, nil))
		var body struct{ Error struct{ Type string } }
		_ = json.Unmarshal(reply.Body.Bytes(), &body) // A success has none.
		assert.Equal(t, []any{want.status, want.kind}, []any{reply.Code, body.Error.Type}, request)
	}
}
