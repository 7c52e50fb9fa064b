package main

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	// A line that wrapped could not be erased, so the terminal is told to cut it off instead.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
)

// screen is standard error with one line at the bottom that is redrawn in place. Whole lines that
// are written to it scroll past above that line.
type screen struct {
	mu     sync.Mutex
	out    io.Writer
	bottom string
}

// canRedraw says whether a stream is a terminal that can erase a line.
func canRedraw(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (s *screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.draw(string(lines), s.bottom); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// setBottom replaces the bottom line. An empty one removes it.
func (s *screen) setBottom(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != s.bottom {
		_ = s.draw("", line) // There is nowhere else to report it.
	}
}

func (s *screen) draw(text, bottom string) error {
	if s.bottom != "" {
		text = eraseLine + text
	}
	if s.bottom = bottom; bottom != "" {
		text += wrapOff + bottom + wrapOn
	}
	_, err := io.WriteString(s.out, text)
	return err
}
