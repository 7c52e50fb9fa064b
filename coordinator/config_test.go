package coordinator

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const sampleFile = `lake:
  warehouse: ./lake
pipelines:
  - name: shop
    source:
      mysql: mysql://weir:${PASSWORD}@db1:3306
      tables: ["shop.*"]
`

const sampleURL = "mysql://weir:${PASSWORD}@db1:3306"

func edited(old, with string) string { return strings.Replace(sampleFile, old, with, 1) }

func loaderWith(variables map[string]string) loader {
	return loader{folder: "/srv/weir", withSources: true, lookup: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

func parseFile(text string) (*Config, error) {
	return loaderWith(map[string]string{"PASSWORD": "hunter2", "EMPTY": "", "EVERY": "1s"}).parse([]byte(text))
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := parseFile(text)
	require.NoError(t, err)
	return config
}

func writeConfig(t *testing.T, folder, text string) (path string) {
	t.Helper()
	path = filepath.Join(folder, "weir.yaml")
	require.NoError(t, os.MkdirAll(folder, 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// forgetOrigin leaves the settings of a pipeline, but for maintenance.
func forgetOrigin(p *Pipeline) {
	p.spec, p.file, p.written, p.secrets, p.Maintenance = nil, "", strictyaml.Value{}, secrets{}, Maintenance{}
}

func TestAVersionDoesNotDependOnWhatIsLoaded(t *testing.T) {
	text := sampleFile + "      chunk_rows: 1_000\n      reread: {max_replica_lag: 60s}\n    tables: [{match: shop.a, publish_interval: 90s}]\n"
	forReading, err := loader{folder: "/srv/weir"}.parse([]byte(text))
	require.NoError(t, err)
	require.Equal(t, string(mustParse(t, text).Pipelines[0].spec), string(forReading.Pipelines[0].spec))
}

func TestDefaults(t *testing.T) {
	config := mustParse(t, sampleFile)
	require.Equal(t, "/srv/weir/state", config.DataDir)
	require.Equal(t, "127.0.0.1:7420", config.Listen)
	require.Equal(t, "/srv/weir/lake", config.Lake.Warehouse)
	forgetOrigin(&config.Pipelines[0])
	require.Equal(t, []Pipeline{{
		Name: "shop", CommitInterval: 5 * time.Second, TakeoverAfter: 15 * time.Minute,
		Source: Source{MySQL: mysql.Config{URL: "mysql://weir:hunter2@db1:3306", Tables: []string{"shop.*"}}},
	}}, config.Pipelines)
}

func TestEveryKey(t *testing.T) {
	config := mustParse(t, "data_dir: /var/cache/$${weir}\nlisten: localhost:0\n"+edited("3306", "3306?tls=verify&tls_ca=certs/ca.pem")+
		"      chunk_rows: 10\n      snapshot_readers: 2\n    commit_interval: ${EVERY}\n    takeover_after: 1h\n")
	require.Equal(t, "/var/cache/${weir}", config.DataDir)
	require.Equal(t, "127.0.0.1:0", config.Listen)
	forgetOrigin(&config.Pipelines[0])
	require.Equal(t, []Pipeline{{
		Name: "shop", CommitInterval: time.Second, TakeoverAfter: time.Hour,
		Source: Source{MySQL: mysql.Config{
			URL:    "mysql://weir:hunter2@db1:3306?tls=verify&tls_ca=%2Fsrv%2Fweir%2Fcerts%2Fca.pem",
			Tables: []string{"shop.*"}, ChunkRows: 10, Readers: 2,
		}},
	}}, config.Pipelines)
}

func TestEveryKeyOfASource(t *testing.T) {
	const set = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5"
	config := mustParse(t, edited(":${PASSWORD}", "")+`      password_file: secrets/mysql
      failover: [db2, "db3:3307"]
      exclude_tables: ["shop.tmp_*"]
      start_gtid: `+set+`
      reread:
        rows_per_second: 50_000
        replica: db2:3306
        max_replica_lag: 30s
        review_above_rows: 1000000
`)
	require.Equal(t, mysql.Config{
		URL: "mysql://weir@db1:3306", PasswordFile: "/srv/weir/secrets/mysql", Failover: []string{"db2", "db3:3307"},
		Tables: []string{"shop.*"}, ExcludeTables: []string{"shop.tmp_*"}, StartGTID: set,
		Reread: mysql.Reread{RowsPerSecond: 50_000, Replica: "db2:3306", MaxReplicaLag: 30 * time.Second, ReviewAboveRows: 1_000_000},
	}, config.Pipelines[0].Source.MySQL)
}

func TestPathsStartAtTheFile(t *testing.T) {
	folder := filepath.Join(t.TempDir(), `prod [eu] a\b*`)
	path := writeConfig(t, folder, edited("mysql: "+sampleURL, `binlog_files: ["binlog.*"]`))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "binlog.000001"), nil, 0o600))
	t.Chdir(filepath.Dir(folder))

	config, err := LoadConfig(filepath.Join(filepath.Base(folder), filepath.Base(path)))
	require.NoError(t, err)
	require.Equal(t, filepath.Join(folder, "lake"), config.Lake.Warehouse)
	matches, err := filepath.Glob(config.Pipelines[0].Source.MySQL.BinlogFiles[0])
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(folder, "binlog.000001")}, matches)
}

