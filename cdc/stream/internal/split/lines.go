// Package split cuts UTF-8 text into lines or JSON values, in bounded memory.
package split

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

const (
	readBytes = 64 << 10
	// faultBytes is how much of a piece that is too long is kept.
	faultBytes = 1 << 10

	byteOrderMark = "\ufeff"
)

// Piece is one record.
type Piece struct {
	// Text is valid until the next call.
	Text []byte
	// Number is that of its line, or of its place among the values, from 1.
	Number int64
	// Fault says why Text is only its start.
	Fault string
}

// Next returns the next piece, or io.EOF. A *doc.Bad says that the rest cannot be cut.
type Next func() (Piece, error)

// gathered keeps the start of a piece of any length.
type gathered struct {
	text    []byte
	tooLong bool
}

func (g *gathered) reset() { g.text, g.tooLong = g.text[:0], false }

func (g *gathered) add(part []byte) {
	room := doc.MaxBytes - len(g.text)
	g.text, g.tooLong = append(g.text, part[:min(room, len(part))]...), g.tooLong || len(part) > room
}

func (g *gathered) piece(number int64) Piece {
	if g.tooLong {
		return Piece{g.text[:faultBytes], number, fmt.Sprintf("the record is longer than %d MiB", doc.MaxBytes>>20)}
	}
	return Piece{Text: g.text, Number: number}
}

// window returns what is buffered, after a read if that is nothing.
func window(from *bufio.Reader) ([]byte, error) {
	if _, err := from.Peek(1); err != nil {
		return nil, err
	}
	return from.Peek(from.Buffered())
}

// Lines returns the lines that are not blank. They end in LF, CRLF or CR.
func Lines(from io.Reader) Next { return (&lines{from: bufio.NewReaderSize(from, readBytes)}).next }

type lines struct {
	from    *bufio.Reader
	line    gathered
	number  int64
	afterCR bool
}

func (l *lines) next() (Piece, error) {
	for {
		err := l.read()
		if err != nil && !errors.Is(err, io.EOF) {
			return Piece{}, err
		}
		l.number++
		piece := l.line.piece(l.number)
		// Files that were joined have a mark at each one's start.
		piece.Text = bytes.TrimPrefix(piece.Text, []byte(byteOrderMark))
		if piece.Fault != "" || len(bytes.TrimLeft(piece.Text, " \t")) > 0 {
			return piece, nil
		}
		if err != nil {
			return Piece{}, err
		}
	}
}

func (l *lines) read() error {
	l.line.reset()
	for {
		text, err := window(l.from)
		if err != nil {
			return err
		}
		used := len(text)
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			used = end + 1
		}
		if end := bytes.IndexByte(text[:used], '\r'); end >= 0 {
			used = end + 1
		}
		last, halfOfCRLF := text[used-1], l.afterCR && text[0] == '\n'
		l.afterCR = last == '\r'
		_, _ = l.from.Discard(used) // It is buffered.
		switch {
		case halfOfCRLF:
		case last == '\n' || last == '\r':
			l.line.add(text[:used-1])
			return nil
		default:
			l.line.add(text)
		}
	}
}
