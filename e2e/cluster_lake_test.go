package e2e

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The trigger keeps each version that a table has ever had, also one that another replaced at once.
const catalogWithTrail = `
CREATE TABLE iceberg_tables (catalog_name VARCHAR(255), table_namespace VARCHAR(255), table_name VARCHAR(255),
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE iceberg_namespace_properties (catalog_name VARCHAR(255), namespace VARCHAR(255), property_key VARCHAR(255),
	property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key));
CREATE TABLE trail (id SERIAL, name TEXT, location TEXT);
CREATE FUNCTION leave_trail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	INSERT INTO trail (name, location) VALUES (NEW.table_namespace || '.' || NEW.table_name, NEW.metadata_location);
	RETURN NULL;
END $$;
CREATE TRIGGER leave_trail AFTER INSERT OR UPDATE ON iceberg_tables FOR EACH ROW EXECUTE FUNCTION leave_trail()`

const anybodyMayRead = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::lake/*"}]}`

// faultyLake is MinIO and PostgreSQL, which each node reaches through proxies of its own.
type faultyLake struct {
	endpoint string
	database *sql.DB
	// attic has a copy of each file that a node has deleted from a table, for a reader that is late.
	attic string
	tap   catalogTap
	// toStore and toCatalog are by the node's name.
	toStore, toCatalog map[string]*route
}

func (c *cluster) useFaultyLake(t *testing.T) *faultyLake {
	t.Helper()
	l := &faultyLake{
		endpoint: runMinIO(t, installedTool(t, "WEIR_MINIO")), attic: t.TempDir(), toStore: map[string]*route{}, toCatalog: map[string]*route{},
		tap: catalogTap{commits: map[[2]string]int{}},
	}
	require.NoError(t, signedCall(t.Context(), "s3", http.MethodPut, l.endpoint+"/lake?policy=", anybodyMayRead))
	catalog, err := url.Parse("postgres" + runPostgreSQL(t, installedTool(t, "WEIR_POSTGRES")) + "?sslmode=disable")
	require.NoError(t, err)
	l.database, err = sql.Open("pgx", catalog.String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.database.Close() })
	_, err = l.database.ExecContext(t.Context(), catalogWithTrail)
	require.NoError(t, err)

	for _, m := range c.members {
		toStore, toCatalog, through := new(route), new(route), *catalog
		l.toStore[m.name], l.toCatalog[m.name] = toStore, toCatalog
		through.Host = proxy(t, func(client net.Conn) { l.tap.relay(t.Context(), m.name, toCatalog, client, catalog.Host) })
		m.lake = inS3(l.proxyStore(t, toStore)).weir
		m.lake["warehouse"], m.lake["catalog"] = "s3://lake/weir", through.String()
	}
	return l
}

func (l *faultyLake) proxyStore(t *testing.T, way *route) (endpoint string) {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 32, DisableCompression: true}
	forward := &httputil.ReverseProxy{
		Transport: transport,
		// The signature covers the header Host and the query, so they stay.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", strings.TrimPrefix(l.endpoint, "http://"), r.In.URL.RawQuery
		},
		ModifyResponse: func(r *http.Response) error {
			return expect(r.Request.Method == http.MethodGet || way.replies.pass(t.Context()), "the reply is lost")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !way.requests.pass(t.Context()) {
			http.Error(w, "", http.StatusServiceUnavailable)
			return
		}
		if r.Method == http.MethodDelete && !strings.Contains(r.URL.Path, "/pipelines/") {
			if err := l.keep(t.Context(), transport, r.URL.Path); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// keep copies an object to the attic, if there is such an object.
func (l *faultyLake) keep(ctx context.Context, transport http.RoundTripper, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.endpoint+path, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return err
	}
	copied := filepath.Join(l.attic, path)
	return errors.Join(os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, content, 0o600))
}

// takeTrail returns the metadata files that each table has had since the last call, in order.
func (l *faultyLake) takeTrail(ctx context.Context) (map[string][]string, error) {
	return l.locations(ctx, "WITH taken AS (DELETE FROM trail RETURNING *) SELECT name, location FROM taken ORDER BY id")
}

func (l *faultyLake) currentVersions(ctx context.Context) (map[string][]string, error) {
	return l.locations(ctx, "SELECT table_namespace || '.' || table_name, metadata_location FROM iceberg_tables")
}

func (l *faultyLake) locations(ctx context.Context, query string) (map[string][]string, error) {
	rows, err := l.database.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := map[string][]string{}
	for rows.Next() {
		var table, location string
		if err := rows.Scan(&table, &location); err != nil {
			return nil, err
		}
		found[table] = append(found[table], location)
	}
	return found, rows.Err()
}
