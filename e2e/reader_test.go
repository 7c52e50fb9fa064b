package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// reader is the client of reader.py, which it starts on first use.
type reader struct {
	mutex    sync.Mutex
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// lakeTable is what pyiceberg sees. A nil cell is null.
type lakeTable struct {
	Columns, Types []string
	IDs            []int
	Rows           [][]*string
	Snapshot       int64
	History        []int64
	// Shown has each snapshot that main has had, also those that are no ancestors of its last.
	Shown []int64
}

// lines returns some columns of each row as "1 a NULL", sorted.
func (l lakeTable) lines(columns ...string) (lines []string) {
	for _, row := range l.Rows {
		cells := make([]*string, len(columns))
		for i, name := range columns {
			cells[i] = row[slices.Index(l.Columns, name)]
		}
		lines = append(lines, line(cells))
	}
	slices.Sort(lines)
	return lines
}

func line(cells []*string) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = *cmp.Or(cell, new(null))
	}
	return strings.Join(texts, " ")
}

// own returns the names of the columns that are not Weir's.
func (l lakeTable) own() []string {
	return where(l.Columns, func(name string) bool { return !strings.HasPrefix(name, "_weir_") })
}

type readerRequest struct {
	Warehouse string `json:"warehouse"`
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
	Snapshot  int64  `json:"snapshot"`
	Find      string `json:"find"`
	Total     string `json:"total"`
	SkipRows  bool   `json:"skip_rows"`
}

type readerReply struct {
	lakeTable
	Tables, Files []string
	Error         string
}

func readTable(warehouse, namespace, table string) (lakeTable, error) {
	reply, err := suite.reader.ask(readerRequest{Warehouse: warehouse, Namespace: namespace, Table: table})
	return reply.lakeTable, err
}

func listTables(warehouse, namespace string) ([]string, error) {
	reply, err := suite.reader.ask(readerRequest{Warehouse: warehouse, Namespace: namespace})
	return reply.Tables, err
}

// currentSnapshot costs little however many files the table has.
func (n *node) currentSnapshot(t *testing.T, d database, table string) int64 {
	t.Helper()
	reply, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: d.name, Table: table, SkipRows: true})
	require.NoError(t, err)
	return reply.Snapshot
}

func (n *node) read(t *testing.T, d database, table string) lakeTable {
	t.Helper()
	copied, err := readTable(n.warehouse, d.name, table)
	require.NoError(t, err)
	return copied
}

// readHistory returns every snapshot that readers of a table could have seen, oldest first.
func (n *node) readHistory(t *testing.T, d database, table string) (snapshots []lakeTable) {
	t.Helper()
	for _, id := range n.read(t, d, table).History {
		reply, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: d.name, Table: table, Snapshot: id})
		require.NoError(t, err)
		snapshots = append(snapshots, reply.lakeTable)
	}
	return snapshots
}

// filesWith searches the lake, the state and the logs, inside compressed files too.
func (n *node) filesWith(t *testing.T, text string) []string {
	t.Helper()
	reply, err := suite.reader.ask(readerRequest{Warehouse: n.dir, Find: text})
	require.NoError(t, err)
	return reply.Files
}

func (r *reader) ask(request readerRequest) (reply readerReply, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.process == nil {
		if err := r.start(); err != nil {
			return reply, fmt.Errorf("starting reader.py: %w", err)
		}
	}
	if err := errors.Join(json.NewEncoder(r.requests).Encode(request), r.replies.Decode(&reply)); err != nil {
		return reply, fmt.Errorf("talking to reader.py: %w", err)
	}
	if reply.Error != "" {
		return reply, fmt.Errorf("pyiceberg on %s.%s: %s", request.Namespace, request.Table, reply.Error)
	}
	return reply, nil
}

func (r *reader) start() (err error) {
	process := exec.CommandContext(context.Background(), os.Getenv("WEIR_PYTHON"), "reader.py")
	process.Stderr = os.Stderr
	process.Env = append(os.Environ(), "PYICEBERG_MAX_WORKERS=1") // Threads cost more than they gain on small files.
	if r.requests, err = process.StdinPipe(); err != nil {
		return err
	}
	replies, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	r.process, r.replies = process, json.NewDecoder(replies)
	return nil
}

func (r *reader) stop() {
	if r.process != nil {
		_ = r.requests.Close()
		_ = r.process.Wait()
	}
}
