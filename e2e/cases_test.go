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
			s := startServer(t, "--binlog-row-metadata="+metadata)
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

	// A case that failed may have left a transaction prepared.
	for _, prepared := range s.query(t, "XA RECOVER CONVERT XID") {
		s.script(t, "mysql", "XA ROLLBACK "+*prepared[3])
	}
	s.script(t, "mysql", "RESET BINARY LOGS AND GTIDS")

	d := s.createDatabase(t, before)
	s.purgeBinlogs(t)
	n := newNode(t, d, settings{commitInterval: "5s"})
	fetched := d.rowsFetched(t)
	n.catchUp(t)
	require.Greater(t, d.rowsFetched(t), fetched, "the server does not count the rows that are read")
	require.NoError(t, difference(t, d, n.warehouse), "after the snapshot")

	if loseDisk {
		n.loseDisk(t)
	}
	d.run(t, after)
	fetched = d.rowsFetched(t)
	n.catchUp(t)
	reread := d.rowsFetched(t) - fetched
	require.NoError(t, difference(t, d, n.warehouse), "after the stream")
	if !mayReread {
		require.Zero(t, reread, "the tables are equal, but rows were read again")
	}
}
