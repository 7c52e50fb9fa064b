package coordinator

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMistakesInTheAPIsSettings(t *testing.T) {
	const pair = ", tls: {cert: c, key: k}}\n"
	for text, want := range map[string]string{
		"listen: 0.0.0.0:7420\n":                                              "line 1: listen is not a loopback address, and the API has no tokens",
		"listen: 0.0.0.0:7420\napi: {tls: {cert: c, key: k}}\n":               "has no tokens",
		"listen: 0.0.0.0:7420\n" + withTokens:                                 "without TLS",
		"api: {admin_token: " + adminToken + pair:                             "only one of its two tokens",
		"api: {read_token: s3cret, admin_token: " + adminToken + pair:         "api.read_token is shorter than 32",
		"api: {read_token: " + readToken + ", admin_token: s3cret" + pair:     "api.admin_token is shorter than 32",
		"api: {read_token: &t " + readToken + ", admin_token: *t" + pair:      "the same as the admin token",
		`api: {read_token: "${EMPTY}", admin_token: "${EMPTY}"` + pair:        "read_token is empty",
		"api: {read_token: s3cret, read_token_file: f, admin_token: a" + pair: "both read_token and read_token_file",
		"api: {tls: {cert: c}}\n":                                             "lacks its cert or its key",
		`offer: {variables: ["*"]}` + "\n":                                    "not a variable's name",
		`offer: {variables: ["${PASSWORD}=s3cret"]}` + "\n":                   "not a variable's name",
	} {
		_, err := parseFile(text + sampleFile)
		require.ErrorContains(t, err, want, text)
		require.NotRegexp(t, "s3cret|0123456789", err.Error())
	}
	mustParse(t, "listen: 0.0.0.0:7420\napi: {read_token_file: r, admin_token: "+adminToken+pair+sampleFile)
}

func TestAnEmptyTokenFileDoesNotOpenTheNode(t *testing.T) {
	folder := t.TempDir()
	config, err := LoadConfig(writeConfig(t, folder, "listen: 127.0.0.1:0\nlake: {warehouse: lake}\napi: {read_token_file: t, admin_token_file: t}\n"+withInbox))
	require.NoError(t, err)
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{}), "name a readable file")
	require.NoError(t, os.WriteFile(filepath.Join(folder, "t"), []byte("\n"), 0o600))
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{}), "is shorter than 32")
	require.NoError(t, os.WriteFile(filepath.Join(folder, "t"), []byte(adminToken+"\n"), 0o600))
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{}), "the same as the admin token")
}

func TestACommandThatReadsTheLakeNeedsNoToken(t *testing.T) {
	l := loaderWith(map[string]string{"READ": readToken})
	l.withSources = false
	config, err := l.parse([]byte(`listen: ":7420"
api: {read_token: "${READ}", admin_token: "${ADMIN}", tls: {cert: "${CERT}", key: k}}
offer: {files: ["${SECRETS}"]}
` + sampleFile))
	require.NoError(t, err)
	require.Equal(t, readToken, config.API.ReadToken)
	require.Empty(t, config.API.AdminToken)
}
