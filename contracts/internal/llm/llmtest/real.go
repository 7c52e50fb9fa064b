package llmtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var listening = regexp.MustCompile(`server is listening on (http://127\.0\.0\.1:\d+)`)

// Real runs llama.cpp's server on loopback, with a key, until the test ends or stop is called.
// Without the server or a model the test is skipped, or fails under CI=true.
func Real(t testing.TB, key string) (url string, stop func()) {
	t.Helper()
	program, model := os.Getenv("WEIR_LLAMA_SERVER"), os.Getenv("WEIR_CHAT_MODEL")
	if program == "" || model == "" {
		const missing = "$WEIR_LLAMA_SERVER or $WEIR_CHAT_MODEL is not set: run `. .ci/tools.sh; use_chat_model`"
		require.NotEqual(t, "true", os.Getenv("CI"), missing)
		t.Skip("SKIPPED: " + missing)
	}
	// With more threads than free cores, they spin waiting for each other.
	server := exec.CommandContext(t.Context(), program, "--model", model, "--host", "127.0.0.1", "--port", "0", "--api-key", key, //nolint:gosec // The test's own tool.
		"--offline", "--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--no-warmup")
	output, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	stop = func() {
		_ = server.Process.Kill() // It may have ended.
		_ = server.Wait()
	}
	t.Cleanup(stop)
	defer time.AfterFunc(5*time.Minute, func() { _ = server.Process.Kill() }).Stop()
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return found[1] + "/v1", stop
		}
	}
	t.Fatal("the model's server did not start:\n" + said.String())
	return "", nil
}
