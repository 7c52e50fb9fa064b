package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type settingsMap = map[string]any

// farLake is a store and a catalog, as each of its three users has to be told of them.
type farLake struct {
	// weir is the section `lake`, and contract is the adapter of lake/internal/contract.
	weir, pyiceberg, contract settingsMap
}

func s3Properties(endpoint, secret string) settingsMap {
	return settingsMap{"s3.endpoint": endpoint, "s3.region": "us-east-1", "s3.access-key-id": storeKey, "s3.secret-access-key": secret}
}

func inS3(endpoint string) farLake {
	return farLake{
		weir:      settingsMap{"warehouse": "s3://lake/a b", "s3": settingsMap{"endpoint": endpoint, "region": "us-east-1", "access_key_id": storeKey, "secret_access_key": storeSecret}},
		pyiceberg: s3Properties(endpoint, storeSecret),
		contract:  settingsMap{"Root": "s3://lake", "Properties": s3Properties(endpoint, storeSecret)},
	}
}

func (l farLake) with(weir, pyiceberg, contract settingsMap) farLake {
	maps.Copy(l.weir, weir)
	maps.Copy(l.pyiceberg, pyiceberg)
	maps.Copy(l.contract, contract)
	return l
}

func (l farLake) withSQL(url, alchemyURL string) farLake {
	return l.with(settingsMap{"catalog": url}, settingsMap{"type": "sql", "uri": alchemyURL, "init_catalog_tables": "false"}, settingsMap{"Catalog": settingsMap{"URL": url}})
}

func (l farLake) withSQLite(t *testing.T) farLake {
	path := filepath.Join(t.TempDir(), "new", "tables.db")
	return l.withSQL(path, "sqlite:///"+path)
}

func minioAndPostgreSQL(t *testing.T) farLake {
	endpoint, database := startMinIO(t), runPostgreSQL(t, storageTool(t, "WEIR_POSTGRES"))
	return inS3(endpoint).withSQL("postgres"+database, "postgresql+pg8000"+database).
		with(nil, nil, settingsMap{"Absent": "s3://absent", "Strangers": s3Properties(endpoint, "wrong")})
}

