package worker

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// stopGrace is how long a stop waits for the source to reach a transaction boundary.
const stopGrace = 10 * time.Second

// errSessionOver ends the source's run after the session's last cut.
var errSessionOver = errors.New("the session is over")

// session is one run of the source, from the head of the log.
type session struct {
	worker    *Worker
	committer *committer
	sink      *sink
	// progressed says that the session committed something.
	progressed bool
}

func newSession(w *Worker, c *committer) *session { return &session{worker: w, committer: c} }

// run returns two nils once it has caught up, if it was asked to. A sourceErr may
// be retried with a new session; a commitErr ends the epoch.
func (s *session) run(ctx context.Context) (sourceErr, commitErr error) {
	w, c := s.worker, s.committer
	clear(c.pauses)
	if err := c.publish(ctx); err != nil {
		return nil, err
	}
	for table, state := range c.tables.states {
		if state.Reread != (lineage.Reason{}) {
			w.Source.Request(cdc.Request{Kind: cdc.Reread, Table: table, Cause: state.Reread.Cause})
		}
	}
	reading, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	s.sink = newSink(w, c.owner.Epoch, c.log.Head().Number+1, c.bookmark, abort)
	defer context.AfterFunc(ctx, func() { s.stop(reading, abort) })()

	finished := make(chan error, 1)
	go func(from cdc.Bookmark) {
		err := w.Source.Run(reading, from, s.sink)
		if cause := context.Cause(reading); cause != nil && !errors.Is(err, errSessionOver) {
			err = cause
		}
		close(s.sink.cuts)
		finished <- err
	}(c.bookmark)
	if commitErr = s.commitCuts(ctx); commitErr != nil {
		abort(commitErr)
	}
	sourceErr = <-finished
	s.sink.discardUncommitted()
	c.everConnected = c.everConnected || s.sink.connected.Load()
	if commitErr == nil && len(c.undecided) > 0 {
		commitErr = c.commitDecisions(ctx)
	}
	switch {
	case s.sink.failure() != nil:
		return s.sink.failure(), commitErr
	case s.sink.caughtUp && w.UntilCaughtUp:
		return nil, commitErr
	case ctx.Err() != nil:
		return ctx.Err(), commitErr
	}
	return sourceErr, commitErr
}

// stop asks for a last cut, and gives up on a source that cannot make one soon.
func (s *session) stop(reading context.Context, abort context.CancelCauseFunc) {
	s.sink.stopping.Store(true)
	s.sink.askForCut()
	if s.sink.connected.Load() {
		_ = sleep(reading, stopGrace) // It ends early when the source does.
	}
	abort(errSessionOver)
}

// commitCuts commits and publishes each cut until the source has ended.
func (s *session) commitCuts(ctx context.Context) error {
	w, c := s.worker, s.committer
	ticks := time.NewTicker(min(w.CommitInterval, w.renewAfter()))
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			if time.Since(c.committedAt) >= w.renewAfter() {
				s.sink.keepNextCut.Store(true)
			}
			s.sink.askForCut()
			if len(c.pauses) == 0 {
				continue
			}
		case cut, open := <-s.sink.cuts:
			if !open {
				return nil
			}
			if !s.sink.claim(cut) {
				return nil // The source is being stopped, and no later cut may be committed.
			}
			if err := c.commit(ctx, cut); err != nil {
				return err
			}
			s.progressed = true
		}
		if err := c.publish(ctx); err != nil {
			return err
		}
		if len(c.undecided) > 0 {
			s.sink.keepNextCut.Store(true)
			s.sink.askForCut()
		}
	}
}
