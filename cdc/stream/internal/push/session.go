package push

import (
	"context"
	"fmt"
	"sync"

	"github.com/weir/weir/cdc/stream/internal/record"
)

// batchRecords is where a batch ends early, between two requests.
const batchRecords = 10_000

// request is one that has been admitted. Its receipt is whole once committed is closed.
type request struct {
	receipt
	stream    string
	body      []byte
	committed chan struct{}
}

func (r *request) isCommitted() bool {
	select {
	case <-r.committed:
		return true
	default:
		return false
	}
}

type session struct {
	*Reader
	// places has an element for each request that is being served.
	places          chan struct{}
	arrived, closed chan struct{}
	closing         sync.Once

	mu sync.Mutex
	// queued have not been handed on, and uncommitted have. byKey has those too.
	queued, uncommitted []*request
	byKey               map[digest]*request
	// keyed and records are what the cursor holds.
	keyed    []*request
	records  int64
	cursor   []byte
	caughtUp bool
}

// admit queues a request, or returns the earlier one of its key.
func (s *session) admit(r *request) *request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Key != (digest{}) {
		if earlier := s.byKey[r.Key]; earlier != nil {
			return earlier
		}
		s.byKey[r.Key] = r
	}
	s.queued = append(s.queued, r)
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	return r
}

func (s *session) Next(ctx context.Context, wake <-chan struct{}) ([]record.Record, error) {
	// Nothing is there before it is pushed.
	if !s.caughtUp {
		s.caughtUp = true
		return nil, nil
	}
	for {
		if records := s.take(); len(records) > 0 {
			return records, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-wake:
			return nil, nil
		case <-s.arrived:
		}
	}
}

func (s *session) take() (records []record.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	for len(s.queued) > 0 && len(records) < batchRecords {
		r := s.queued[0]
		s.queued[0], s.queued = nil, s.queued[1:]
		r.TakenAt, r.FirstOffset = now.Unix(), s.records
		if s.inlet.NextCheckpoint != nil {
			r.Checkpoint = s.inlet.NextCheckpoint()
		}
		for piece := range pieces(r.body) {
			records = append(records, record.Record{Stream: r.stream, Offset: s.records, Value: piece.Text, Time: now, Fault: piece.Fault})
			s.records++
		}
		r.body, s.uncommitted, s.cursor = nil, append(s.uncommitted, r), nil
		if r.Key != (digest{}) {
			s.keyed = append(s.keyed, r)
		}
		s.expire(now)
	}
	return records
}

func (s *session) Mark() record.Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cursor == nil {
		s.cursor = s.encode()
	}
	return record.Mark{Cursor: s.cursor, Position: fmt.Sprintf("%d records", s.records), CaughtUp: s.caughtUp, Hurry: len(s.uncommitted) > 0, Receipt: s.records}
}

func (s *session) Committed(mark record.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records, _ := mark.Receipt.(int64)
	for len(s.uncommitted) > 0 && s.uncommitted[0].FirstOffset < records {
		close(s.uncommitted[0].committed)
		s.uncommitted = s.uncommitted[1:]
	}
}

func (s *session) Close() error {
	s.inlet.session.CompareAndSwap(s, nil)
	s.closing.Do(func() { close(s.closed) })
	return nil
}
