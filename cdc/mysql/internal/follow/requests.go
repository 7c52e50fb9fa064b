package follow

import (
	"sync"

	"github.com/weir/weir/cdc"
)

// Requests is a queue that outlasts runs. It is safe for concurrent use.
type Requests struct {
	arrived chan struct{}
	mu      sync.Mutex
	queued  []cdc.Request
}

// NewRequests returns an empty queue.
func NewRequests() *Requests { return &Requests{arrived: make(chan struct{}, 1)} }

// Add queues a request, unless the same one is waiting.
func (q *Requests) Add(request cdc.Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, queued := range q.queued {
		if queued == request || queued.ID != "" && queued.ID == request.ID {
			return
		}
	}
	q.queued = append(q.queued, request)
	signal(q.arrived)
}

func (q *Requests) take() []cdc.Request {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.queued
	q.queued = nil
	return taken
}

func (q *Requests) waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.queued) > 0
}

func (f *follower) serveRequests() {
	for _, request := range f.requests {
		t := f.tables[request.Table]
		switch {
		case request.Kind == cdc.Approve || request.Kind == cdc.Reject:
			f.closeReview(request)
		case f.Pool == nil && request.ID != "":
			f.Logger.WarnContext(f.ctx, "a table from archived binlogs cannot be read again, so it stays as it is", "table", request.Table)
		case t == nil && f.Follows(request.Table):
			f.enrol(request.Table)
		case t == nil || t.Silent:
		case request.Kind == cdc.Repair && f.doubtRepair(t, request):
		default:
			f.rereadOnRequest(t, request.Cause)
		}
		if request.ID != "" {
			f.served = append(f.served, request.ID)
		}
	}
	f.requests, f.reportedCaughtUp = nil, false
	f.wantCut()
}

func (f *follower) rereadOnRequest(t *table, cause string) {
	if t.read != nil && t.read.Review != "" {
		f.closeReview(cdc.Request{Kind: cdc.Approve, Review: t.read.Review, Cause: cause})
	}
	f.makeLive(t)
	f.stale(t, cause)
	t.read.Approved = true
}

func (f *follower) closeReview(request cdc.Request) {
	for _, t := range f.reading {
		r := t.read
		if r.Review == "" || r.Review != request.Review {
			continue
		}
		r.Review, f.unscheduled = "", true
		if request.Kind == cdc.Approve {
			r.Approved, r.Remedy = true, ""
			f.decide(cdc.Decision{Kind: cdc.ReviewApproved, Table: t.name, Review: request.Review, Cause: request.Cause})
			f.decide(cdc.Decision{Kind: cdc.TableStale, Table: t.name, Cause: r.Cause})
		} else {
			r.Rejected = true
			f.decide(cdc.Decision{Kind: cdc.ReviewRejected, Table: t.name, Review: request.Review, Cause: request.Cause})
			f.block(t, r.Cause+", and its re-read was rejected", "when the server can bear it, run: weir table resync "+t.name.String())
		}
	}
}
