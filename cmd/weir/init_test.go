package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"github.com/weir/weir/coordinator"
)

func TestParseLogin(t *testing.T) {
	environment := map[string]string{"OTHER": "a/b"}
	for given, want := range map[string][3]string{
		"mysql://root@db":                  {"mysql://root:@db", "mysql://root@db", ""},
		"weir:s%40cret@db:3307 ":           {"mysql://weir:s%40cret@db:3307", "mysql://weir:${MYSQL_PASSWORD}@db:3307", ""}, //nolint:gocritic // The space is the input.
		"mysql://weir:${OTHER}@[::1]:1/":   {"mysql://weir:a%2Fb@[::1]:1", "mysql://weir:${OTHER}@[::1]:1", ""},
		"mysql://a%40b@db/shop?tls=verify": {"mysql://a%40b:@db?tls=verify", "mysql://a%40b@db?tls=verify", "shop"},
	} {
		l, err := parseLogin(given, func(name string) string { return environment[name] })
		require.NoError(t, err, given)
		assert.Equal(t, want, [3]string{l.url(), l.writtenURL(), l.database})
	}
	for _, given := range []string{"", "db", "postgres://u:secret@db", "mysql://u:secret/x@db", "mysql://u:secret#@db", "mysql://u@x:1/secret@db", "mysql://u:secret%@db"} {
		_, err := parseLogin(given, os.Getenv)
		require.ErrorContains(t, err, "malformed", given)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestPromptDoesNotEchoThePassword(t *testing.T) {
	prompt := func(keys string) (login, string, error) {
		var shown bytes.Buffer
		l, err := promptLogin(term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(keys), &shown}, ""), "", func(string) string { return "" })
		return l, shown.String(), err
	}
	l, shown, err := prompt("db1:3307\r\rse/cret\r")
	require.NoError(t, err)
	assert.Equal(t, "mysql://weir:se%2Fcret@db1:3307", l.url())
	assert.Contains(t, shown, "db1:3307")
	assert.NotContains(t, shown, "cret")

	_, _, err = prompt("db1\r\x03")
	assert.ErrorIs(t, err, io.EOF)
}

func TestWrittenConfigLoadsWhateverTheNames(t *testing.T) {
	t.Setenv(passwordVariable, "p/w")
	path := filepath.Join(t.TempDir(), "new folder", "weir.yaml")
	for database, name := range map[string]string{
		"shop": "shop", "My Shop": "my-shop", "数据": "main", "null": "null", "007": "007", "_a.b": "a-b", "x\"\\ #${HOME}\n": "x-home-",
	} {
		patterns := []string{allTablesOf(database), "other.t?"}
		text := configText(pipelineNameFor(database), login{user: "u", password: "p/w", variable: passwordVariable, location: "db"}.writtenURL(), patterns)
		require.NoError(t, writeConfigFile(path, text, true))
		config, err := coordinator.LoadConfig(path)
		require.NoError(t, err, text)
		assert.Equal(t, name, config.Pipelines[0].Name)
		assert.Equal(t, patterns, config.Pipelines[0].Source.MySQL.Tables)
		assert.Equal(t, "mysql://u:p%2Fw@db", config.Pipelines[0].Source.MySQL.URL)
	}

	assert.ErrorContains(t, writeConfigFile(path, "lost", false), "--force")
	_, err := coordinator.LoadConfig(path)
	assert.NoError(t, err)
	beside, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, beside, 1)
}
