package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// engine is the client of a script that speaks engines_protocol.py.
type engine struct {
	name     string
	requests *json.Encoder
	replies  *json.Decoder
	pipe     *os.File
}

type engineRequest struct {
	Catalog   string   `json:"catalog"`
	Namespace string   `json:"namespace"`
	Table     string   `json:"table"`
	Filter    string   `json:"filter"`
	Count     bool     `json:"count"`
	SQL       string   `json:"sql"`
	Binary    []string `json:"binary"`
}

// startEngine does not wait for the engine, which works in dir.
func startEngine(t *testing.T, name, dir string) *engine {
	t.Helper()
	script, err := filepath.Abs("engines_" + strings.ToLower(name) + ".py")
	require.NoError(t, err)
	replies, theirs, err := os.Pipe()
	require.NoError(t, err)
	defer theirs.Close()

	var said bytes.Buffer
	command := exec.CommandContext(t.Context(), storageTool(t, "WEIR_ENGINES_PYTHON"), script)
	command.Dir, command.Stdout, command.Stderr, command.ExtraFiles = dir, &said, &said, []*os.File{theirs}
	command.Env = slices.Concat(os.Environ(), cloudless(), []string{"TZ=UTC"})
	requests, err := command.StdinPipe()
	require.NoError(t, err)
	command.Cancel, command.WaitDelay = requests.Close, patience // At the end of its input a script stops its engine.
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		if _, _ = command.Wait(), replies.Close(); t.Failed() {
			t.Logf("%s ended with:\n%s", name, said.Bytes()[max(0, said.Len()-3000):])
		}
	})
	return &engine{name, json.NewEncoder(requests), json.NewDecoder(replies), replies}
}

// ask returns the engine's own error, and fails the test if it does not answer.
func (e *engine) ask(t *testing.T, request engineRequest) (lakeTable, error) {
	t.Helper()
	var reply readerReply
	require.NoError(t, e.pipe.SetReadDeadline(time.Now().Add(3*patience)))
	require.NoError(t, e.requests.Encode(request), e.name)
	require.NoError(t, e.replies.Decode(&reply), e.name)
	if reply.Error != "" {
		return lakeTable{}, errors.New(reply.Error[:min(len(reply.Error), 2000)])
	}
	return reply.lakeTable, nil
}

// difference returns nil if the engine finds the columns and rows that MySQL does, and counts as many.
func (e *engine) difference(t *testing.T, catalog string, d database, table, filter string) error {
	t.Helper()
	request := engineRequest{Catalog: catalog, Namespace: d.name, Table: table, Filter: filter}
	columns := describeColumns(t, d, table)
	var names, selected []string
	for _, c := range columns {
		names, selected = append(names, c.name), append(selected, "CONVERT("+c.selected+" USING utf8mb4)")
		if c.lakeType == "binary" {
			request.Binary = append(request.Binary, c.name)
		}
	}
	want := d.server.query(t, fmt.Sprintf("SELECT %s FROM %s.%s WHERE %s", strings.Join(selected, ", "), d.name, quote(table), cmp.Or(filter, "TRUE")))
	require.NotEmpty(t, want, "no row of %s passes %s", table, filter)

	got, err := e.ask(t, request)
	if err != nil {
		return err
	}
	if !slices.Equal(got.own(), names) {
		return fmt.Errorf("the columns are %q, not %q", got.own(), names)
	}
	surplus := map[string]int{}
	for _, row := range want {
		surplus[rowText(columns, func(i int) *string { return row[i] })]--
	}
	for _, row := range got.Rows {
		surplus[rowText(columns, func(i int) *string { return row[slices.Index(got.Columns, names[i])] })]++
	}
	if err := describeSurplus(surplus); err != nil || filter != "" {
		return err
	}

	// Engines answer this from the metadata where they can.
	request.Count = true
	if got, err = e.ask(t, request); err == nil && line(got.Rows[0]) != fmt.Sprint(len(want)) {
		return fmt.Errorf("it counts %s rows, not %d", line(got.Rows[0]), len(want))
	}
	return err
}

func (n *node) sqliteCatalog() string { return filepath.Join(n.warehouse, "catalog.db") }

func (n *node) restCatalog() string { return "http://" + n.address + "/iceberg" }

// listedByName returns the tables of all the node's pipelines.
func (n *node) listedByName(t *testing.T, d database) map[string]listedTable {
	t.Helper()
	var views []struct {
		Tables []struct {
			listedTable
			Name string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "table", "list", "--json")), &views))
	tables := map[string]listedTable{}
	for _, table := range views[0].Tables {
		tables[strings.TrimPrefix(table.Name, d.name+".")] = table.listedTable
	}
	return tables
}
