package cases

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const maxSampleBytes = 64 << 20

// sample is one row as it is written.
type sample struct {
	at    place
	cells []cell
}

// cell is a value that has no type yet.
type cell struct {
	column string
	// text is JSON, unless plain says that it is from a CSV file.
	text  string
	plain bool
	// doubtful says that it may be null as well as empty text.
	doubtful bool
}

// samples returns the rows of a list, or of the file that stands in its place.
func (c Case) samples(node strictyaml.Node) (rows []sample, err error) {
	if node.IsText() {
		path, _ := node.Text()
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(c.at.file), path)
		}
		data, err := readFile(path, maxSampleBytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place{c.at.file, node.Line}, err)
		}
		return parseSamples(path, data)
	}
	items, err := node.Items()
	rows = make([]sample, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i].Key = "a row"
		rows[i], err = c.sample(items[i])
	}
	return rows, err
}

func (c Case) sample(node strictyaml.Node) (sample, error) {
	entries, err := node.Entries()
	row := sample{place{c.at.file, node.Line}, make([]cell, len(entries))}
	for i := 0; i < len(entries) && err == nil; i++ {
		row.cells[i].column = entries[i].Key
		row.cells[i].text, err = entries[i].JSON()
	}
	return row, err
}

func parseSamples(path string, data []byte) ([]sample, error) {
	if len(data) > maxSampleBytes {
		return nil, place{path, 1}.refuse("the file is larger than 64 MiB", "use a smaller sample")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, place{path, 1}.refuse("the text cannot be decoded", "save the file as UTF-8")
	}
	text := strings.ReplaceAll(strings.TrimLeft(string(data), "\ufeff"), "\r\n", "\n")
	if !strings.Contains(strings.TrimRight(text, "\n"), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, place{path, i + 1}.refuse("the text is not UTF-8", "save the file as CSV or JSON Lines in UTF-8")
		}
	}
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path))) {
		return parseJSON(path, text)
	}
	return parseCSV(path, text)
}

// parseJSON takes objects one after another, or one array of them.
func parseJSON(path, text string) (rows []sample, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	at, counted := place{path, 1}, 0
	advance := func() {
		next := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,"))
		at.line, counted = at.line+strings.Count(text[counted:max(next, counted)], "\n"), max(next, counted)
	}
	invalid := func(err error) error {
		return at.refuse(fmt.Sprintf("this is not a JSON object (%v)", err), `write one like {"id": 1, "note": "text"} on each line, with no comma after it`)
	}
	inArray := strings.HasPrefix(strings.TrimSpace(text), "[")
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return nil, invalid(err)
		}
	}
	for decoder.More() {
		advance()
		var members map[string]json.RawMessage
		if err := decoder.Decode(&members); errors.As(err, new(*json.UnmarshalTypeError)) || err == nil && members == nil {
			return nil, invalid(errors.New("it is another value"))
		} else if err != nil {
			return nil, invalid(err)
		}
		row := sample{at: at}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			row.cells = append(row.cells, cell{column: name, text: string(bytes.TrimSpace(members[name]))})
		}
		rows = append(rows, row)
	}
	if advance(); inArray {
		if end, _ := decoder.Token(); end != json.Delim(']') {
			return nil, invalid(errors.New("the array is not closed"))
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, invalid(errors.New("something follows the rows"))
	}
	return rows, nil
}