func TestRefusals(t *testing.T) {
	for want, text := range map[string]string{
		`line 7: unknown key "table"; the nearest known key is "tables"`: edited("tables", "table"),
		"line 6: the environment variable OTHER is not set":              edited("PASSWORD", "OTHER"),
		"line 6: ${ does not start a variable's name":                    edited("PASSWORD", "PASSWORD:-x"),
		"line 6: the URL has a /, ? or # before its last @":              edited("${PASSWORD}", "12/b"),
		"line 2: warehouse is empty":                                     edited("./lake", "${EMPTY}"),
		"line 2: only a shell knows what ~ means":                        edited("./lake", "~/lake"),
		"line 2: a warehouse at ftp:// is not supported":                 edited("./lake", "ftp://host/lake"),
		"line 2: the warehouse is inside data_dir":                       edited("./lake", "state/x/../lake"),
		"line 3: the warehouse is inside data_dir":                       "data_dir: .\n" + sampleFile,
		"line 1: lake.warehouse is missing":                              edited("lake:\n  warehouse: ./lake\n", ""),
		"line 1: listen is not a loopback address":                       "listen: 0.0.0.0:7420\n" + sampleFile,
		"line 1: listen is not a host and a port":                        "listen: 7420\n" + sampleFile,
		"line 1: there are no pipelines":                                 "lake: {warehouse: lake}",
		"line 4: this cannot be a pipeline's name":                       edited("name: shop", "name: My.Shop"),
		"line 4: the pipeline has no name":                               edited("name: shop", "commit_interval: 1s"),
		"line 8: the pipeline has no source":                             sampleFile + "  - name: crm\n",
		`line 8: the pipeline on line 4 is also named "shop"`:            sampleFile + "  - name: shop\n",
		"line 8: commit_interval has no unit":                            sampleFile + "    commit_interval: 5\n",
		"line 5: chunk_rows is -1":                                       sampleFile + "      chunk_rows: -1\n",
	} {
		_, err := parseFile(text)
		require.ErrorContains(t, err, want)
	}
}

func TestAFolderMayShareAPrefixWithDataDir(t *testing.T) {
	require.Equal(t, "/srv/weir/state2", mustParse(t, edited("./lake", "state2")).Lake.Warehouse)
}

func TestALinkDoesNotHideAWarehouseInDataDir(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(folder, "state"), 0o700))
	require.NoError(t, os.Symlink("state", filepath.Join(folder, "link")))
	path := writeConfig(t, folder, edited("./lake", "link/new/lake"))
	_, err := LoadConfigForReading(path)
	require.ErrorContains(t, err, path+":2: the warehouse is inside data_dir")
}

func TestAFileThatCannotBeRead(t *testing.T) {
	_, err := LoadConfig(filepath.Join(t.TempDir(), "weir.yaml"))
	require.ErrorContains(t, err, "write one with `weir init`")
	_, err = LoadConfig(t.TempDir())
	require.ErrorContains(t, err, "is a directory; name a readable configuration file")
}

func TestReadersNeedNoSecrets(t *testing.T) {
	path := writeConfig(t, t.TempDir(), edited("PASSWORD", "WEIR_TEST_NEVER_SET"))
	_, err := LoadConfig(path)
	require.ErrorContains(t, err, path+":6: the environment variable WEIR_TEST_NEVER_SET is not set; export it")

	config, err := LoadConfigForReading(path)
	require.NoError(t, err)
	require.Equal(t, "shop", config.Pipelines[0].Name)
	require.Zero(t, config.Pipelines[0].Source)
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{}), "needs a configuration from LoadConfig")

	_, err = LoadConfigForReading(writeConfig(t, t.TempDir(), edited("./lake", "${WEIR_TEST_NEVER_SET}")))
	require.ErrorContains(t, err, ":2: the environment variable")
}

func TestAVariableMayBeTheWholeURL(t *testing.T) {
	const address = "mysql://weir:p%40ss@db1:3306"
	config, err := loaderWith(map[string]string{"URL": address}).parse([]byte(edited(sampleURL, "${URL}")))
	require.NoError(t, err)
	require.Equal(t, address, config.Pipelines[0].Source.MySQL.URL)
	require.Contains(t, string(config.Pipelines[0].spec), `"mysql":"${URL}"`)
}

