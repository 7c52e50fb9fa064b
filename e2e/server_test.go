package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/sandbox"
)

// server is a MySQL whose time zone is neither UTC nor that of the nodes.
type server struct {
	*sandbox.Server
	dir     string
	options []string
	version string
}

// seedFiles copies the files of a server that was set up once, since that takes far longer than starting one.
func seedFiles(t *testing.T, dir string) {
	t.Helper()
	from := cmp.Or(*template, filepath.Join(suite.dir, "template"))
	suite.templateOnce.Do(func() {
		if _, err := os.Stat(from); err == nil {
			return
		}
		first, err := sandbox.Start(t.Context(), mysqlProgram("mysqld"), dir, "--loose-innodb-redo-log-capacity=8M")
		require.NoError(t, err)
		(&server{Server: first, dir: dir}).shutDown(t)
		for _, own := range []string{"auto.cnf", "binlog.*", "sock*"} {
			files, _ := filepath.Glob(filepath.Join(dir, "data", own))
			for _, file := range files {
				require.NoError(t, os.Remove(file))
			}
		}
		require.NoError(t, os.CopyFS(from, os.DirFS(filepath.Join(dir, "data"))))
		require.NoError(t, os.RemoveAll(filepath.Join(dir, "data")))
	})
	require.NoError(t, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(from)))
}

// shutDown stops a server in good order.
func (s *server) shutDown(t *testing.T) {
	t.Helper()
	pidFile := filepath.Join(s.dir, "data", filepath.Base(s.value(t, "SELECT @@pid_file")))
	s.script(t, "mysql", "SHUTDOWN")
	await(t, func() error {
		if _, err := os.Stat(pidFile); err == nil {
			return errors.New("the server still runs")
		}
		return nil
	})
	s.Stop()
}

func launchServer(t *testing.T, dir string, options ...string) *server {
	t.Helper()
	seedFiles(t, dir)
	s := &server{dir: dir, options: append([]string{
		"--port=" + port(freeAddress(t)), "--default-time-zone=+05:30", "--loose-cte-max-recursion-depth=10000000",
		"--performance-schema=ON", "--max-allowed-packet=64M", "--max-connections=500",
	}, options...)}
	s.restart(t)
	s.version = s.value(t, "SELECT VERSION()")
	return s
}

// is reports whether the server is "mariadb", or a MySQL such as "5.7" or "9".
func (s *server) is(kinds ...string) bool {
	if strings.Contains(s.version, "MariaDB") {
		return slices.Contains(kinds, "mariadb")
	}
	return slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasPrefix(s.version, kind+".") })
}

// startServer is for a test that changes the whole server.
func startServer(t *testing.T, options ...string) *server {
	t.Helper()
	needTools(t)
	s := launchServer(t, t.TempDir(), options...)
	t.Cleanup(func() {
		s.Stop()
		said, _ := os.ReadFile(filepath.Join(s.dir, "mysqld.log"))
		if _, crash, crashed := strings.Cut(string(said), "got signal"); crashed {
			t.Errorf("the server crashed: signal%s", crash)
		}
	})
	return s
}

// sharedServer has MySQL's default binlog settings, and GTIDs.
func sharedServer(t *testing.T) *server {
	t.Helper()
	needTools(t)
	suite.serverOnce.Do(func() { suite.server = launchServer(t, suite.dir) })
	require.NotNil(t, suite.server, "the shared server did not start")
	return suite.server
}

// restart starts a stopped server again, at the same address.
func (s *server) restart(t *testing.T) {
	t.Helper()
	started, err := sandbox.Start(t.Context(), mysqlProgram("mysqld"), s.dir, s.options...)
	require.NoError(t, err)
	s.Server = started
}

func port(address string) string {
	_, number, _ := net.SplitHostPort(address)
	return number
}

// script runs statements in one session of MySQL's own client.
func (s *server) script(t *testing.T, database, sql string) {
	t.Helper()
	require.NoError(t, s.tryScript(t, database, sql))
}

