// Package merge makes one source of several, so that shards on different servers
// can feed one table. A table is known by its part's name, an underscore and its
// own name: eu_shop.orders.
//
// A cut closes all that was delivered, so it is made when every part that has
// delivered something is at a transaction boundary. The others stay at their last.
package merge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
)

// Source implements [cdc.Source]. Its parts' names have no underscore, and their bookmarks are JSON.
type Source struct {
	parts map[string]cdc.Source

	mu sync.Mutex
	// unserved counts, by id, the parts that have yet to serve a request.
	unserved map[string]int
	// asked has the parts with a request since their last cut, and orphans the requests that are for none.
	asked   map[string]bool
	orphans []string
}

// New returns the source of some parts, by name.
func New(parts map[string]cdc.Source) *Source {
	return &Source{parts: parts, unserved: map[string]int{}, asked: map[string]bool{}}
}

// Qualify returns the name that a part's table has among all.
func Qualify(part string, table cdc.TableName) cdc.TableName {
	if table == (cdc.TableName{}) {
		return table
	}
	return cdc.TableName{Namespace: part + "_" + table.Namespace, Name: table.Name}
}

// Request implements [cdc.Source]. An answer to a review goes to every part, since any may have opened it.
func (s *Source) Request(request cdc.Request) {
	var name string
	name, request.Table.Namespace, _ = strings.Cut(request.Table.Namespace, "_")
	names := slices.Collect(maps.Keys(s.parts))
	if request.Review == "" {
		names = slices.DeleteFunc(names, func(other string) bool { return other != name })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unserved[request.ID] = len(names); len(names) == 0 && request.ID != "" {
		s.orphans = append(s.orphans, request.ID)
	}
	for _, name := range names {
		s.asked[name] = true
		s.parts[name].Request(request)
	}
}

// takeServed returns the requests that are done with a part's cut, and whether it had any.
func (s *Source) takeServed(name string, ids []string) (served []string, asked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	served, asked, s.orphans = s.orphans, s.asked[name], nil
	delete(s.asked, name)
	for _, id := range ids {
		if s.unserved[id]--; s.unserved[id] <= 0 {
			served = append(served, id)
		}
	}
	for _, id := range served {
		delete(s.unserved, id)
	}
	return served, asked
}

func (s *Source) anyAsked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.asked) > 0
}

// Run implements [cdc.Source]. It ends when any part's does.
func (s *Source) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	stored, err := unpack(from)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	r := &run{source: s, sink: sink, round: newRound()}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		for _, table := range stored[name].tables {
			if s.parts[name] == nil {
				sink.Decide(cdc.Decision{Kind: cdc.TableUnfollowed, Table: Qualify(name, table), Cause: "its server is no longer among the source's"})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.parts)) {
		r.parts = append(r.parts, &part{run: r, name: name, standing: stored[name], due: make(chan struct{}, 1)})
	}
	for _, p := range r.parts {
		from := p.bookmark
		group.Go(func() error { return p.blame(s.parts[p.name].Run(ctx, from, p)) })
	}
	group.Go(func() error { return r.relayDue(ctx) })
	return group.Wait()
}

func (p *part) blame(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return &cdc.Problem{Cause: fmt.Sprintf("server %s: %s", p.name, problem.Cause), Remedy: problem.Remedy, Permanent: problem.Permanent, Err: err}
	}
	return err
}
