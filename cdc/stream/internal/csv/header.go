package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

// sampleRows is how many records are looked at to find the delimiter and the names.
const sampleRows = 50

const notUTF8 = "the text is not valid UTF-8; save it as UTF-8, or set csv.encoding, for example to windows-1252"

// layout is the top of a file, as one delimiter would have it.
type layout struct {
	delimiter byte
	// rows are those after the titles, and lines where each starts.
	rows  [][]cell
	lines []int64
}

func (f *File) readHeader(config Config) error {
	if err := f.fill(); err != nil {
		return err
	}
	delimiters := config.delimiters()
	if delimiter, ok := declaredDelimiter(f.unread[:lineEnd(f.unread, true)]); ok {
		if err := f.skipLine(); err != nil {
			return err
		}
		if config.Delimiter == "" {
			delimiters = string(delimiter)
		}
	}
	var best layout
	for i := range len(delimiters) {
		// With one column no delimiter fits, and the last is the one that its cells would be quoted for.
		if next := f.sample(delimiters[i], config.Columns == nil); best.fit() == 0 || next.fit() > best.fit() {
			best = next
		}
	}
	f.delimiter = best.delimiter
	f.header = fmt.Appendf(nil, "sep=%c\n", f.delimiter)
	if config.Columns != nil || len(best.rows) == 0 && f.ended {
		return nil
	}
	if err := best.check(config.Delimiter == ""); err != nil {
		return err
	}
	for {
		row, err := f.Next()
		if err != nil {
			return err
		}
		if row.Line >= best.lines[0] {
			f.header = append(f.header, row.Text...)
			_, err := namesOf(string(row.Text), f.delimiter)
			return err
		}
	}
}

// declaredDelimiter reads the line that tells Excel the delimiter.
func declaredDelimiter(line []byte) (byte, bool) {
	line = bytes.Trim(line, `"`)
	if len(line) < 5 || !bytes.EqualFold(line[:4], []byte("sep=")) || !canDelimit(line[4]) || !blank(line[5:], line[4]) {
		return 0, false
	}
	return line[4], true
}

func (f *File) sample(delimiter byte, titled bool) layout {
	l := layout{delimiter: delimiter}
	top := File{unread: f.unread, ended: true, line: f.line, delimiter: delimiter}
	for len(l.rows) < sampleRows {
		row, err := top.Next()
		if err != nil || len(top.unread) == 0 && !f.ended && len(l.rows) > 0 {
			break
		}
		if cells, err := split(nil, string(row.Text), delimiter); err == nil || len(l.rows) == 0 {
			l.rows, l.lines = append(l.rows, cells), append(l.lines, row.Line)
		}
	}
	// A title is a row with nothing past its first cell, above rows of which most have more.
	first := slices.IndexFunc(l.rows, func(row []cell) bool { return width(row) > 1 })
	if titled && first > 0 && first+1 < len(l.rows) {
		if below := (layout{delimiter, l.rows[first:], l.lines[first:]}); 2*below.fitting() > len(below.rows) {
			return below
		}
	}
	return l
}

// fitting counts the rows that have as many cells as the first, but for empty ones at the end.
func (l layout) fitting() (n int) {
	for _, row := range l.rows {
		if len(row) >= width(l.rows[0]) && width(row) <= len(l.rows[0]) {
			n++
		}
	}
	return n
}

// fit is greater for the delimiter that gives more rows of one length, and then for the one that gives more columns.
func (l layout) fit() int {
	if len(l.rows) == 0 || len(l.rows[0]) < 2 {
		return 0
	}
	return l.fitting()*doc.MaxNodes + len(l.rows[0])
}

// check refuses a first row that is evidently not the names of those below it.
func (l layout) check(guessed bool) error {
	if len(l.rows) == 0 {
		return &doc.Bad{Reason: "the file starts with a long run of blank lines; set csv.skip_lines"}
	}
	names := l.rows[0]
	switch {
	case len(l.rows) > 2 && l.fitting() == 1:
		return &doc.Bad{Reason: fmt.Sprintf("line %d should hold the names, but has %d cells where line %d has %d; set csv.skip_lines if it is a title, or else csv.delimiter",
			l.lines[0], len(names), l.lines[1], len(l.rows[1]))}
	case len(names) > 0 && !slices.ContainsFunc(names, func(c cell) bool { _, err := strconv.ParseFloat(c.text, 64); return err != nil }):
		return &doc.Bad{Reason: fmt.Sprintf("line %d holds numbers and not names; list the names in csv.columns", l.lines[0])}
	case guessed && len(names) == 1 && strings.Contains(names[0].text, "|"):
		return &doc.Bad{Reason: `the names hold no comma, semicolon or tab, but a bar; set csv.delimiter to "|"`}
	}
	return nil
}

// namesOf reads a line of names. A column without one is named after its place.
func namesOf(line string, delimiter byte) ([]string, error) {
	if !utf8.ValidString(line) {
		return nil, &doc.Bad{Reason: notUTF8}
	}
	cells, err := split(nil, line, delimiter)
	if err != nil {
		return nil, &doc.Bad{Reason: "in the line of names, " + err.Error()}
	}
	names, places := make([]string, width(cells)), map[string]int{}
	for i := range names {
		if names[i] = strings.TrimSpace(cells[i].text); names[i] == "" {
			names[i] = "column_" + strconv.Itoa(i+1)
		}
		if earlier, ok := places[names[i]]; ok {
			return nil, &doc.Bad{Reason: fmt.Sprintf("columns %d and %d have the same name; rename one, or set csv.columns and csv.skip_lines", earlier+1, i+1)}
		}
		places[names[i]] = i
	}
	return names, nil
}
