package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (n *node) dropFile(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(n.dir, "in", name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path+".part", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".part", path))
}

func inGzip(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestFilesAreIngestedOnceThroughKills(t *testing.T) {
	n := newWayIn(t, `files: {path: ./in, settle: 1ms, interval: 100ms}`)
	n.dropFile(t, "first.json", "[\r\n"+`{"id": 0}, {"id": 1}]`)
	n.catchUp(t)

	// Blank lines make a file slow to read, and cost the table nothing.
	var large strings.Builder
	count, kills := 2, 3
	if *long {
		kills = 10
	}
	for range 30 * kills {
		large.WriteString(inGzip(t, jsonLines(count, count+200)+strings.Repeat("\n", 300_000)))
		count += 200
	}
	n.rewriteConfig(t, "settle: 1ms", "settle: 1ms, max_expansion: 1000")
	n.dropFile(t, "large.jsonl.gz", large.String())
	position, last := regexp.MustCompile(`\d+ files(, and \S+ to \d+)?`), "1 files"
	n.killRepeatedly(t, kills, 100*time.Millisecond, func(p *process) {
		n.dropFile(t, fmt.Sprintf("day/%d.jsonl", count), jsonLines(count, count+10))
		count += 10
		p.await(t, func() error {
			status := n.succeed(t, "status", "--json")
			if now := position.FindString(status); now != "" && now != last {
				last = now
				return nil
			}
			return fmt.Errorf("the status is %s", status)
		})
		t.Logf("killed after %q", last)
	})
	n.catchUp(t)
	requireEachOnce(t, n.wayTable(t, "in"), count)

	n.dropFile(t, "first.json", jsonLines(0, 3))
	n.catchUp(t)
	n.catchUp(t)
	requireEachOnce(t, n.wayTable(t, "in"), count)
	letters, err := readTable(n.warehouse, "weir", "dead_letters_ways")
	require.NoError(t, err)
	require.Len(t, letters.Rows, 1)
	require.Contains(t, n.wayLetters(t), "has changed since it was ingested")
}

func TestFilesOfSpreadsheetsReadRightOrSayWhy(t *testing.T) {
	n := newWayIn(t, `files: {path: ./in, match: "*.csv", settle: 1ms}, format: csv, streams: [{into: ways.people, key: [id]}]`)
	require.Contains(t, n.try(t, "check").stdout, "no such file or directory")
	n.dropFile(t, "a.csv", "id,name\n1,Ann\n2,Bob")
	n.dropFile(t, "b.csv", "\ufeffPeople;\r\n\r\nname;id\r\nZoë;2\r\n;\r\n\"Cy; Jr\";3\r\n")
	n.dropFile(t, "c.csv", "PK\x03\x04\x14\x00")
	n.dropFile(t, "notes.txt", "id,name\n4,no")
	require.Contains(t, n.succeed(t, "check"), "3 in ")
	n.catchUp(t)
	require.Equal(t, []string{"1 Ann", "2 Zoë", "3 Cy; Jr"}, n.wayTable(t, "people").lines("id", "name"))
	require.Contains(t, n.wayLetters(t), "an Excel workbook")

	n.rewriteConfig(t, "path: ./in", "path: .")
	require.Contains(t, n.fail(t, "run"), "Weir's own files")
}

func TestLakeBucketsFilesAreIngestedOnce(t *testing.T) {
	endpoint := startMinIO(t)
	n := newWayIn(t, `files: {path: "s3://lake/drop-zone/", settle: 1ms}`)
	n.env = cloudless()
	n.rewriteConfig(t, "warehouse: ./lake", "warehouse: ./lake, s3: "+asJSON(t, inS3(endpoint).weir["s3"]))
	put := func(key, content string) {
		require.NoError(t, signedCall(t.Context(), "s3", http.MethodPut, endpoint+"/lake/"+key, content))
	}
	put("drop-zone/a.jsonl", strings.ReplaceAll(jsonLines(0, 3000), "\n", strings.Repeat(" ", 1000)+"\n"))
	put("drop-zone/_temporary/a.jsonl", jsonLines(0, 1))
	put("drop-zone2/a.jsonl", jsonLines(0, 1))
	n.catchUp(t)
	n.loseDisk(t)
	put("drop-zone/2024/b.gz", inGzip(t, jsonLines(3000, 3010)))
	put("drop-zone/a.jsonl", jsonLines(0, 1))
	n.catchUp(t)
	requireEachOnce(t, n.wayTable(t, "drop_zone"), 3010)
	require.Contains(t, n.wayLetters(t), "has changed since it was ingested")
}

func TestLettersAreFoundAmongSeveralPipelines(t *testing.T) {
	const files = `files: {path: ./in, settle: 1ms}`
	n := newWayIn(t, files)
	n.rewriteConfig(t, "pipelines:\n", "pipelines:\n  - {name: other, source: {"+files+"}}\n")
	n.dropFile(t, "a.jsonl", "garbage\n"+jsonLines(0, 1)+`{"id":"one"}`)
	n.catchUp(t)
	listed := regexp.MustCompile(`(?m)^(\w+) +\S+ +other +- +a.jsonl/0@1 `).FindStringSubmatch(n.succeed(t, "dlq", "list"))
	require.NotNil(t, listed)

	require.Contains(t, n.fail(t, "dlq", "discard", "--all"), "--all needs --pipeline")
	require.Contains(t, n.fail(t, "dlq", "discard", "--table", "ways.out"), "no pipeline has a dead letter of ways.out")
	require.Contains(t, n.succeed(t, "dlq", "discard", "--table", "ways.in"), "Pipeline ways now has 1 open dead letter")
	require.Contains(t, n.fail(t, "dlq", "show", listed[1]), "several pipelines have a dead letter")
	require.Contains(t, n.fail(t, "dlq", "discard", listed[1]), "the pipelines other and ways each have a dead letter")
	require.Contains(t, n.succeed(t, "dlq", "discard", "--pipeline", "other", listed[1]), "Pipeline other now has 1 open dead letter")
}
