package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream"
)

const offerFile = `lake: {warehouse: lake}
api: {read_token_file: offered/own/read, admin_token: "${APP_ADMIN}"}
offer: {variables: [OFFERED, "APP_*"], files: [offered, single, "s3://bucket/in/"]}
`

// offering is a node's file with one pipeline, shop. Every variable is set but those that end in UNSET.
func offering(t testing.TB, pipeline string, looked func(variable string)) *Config {
	l := loader{folder: t.TempDir(), path: "weir.yaml", withSources: true, lookup: func(name string) (string, bool) {
		if looked != nil {
			looked(name)
		}
		return "value-of-" + name + strings.Repeat("-", 32), !strings.HasSuffix(name, "UNSET")
	}}
	config, err := l.parse([]byte(offerFile + "pipelines: [{name: shop, " + pipeline + "}]"))
	require.NoError(t, err)
	return config
}

func (c *Config) receive(pipeline string) (Pipeline, error) {
	draft, err := parseSent("pipelines: [{name: shop, " + pipeline + "}]")
	if err != nil {
		return Pipeline{}, err
	}
	return c.sentVersion("shop", draft.spec)
}

const (
	plainPush = "source: {push: {}}"
	anyTables = `tables: ["a.*"]`
	anyTopics = `brokers: ["k:9092"], topics: [t]`
)

func TestASentPipelineHoldsNoSecret(t *testing.T) {
	config := offering(t, plainPush, nil)
	for _, pipeline := range []string{
		`source: {mysql: "mysql://u:s3cret@db"}`, `source: {mysql: "mysql://u:${OFFERED}s3cret@db"}`, `source: {servers: [{name: a, mysql: "mysql://u:s3cret@db"}]}`,
		`source: {kafka: {sasl: {password: s3cret}}}`, `source: {registry: {password: s3cret}}`, `source: {registry: {token: s3cret}}`, `source: {push: {token: s3cret}}`,
		`source: {poll: {headers: {Authorization: Bearer s3cret}}}`, `source: {poll: {query: {key: s3cret}}}`, `mask_key: s3cret`,
	} {
		_, err := config.receive(pipeline)
		require.ErrorContains(t, err, "is written out", pipeline)
		require.NotContains(t, err.Error(), "s3cret")
	}
	_, err := config.sentVersion("shop", []byte(`{"format": 1, "pipeline": {"name": "shop", "mask_key": "s3cret"}}`))
	require.ErrorContains(t, err, "mask_key is written out")
}

func TestASentPipelineReadsOnlyOfferedVariables(t *testing.T) {
	config := offering(t, plainPush, nil)
	for _, pipeline := range []string{
		`source: {mysql: "mysql://u:${NAME}@db", ` + anyTables + `}`, `source: {mysql: "mysql://u@db", tables: ["${NAME}.*"]}`,
		`source: {servers: [{name: a, mysql: "mysql://u@${NAME}"}], ` + anyTables + `}`, `source: {poll: {url: "https://a.test/$$${OFFERED}?k=${NAME}"}}`,
		`source: {poll: {url: "https://a.test", headers: {a.b: "Bearer ${NAME}"}}}`, plainPush + `, mask_key: "${NAME}"`,
		`source: {kafka: {` + anyTopics + `}}, dead_letters: {topic: "${NAME}"}`,
	} {
		with := func(name string) error {
			_, err := config.receive(strings.ReplaceAll(pipeline, "NAME", name))
			return err
		}
		require.NoError(t, with("OFFERED"), pipeline)
		require.NoError(t, with("APP_DB"), pipeline)
		require.ErrorContains(t, with("APP_UNSET"), "is not set")
		for _, name := range []string{"OFFERED_TOO", "XAPP_DB", "APP_ADMIN", "OTHER"} {
			require.ErrorContains(t, with(name), "does not offer", pipeline)
		}
		require.Equal(t, with("OTHER").Error(), strings.ReplaceAll(with("OTHERUNSET").Error(), "UNSET", ""))
	}
}

