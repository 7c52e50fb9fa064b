// Package joint lets several sources share one sink.
//
// A cut closes all that was delivered, so it is made when every member that has
// delivered something is at a transaction boundary. The others stay at their last.
package joint

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
)

// patience is how long a cut that is due waits for members that have delivered nothing, to save another.
const patience = time.Second

// Run is one run of all members.
type Run struct {
	// Mutex is held across each call to the sink that may not be concurrent.
	sync.Mutex
	sink     cdc.Sink
	requests *Requests
	seal     func(*cdc.Cut) error
	members  []*Member
	round    *round
}

// round is a cut that members are gathering for.
type round struct {
	cut     cdc.Cut
	arrived int
	// err is set when done is closed.
	err  error
	done chan struct{}
}

func newRound() *round {
	return &round{cut: cdc.Cut{Covered: map[cdc.TableName]int64{}}, done: make(chan struct{})}
}

// NewRun returns one without members. seal gives each cut its bookmark, while the lock is held.
func NewRun(sink cdc.Sink, requests *Requests, seal func(*cdc.Cut) error) *Run {
	return &Run{sink: sink, requests: requests, seal: seal, round: newRound()}
}

// Member is one source's share of a run, whose lock guards it.
type Member struct {
	Name string
	// Last is its last cut. Before the first it has only the bookmark that the member began at.
	Last cdc.Cut
	// Delivered is set by whoever passes something of the member's on. The next cut then waits for it.
	Delivered bool
	// Resting says that it will not answer a call for a cut.
	Resting bool

	run *Run
	due chan struct{}
	// expected says that the next cut may as well wait for it.
	expected, arrived, connected bool
}

// Join adds a member. None has started yet.
func (r *Run) Join(name string, from cdc.Bookmark) *Member {
	m := &Member{Name: name, Last: cdc.Cut{Bookmark: from}, run: r, due: make(chan struct{}, 1)}
	r.members = append(r.members, m)
	return m
}

// Due is that of [cdc.Sink].
func (m *Member) Due() <-chan struct{} { return m.due }

func (m *Member) askForCut() {
	select {
	case m.due <- struct{}{}:
	default:
	}
}

// RelayDue passes the sink's calls for a cut on to the members, until ctx ends.
func (r *Run) RelayDue(ctx context.Context) error {
	var impatient <-chan time.Time
	for {
		expected := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.sink.Due():
			if expected = true; impatient == nil {
				impatient = time.After(patience)
			}
		case <-impatient:
			impatient = nil
		}
		r.Lock()
		for _, m := range r.members {
			if m.expected = expected && !m.arrived && !m.Resting; m.expected {
				m.askForCut()
			}
		}
		r.cutIfGathered(ctx)
		r.Unlock()
	}
}

// Cut returns once the cut has been made, since the member may rely on that.
func (m *Member) Cut(ctx context.Context, cut cdc.Cut) error {
	r := m.run
	r.Lock()
	round := r.round
	served, asked := r.requests.takeServed(m.Name, cut.Served)
	round.cut.Chunks, round.cut.Served = append(round.cut.Chunks, cut.Chunks...), append(round.cut.Served, served...)
	round.cut.Replayed, round.cut.Filtered = append(round.cut.Replayed, cut.Replayed...), round.cut.Filtered+cut.Filtered
	for table, events := range cut.Covered {
		round.cut.Covered[table] += events
	}
	round.arrived++
	m.Last, m.arrived, m.connected = cut, true, true
	if asked && len(cut.Served) == 0 && cut.CaughtUp {
		m.Last.CaughtUp = false // The request may have come just after the member looked.
		defer m.askForCut()
	}
	r.cutIfGathered(ctx)
	r.Unlock()
	select {
	case <-round.done:
		return round.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Run) cutIfGathered(ctx context.Context) {
	round, gathered := r.round, r.round.arrived > 0
	for _, m := range r.members {
		// The first cut says that the source is connected, so it waits for all.
		if round.arrived > 0 && !m.arrived && (m.Delivered || m.expected || !m.connected) {
			gathered = false
			m.askForCut()
		}
	}
	if !gathered || round.err != nil {
		return
	}
	r.sumUp(&round.cut)
	if round.err = r.seal(&round.cut); round.err == nil {
		round.err = r.sink.Cut(ctx, round.cut)
	}
	close(round.done)
	if round.err != nil {
		return // Whoever comes later gets the same answer.
	}
	for _, m := range r.members {
		m.arrived, m.Delivered, m.expected = false, false, false
	}
	r.round = newRound()
}

func (r *Run) sumUp(cut *cdc.Cut) {
	cut.CaughtUp = !r.requests.anyAsked() && !slices.ContainsFunc(r.members, func(m *Member) bool { return !m.Last.CaughtUp })
	var receipts []func()
	for _, m := range r.members {
		for _, backlog := range m.Last.Backlogs {
			backlog.Behind = backlog.Behind || !m.arrived // It may have had records since it last said.
			cut.Backlogs = append(cut.Backlogs, backlog)
		}
		if m.arrived && m.Last.Committed != nil {
			receipts = append(receipts, m.Last.Committed)
		}
	}
	if len(receipts) > 0 {
		cut.Committed = func() {
			for _, committed := range receipts {
				committed()
			}
		}
	}
}
