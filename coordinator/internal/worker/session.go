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
	// interrupt ends it after one more cut.
	interrupt func()
	// replaying ends when the source has.
	replaying context.Context
}

func newSession(w *Worker, c *committer) *session { return &session{worker: w, committer: c} }

// run returns two nils once it has caught up, if it was asked to. A sourceErr may
// be retried with a new session; a commitErr ends the epoch.
func (s *session) run(ctx context.Context) (sourceErr, commitErr error) {
	w, c := s.worker, s.committer
	clear(c.pauses)
	began := time.Now()
	if err := c.publish(ctx); err != nil {
		return nil, err
	}
	c.trial.excuse(began)
	for table, state := range c.tables.states {
		if state.Reread != (lineage.Reason{}) {
			w.Source.Request(cdc.Request{Kind: cdc.Reread, Table: table, Cause: state.Reread.Cause})
		}
	}
	clear(c.inbox.offered)
	if _, err := c.inbox.poll(ctx); err != nil && w.UntilCaughtUp {
		return err, nil // This run may be the one that a request was left for.
	}
	if len(c.orders) > 0 || c.paused != nil {
		return errSessionOver, nil
	}
	deriver, sourceErr, commitErr := c.newDeriver(ctx)
	if sourceErr != nil || commitErr != nil {
		return sourceErr, commitErr
	}
	var reading context.Context
	s.sink, reading = newSink(ctx, c)
	deriver.attach(s.sink)
	defer s.sink.abort(nil)
	sink, closeInspector, err := s.inspect()
	defer closeInspector()
	if err != nil {
		return err, nil
	}
	var stopping context.Context
	stopping, s.interrupt = context.WithCancel(ctx)
	defer s.interrupt()
	defer context.AfterFunc(stopping, func() { s.stop(reading) })()
	replaying, endReplays := context.WithCancel(reading)
	s.replaying = replaying
	s.tendReplays()

	finished := make(chan error, 1)
	go func(from cdc.Bookmark) {
		err := w.Source.Run(reading, from, sink)
		if cause := context.Cause(reading); cause != nil && !errors.Is(err, errSessionOver) {
			err = cause
		}
		close(s.sink.cuts)
		finished <- err
	}(c.bookmark)
	if commitErr = s.commitCuts(ctx); commitErr != nil {
		s.sink.abort(commitErr)
	}
	sourceErr = <-finished
	endReplays()
	s.sink.desk.jobs.Wait()
	s.sink.discardUncommitted()
	c.everConnected = c.everConnected || s.sink.connected.Load()
	if caughtUp := s.sink.caughtUp && w.UntilCaughtUp; commitErr == nil && (caughtUp || ctx.Err() != nil) {
		commitErr = c.restJudge(ctx, ctx.Err() == nil)
	}
	if commitErr == nil {
		commitErr = c.flush(ctx)
	}
	if commitErr == nil && (len(c.undecided) > 0 || c.contractsChanged()) {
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
func (s *session) stop(reading context.Context) {
	s.sink.stopping.Store(true)
	s.sink.askForCut()
	if s.sink.connected.Load() {
		_ = sleep(reading, stopGrace) // It ends early when the source does.
	}
	s.sink.abort(errSessionOver)
}

// commitCuts commits and publishes each cut until the source has ended.
func (s *session) commitCuts(ctx context.Context) (err error) {
	w, c := s.worker, s.committer
	ticks := time.NewTicker(min(w.CommitInterval, w.renewAfter()))
	defer ticks.Stop()
	polls := time.NewTicker(w.pollEvery(w.pace.mailbox))
	defer polls.Stop()
	var looks <-chan time.Time
	if c.isSplit() {
		looks = time.Tick(w.crewPoll())
	}
	for more := true; more && err == nil; {
		cuts := s.sink.cuts
		if c.gates.judge.Busy() && ctx.Err() == nil {
			cuts = nil // The source waits for the judge.
		}
		select {
		case <-c.gates.judge.News():
			err = s.heedJudge(ctx)
		case <-ticks.C:
			c.dropOldSavepoints(ctx)
			if time.Since(c.committedAt) >= w.renewAfter() || c.tendJudge() || len(c.undecided) > 0 {
				s.sink.keepNextCut.Store(true)
			}
			s.sink.askForCut()
			if len(c.pauses) > 0 || c.anyDue() {
				err = s.publish(ctx)
			}
		case <-polls.C:
			if offered, _ := c.inbox.poll(ctx); offered || len(c.remarks) > 0 { // It reports its own errors.
				s.sink.keepNextCut.CompareAndSwap(false, len(c.remarks) > 0)
				s.sink.askForCut()
			}
			if err = s.heedJudge(ctx); err == nil && c.upkeep.anyDiverged() {
				err = s.publish(ctx)
			}
		case <-looks:
			if c.watchCrew(ctx) {
				s.sink.keepNextCut.Store(true)
				s.sink.askForCut()
			}
		case decision := <-w.notes:
			c.decide(decision)
			s.sink.keepNextCut.Store(true)
		case cut, open := <-cuts:
			if more = open; open {
				more, err = s.commit(ctx, cut)
			}
		case question := <-s.sink.questions:
			if len(s.sink.cuts) > 0 {
				more, err = s.commit(ctx, <-s.sink.cuts)
			}
			if more && err == nil {
				question(c)
			}
		}
		s.tendReplays()
		c.trial.watch(s.sink.active.Swap(false), s.sink.connected.Load())
		if c.judge(nil); len(c.orders) > 0 || c.paused != nil || c.crew.due || c.feedDue() {
			s.interrupt()
		}
	}
	return err
}

// commit reports false if the cut could not be staged. The source is then
// being stopped, and no later cut may be committed.
func (s *session) commit(ctx context.Context, cut stretch) (committed bool, err error) {
	if !s.sink.claim(cut) {
		return false, nil
	}
	if err := s.committer.judgeReplacedInputs(ctx, cut); err != nil {
		return false, err
	}
	if err := s.committer.commit(ctx, cut); err != nil {
		return false, err
	}
	s.progressed = true
	s.sink.receipts.logged()
	s.sink.discardAbandoned(s.committer.log.Head())
	return true, s.publish(ctx)
}

// heedJudge publishes what its verdicts let through, and has what they decide logged soon.
func (s *session) heedJudge(ctx context.Context) error {
	c := s.committer
	if err := c.openGates(ctx); err != nil || !c.anyDue() && len(c.undecided) == 0 {
		return err
	}
	return s.publish(ctx)
}

// publish also has what it decided logged soon.
func (s *session) publish(ctx context.Context) error {
	err := s.committer.publish(ctx)
	if len(s.committer.undecided) > 0 {
		s.sink.keepNextCut.Store(true)
		s.sink.askForCut()
	}
	return err
}
