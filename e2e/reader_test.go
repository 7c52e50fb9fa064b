package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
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
	Rows           [][]*string
	Snapshot       int64
}

type readerReply struct {
	lakeTable
	Tables []string
	Error  string
}

func readTable(warehouse, namespace, table string) (lakeTable, error) {
	reply, err := suite.reader.ask(warehouse, namespace, table)
	return reply.lakeTable, err
}

func listTables(warehouse, namespace string) ([]string, error) {
	reply, err := suite.reader.ask(warehouse, namespace, "")
	return reply.Tables, err
}

func (r *reader) ask(warehouse, namespace, table string) (reply readerReply, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.process == nil {
		if err := r.start(); err != nil {
			return reply, fmt.Errorf("starting reader.py: %w", err)
		}
	}
	request := map[string]string{"warehouse": warehouse, "namespace": namespace, "table": table}
	if err := errors.Join(json.NewEncoder(r.requests).Encode(request), r.replies.Decode(&reply)); err != nil {
		return reply, fmt.Errorf("talking to reader.py: %w", err)
	}
	if reply.Error != "" {
		return reply, fmt.Errorf("pyiceberg on %s.%s: %s", namespace, table, reply.Error)
	}
	return reply, nil
}

func (r *reader) start() (err error) {
	process := exec.CommandContext(context.Background(), os.Getenv("WEIR_PYTHON"), "reader.py")
	process.Stderr = os.Stderr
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
