package csv

import (
	"bytes"
	"errors"
	"strings"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

var (
	errOpenQuote  = errors.New("a quote is opened and never closed")
	errAfterQuote = errors.New("text follows a closing quote; a quote inside a quoted cell is written twice")
	errLines      = errors.New("the record holds more than one line")
	errCells      = errors.New("the record has too many cells")
)

type cell struct {
	text   string
	quoted bool
}

// split appends the cells of one record. A quote is special only at the start of a cell.
// Package encoding/csv would not say which cells were quoted, and drops CR inside them.
func split(cells []cell, line string, delimiter byte) ([]cell, error) {
	for len(cells) < doc.MaxNodes-1 {
		var next cell
		if rest := skipSpaces(line, delimiter); strings.HasPrefix(rest, `"`) {
			end := closingQuote(rest, 1)
			if end < 0 {
				return cells, errOpenQuote
			}
			next, line = cell{strings.ReplaceAll(rest[1:end], `""`, `"`), true}, skipSpaces(rest[end+1:], delimiter)
			if line != "" && line[0] != delimiter {
				return cells, errAfterQuote
			}
		} else {
			end := 0
			for ; end < len(line) && line[end] != delimiter; end++ {
				if isLineEnd(line[end]) {
					return cells, errLines
				}
			}
			next.text, line = line[:end], line[end:]
		}
		cells = append(cells, next)
		if line == "" {
			return cells, nil
		}
		line = line[1:]
	}
	return cells, errCells
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func skipSpaces[T string | []byte](text T, delimiter byte) T {
	for len(text) > 0 && text[0] == ' ' && delimiter != ' ' {
		text = text[1:]
	}
	return text
}

// closingQuote returns the place of the first quote that is not doubled, or -1.
func closingQuote[T string | []byte](text T, from int) int {
	for i := from; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if i+1 == len(text) || text[i+1] != '"' {
			return i
		}
		i++
	}
	return -1
}

// recordEnd returns the length of the first record without its line end, or -1 if more text is needed to tell.
// Where quotes do not pair up, the record is its first line, so that one stray quote costs one row.
func recordEnd(text []byte, delimiter byte, final bool) int {
	rest := text
	for {
		if quoted := skipSpaces(rest, delimiter); len(quoted) > 0 && quoted[0] == '"' {
			end := closingQuote(quoted, 1)
			if end < 0 && !final {
				return -1
			}
			if rest = skipSpaces(quoted[end+1:], delimiter); end < 0 || len(rest) > 0 && rest[0] != delimiter && !isLineEnd(rest[0]) {
				return lineEnd(text, final)
			}
		}
		for len(rest) > 0 && rest[0] != delimiter && !isLineEnd(rest[0]) {
			rest = rest[1:]
		}
		if len(rest) == 0 && !final {
			return -1
		}
		if len(rest) == 0 || rest[0] != delimiter {
			return len(text) - len(rest)
		}
		rest = rest[1:]
	}
}

func lineEnd(text []byte, final bool) int {
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 || !final {
		return end
	}
	return len(text)
}

// width counts the cells up to the last that holds anything.
func width(cells []cell) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1].text) == "" {
		n--
	}
	return n
}
