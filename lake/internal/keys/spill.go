package keys

import (
	"errors"
	"io"
	"os"
)

// maxRunBytes ends a run of long keys early.
const maxRunBytes = 16 << 20

// Spiller sorts any number of entries into runs on disk, in bounded memory.
type Spiller struct {
	scratch string
	runRows int
	sorter  Sorter
	paths   []string
	runs    []Run
}

// NewSpiller keeps its runs in the folder scratch until it is closed.
func NewSpiller(scratch string, runRows int) *Spiller {
	return &Spiller{scratch: scratch, runRows: runRows}
}

// Add adds the key of the encoder's row, as an entry for the row place.
func (s *Spiller) Add(encoder *Encoder, row int, place uint64) error {
	s.sorter.add(encoder, row, place, false)
	if len(s.sorter.items) < s.runRows && len(s.sorter.arena) < maxRunBytes {
		return nil
	}
	_, err := s.Runs()
	return err
}

// Runs returns all that was added, in order.
func (s *Spiller) Runs() ([]Run, error) {
	err := s.spill(s.sorter.WriteRun)
	s.sorter = Sorter{s.sorter.arena[:0], s.sorter.items[:0]}
	return s.runs, err
}

// Merged returns all that was added as one run.
func (s *Spiller) Merged() (Run, error) {
	runs, err := s.Runs()
	if err != nil || len(runs) == 1 {
		return s.last(), err
	}
	return s.Rewrite(runs, func(*Entry) {})
}

// Rewrite merges runs into one, with rows that change may alter.
func (s *Spiller) Rewrite(runs []Run, change func(*Entry)) (Run, error) {
	err := s.spill(func(to io.Writer) error {
		out := NewWriter(to)
		err := Merge(runs, s.scratch, func(entry *Entry) error {
			change(entry)
			return out.Add(*entry)
		})
		return errors.Join(err, out.Close())
	})
	return s.last(), err
}

func (s *Spiller) last() Run {
	if len(s.runs) == 0 {
		return Run{}
	}
	return s.runs[len(s.runs)-1]
}

func (s *Spiller) spill(write func(io.Writer) error) error {
	file, err := os.CreateTemp(s.scratch, "run-*")
	if err != nil {
		return err
	}
	s.paths = append(s.paths, file.Name())
	s.runs = append(s.runs, Run{Open: func() (io.ReadCloser, error) { return os.Open(file.Name()) }})
	return errors.Join(write(file), file.Close())
}

// Close deletes the runs.
func (s *Spiller) Close() {
	for _, path := range s.paths {
		_ = os.Remove(path) // The folder is emptied at the next start.
	}
}
