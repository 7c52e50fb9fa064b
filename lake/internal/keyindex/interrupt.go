package keyindex

import (
	"io"
	"slices"

	"github.com/weir/weir/lake/internal/keys"
)

// stepsPerCheck take a few milliseconds.
const stepsPerCheck = 1 << 14

// StopOn has a long update end with the error that interrupted returns, once it returns one.
func (u *Update) StopOn(interrupted func() error) { u.out.interrupted = interrupted }

// step is called for each entry that is read or written.
func (m *mutations) step() error {
	if m.steps++; m.steps%stepsPerCheck != 0 {
		return nil
	}
	return m.interrupted()
}

// interruptible has the passes of a merge that visit nothing stop too.
func (m *mutations) interruptible(runs []keys.Run) []keys.Run {
	wrapped := slices.Clone(runs)
	for i, run := range runs {
		wrapped[i].Open = func() (io.ReadCloser, error) {
			if err := m.interrupted(); err != nil {
				return nil, err
			}
			from, err := run.Open()
			return interruptibleReader{from, m.interrupted}, err
		}
	}
	return wrapped
}

type interruptibleReader struct {
	io.ReadCloser
	interrupted func() error
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	if err := r.interrupted(); err != nil {
		return 0, err
	}
	return r.ReadCloser.Read(p)
}