func FuzzASentPipelineLooksAtNoOtherVariable(f *testing.F) {
	f.Add(`source: {mysql: "mysql://u:${OTHER}@db?tls_ca=${OFFERED}", tables: ["$${OTHER}.*"]}`)
	f.Add(`source: {push: {}}, tables: [{match: a.b, steps: [{filter: "'${OTHER}' == a"}]}]`)
	f.Add(`source: {mysql: "mysql://$@{OTHER}", tables: ["a\n\t# b\n${OFFERED}"]}`)
	var looked []string
	config := offering(f, plainPush, func(name string) { looked = append(looked, name) })
	f.Fuzz(func(t *testing.T, pipeline string) {
		looked = nil
		_, _ = config.receive(pipeline)
		for _, name := range looked {
			require.True(t, config.Offer.hasVariable(name), name)
		}
	})
}

func TestASentPipelineReadsOnlyOfferedFiles(t *testing.T) {
	config := offering(t, plainPush, nil)
	at := func(path string) string { return filepath.Join(config.loader.folder, path) }
	for _, file := range []string{"offered/in/..data/there", "offered/own/read", "offered-too/there", "private/there", "single"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(at(file)), 0o700))
		require.NoError(t, os.WriteFile(at(file), nil, 0o600))
	}
	for link, target := range map[string]string{
		"offered/in/mounted": "..data/there", "offered/out": "../private", "offered/file": "../private/there", "offered/dangling": "../private/missing",
		"offered/token": "own/read", "private/back": "../offered/in",
	} {
		require.NoError(t, os.Symlink(target, at(link)))
	}
	for _, pipeline := range []string{
		`source: {mysql: "mysql://u@db", password_file: "PATH", ` + anyTables + `}`, `source: {mysql: "mysql://u@db?tls_ca=PATH", ` + anyTables + `}`,
		`source: {servers: [{name: a, mysql: "mysql://u@db", password_file: "PATH"}], ` + anyTables + `}`,
		`source: {servers: [{name: a, mysql: "mysql://u@db?tls%5Fca=PATH"}], ` + anyTables + `}`, `source: {binlog_files: ["PATH"], ` + anyTables + `}`,
		`source: {kafka: {` + anyTopics + `, tls: {ca: "PATH"}}}`, `source: {kafka: {` + anyTopics + `, tls: {cert: "PATH", key: single}}}`,
		`source: {kafka: {` + anyTopics + `, tls: {cert: single, key: "PATH"}}}`, `source: {files: {path: "PATH"}}`,
		`source: {kafka: {` + anyTopics + `, sasl: {mechanism: plain, user: u, password_file: "PATH"}}}`,
		`source: {kafka: {` + anyTopics + `}, format: avro, registry: {url: "https://r.test", ca: "PATH"}}`,
	} {
		with := func(path string) error {
			_, err := config.receive(strings.ReplaceAll(pipeline, "PATH", path))
			return err
		}
		for _, path := range []string{"offered/in/mounted", at("offered/in/missing"), "single", "private/../offered/in", "offered/${OFFERED}"} {
			require.NoError(t, with(path), "%s in %s", path, pipeline)
		}
		refusal := with("private/there")
		require.ErrorContains(t, refusal, "does not offer", pipeline)
		for _, path := range []string{
			"private/missing", at("private/there"), "offered/../private/there", "offered-too/there", ".", "weir.yaml", "state/index", "private/back",
			"offered/out/there", "offered/out/missing", "offered/file", "offered/dangling", "offered/dangling/below", "offered/own/read", "offered/token", "offered/own",
		} {
			require.Equal(t, refusal, with(path), "%s in %s", path, pipeline)
		}
	}
	for source, offered := range map[string]bool{
		`binlog_files: ["offered/in/*"]`: true, `binlog_files: ["offered/*"]`: false, `binlog_files: ["offered/*/missing"]`: false, `binlog_files: ["offered*/there"]`: false,
		`binlog_files: ["single*"]`: false, `binlog_files: ["offered/in/*", "private/*"]`: false, `mysql: "mysql://u@db?tls_ca=private/there&tls_ca=single"`: false,
	} {
		_, err := config.receive("source: {" + source + ", " + anyTables + "}")
		assert.Equal(t, offered, err == nil, "%s: %v", source, err)
	}
	for location, offered := range map[string]bool{
		"s3://bucket/in": true, "s3://bucket/in/a/": true, "s3://bucket": false, "s3://bucket/inner": false, "s3://bucket/in/../out": false,
		"s3://bucket/in/%2e%2e/out": false, "s3://bucket/in//a": false, "gs://bucket/in": false, "s3://bucket-too/in": false,
	} {
		_, err := config.receive(`source: {files: {path: "` + location + `"}}`)
		assert.Equal(t, offered, err == nil, "%s: %v", location, err)
	}
}

