package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// process is a running node.
type process struct {
	node    *node
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

func (n *node) start(t *testing.T) *process {
	t.Helper()
	log, err := os.CreateTemp(n.dir, "run-*.log")
	require.NoError(t, err)
	defer log.Close()
	p := &process{node: n, command: n.command(t.Context(), "run"), log: log.Name(), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = log, log
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // ProcessState has the result.
		close(p.exited)
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("a node said:\n%s", p.output(t))
		}
	})
	return p
}

func (p *process) output(t *testing.T) string {
	t.Helper()
	said, err := os.ReadFile(p.log)
	require.NoError(t, err)
	return string(said)
}

func (p *process) requireAlive(t *testing.T) {
	t.Helper()
	select {
	case <-p.exited:
		t.Fatalf("the node stopped by itself: %s", p.command.ProcessState)
	default:
	}
}

// await is like the function, but fails at once if the node stops.
func (p *process) await(t *testing.T, condition func() error) {
	t.Helper()
	await(t, func() error {
		p.requireAlive(t)
		return condition()
	})
}

func (p *process) awaitStatus(t *testing.T, wanted func(pipelineStatus) bool) (status pipelineStatus) {
	t.Helper()
	p.await(t, func() (err error) {
		if status, err = p.node.status(t); err == nil && !wanted(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

func (p *process) awaitState(t *testing.T, state string) pipelineStatus {
	t.Helper()
	return p.awaitStatus(t, func(s pipelineStatus) bool { return s.State == state })
}

func (p *process) awaitCondition(t *testing.T, table, condition string) tableStatus {
	t.Helper()
	return p.awaitStatus(t, func(s pipelineStatus) bool { return s.table(table).Condition == condition }).table(table)
}

func (p *process) awaitEqual(t *testing.T, d database) {
	t.Helper()
	p.await(t, func() error { return difference(t, d, p.node.warehouse) })
}

// stop signals the node and returns its exit code.
func (p *process) stop(t *testing.T, signal os.Signal) int {
	t.Helper()
	p.requireAlive(t)
	require.NoError(t, p.command.Process.Signal(signal))
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("the node outlived %s", signal)
	}
	return p.command.ProcessState.ExitCode()
}

// awaitReady is much cheaper than asking for the status.
func (p *process) awaitReady(t *testing.T) {
	t.Helper()
	p.await(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.node.address+"/readyz", nil)
		require.NoError(t, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); response.StatusCode == http.StatusOK {
			return err
		}
		return errors.New(response.Status)
	})
}
