package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// node is a folder with a weir.yaml that copies one database.
type node struct {
	dir, warehouse string
	env            []string
}

// settings depart from the usual weir.yaml.
type settings struct {
	// source is the line that says where changes come from.
	source                    string
	warehouse, commitInterval string
	chunkRows                 int
}

func newNode(t *testing.T, d database, s settings) *node {
	t.Helper()
	n := &node{dir: t.TempDir()}
	n.warehouse = cmp.Or(s.warehouse, filepath.Join(n.dir, "lake"))
	if s.source == "" {
		s.source = "mysql: mysql://root@" + d.server.Addr
	}
	config := fmt.Sprintf(`data_dir: ./state
listen: %s
lake:
  warehouse: %q
pipelines:
  - name: check
    commit_interval: %s
    source:
      %s
      tables: ["%s.*"]
      chunk_rows: %d
`, freeAddress(t), cmp.Or(s.warehouse, "./lake"), cmp.Or(s.commitInterval, "200ms"), s.source, d.name, cmp.Or(s.chunkRows, 100))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(config), 0o600))
	return n
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

func (n *node) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, suite.weir, args...)
	command.Dir = n.dir
	command.Env = append(append(os.Environ(), "TZ=America/St_Johns"), n.env...)
	return command
}

// outcome is what a finished command left.
type outcome struct {
	stdout, stderr string
	code           int
}

// try runs weir to its end.
func (n *node) try(t *testing.T, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := n.command(ctx, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.NoError(t, ctx.Err(), "weir %s did not end:\n%s", args, &stderr)
	require.NotContains(t, stderr.String(), "goroutine ", "weir %s crashed", args)
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// succeed returns the standard output of a command that must succeed.
func (n *node) succeed(t *testing.T, args ...string) string {
	t.Helper()
	result := n.try(t, args...)
	require.Zero(t, result.code, "weir %s:\n%s%s", args, result.stdout, result.stderr)
	return result.stdout
}

// fail returns the one message of a command that must fail.
func (n *node) fail(t *testing.T, args ...string) string {
	t.Helper()
	return n.try(t, args...).message(t)
}

func (o outcome) message(t *testing.T) string {
	t.Helper()
	require.NotZero(t, o.code, "the command succeeded:\n%s%s", o.stdout, o.stderr)
	var messages []string
	for line := range strings.Lines(o.stderr) {
		if strings.HasPrefix(line, "weir: ") {
			messages = append(messages, line)
		}
	}
	require.Len(t, messages, 1, o.stderr)
	require.Contains(t, messages[0], "; ", "the message has no remedy")
	return messages[0]
}

func (n *node) catchUp(t *testing.T) {
	t.Helper()
	n.succeed(t, "run", "--until-caught-up")
}

func (n *node) loseDisk(t *testing.T) {
	t.Helper()
	state := filepath.Join(n.dir, "state")
	require.DirExists(t, state)
	require.NoError(t, os.RemoveAll(state))
}

// pipelineStatus is the part of `weir status --json` that tests look at.
type pipelineStatus struct {
	State, Problem    string
	Checkpoint, Epoch int
	Tables            []struct {
		Name, Condition string
		Read            struct{ Rows int }
	}
}

func (n *node) status(t *testing.T) (pipelineStatus, error) {
	t.Helper()
	result := n.try(t, "status", "--json")
	var status struct{ Pipelines []pipelineStatus }
	if err := json.Unmarshal([]byte(result.stdout), &status); err != nil || len(status.Pipelines) != 1 {
		return pipelineStatus{}, fmt.Errorf("weir status said: %s%s", result.stdout, result.stderr)
	}
	return status.Pipelines[0], nil
}
