package relay

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lineage"
)

const (
	firstDelay = 250 * time.Millisecond
	maxDelay   = 30 * time.Second
	// outageGrace is how long a failure that may pass by itself is no incident.
	outageGrace = 20 * time.Second
)

// errRetryTables ends a session that has tables which are stuck, since a client keeps what it knows of a topic.
var errRetryTables = errors.New("some tables are to be tried again")

// sender runs the sessions of one output under one version.
type sender struct {
	relay   *Relay
	version Version
	config  output.Config
	logger  *slog.Logger
	cancel  context.CancelFunc
	done    chan struct{}

	latest  atomic.Pointer[lineage.Log]
	offered chan struct{}

	mu       sync.Mutex
	progress progress
	// failingSince is zero once a session has finished a round. Only the sender's goroutine uses it.
	failingSince time.Time
}

type progress struct {
	lineage.Output
	// settled is the last checkpoint up to which nothing more could be sent.
	settled uint64
	// failed says that the whole output is stopped, as this sender has found.
	failed bool
}

// startSender lets the sender of the version before, if there is one, end first.
func (r *Relay) startSender(config output.Config, logged lineage.Output, before *sender) *sender {
	ctx, cancel := context.WithCancel(context.Background())
	s := &sender{
		relay: r, version: r.version, config: config, logger: r.Logger.With("output", config.Name), cancel: cancel,
		done: make(chan struct{}), offered: make(chan struct{}, 1), progress: progress{Output: logged},
	}
	s.latest.Store(r.log)
	r.running.Go(func() {
		defer close(s.done)
		if before != nil {
			<-before.done
		}
		s.run(ctx)
	})
	return s
}

func (s *sender) offer(log *lineage.Log) {
	s.latest.Store(log)
	select {
	case s.offered <- struct{}{}:
	default:
	}
}

func (s *sender) state() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

func (s *sender) update(change func(*progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.progress)
}

func (s *sender) run(ctx context.Context) {
	var reported string
	for delay := firstDelay; ; delay = min(2*delay, maxDelay) {
		err := s.runSession(ctx, max(delay, time.Second))
		if ctx.Err() != nil {
			return
		} else if errors.Is(err, errRetryTables) {
			continue
		}
		if s.failingSince.IsZero() {
			s.failingSince, delay, reported = time.Now(), firstDelay, ""
		}
		problem, ok := errors.AsType[*cdc.Problem](err)
		if !ok {
			problem = &cdc.Problem{Cause: err.Error(), Remedy: "Weir keeps trying, and keeps the changes meanwhile"}
		}
		if problem.Permanent || time.Since(s.failingSince) >= outageGrace {
			s.setStopped(problem, true)
		} else if problem.Cause != reported {
			reported = problem.Cause
			s.logger.WarnContext(ctx, "an output has failed, and is tried again", "problem", problem.Error())
		}
		if errors.Is(err, lineage.ErrFenced) {
			return
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

// setStopped takes nil when all is well. Only the beginning and the end of a trouble are decisions.
func (s *sender) setStopped(problem *cdc.Problem, wholly bool) {
	var was, now lineage.Reason
	if problem != nil {
		now = lineage.Reason{Cause: "output " + s.config.Name + ": " + problem.Cause, Remedy: problem.Remedy}
	}
	s.update(func(p *progress) { was, p.Stopped, p.failed = p.Stopped, now, wholly })
	switch {
	case was.Cause == "" && now.Cause != "":
		s.relay.Note(cdc.Decision{Kind: cdc.OutputStopped, Cause: now.Cause, Remedy: now.Remedy})
	case was.Cause != "" && now.Cause == "":
		s.relay.Note(cdc.Decision{Kind: cdc.OutputResumed, Cause: "output " + s.config.Name + " has caught up from the journal"})
	}
}

// checkOwner returns ErrFenced if the log has a later owner.
func (s *sender) checkOwner(ctx context.Context) error {
	own := s.latest.Load()
	now, err := lineage.Open(ctx, s.relay.Lake, s.relay.Pipeline)
	if err == nil && (now.ID() != own.ID() || now.Head().Owner.Epoch != own.Head().Owner.Epoch) {
		return &cdc.Problem{Cause: "another node has taken over", Remedy: "that one sends the rest", Permanent: true, Err: lineage.ErrFenced}
	}
	return err
}
