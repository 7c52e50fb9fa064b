// Package mysqltest gives tests a real MySQL server.
package mysqltest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/weir/weir/cdc/mysql/sandbox"
)

// Start runs the server in $WEIR_MYSQL_BIN until the test ends. Without one the
// test is skipped, or fails under CI=true.
func Start(t testing.TB, options ...string) *sandbox.Server {
	t.Helper()
	mysqld := filepath.Join(os.Getenv("WEIR_MYSQL_BIN"), "mysqld")
	if _, err := os.Stat(mysqld); err != nil {
		const advice = "no MySQL server in $WEIR_MYSQL_BIN; `make test` installs one"
		if os.Getenv("CI") == "true" {
			t.Fatal(advice)
		}
		t.Skip("SKIPPED: " + advice)
	}
	server, err := sandbox.Start(t.Context(), mysqld, t.TempDir(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Connect opens a root connection that is closed when the test ends.
func Connect(t testing.TB, server *sandbox.Server) *client.Conn {
	t.Helper()
	conn, err := client.Connect(server.Addr, "root", "", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Exec runs statements in order and fails the test at the first error.
func Exec(t testing.TB, conn *client.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := conn.Execute(statement); err != nil {
			t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Version returns the server's version, as 80402 for 8.4.2, and whether it is MariaDB.
func Version(t testing.TB, conn *client.Conn) (version int, mariaDB bool) {
	t.Helper()
	// MariaDB greets with this prefix, for the sake of old replicas.
	text := strings.TrimPrefix(conn.GetServerVersion(), "5.5.5-")
	var major, minor, patch int
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &major, &minor, &patch); err != nil {
		t.Fatalf("version %q: %v", text, err)
	}
	return major*10000 + minor*100 + patch, strings.Contains(text, "MariaDB")
}
