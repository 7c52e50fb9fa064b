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
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// node is a folder with a weir.yaml that copies one database.
type node struct {
	dir, warehouse, address string
	env                     []string
}

// settings depart from the usual weir.yaml.
type settings struct {
	// source is the line that says where changes come from.
	source                    string
	warehouse, commitInterval string
	chunkRows                 int
	// tables are patterns within the database.
	tables []string
	// sourceKeys and pipelineKeys are further lines. In them, DB stands for the database.
	sourceKeys, pipelineKeys []string
}

func newNode(t *testing.T, d database, s settings) *node {
	t.Helper()
	n := &node{dir: t.TempDir(), address: freeAddress(t)}
	n.warehouse = cmp.Or(s.warehouse, filepath.Join(n.dir, "lake"))
	n.configure(t, d, s)
	return n
}

func (n *node) configure(t *testing.T, d database, s settings) {
	t.Helper()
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
      chunk_rows: %d
`, n.address, cmp.Or(s.warehouse, "./lake"), cmp.Or(s.commitInterval, "200ms"), s.source, cmp.Or(s.chunkRows, 100))
	more := fmt.Sprintf("      tables: [\"DB.%s\"]\n      %s\n    %s\n", cmp.Or(strings.Join(s.tables, `", "DB.`), "*"),
		strings.Join(s.sourceKeys, "\n      "), strings.Join(s.pipelineKeys, "\n    "))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(config+strings.ReplaceAll(more, "DB.", d.name+".")), 0o600))
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

// freeAddress is below the ports that the system hands out, so no connection takes it meanwhile.
func freeAddress(t *testing.T) string {
	t.Helper()
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 10_000+(int64(os.Getpid())*997+suite.ports.Add(1))%20_000)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); !errors.Is(err, syscall.EADDRINUSE) {
			require.NoError(t, err)
			require.NoError(t, listener.Close())
			return address
		}
	}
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
	require.True(t, n.hasDisk(), "the node has no data_dir to lose")
	require.NoError(t, os.RemoveAll(filepath.Join(n.dir, "state")))
}

// hasDisk is false for a node that lost its disk and was killed before it made a new one.
func (n *node) hasDisk() bool {
	_, err := os.Stat(filepath.Join(n.dir, "state"))
	return err == nil
}

// pipelineStatus is the part of `weir status --json` that tests look at.
type pipelineStatus struct {
	State, Problem    string
	Version           string
	Checkpoint, Epoch int
	Tables            []tableStatus
}

type tableStatus struct {
	Name, Condition, Cause, Remedy string
	Read                           struct{ Rows int }
	Reviews                        []struct{ ID string }
}

func (s pipelineStatus) table(name string) tableStatus {
	for _, table := range s.Tables {
		if strings.HasSuffix(table.Name, "."+name) {
			return table
		}
	}
	return tableStatus{}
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
