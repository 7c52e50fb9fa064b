package coordinator

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func loadWayIn(source string) (*Config, error) {
	l := loader{lookup: func(string) (string, bool) { return "from-the-environment", true }, withSources: true, folder: "/etc/weir"}
	return l.parse(fmt.Appendf(nil, "lake: {warehouse: s3://bucket/lake, catalog: /var/catalog.db}\npipelines: [{name: app, source: {%s}}]", source))
}

func TestASpecKeepsNoSecretOfAWayIn(t *testing.T) {
	for source, kept := range map[string]string{
		`push: {token: 0123456789abcdef-s3cret}`: `"push":{}`,
		`push: {token: "${TOKEN}"}`:              "${TOKEN}",
		`poll: {url: "https://a.test", headers: {A: "Bearer ${TOKEN}"}, query: {key: s3cret}}`: "Bearer ${TOKEN}",
		`poll: {url: "https://a.test", headers: {A: "${TOKEN}", B: "s3cret:${TOKEN}"}}`:        `"poll":{"url"`,
	} {
		config, err := loadWayIn(source)
		require.NoError(t, err)
		require.Contains(t, string(config.Pipelines[0].spec), kept)
		require.NotContains(t, string(config.Pipelines[0].spec), "s3cret")
	}
}

func TestAnotherVersionBorrowsHeadersForTheSameHostOnly(t *testing.T) {
	config, err := loadWayIn(`poll: {url: "https://a.test/v1", headers: {Key: s3cret}}`)
	require.NoError(t, err)
	for address, want := range map[string]string{"https://a.test/v2": "s3cret", "https://b.test/v1": "", "http://a.test/v1": ""} {
		spec := strings.Replace(string(config.Pipelines[0].spec), "https://a.test/v1", address, 1)
		other, err := config.loader.otherVersion(config.Pipelines[0], json.RawMessage(spec))
		require.NoError(t, err)
		require.Equal(t, want, other.Source.Stream.Poll.Headers["Key"], address)
	}
}

func TestMistakesInAWayInAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		`files: {path: "s3://bucket"}`:    "Weir's own files",
		`files: {path: .}`:                "Weir's own files",
		`files: {path: in}, format: avro`: "cannot have the format avro",
		`push: null`:                      "write {} if it needs none",
		`push: {}, format: csv`:           "their records are JSON",
		`push: {}, files: {path: in}`:     "exactly one",
	} {
		_, err := loadWayIn(source)
		require.ErrorContains(t, err, want, source)
	}
	_, err := loadWayIn(`files: {path: "s3://bucket/la"}, streams: [{match: "a/*", key: [id]}]`)
	require.NoError(t, err)
}