// A new setting that names a file must not get past the offer.
func TestEveryKeyThatNamesAFileHasARule(t *testing.T) {
	rules, likeFile := new(Config).fileRules(), regexp.MustCompile(`(files?|dir|folder|\.ca|\.cert)$`)
	var fill func(value reflect.Value, path string)
	fill = func(value reflect.Value, path string) {
		switch value.Kind() {
		case reflect.String:
			if value.SetString(path); likeFile.MatchString(path) {
				assert.Contains(t, rules, path)
			}
		case reflect.Pointer:
			value.Set(reflect.New(value.Type().Elem()))
			fill(value.Elem(), path)
		case reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			fill(value.Index(0), path)
		case reflect.Struct:
			for field, inner := range value.Fields() {
				if tag := field.Tag.Get("yaml"); tag != "" && tag != "-" && !strings.HasSuffix(path, ".mapped") { // That holds steps again.
					key, _, _ := strings.Cut(tag, ",")
					fill(inner, strings.Trim(path+"."+key, "."))
				}
			}
		default:
		}
	}
	var pipeline Pipeline
	fill(reflect.ValueOf(&pipeline).Elem(), "")
	require.NotEmpty(t, pipeline.Source.Stream.Paths())
	for _, path := range pipeline.Source.Stream.Paths() {
		assert.Contains(t, rules, *path)
	}
}

