package lake

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/lake/internal/opstate"
)

const (
	// runsPerMerge are worth one.
	runsPerMerge = 8
	// A seal waits for merges past maxRuns. The first waits past runsAtRest, or a series of short sessions would finish none.
	maxRuns    = 128
	runsAtRest = 32
)

// merges bounds the runs of a [State], whose lock guards it. Two may be under way, so that a large one holds up no small one.
type merges struct {
	// running has, by the last run of each, what stops it.
	running map[uint64]context.CancelFunc
	// ended is closed when one does, and failure is the error of the last.
	ended   chan struct{}
	failure error
	stopped bool
	bound   int
	// sealed is the last run of the last seal.
	sealed uint64
}

func anySheds(runs []StateRun) bool {
	return slices.ContainsFunc(runs, func(run StateRun) bool { return run.Sheds })
}

// due returns the runs to merge next, of those after the ones that are being merged.
func (s *State) due() (runs []StateRun) {
	runs = s.image.Runs
	for last := range s.merges.running {
		for len(runs) > 0 && runs[0].Last <= last {
			runs = runs[1:]
		}
	}
	// What was dropped may be far larger than all that will follow.
	if len(runs) > 1 && len(s.merges.running) == 0 && anySheds(runs[1:]) {
		return runs[:min(len(runs), opstate.MaxMerged)]
	}
	sizes := make([]int64, len(runs))
	for i, run := range runs {
		sizes[i] = run.Size
	}
	from, to := opstate.Choose(sizes, runsPerMerge)
	return runs[from:to]
}

func (s *State) startMerges() {
	m := &s.merges
	if m.running == nil {
		m.running, m.ended = map[uint64]context.CancelFunc{}, make(chan struct{})
	}
	runs := s.due()
	if len(runs) == 0 || len(m.running) == 2 || m.stopped {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	last, first := runs[len(runs)-1].Last, runs[0] == s.image.Runs[0]
	m.running[last] = cancel
	go func() {
		defer cancel()
		err := s.merge(ctx, runs, first)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(m.running, last)
		close(m.ended)
		// After a failure the next run tries again.
		if m.ended, m.failure = make(chan struct{}), err; err == nil {
			s.startMerges()
		}
	}()
}

// merge replaces some runs in the image, and so in the next checkpoint.
func (s *State) merge(ctx context.Context, runs []StateRun, first bool) error {
	merged := StateRun{Last: runs[len(runs)-1].Last, Sheds: !first && anySheds(runs)}
	err := s.lake.readRuns(ctx, runs, func(read []*opstate.Reader) (err error) {
		header, entries := opstate.Merge(read, first)
		merged.File, err = s.writeRun(header, entries)
		return err
	})
	if err != nil {
		s.discard(func(file File, _ bool) bool { return file == merged.File })
		return err
	}
	s.mu.Lock()
	at := slices.Index(s.image.Runs, runs[0])
	s.image.Runs = slices.Concat(s.image.Runs[:at], []StateRun{merged}, s.image.Runs[at+len(runs):])
	s.mu.Unlock()
	s.discard(func(file File, offered bool) bool {
		return !offered && slices.ContainsFunc(runs, func(r StateRun) bool { return r.File == file })
	})
	return nil
}

func (s *State) awaitMerges(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.merges
	for len(s.image.Runs) > m.bound {
		if s.startMerges(); len(m.running) == 0 {
			break // Their sizes fall so fast that none is due.
		}
		if err := s.awaitEnd(ctx.Done()); err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	m.bound = maxRuns
	return nil
}

// awaitEnd gives up the lock until a merge ends, and returns its error.
func (s *State) awaitEnd(orElse <-chan struct{}) error {
	ended := s.merges.ended
	s.mu.Unlock()
	select {
	case <-ended:
	case <-orElse:
	}
	s.mu.Lock()
	return s.merges.failure
}

func (s *State) stopMerges() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.merges.stopped = true
	for _, cancel := range s.merges.running {
		cancel()
	}
	for len(s.merges.running) > 0 {
		_ = s.awaitEnd(nil) // It was stopped.
	}
}