func TestTheSpecIsFixedForGood(t *testing.T) {
	spec := mustParse(t, sampleFile).Pipelines[0].spec
	require.Equal(t, `{"format":1,"pipeline":{"name":"shop","source":{"mysql":"mysql://weir:${PASSWORD}@db1:3306","tables":["shop.*"]}}}`, string(spec)) // The bytes are hashed.
	require.Equal(t, "d200d4a19898", versionOf(spec))
}

func TestWhatMakesANewVersion(t *testing.T) {
	version := func(text string) string { return versionOf(mustParse(t, text).Pipelines[0].spec) }
	const relaid = "pipelines:\n- source: {tables: ['shop.*'], mysql: '" + sampleURL + "'} # note\n  name: shop\nlake: {warehouse: other}"
	require.Equal(t, version(sampleFile), version(relaid))
	require.Equal(t, version(sampleFile+"    commit_interval: 60s"), version(sampleFile+"    commit_interval: 1m"))
	require.Equal(t, version(edited("${PASSWORD}", "old")), version(edited("${PASSWORD}", "new")))
	require.NotEqual(t, version(sampleFile), version(edited("shop.*", "shop.orders")))
	require.NotEqual(t, version(sampleFile), version(sampleFile+"    commit_interval: 1m"))
}

func TestNoPasswordReachesASpecOrAnError(t *testing.T) {
	accepted := 0
	for _, address := range []string{
		"mysql://weir:hunter2@db1", "mysql://weir:hunter2${PASSWORD}@db1", "mysql://weir:a@hunter2@db1", "mysql://weir:a:hunter2@db1",
		"mysql://weir:$${hunter2}@db1", "mysql://weir:1/hunter2@db1", "mysql://weir:1?hunter2@db1", "mysql://weir:a@b#hunter2@db1",
		"mysql://weir:%hunter2@db1", "mysql://weir:a hunter2@db1", "mysql://weir:hunter2", "mysql://weir:hunter2@db1:port",
		"weir:hunter2@tcp(db1:3306)/shop", "weir:a://hunter2@db1", "mysql://weir@db1?password=hunter2", "mysql://weir:${X:-hunter2}@db1",
		"jdbc:mysql://db1:3306/shop?user=weir&password=hunter2", "mysql://weir:a: hunter2@db1", "[mysql://weir:hunter2@db1]",
	} {
		config, err := parseFile(edited(sampleURL, address))
		if err != nil {
			require.NotContains(t, err.Error(), "unter2", address)
			continue
		}
		accepted++
		require.NotContains(t, string(config.Pipelines[0].spec), "unter2", address)
	}
	require.GreaterOrEqual(t, accepted, 5)
}

func FuzzCredentials(f *testing.F) {
	f.Add("weir", "")
	f.Add("me@corp:x", `p@ss:/?#%41 +&'"\${PASSWORD}$${é`+"\n\xff")
	f.Fuzz(func(t *testing.T, user, password string) {
		l := loaderWith(map[string]string{"USER": "u" + user, "PASSWORD": password})
		config, err := l.parse([]byte(edited("weir:", "${USER}:")))
		require.NoError(t, err)
		address, err := url.Parse(config.Pipelines[0].Source.MySQL.URL)
		require.NoError(t, err)
		require.Equal(t, url.UserPassword("u"+user, password), address.User)
		require.Equal(t, "db1:3306", address.Host)
	})
}

func FuzzLoadConfig(f *testing.F) {
	f.Add([]byte(sampleFile))
	f.Add([]byte("data_dir: $${a}\nlisten: '[::1]:0'\n" + sampleFile + "      chunk_rows: 1_0\n    commit_interval: ${EVERY}\n"))
	f.Add([]byte("lake: {warehouse: a}\npipelines: [&p {name: a, source: {binlog_files: [b], tables: [c.d]}}, {<<: *p, name: b}]"))
	f.Add([]byte("\xff\xfea\x00:\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := parseFile(string(data))
		if err != nil {
			fault, ok := errors.AsType[*strictyaml.Error](err)
			require.True(t, ok, "%v has no line", err)
			require.Positive(t, fault.Line)
			require.NotEmpty(t, fault.Remedy, fault.Cause)
			return
		}
		require.True(t, filepath.IsAbs(config.DataDir) && filepath.IsAbs(config.Lake.Warehouse))
		for _, pipeline := range config.Pipelines {
			require.Positive(t, pipeline.CommitInterval)
			require.True(t, utf8.Valid(pipeline.spec))
			if !strings.Contains(string(data), "hunter2") {
				require.NotContains(t, string(pipeline.spec), "hunter2")
			}
		}
	})
}
