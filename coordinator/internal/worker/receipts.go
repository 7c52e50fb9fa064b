package worker

import "sync"

// maxReceipts bounds the calls that wait behind one kept cut.
const maxReceipts = 256

// receipts calls each [cdc.Cut]'s Committed, in order. A cut that is not kept adds nothing to
// the last that was, and so is in the log when that one is.
type receipts struct {
	mu sync.Mutex
	// waiting has an element for each kept cut that is not in the log yet.
	waiting [][]func()
}

// expect takes the next cut's function, which may be nil.
func (r *receipts) expect(committed func(), kept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kept {
		r.waiting = append(r.waiting, nil)
	}
	switch last := len(r.waiting) - 1; {
	case committed == nil:
	case last < 0:
		committed()
	default:
		r.waiting[last] = append(r.waiting[last], committed)
	}
}

func (r *receipts) full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting) > 0 && len(r.waiting[len(r.waiting)-1]) >= maxReceipts
}

// logged says that the next kept cut is in the log.
func (r *receipts) logged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, committed := range r.waiting[0] {
		committed()
	}
	r.waiting = r.waiting[1:]
}
