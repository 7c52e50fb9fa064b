package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestAsChildProcess is no test: it is how the tests below get a process to signal.
func TestAsChildProcess(t *testing.T) {
	switch os.Getenv("WEIR_TEST_CHILD") {
	case "weir":
		os.Args = append(os.Args[:1], flag.Args()...)
		main()
	case "stuck":
		logger := slog.New(newReadableHandler(os.Stderr))
		untilSignalled(t.Context(), logger, os.Stderr)
		logger.Info("waiting")
		select {}
	case "collector":
		tuneCollector()
		fmt.Fprintln(os.Stderr, debug.SetGCPercent(100), debug.SetMemoryLimit(-1)>>20)
	}
}

type childProcess struct {
	command *exec.Cmd
	lines   *bufio.Scanner
	log     []string
}

func startChild(t *testing.T, role string, environment []string, args ...string) *childProcess {
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run=^TestAsChildProcess$", "-test.timeout=2m", "--"}, args...)...)
	command.Env = append(append(os.Environ(), environment...), "WEIR_TEST_CHILD="+role)
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	return &childProcess{command: command, lines: bufio.NewScanner(stderr)}
}

func (c *childProcess) awaitLine(t *testing.T, text string) string {
	t.Helper()
	for c.lines.Scan() {
		if c.log = append(c.log, c.lines.Text()); strings.Contains(c.lines.Text(), text) {
			return c.lines.Text()
		}
	}
	require.FailNow(t, "the process ended early", "no %q in %q", text, c.log)
	return ""
}

func (c *childProcess) exitCode() int {
	for c.lines.Scan() {
		c.log = append(c.log, c.lines.Text())
	}
	_ = c.command.Wait()
	return c.command.ProcessState.ExitCode()
}

// fileWithSilentSource configures a pipeline whose server never says hello.
func fileWithSilentSource(t *testing.T) (path string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return fileWithPipelines(t, fmt.Sprintf("{name: shop, source: {mysql: 'mysql://weir:hunter2@%s', tables: [shop.*]}}", listener.Addr()))
}

func fileWithPipelines(t *testing.T, pipelines string) (path string) {
	path = filepath.Join(t.TempDir(), "weir.yaml")
	require.NoError(t, os.WriteFile(path, []byte("listen: 127.0.0.1:0\nlake: {warehouse: lake}\npipelines: ["+pipelines+"]"), 0o600))
	return path
}

func httpGet(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", url, body)
	return string(body)
}

func TestANodeServesUntilItIsSignalled(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu.pprof")
	node := startChild(t, "weir", []string{"WEIR_CPU_PROFILE=" + profile}, "run", "-c", fileWithSilentSource(t), "--log-format", "json")
	var started struct{ API string }
	require.NoError(t, json.Unmarshal([]byte(node.awaitLine(t, "node started")), &started))
	httpGet(t, started.API+"/readyz")
	require.Contains(t, httpGet(t, started.API+"/v1/status"), `"name":"shop"`)

	metrics := httpGet(t, started.API+"/metrics")
	require.Contains(t, metrics, `weir_pipeline_state{pipeline="shop",state="failed"} 0`)
	reference, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`(?m)^weir_\w+`).FindAllString(metrics, -1) {
		require.Contains(t, string(reference), "`"+name+"`")
	}

	require.NoError(t, node.command.Process.Signal(syscall.SIGTERM))
	require.Zero(t, node.exitCode(), node.log)
	for _, line := range node.log {
		require.True(t, json.Valid([]byte(line)), line)
		require.NotContains(t, line, "hunter2")
	}
	written, err := os.ReadFile(profile)
	require.NoError(t, err)
	require.NotEmpty(t, written)
}

func TestASignalBeforeCatchingUpIsAFailure(t *testing.T) {
	node := startChild(t, "weir", nil, "run", "-c", fileWithSilentSource(t), "--until-caught-up")
	node.awaitLine(t, "node started")
	require.NoError(t, node.command.Process.Signal(os.Interrupt))
	node.awaitLine(t, "weir: pipeline shop: ")
	require.Equal(t, exitFailure, node.exitCode())
}

func TestEachFailedPipelineGetsALine(t *testing.T) {
	const source = "source: {binlog_files: [weir.yaml], tables: [a.b]}"
	node := startChild(t, "weir", nil, "run", "-c", fileWithPipelines(t, "{name: a, "+source+"}, {name: b, "+source+"}"))
	node.awaitLine(t, "weir: pipeline a: ")
	node.awaitLine(t, "weir: pipeline b: ")
	require.Equal(t, exitFailure, node.exitCode())
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	stuck := startChild(t, "stuck", nil)
	for _, line := range []string{"waiting", "signal again"} {
		stuck.awaitLine(t, line)
		require.NoError(t, stuck.command.Process.Signal(syscall.SIGTERM))
	}
	stuck.awaitLine(t, "weir: stopped without waiting")
	require.Equal(t, exitFailure, stuck.exitCode())
}

func TestTheEnvironmentOverridesTheCollectorsSettings(t *testing.T) {
	for want, environment := range map[string][]string{
		"200 400":  {"GOGC=", "GOMEMLIMIT="},
		"50 400":   {"GOGC=50", "GOMEMLIMIT="},
		"200 1024": {"GOGC=", "GOMEMLIMIT=1GiB"},
	} {
		child := startChild(t, "collector", environment)
		require.Zero(t, child.exitCode())
		require.Equal(t, []string{want}, child.log)
	}
}