func (s *server) tryScript(t *testing.T, database, sql string) error {
	command := exec.CommandContext(t.Context(), mysqlProgram("mysql"), "--no-defaults", "--host=127.0.0.1", "--port="+port(s.Addr),
		"--user=root", "--default-character-set=utf8mb4", "--comments", database)
	command.Stdin = strings.NewReader(sql)
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

// query returns cells in the server's spelling, in UTC. A nil cell is null.
func (s *server) query(t *testing.T, sql string) [][]*string {
	t.Helper()
	conn, err := client.Connect(s.Addr, "root", "", "")
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Execute("SET NAMES utf8mb4, time_zone = '+00:00'")
	require.NoError(t, err)
	result, err := conn.Execute(sql)
	require.NoError(t, err, sql)
	rows := make([][]*string, result.RowNumber())
	for r := range rows {
		rows[r] = make([]*string, result.ColumnNumber())
		for c := range rows[r] {
			if result.Values[r][c].Value() != nil {
				text, err := result.GetString(r, c)
				require.NoError(t, err)
				rows[r][c] = new(strings.Clone(text))
			}
		}
	}
	return rows
}

func (s *server) value(t *testing.T, sql string) string {
	t.Helper()
	return *s.query(t, sql)[0][0]
}

func (s *server) number(t *testing.T, sql string) int {
	t.Helper()
	number, err := strconv.Atoi(s.value(t, sql))
	require.NoError(t, err)
	return number
}

// purgeBinlogs leaves the rows so far in no binlog, as on any server with a past.
func (s *server) purgeBinlogs(t *testing.T) {
	t.Helper()
	s.script(t, "mysql", "FLUSH BINARY LOGS")
	// A file stays while a replica that has gone is thought to read it, or its transactions are not on disk.
	await(t, func() error {
		files := s.query(t, "SHOW BINARY LOGS")
		s.script(t, "mysql", fmt.Sprintf("FLUSH ENGINE LOGS; PURGE BINARY LOGS TO '%s'", *files[len(files)-1][0]))
		if len(s.query(t, "SHOW BINARY LOGS")) > 1 {
			return errors.New("the server keeps its binlogs")
		}
		return nil
	})
}

// database is one test's database.
type database struct {
	server *server
	name   string
}

func (s *server) createDatabase(t *testing.T, sql string) database {
	t.Helper()
	d := database{s, fmt.Sprintf("db%08x", rand.Uint32())}
	s.script(t, "mysql", fmt.Sprintf("CREATE DATABASE %[1]s; USE %[1]s;\n%s", d.name, sql))
	return d
}

func (d database) run(t *testing.T, sql string) {
	t.Helper()
	d.server.script(t, d.name, sql)
}

// rowsFetched counts the rows that anybody has read from the database's tables.
func (d database) rowsFetched(t *testing.T) int {
	t.Helper()
	return d.server.number(t, "SELECT COALESCE(SUM(count_fetch), 0) FROM performance_schema.table_io_waits_summary_by_table "+
		"WHERE object_schema = '"+d.name+"'")
}

// fetchedDuring counts, by table, the rows that are read while work runs. It leaves out zeros.
func (d database) fetchedDuring(t *testing.T, work func(*testing.T)) map[string]int {
	t.Helper()
	counts := map[string]int{}
	add := func(sign int) {
		for _, row := range d.server.query(t, "SELECT object_name, count_fetch FROM performance_schema.table_io_waits_summary_by_table "+
			"WHERE object_schema = '"+d.name+"'") {
			count, err := strconv.Atoi(*row[1])
			require.NoError(t, err)
			if counts[*row[0]] += sign * count; counts[*row[0]] == 0 {
				delete(counts, *row[0])
			}
		}
	}
	add(-1)
	work(t)
	add(1)
	return counts
}

// keepWriting runs the statements that next returns, about a hundred times a second, until stop is called.
func (d database) keepWriting(t *testing.T, next func() []string) (stop func()) {
	t.Helper()
	conn, err := client.Connect(d.server.Addr, "root", "", d.name)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		defer conn.Close()
		for pace := time.Tick(8 * time.Millisecond); ctx.Err() == nil; <-pace {
			for _, statement := range next() {
				if _, err := conn.Execute(statement); !assert.NoError(t, err, statement) {
					return
				}
			}
		}
	})
	stop = func() {
		cancel()
		writer.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// series starts a SELECT from n(i), which counts from 1.
func series(count int) string {
	return fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT", count)
}
