package files

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "{\"a\":\"é\"}\n{\"a\":2}\n"
	both := []string{`f:1 {"a":"é"}`, `f:2 {"a":2}`}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
	require.NoError(t, err)
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	packed := gzipped(plain)
	for name, c := range map[string]struct {
		format, content string
		want            []string
	}{
		"mark, no final newline": {"json", "\ufeff" + strings.TrimSpace(plain), both},
		"UTF-16":                 {"json", utf16, both},
		"array":                  {"json", "[\r\n{\"a\":\"é\"},\r\n{\"a\":2}]", both},
		"joined gzip":            {"json", gzipped(plain[:5]) + gzipped(plain[5:]), both},
		"zstd":                   {"json", string(packer.EncodeAll([]byte(utf16), nil)), both},
		"gzip cut short":         {"json", packed[:len(packed)-4], append(both[:2:2], "f:3 FAULT the compressed file is damaged or cut short (unexpected EOF)")},
		"array cut short":        {"json", `[{"a":"é"},{"a"`, []string{both[0], "f:2 FAULT the JSON ends in the middle of a value"}},
		"workbook":               {"csv", "PK\x03\x04\x14\x00\n", []string{"f:1 FAULT the file is a ZIP archive or an Excel workbook"}},
		"Parquet":                {"json", "PAR1\x15\x04\n\n", []string{"f:1 FAULT the file is in Parquet"}},
		"title and semicolons":   {"csv", "Orders;\r\n\r\nid;note\r\n1;\"a\r\nb\"\r\n;\r\n2;c", []string{"f:4 1;\"a\r\nb\"", "f:7 2;c"}},
		"only names":             {"csv", "id,note\n", nil},
		"oversized line":         {"text", "a\n" + strings.Repeat("x", doc.MaxBytes+1) + "\nb", []string{"f:1 a", "f:2 FAULT the record is longer than 16 MiB", "f:3 b"}},
		"bomb":                   {"text", gzipped("a\n") + strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 65), []string{"f:1 a", "f:2 FAULT the file expands by more than files.max_expansion allows"}},
	} {
		r := newRig(c.format)
		r.put("f", c.content, 1)
		require.Equal(t, c.want, r.catchUp(t), name)
		require.Empty(t, r.catchUp(t), name)
	}
}

func TestAFileOfAnotherFormatIsOneLetter(t *testing.T) {
	for _, c := range []struct{ format, name, content, want string }{
		{"json", "a.CSV.gz", gzipped("\ufeffid,name\n1,a\n"), "FAULT the file is CSV, and the format is json"},
		{"csv", "a.jsonl", "\xff\xfe{\x00}\x00", "FAULT the file is JSON, and the format is csv"},
		{"json", "a.csv", "\ufeff{}", "{}"},
	} {
		r := newRig(c.format)
		r.put(c.name, c.content, 1)
		require.Equal(t, c.name+" would be read as "+c.format, r.Check(t.Context())[0].Detail)
		require.Equal(t, []string{c.name + ":1 " + c.want}, r.catchUp(t))
	}
}

func TestOnlyFinishedFilesThatMatchAreTaken(t *testing.T) {
	folder := t.TempDir()
	write := func(name, content string, modified time.Time) {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		require.NoError(t, os.Chtimes(path, modified, modified))
	}
	for _, name := range []string{"a.log", "b.txt", "x/c.log", "x/_day=1/d.log", ".e.log", "~$f.log", "g.log.PART", "_temporary/h.log", ".git/i.log", "_SUCCESS"} {
		write(name, "x", longAgo)
	}
	write("empty.log", "", longAgo)
	write("future.log", "x", time.Now().Add(time.Hour))
	require.NoError(t, os.Symlink(folder, filepath.Join(folder, "loop")))
	require.NoError(t, os.Symlink("gone", filepath.Join(folder, "dangling.log")))
	for match, want := range map[string]string{"": "a.log b.txt x/_day=1/d.log x/c.log", "*.log": "a.log x/_day=1/d.log x/c.log", "x/*.log": "x/c.log", "x/**/[cd].*": "x/_day=1/d.log x/c.log"} {
		r := newRig("text")
		r.Reader = New(Config{Path: folder, Match: match, Settle: time.Nanosecond}, r.options)
		require.Equal(t, want, strings.ReplaceAll(strings.Join(r.catchUp(t), " "), ":1 x", ""), match)
		require.Equal(t, !strings.HasPrefix(match, "x/"), strings.Contains(r.log.String(), "future.log"))
	}

	r := newRig("text")
	r.Reader = New(Config{Path: filepath.Join(folder, "missing")}, r.options)
	_, err := r.try(t, -1)
	require.ErrorContains(t, err, "missing (no such file or directory); check that files.path")
}

func TestAFileHasToSettle(t *testing.T) {
	r := newRig("text")
	r.put("old", "x", 1)
	r.put("fresh", "x", int(time.Since(longAgo).Seconds())-60)
	r.config.Settle = time.Hour
	lines, err := r.try(t, 1)
	require.NoError(t, err)
	require.Equal(t, []string{"old:1 x"}, lines)

	r.objects["fresh"].ModTime, r.config.Settle = time.Now(), 50*time.Millisecond
	require.Equal(t, []string{"fresh:1 x"}, r.catchUp(t), "catching up waits for it")
}

func TestSettingsAreChecked(t *testing.T) {
	for want, config := range map[string]Config{
		"is missing": {}, "holds a pattern": {Path: "in/*.csv"}, "no store": {Path: "ftp://host/in"}, "password or a query": {Path: "abfss://c@a.dfs.core.windows.net/in?sig=1"},
		"not a pattern": {Path: "in", Match: "[a"}, `"*.{csv,tsv}"`: {Path: "in", Match: "*.{csv,tsv}"}, "out of range": {Path: "in", Settle: -1},
	} {
		require.ErrorContains(t, config.Validate(), want)
	}
	require.NoError(t, (&Config{Path: "abfss://c@a.dfs.core.windows.net/in", Match: "**/*.gz"}).Validate())
}