func farLakes() map[string]func(*testing.T) farLake {
	return map[string]func(*testing.T) farLake{
		"MinIO and PostgreSQL": minioAndPostgreSQL,
		"MinIO with KMS and MySQL": func(t *testing.T) farLake {
			l, catalog := inS3(startMinIO(t)), sharedServer(t).createDatabase(t, "DO 0")
			maps.Copy(l.weir["s3"].(settingsMap), settingsMap{"encryption": "kms", "kms_key": "weir"})
			maps.Copy(l.contract["Properties"].(settingsMap), settingsMap{"s3.sse.type": "kms", "s3.sse.key": "weir"})
			url := "://root@" + catalog.server.Addr + "/" + catalog.name
			return l.withSQL("mysql"+url, "mysql+pymysql"+url)
		},
		"SeaweedFS and its REST catalog": func(t *testing.T) farLake {
			endpoint, url := startSeaweedFS(t)
			return inS3(endpoint).with(
				settingsMap{"catalog": settingsMap{"url": url, "name": "tables", "signing_name": "s3tables"}},
				settingsMap{
					"type": "rest", "uri": url, "prefix": "tables", "rest.sigv4-enabled": "true", "rest.signing-name": "s3tables", "rest.signing-region": "us-east-1",
					"client.access-key-id": storeKey, "client.secret-access-key": storeSecret, "client.region": "us-east-1", "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
				},
				settingsMap{"Catalog": settingsMap{"URL": url, "Name": "tables", "SigningName": "s3tables"}, "Racy": true, "PlainNames": true})
		},
		"moto's S3 and Glue": func(t *testing.T) farLake {
			endpoint := startMoto(t)
			return inS3(endpoint).with(
				settingsMap{"catalog": settingsMap{"url": "glue://", "endpoint": endpoint}},
				settingsMap{"type": "glue", "glue.endpoint": endpoint, "glue.region": "us-east-1", "glue.access-key-id": storeKey, "glue.secret-access-key": storeSecret},
				settingsMap{"Catalog": settingsMap{"URL": "glue://", "Endpoint": endpoint}, "Absent": "s3://absent", "Racy": true})
		},
		"fake-gcs-server and SQLite": func(t *testing.T) farLake {
			endpoint := startFakeGCS(t)
			return farLake{
				weir:      settingsMap{"warehouse": "gs://lake/weir", "gcs": settingsMap{"endpoint": endpoint}},
				pyiceberg: settingsMap{"gcs.service.host": endpoint, "gcs.oauth2.token": "unchecked", "gcs.oauth2.token-expires-at": "4102444800000"},
				contract:  settingsMap{"Root": "gs://lake", "Properties": settingsMap{"gcs.service.host": endpoint}, "Absent": "gs://absent"},
			}.withSQLite(t)
		},
		"Azurite and SQLite": func(t *testing.T) farLake {
			const account = "@weir.dfs.core.windows.net"
			address := startAzurite(t)
			properties := func(secret string) settingsMap {
				return settingsMap{"adls.connection-string.weir": azureConnection(address, secret)}
			}
			return farLake{
				weir: settingsMap{"warehouse": "abfss://lake" + account + "/weir", "azure": settingsMap{"connection_string": azureConnection(address, storeSecret)}},
				pyiceberg: settingsMap{
					"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO", "adls.connection-string": azureConnection(address, storeSecret),
				},
				contract: settingsMap{"Root": "abfss://lake" + account, "Properties": properties(storeSecret), "Absent": "abfss://absent" + account, "Strangers": properties("wrong")},
			}.withSQLite(t)
		},
	}
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func (l farLake) newNode(t *testing.T, d database, s settings) *node {
	t.Helper()
	n := newNode(t, d, s)
	n.rewriteConfig(t, `warehouse: "./lake"`, asJSON(t, l.weir))
	n.env = cloudless()
	return n
}

func (n *node) rewriteConfig(t *testing.T, from, to string) {
	t.Helper()
	path := filepath.Join(n.dir, "weir.yaml")
	config, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(config), from)
	require.NoError(t, os.WriteFile(path, bytes.Replace(config, []byte(from), []byte(to), 1), 0o600))
}

// runPython gives a script the catalog's properties, and decodes what it prints.
func (l farLake) runPython(t *testing.T, result any, script string, arguments ...string) {
	t.Helper()
	python := cmp.Or(os.Getenv("WEIR_STORAGE_PYTHON"), os.Getenv("WEIR_PYTHON"))
	command := exec.CommandContext(t.Context(), python, append([]string{script, asJSON(t, l.pyiceberg)}, arguments...)...)
	var said bytes.Buffer
	command.Env, command.Stderr = append(os.Environ(), cloudless()...), &said
	printed, err := command.Output()
	require.NoError(t, err, said.String())
	require.NoError(t, json.Unmarshal(printed, result))
}

// read returns each table's sorted rows as pyiceberg sees them.
func (l farLake) read(t *testing.T, d database, options ...string) (tables map[string][]string) {
	t.Helper()
	l.runPython(t, &tables, "storage_reader.py", append([]string{d.name}, options...)...)
	return tables
}

// requireEqual is for tables of integers and text.
func (l farLake) requireEqual(t *testing.T, d database, options ...string) {
	t.Helper()
	want := map[string][]string{}
	for _, table := range d.server.query(t, "SHOW TABLES FROM "+d.name) {
		rows := []string{}
		for _, row := range d.server.query(t, "SELECT * FROM "+d.name+".`"+*table[0]+"`") {
			var cells []string
			for _, cell := range row {
				cells = append(cells, *cmp.Or(cell, new("NULL")))
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		slices.Sort(rows)
		want[*table[0]] = rows
	}
	require.NotEmpty(t, want)
	require.Equal(t, want, l.read(t, d, options...))
}