func TestTheFilesOwnSecretsGoOnlyToItsOwnServers(t *testing.T) {
	secretsIn := func(p Pipeline) string {
		s := p.Source.Stream
		if s.Push != nil {
			return *s.Push.Token + p.MaskKey
		}
		return asJSON([]any{p.Source.MySQL, s.Kafka, s.Registry, s.Poll, stream.Config{Files: s.Files}})
	}
	for _, c := range []struct {
		// own has SECRET, which is tried as each of forms: a pair of what the file has and what is sent.
		own   string
		forms [][2]string
		// Each is a pair of a text and what replaces it.
		harmless, elsewhere [][2]string
	}{
		{
			`source: {mysql: "mysql://uSECRET@db?tls=verify", chunk_rows: 5, ` + anyTables + `}`, [][2]string{{":s3cret", ""}, {":${s3cret}", ":${s3cret}"}},
			[][2]string{{"rows: 5", "rows: 6"}},
			[][2]string{{"@db", "@other"}, {"@db", "@db:1"}, {"=verify", "=disabled"}, {"chunk_rows: 5", "failover: [other]"}, {"chunk_rows: 5", "reread: {replica: other}"}},
		},
		{
			`source: {servers: [{name: a, mysql: "mysql://u@db"SECRET}], ` + anyTables + `}`, [][2]string{{", password_file: s3cret", ", password_file: s3cret"}},
			[][2]string{{"[{name: a", `[{name: b, mysql: "mysql://u@other"}, {name: a`}}, [][2]string{{"@db", "@other"}, {"name: a", "name: a, replica: other"}},
		},
		{
			`source: {servers: [{name: a, mysql: "mysql://uSECRET@db"}], ` + anyTables + `}`, [][2]string{{":s3cret", ""}, {":${s3cret}", ":${s3cret}"}},
			[][2]string{{"[{name: a", `[{name: b, mysql: "mysql://u@other"}, {name: a`}}, [][2]string{{"name: a", "name: a, failover: [other]"}},
		},
		{
			`source: {kafka: {` + anyTopics + `, tls: {}, sasl: {mechanism: scram-sha-256, user: uSECRET}}}`,
			[][2]string{{", password: s3cret", ""}, {`, password: "${s3cret}"`, `, password: "${s3cret}"`}, {", password_file: s3cret", ", password_file: s3cret"}},
			[][2]string{{"[t]", "[more]"}}, [][2]string{{`"k:9092"`, `"k:9092", "other:9092"`}, {"tls: {}, ", ""}, {"scram-sha-256", "plain"}},
		},
		{
			`source: {kafka: {` + anyTopics + `}, format: avro, registry: {url: "https://r.test"SECRET}}`, [][2]string{{", token: s3cret", ""}, {`, token: "${s3cret}"`, `, token: "${s3cret}"`}},
			[][2]string{{"k:9092", "other:9092"}}, [][2]string{{"r.test", "other.test"}, {"https", "http"}},
		},
		{
			`source: {poll: {url: "https://a.test/v1"SECRET}}`, [][2]string{{", headers: {Key: s3cret}", ""}, {`, query: {key: "${s3cret}"}`, `, query: {key: "${s3cret}"}`}},
			[][2]string{{"/v1", "/v2"}}, [][2]string{{"a.test", "other.test"}, {"a.test", "a.test${OFFERED}"}, {"https", "http"}},
		},
		{
			`source: {files: {path: SECRET, match: a.log, settle: 1s}}`, [][2]string{{"s3cret", "s3cret"}},
			[][2]string{{"1s", "2s"}}, [][2]string{{"a.log", "b.log"}},
		},
		{`source: {push: {max_mib: 1SECRET}}`, [][2]string{{", token: s3cret-0123456789", ""}}, [][2]string{{"mib: 1", "mib: 2"}}, nil},
	} {
		for _, form := range c.forms {
			config := offering(t, strings.Replace(c.own, "SECRET", form[0], 1), nil)
			send := func(change [2]string) (Pipeline, error) {
				require.Contains(t, c.own, change[0])
				return config.receive(strings.Replace(strings.Replace(c.own, change[0], change[1], 1), "SECRET", form[1], 1))
			}
			for _, change := range c.harmless {
				version, err := send(change)
				require.NoError(t, err, "%s %s", form, change)
				require.Contains(t, secretsIn(version), "s3cret", "%s %s", form, change)
			}
			for _, change := range c.elsewhere {
				if version, err := send(change); form[1] != "" {
					require.ErrorContains(t, err, "does not offer", "%s %s", form, change)
				} else {
					require.NotContains(t, secretsIn(version)+fmt.Sprint(err), "s3cret", "%s %s", form, change)
				}
			}
		}
	}

	config := offering(t, `source: {mysql: "mysql://u:${OWN}@db", `+anyTables+`}`, nil)
	_, err := config.receive(`source: {mysql: "mysql://u:${OWN}@db", tables: ["${OWN}.*"]}`)
	require.ErrorContains(t, err, "source.tables uses the variable OWN")
	draft, err := parseSent(`pipelines: [{name: other, source: {mysql: "mysql://u:${OWN}@db", ` + anyTables + `}}]`)
	require.NoError(t, err)
	_, err = config.sentVersion("other", draft.spec)
	require.ErrorContains(t, err, "source.mysql uses the variable OWN")
}
