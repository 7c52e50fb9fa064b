package follow_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
)

var update = flag.Bool("update", false, "record testdata/recording.sql again")

// The recording has no checksums, so that damage reaches the parsers.
const recording = "testdata/binlog.000001"

var story = []string{
	"table_created shop.items [1032 id int, 1033 name string, 1034 doc string]",
	"table_created shop.notes [1032 line int]",
	`shop.items + 1 one {"a": 1}`,
	"shop.items + 2 two (null)",
	`shop.items - 1 one {"a": 1}`,
	`shop.items + 1 uno {"a": 1}`,
	"shop.notes + 7",
	"shop.items + 3 three (null)",
	"table_altered shop.items [1032 id long, 1033 label string]",
	"shop.items + 5 packed",
	"table_truncated shop.notes [1032 line int]",
	"shop.items - 2 two",
	"table_stale shop.items",
	"table_stale shop.notes",
	"read_blocked shop.items",
	"read_blocked shop.notes",
	"table_dropped shop.items",
}

var errCaughtUp = errors.New("caught up")

// transcript is a sink that writes down what each cut commits.
type transcript struct {
	lines     []string
	committed int
	bookmarks map[int][]cdc.Bookmark
}

func (s *transcript) Decide(d cdc.Decision) {
	line := fmt.Sprint(d.Kind, " ", d.Table)
	if d.Schema != nil {
		var columns []string
		for _, c := range d.Schema.Columns {
			columns = append(columns, fmt.Sprint(c.ID, " ", c.Name, " ", c.Type))
		}
		line += " [" + strings.Join(columns, ", ") + "]"
	}
	s.lines = append(s.lines, line)
}

func (s *transcript) Append(_ context.Context, batch *cdc.Batch) error {
	write := func(sign string, images cdc.Images, row int) {
		line := batch.Table.String() + sign
		for _, column := range images.Columns {
			line += " " + column.ValueStr(row)
		}
		s.lines = append(s.lines, line)
	}
	for after, before := 0, 0; after+before < batch.After.Len()+batch.Before.Len(); {
		if before < batch.Before.Len() && int(batch.Retractions[before].At) == after {
			write(" -", batch.Before, before)
			before++
		} else {
			write(" +", batch.After, after)
			after++
		}
	}
	return nil
}

func (s *transcript) Cut(_ context.Context, cut cdc.Cut) error {
	s.committed = len(s.lines)
	s.bookmarks[s.committed] = append(s.bookmarks[s.committed], cut.Bookmark)
	if cut.CaughtUp {
		return errCaughtUp
	}
	return nil
}

func (*transcript) Stage(context.Context, *cdc.Batch) (cdc.Chunk, error) {
	return nil, errors.New("an archive has no chunks")
}
func (*transcript) Report(cdc.TableName, cdc.ReadProgress) {}
func (*transcript) Due() <-chan struct{}                   { return nil }

func replay(t *testing.T, content []byte, from cdc.Bookmark) (*transcript, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "binlog.000001")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	archive := binlog.NewArchive([]string{path}, from.Position)
	defer archive.Close()
	sink := &transcript{bookmarks: map[int][]cdc.Bookmark{}}
	err := follow.Run(t.Context(), follow.Config{
		Follows:         func(name cdc.TableName) bool { return name.Namespace == "shop" && name.Name != "other" },
		FollowsDatabase: func(string) bool { return true }, Requests: follow.NewRequests(), Logger: slog.New(slog.DiscardHandler),
	}, from, follow.Start{Position: from.Position}, archive, sink)
	sink.lines = sink.lines[:sink.committed]
	return sink, err
}

// byTable drops the orders that depend on where the cuts fall: between tables,
// and between a table's rows and its going stale.
func byTable(lines []string) []string {
	group := func(line string) string {
		return fmt.Sprint(strings.Contains(line, "shop.items"), strings.HasPrefix(line, "table_stale") || strings.HasPrefix(line, "read_blocked"))
	}
	return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int { return strings.Compare(group(a), group(b)) })
}

func recorded(t testing.TB) []byte {
	t.Helper()
	content, err := os.ReadFile(recording)
	require.NoError(t, err)
	return content
}

func TestRecording(t *testing.T) {
	if *update {
		server := mysqltest.Start(t, "--binlog-checksum=NONE", "--gtid-mode=OFF_PERMISSIVE", "--enforce-gtid-consistency=OFF")
		script, err := os.ReadFile("testdata/recording.sql")
		require.NoError(t, err)
		conn := mysqltest.Connect(t, server)
		mysqltest.Exec(t, conn, strings.Split(strings.TrimSpace(string(script)), "\n")...)
		result, err := conn.Execute("SELECT @@log_bin_basename")
		require.NoError(t, err)
		base, _ := result.GetString(0, 0)
		content, err := os.ReadFile(base + ".000001")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(recording, content, 0o600))
	}
	sink, err := replay(t, recorded(t), cdc.Bookmark{})
	require.ErrorIs(t, err, errCaughtUp)
	assert.Equal(t, byTable(story), byTable(sink.lines))
}

// A file that is cut short commits its whole transactions, and the rest follows from that bookmark.
func TestResumingFromAnyTruncation(t *testing.T) {
	whole, stops := recorded(t), map[string]bool{}
	for size := 0; size < len(whole); size += 23 {
		first, err := replay(t, whole[:size], cdc.Bookmark{})
		if _, explained := errors.AsType[*cdc.Problem](err); !explained {
			require.ErrorIs(t, err, errCaughtUp, "at %d bytes", size)
		}
		var from cdc.Bookmark
		if last := first.bookmarks[first.committed]; len(last) > 0 {
			from = last[len(last)-1]
		}
		if place := fmt.Sprint(from.Position.Offset); !stops[place] {
			stops[place] = true
			rest, err := replay(t, whole, from)
			require.ErrorIs(t, err, errCaughtUp)
			require.Equal(t, byTable(story), byTable(append(first.lines, rest.lines...)), "at %d bytes", size)
		}
	}
	assert.Greater(t, len(stops), 15)
}

func TestUnknownBookmarkFormatIsRefused(t *testing.T) {
	_, err := replay(t, recorded(t), cdc.Bookmark{State: []byte(`{"format": 2}`)})
	assert.ErrorContains(t, err, "upgrade Weir")
}

func FuzzBinlog(f *testing.F) {
	f.Add(recorded(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		_, err := replay(t, content, cdc.Bookmark{})
		if problem, ok := errors.AsType[*cdc.Problem](err); ok {
			require.NotEmpty(t, problem.Remedy)
		} else {
			require.ErrorIs(t, err, errCaughtUp)
		}
	})
}
