package joint

import (
	"sync"

	"github.com/weir/weir/cdc"
)

// Requests counts a request as served once every member that was given it has served it. The zero value is ready.
type Requests struct {
	mu sync.Mutex
	// unserved counts, by id, the members that have yet to serve a request.
	unserved map[string]int
	// asked has the members with a request since their last cut, and orphans the requests that are for none.
	asked   map[string]bool
	orphans []string
}

// Make gives a request to some members, by name. One that is for none is served by the next cut.
func (q *Requests) Make(request cdc.Request, to map[string]cdc.Source) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.asked == nil {
		q.unserved, q.asked = map[string]int{}, map[string]bool{}
	}
	if q.unserved[request.ID] = len(to); len(to) == 0 && request.ID != "" {
		q.orphans = append(q.orphans, request.ID)
	}
	for name, source := range to {
		q.asked[name] = true
		source.Request(request)
	}
}

// takeServed returns the requests that are done with a member's cut, and whether it had any.
func (q *Requests) takeServed(name string, ids []string) (served []string, asked bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	served, asked, q.orphans = q.orphans, q.asked[name], nil
	delete(q.asked, name)
	for _, id := range ids {
		if q.unserved[id] <= 1 {
			served = append(served, id)
		} else {
			q.unserved[id]--
		}
	}
	for _, id := range served {
		delete(q.unserved, id)
	}
	return served, asked
}

func (q *Requests) anyAsked() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.asked) > 0
}
