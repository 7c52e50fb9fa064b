package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait. It is far above what a loaded machine needs.
const patience = 90 * time.Second

var (
	long = flag.Bool("long", false, "run the thorough form of each test")
	seed = flag.Uint64("seed", 0, "repeat the random choices of a run that logged this seed")
	// These two save most of the time that one test takes to start.
	binary   = flag.String("weir", "", "test this binary instead of building one")
	template = flag.String("template", "", "keep the files that new servers start from in this folder")
)

// suite holds what is too slow to make for each test.
var suite struct {
	dir, weir string
	ports     atomic.Int64

	templateOnce, serverOnce sync.Once
	server                   *server
	reader                   reader
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if missing := missingTool(); missing != "" {
		fmt.Fprintf(os.Stderr, "!!! SKIPPED: the end-to-end tests that need a server, since %s\n", missing)
	}
	if suite.dir, err = os.MkdirTemp("", "weir-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(suite.dir)

	if suite.weir = *binary; suite.weir == "" {
		suite.weir = filepath.Join(suite.dir, "weir")
		build := exec.CommandContext(context.Background(), "go", "build", "-o", suite.weir, "../cmd/weir")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if said, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building weir: %w\n%s", err, said)
		}
	}

	m.Run()
	suite.reader.stop()
	stopKafka()
	if suite.server != nil {
		suite.server.Stop()
	}
	return nil
}

func mysqlProgram(name string) string { return filepath.Join(os.Getenv("WEIR_MYSQL_BIN"), name) }

func missingTool() string {
	if _, err := os.Stat(mysqlProgram("mysqld")); err != nil {
		return "$WEIR_MYSQL_BIN holds no mysqld; `make test` installs one"
	}
	if _, err := exec.LookPath(os.Getenv("WEIR_PYTHON")); err != nil {
		return "$WEIR_PYTHON names no Python with pyiceberg; `make test` installs one"
	}
	return ""
}

// needTools skips a test without MySQL and pyiceberg, or fails it under CI=true.
func needTools(t *testing.T) {
	t.Helper()
	if missing := missingTool(); missing != "" {
		require.NotEqual(t, "true", os.Getenv("CI"), missing)
		t.Skip("SKIPPED: " + missing)
	}
}

// await polls until condition returns nil, and otherwise fails with its last error.
func await(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
