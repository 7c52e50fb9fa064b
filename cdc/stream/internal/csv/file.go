package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/text"
)

const (
	readBytes = 64 << 10
	// faultBytes is how much of a record that is too long is kept.
	faultBytes = 1 << 10
)

// Row is one record of a file.
type Row struct {
	// Text is in UTF-8, without its line end. It is valid until the next call.
	Text []byte
	// Line is where it starts, from 1. It rises from row to row, and so can serve as an offset.
	Line int64
	// Fault says why Text is only its start.
	Fault string
}

// File cuts a file into records.
type File struct {
	from      io.Reader
	buffer    []byte
	unread    []byte
	ended     bool
	line      int64
	delimiter byte
	header    []byte
}

// Open reads a file up to its first record. A *doc.Bad says why it can never be read with
// these settings. Any other error is the reader's.
func Open(from io.Reader, config Config) (*File, error) {
	from, err := text.UTF8(from, config.Encoding)
	if err != nil {
		return nil, err
	}
	f := &File{from: from, line: 1}
	for range config.SkipLines {
		if err := f.skipLine(); err != nil {
			return nil, err
		}
		if f.ended && len(f.unread) == 0 {
			break
		}
	}
	return f, f.readHeader(config)
}

// Header is the Header of every record of the file.
func (f *File) Header() []byte { return f.header }

// Next returns the next record that is not blank, or io.EOF.
func (f *File) Next() (Row, error) {
	for len(f.unread) > 0 || !f.ended {
		full := len(f.unread) > doc.MaxBytes+1
		end := recordEnd(f.unread, f.delimiter, f.ended || full)
		if end > doc.MaxBytes {
			row := Row{Text: slices.Clone(f.unread[:faultBytes]), Line: f.line, Fault: fmt.Sprintf("the record is longer than %d MiB", doc.MaxBytes>>20)}
			return row, f.skipLine()
		}
		// A CR at the very end may be half of a CRLF.
		if end < 0 || end+1 >= len(f.unread) && !f.ended {
			if err := f.fill(); err != nil {
				return Row{}, err
			}
			continue
		}
		row := Row{Text: f.unread[:end], Line: f.line}
		f.line += int64(bytes.Count(row.Text, []byte("\n")))
		f.takeLine(end)
		if !blank(row.Text, f.delimiter) {
			return row, nil
		}
	}
	return Row{}, io.EOF
}

// blank also takes the rows of bare delimiters that a spreadsheet writes.
func blank(line []byte, delimiter byte) bool {
	for _, c := range line {
		if c != ' ' && c != delimiter {
			return false
		}
	}
	return true
}

// takeLine drops what lies before a line end, and the line end.
func (f *File) takeLine(end int) {
	f.unread = bytes.TrimPrefix(bytes.TrimPrefix(f.unread[end:], []byte("\r")), []byte("\n"))
	f.line++
}

func (f *File) skipLine() error {
	for {
		end := lineEnd(f.unread, f.ended)
		if f.ended || end >= 0 && end+1 < len(f.unread) {
			f.takeLine(end)
			return nil
		}
		f.unread = f.unread[max(0, len(f.unread)-1):]
		if err := f.fill(); err != nil {
			return err
		}
	}
}

// fill at least doubles what is unread, so that a long record is scanned only a few times.
func (f *File) fill() error {
	size := max(readBytes, min(2*len(f.unread), doc.MaxBytes+2))
	if len(f.buffer) < size {
		f.buffer = make([]byte, size)
	}
	n := copy(f.buffer, f.unread)
	// Not io.ReadFull: it could not tell the end of the file from a download that broke off.
	for n < len(f.buffer) && !f.ended {
		read, err := f.from.Read(f.buffer[n:])
		n += read
		f.ended = errors.Is(err, io.EOF)
		if err != nil && !f.ended {
			f.unread = f.buffer[:n]
			return err
		}
	}
	f.unread = f.buffer[:n]
	return nil
}
