package merge

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
)

// patience is how long a cut that is due waits for parts that have delivered nothing, to save another.
const patience = time.Second

// run is one run of all parts.
type run struct {
	source *Source
	parts  []*part

	// mu is held across each call to the sink that may not be concurrent.
	mu      sync.Mutex
	sink    cdc.Sink
	round   *round
	encoded packed
}

// round is a cut that parts are gathering for.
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

func (r *run) relayDue(ctx context.Context) error {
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
		r.mu.Lock()
		for _, p := range r.parts {
			if p.expected = expected && !p.arrived; p.expected {
				p.askForCut()
			}
		}
		r.cutIfGathered(ctx)
		r.mu.Unlock()
	}
}

// Cut returns once the cut has been made, since the part may rely on that.
func (p *part) Cut(ctx context.Context, cut cdc.Cut) error {
	r := p.run
	r.mu.Lock()
	round := r.round
	served, asked := r.source.takeServed(p.name, cut.Served)
	round.cut.Chunks, round.cut.Served = append(round.cut.Chunks, cut.Chunks...), append(round.cut.Served, served...)
	round.cut.Filtered += cut.Filtered
	for table, events := range cut.Covered {
		round.cut.Covered[Qualify(p.name, table)] += events
	}
	round.arrived++
	p.bookmark, p.arrived, p.connected, p.caughtUp = cut.Bookmark, true, true, cut.CaughtUp
	if asked && len(cut.Served) == 0 && cut.CaughtUp {
		p.caughtUp = false // The request may have come just after the part looked.
		defer p.askForCut()
	}
	r.cutIfGathered(ctx)
	r.mu.Unlock()
	select {
	case <-round.done:
		return round.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *run) cutIfGathered(ctx context.Context) {
	round, gathered := r.round, r.round.arrived > 0
	for _, p := range r.parts {
		// The first cut says that the source is connected, so it waits for all.
		if round.arrived > 0 && !p.arrived && (p.delivered || p.expected || !p.connected) {
			gathered = false
			p.askForCut()
		}
	}
	if !gathered || round.err != nil {
		return
	}
	round.cut.CaughtUp = !r.source.anyAsked() && !slices.ContainsFunc(r.parts, func(p *part) bool { return !p.caughtUp })
	if round.cut.Bookmark, round.err = r.encoded.pack(r.parts); round.err == nil {
		round.err = r.sink.Cut(ctx, round.cut)
	}
	close(round.done)
	if round.err != nil {
		return // Whoever comes later gets the same answer.
	}
	for _, p := range r.parts {
		p.arrived, p.delivered, p.expected = false, false, false
	}
	r.round = newRound()
}
