// Package flow turns records into tables: it routes them, follows their structure, and makes dead letters of those that do not fit.
//
// Rows gather in memory, and all tables hand theirs over together, at a mark of the reader. So there is always a
// point that all which was delivered ends at, and a table whose schema has to change can have a cut made there first.
package flow

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// New returns the source of a reader's records, or the error of [Config.Validate].
func New(config Config, reader record.Reader, decoder doc.Decoder, logger *slog.Logger) (cdc.Source, error) {
	rules, err := config.compile()
	if err != nil {
		return nil, err
	}
	return &source{
		pipeline: config.Pipeline, rules: rules, moves: config.Moves, reader: reader, decoder: decoder, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)),
		wake: make(chan struct{}, 1), flushBytes: 32 << 20,
	}, nil
}

type source struct {
	pipeline string
	rules    []*rule
	moves    func(cdc.TableName) []steps.Move
	reader   record.Reader
	decoder  doc.Decoder
	logger   *slog.Logger
	// flushBytes is how much all tables together gather before they hand it over.
	flushBytes int

	// wake has a run look at its requests, and at whether a cut is due.
	wake     chan struct{}
	mu       sync.Mutex
	requests []cdc.Request
}

func (s *source) Request(request cdc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.requests, request) {
		s.requests = append(s.requests, request)
	}
	s.nudge()
}

func (s *source) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *source) takeRequests() (requests []cdc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

func (s *source) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	// Whoever made a request makes it again unless it was served, and a replay must not happen twice.
	defer s.takeRequests()
	r, cursor, err := s.resume(from, sink)
	if err != nil {
		return err
	}
	if r.session, err = s.reader.Open(ctx, cursor); err != nil {
		return err
	}
	defer r.session.Close()
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() { r.watchDue(ctx) })
	return r.loop(ctx)
}
