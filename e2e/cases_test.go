package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A case is a file of SQL. What precedes its line "-- @stream" is copied by a
// snapshot. The rest runs while Weir is down, and must be taken from the binlog
// without reading a row of any table, unless the case has the line
// "-- @may-reread", or "-- @may-reread MINIMAL" for that row metadata alone.
//
// A case is written for MySQL 8.4, or for the server in its line "-- @server 9".
// Any other server may reject its SQL, and then it is skipped.
func TestCases(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/cases/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	metadatas := []string{"FULL"}
	if *long {
		metadatas = append(metadatas, "MINIMAL")
	}
	for _, metadata := range metadatas {
		t.Run(metadata, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, "--loose-binlog-row-metadata="+metadata)
			switch {
			case s.is("5.7") && metadata == "FULL" && *long:
				t.Skip("MySQL 5.7 logs no row metadata")
			case s.is("5.7"):
				metadata = "MINIMAL"
			case s.is("mariadb") && metadata == "MINIMAL":
				s.script(t, "mysql", "SET GLOBAL binlog_row_metadata = DEFAULT") // That is none at all.
			}
			for i, file := range files {
				name := strings.TrimSuffix(filepath.Base(file), ".sql")
				if *long || i%2 == 0 {
					t.Run(name, func(t *testing.T) { runCase(t, s, file, metadata, false) })
				}
				if *long || i%2 == 1 {
					t.Run(name+"-lost-disk", func(t *testing.T) { runCase(t, s, file, metadata, true) })
				}
			}
		})
	}
}

func runCase(t *testing.T, s *server, file, metadata string, loseDisk bool) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	before, after, found := strings.Cut(string(text), "-- @stream\n")
	require.True(t, found)
	lines := strings.Split(before, "\n")
	mayReread := slices.Contains(lines, "-- @may-reread") || slices.Contains(lines, "-- @may-reread "+metadata)

	writtenFor := "8.4"
	for _, line := range lines {
		if kind, found := strings.CutPrefix(line, "-- @server "); found {
			writtenFor = kind
		}
	}

	s.forgetPast(t)
	d := s.createDatabase(t, "")
	run := func(sql string) {
		err := s.tryScript(t, d.name, sql)
		if err != nil && !s.is(writtenFor) {
			_, refusal, _ := strings.Cut(err.Error(), "ERROR ")
			require.NotEmpty(t, refusal, err)
			t.Skipf("%s rejects its SQL: %.200s", s.version, refusal)
		}
		require.NoError(t, err)
	}
	run(before)
	s.purgeBinlogs(t)
	n := newNode(t, d, settings{commitInterval: "5s"})
	fetched := d.rowsFetched(t)
	n.catchUp(t)
	require.Greater(t, d.rowsFetched(t), fetched, "the server does not count the rows that are read")
	require.NoError(t, difference(t, d, n.warehouse), "after the snapshot")

	if loseDisk {
		n.loseDisk(t)
	}
	run(after)
	fetched = d.rowsFetched(t)
	n.catchUp(t)
	reread := d.rowsFetched(t) - fetched
	require.NoError(t, difference(t, d, n.warehouse), "after the stream")
	if !mayReread {
		require.Zero(t, reread, "the tables are equal, but rows were read again")
	}
}

func (s *server) forgetPast(t *testing.T) {
	t.Helper()
	listPrepared, reset := "XA RECOVER CONVERT XID", "RESET BINARY LOGS AND GTIDS"
	if s.is("mariadb") {
		listPrepared = "XA RECOVER FORMAT = 'SQL'"
	}
	if s.is("5.7", "8.0", "mariadb") {
		reset = "RESET MASTER"
	}
	// A case that failed may have left a transaction prepared.
	for _, prepared := range s.query(t, listPrepared) {
		s.script(t, "mysql", "XA ROLLBACK "+*prepared[3])
	}
	// MariaDB refuses until it has noticed that the last node has gone.
	await(t, func() error { return s.tryScript(t, "mysql", reset) })
}
