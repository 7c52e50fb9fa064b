package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

var formatsByExtension = map[string]string{".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}

// otherFormat returns the format that a file's name suggests, if the reader would misread that.
func (r *Reader) otherFormat(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")
	if suggested := formatsByExtension[path.Ext(name)]; suggested != r.options.Format && r.options.Format != "text" {
		return suggested
	}
	return ""
}

// refuseOtherFormat spares a file whose name and content agree on another format a dead letter for each line.
func (r *Reader) refuseOtherFormat(name string, content io.Reader) (io.Reader, error) {
	other := r.otherFormat(name)
	if other == "" {
		return content, nil
	}
	const sampleBytes = 512
	buffered := bufio.NewReader(content)
	start, err := buffered.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// This passes over a byte-order mark, and the zeros of UTF-16.
	start = bytes.TrimLeftFunc(start, func(c rune) bool { return c <= ' ' || c == '\ufeff' || c == utf8.RuneError })
	if len(start) > 0 && (start[0] == '{' || start[0] == '[') == (other == "json") {
		return nil, &doc.Bad{Reason: "the file is " + strings.ToUpper(other) + ", and the format is " + r.options.Format + "; set `format: " + other + "`, or leave such files out with files.match"}
	}
	return buffered, nil
}
