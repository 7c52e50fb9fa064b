package coordinator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const kafkaFile = `lake: {warehouse: ./lake}
pipelines:
  - name: shop
    source:
      kafka:
        brokers: [k:9092]
        topics: [orders]
        tls: {ca: certs/ca.pem}
        sasl: {mechanism: plain, user: u, password: written-1}
      format: avro
      registry: {url: "https://r", user: u, password: written-2, ca: /etc/ca.pem}
`

func editedKafka(old, with string) string { return strings.Replace(kafkaFile, old, with, 1) }

func TestAStreamsPathsStartAtItsFile(t *testing.T) {
	source := mustParse(t, kafkaFile).Pipelines[0].Source
	require.Equal(t, "/srv/weir/certs/ca.pem", source.Stream.Kafka.TLS.CA)
	require.Equal(t, "/etc/ca.pem", source.Stream.Registry.CA)
	require.Zero(t, source.MySQL)

	require.NotNil(t, mustParse(t, editedKafka("{ca: certs/ca.pem}", "{}")).Pipelines[0].Source.Stream.Kafka.TLS)
	require.Nil(t, mustParse(t, editedKafka("tls: {ca: certs/ca.pem}", "")).Pipelines[0].Source.Stream.Kafka.TLS)
}

func TestAStreamsSecretsStayOutOfItsSpecAndAreLent(t *testing.T) {
	config := mustParse(t, kafkaFile)
	inFile := config.Pipelines[0]
	require.NotContains(t, string(inFile.spec), "written")
	require.Equal(t, inFile.spec, mustParse(t, editedKafka("written-1", "another")).Pipelines[0].spec)
	require.Contains(t, string(mustParse(t, editedKafka("written-1", `"${PASSWORD}"`)).Pipelines[0].spec), "${PASSWORD}")

	other, err := config.loader.otherVersion(inFile, mustParse(t, editedKafka("[orders]", "[more]")).Pipelines[0].spec)
	require.NoError(t, err)
	require.Equal(t, "written-1", other.Source.Stream.Kafka.SASL.Password)
	require.Equal(t, "written-2", other.Source.Stream.Registry.Password)

	other, err = config.loader.otherVersion(inFile, mustParse(t, editedKafka("password: written-1", "password_file: p")).Pipelines[0].spec)
	require.NoError(t, err)
	require.Empty(t, other.Source.Stream.Kafka.SASL.Password)
}

func TestAStreamIsKnownAsOneWithoutItsVariables(t *testing.T) {
	text := editedKafka("written-1", `"${PASSWORD}"`)
	config, err := loader{folder: "/srv/weir", lookup: func(string) (string, bool) { return "", false }}.parse([]byte(text))
	require.NoError(t, err)
	require.Equal(t, mustParse(t, text).Pipelines[0].spec, config.Pipelines[0].spec)
	program, err := config.Pipelines[0].program()
	require.NoError(t, err)
	require.True(t, program.Stream)
}

func TestAPolledCursorCannotBeConcealed(t *testing.T) {
	const file = "lake: {warehouse: lake}\npipelines:\n- name: api\n  source: {poll: {url: 'http://127.0.0.1:1', cursor: {field: meta.seen, param: since}}}\n  tables: [{match: api.items, %s}]\n"
	for _, rule := range []string{`exclude_columns: ["M*"]`, `mask: {meta: "null"}`, "columns: [id]"} {
		_, err := parseFile(fmt.Sprintf(file, rule))
		require.ErrorContains(t, err, "the rules conceal meta, but its values would be stored", rule)
	}
	_, err := parseFile(fmt.Sprintf(file, "exclude_columns: [seen]"))
	require.NoError(t, err)
}

func TestMistakesInAStream(t *testing.T) {
	for want, text := range map[string]string{
		"tables is for MySQL, and this source is kafka": editedKafka("format: avro", "format: avro\n      tables: [a.b]"),
		"format is for a stream":                        edited("      tables:", "      format: json\n      tables:"),
		"exactly one of kafka, files":                   editedKafka("format: avro", "format: avro\n      files: {path: in}"),
		`the format "xml" is unknown`:                   editedKafka("avro", "xml"),
		"json uses no schema registry":                  editedKafka("avro", "json"),
		"avro needs a schema registry":                  editedKafka("registry:", "#"),
		`the envelope "dbz" is unknown`:                 editedKafka("format: avro", "format: avro\n      envelope: dbz"),
		`the nearest known key is "brokers"`:            editedKafka("brokers", "broker"),
		"user.email is a path":                          kafkaFile + "    tables: [{match: \"shop.*\", mask: {user.email: \"null\"}}]\n",
		"a stream has no tables to compare with":        kafkaFile + "    verify: {every: 1h}\n",
	} {
		_, err := parseFile(text)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "written")
	}
}

func TestAPipelineKeepsItsKindOfSource(t *testing.T) {
	spec := func(text string) []byte { return mustParse(t, text).Pipelines[0].spec }
	require.ErrorContains(t, mayFollow(spec(sampleFile), spec(kafkaFile)), "source is mysql, and cannot become kafka")
	require.NoError(t, mayFollow(spec(kafkaFile), spec(editedKafka("[orders]", "[more]"))))
	require.NoError(t, mayFollow(spec(sampleFile), spec(edited("mysql: "+sampleURL, "binlog_files: [b]"))))
}

func TestAStreamIsShownInTheOrderOfItsDocumentation(t *testing.T) {
	shown, err := specAsYAML(mustParse(t, kafkaFile).Pipelines[0].spec)
	require.NoError(t, err)
	require.Regexp(t, `(?s)kafka:.*brokers:.*topics:.*tls:.*sasl:.*format:.*registry:.*url:.*ca:`, shown)
}
