package lake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/catalog"
)

const (
	// publishers overlaps the fsyncs of different tables.
	publishers = 4
	// maxTogether bounds the index updates that wait in memory for one commit.
	maxTogether = 128
)

// PublishAll publishes to distinct tables, and returns the outcome for each. Where the catalog
// can, the last snapshots of up to 128 tables are one commit, so that nobody sees some without
// the others. If that fails each is published by itself, and so a table holds up no other.
func (l *Lake) PublishAll(ctx context.Context, index *Index, all []Publication) []error {
	outcomes, working := make([]error, len(all)), make(chan struct{}, publishers)
	for first := 0; first < len(all); first += maxTogether {
		party := &party{working: working, committed: make(chan struct{})}
		var members sync.WaitGroup
		for i, p := range all[first:min(first+maxTogether, len(all))] {
			if p.seat = nil; !p.Alone && l.catalog.Atomic() {
				p.seat = &seat{party: party}
				party.arrivals.Add(1)
			}
			members.Go(func() {
				working <- struct{}{}
				defer func() { <-working }()
				err := l.Publish(ctx, index, p)
				if p.seat.leave() && err != nil {
					err = l.Publish(ctx, index, p)
				}
				outcomes[first+i] = err
			})
		}
		party.commit(ctx, l.catalog)
		members.Wait()
	}
	return outcomes
}

// party gathers the commits of several tables.
type party struct {
	working  chan struct{}
	arrivals sync.WaitGroup

	mu      sync.Mutex
	commits []catalog.Commit

	// err is set when committed is closed.
	err       error
	committed chan struct{}
}

func (p *party) commit(ctx context.Context, to *catalog.Catalog) {
	defer close(p.committed)
	if p.arrivals.Wait(); len(p.commits) == 0 {
		return
	}
	// One order for all writers, so that those who lock tables in turn cannot deadlock.
	slices.SortFunc(p.commits, func(a, b catalog.Commit) int { return cmp.Compare(a.Base.Name.String(), b.Base.Name.String()) })
	if len(p.commits) == 1 {
		_, p.err = to.Commit(ctx, p.commits[0].Base, p.commits[0].Updates)
	} else {
		_, p.err = to.CommitAll(ctx, p.commits)
	}
}

// seat is one table's place in a party, for one commit. A nil one is no place.
type seat struct {
	party *party
	// failed says that a commit with other tables did.
	taken, failed bool
}

// commit joins the party if it still can, and otherwise commits at once.
func (s *seat) commit(ctx context.Context, to *catalog.Catalog, base *catalog.Table, updates []table.Update) error {
	if s == nil || s.taken {
		_, err := to.Commit(ctx, base, updates)
		return err
	}
	p := s.party
	p.mu.Lock()
	p.commits = append(p.commits, catalog.Commit{Base: base, Updates: updates})
	p.mu.Unlock()
	s.leave()
	<-p.working
	<-p.committed
	p.working <- struct{}{}
	if len(p.commits) > 1 && errors.Is(p.err, ErrConflict) {
		return s.commit(ctx, to, base, updates) // It may have been another table's.
	}
	s.failed = len(p.commits) > 1 && p.err != nil
	return p.err
}

// leave lets the party go ahead, and reports whether the table has failed along with others.
func (s *seat) leave() (failed bool) {
	if s != nil && !s.taken {
		s.taken = true
		s.party.arrivals.Done()
	}
	return s != nil && s.failed
}
