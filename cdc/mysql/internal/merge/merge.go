// Package merge makes one source of several, so that shards on different servers
// can feed one table. A table is known by its part's name, an underscore and its
// own name: eu_shop.orders.
package merge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/joint"
)

// Source implements [cdc.Source]. Its parts' names have no underscore, and their bookmarks are JSON.
type Source struct {
	parts    map[string]cdc.Source
	requests joint.Requests
}

// New returns the source of some parts, by name.
func New(parts map[string]cdc.Source) *Source { return &Source{parts: parts} }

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
	to := maps.Clone(s.parts)
	maps.DeleteFunc(to, func(other string, _ cdc.Source) bool { return request.Review == "" && other != name })
	s.requests.Make(request, to)
}

// run is one run of all parts.
type run struct {
	*joint.Run
	sink    cdc.Sink
	parts   []*part
	encoded packed
}

func (r *run) seal(cut *cdc.Cut) (err error) {
	cut.Bookmark, err = r.encoded.pack(r.parts)
	return err
}

// Run implements [cdc.Source]. It ends when any part's does.
func (s *Source) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	stored, err := unpack(from)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	r := &run{sink: sink}
	r.Run = joint.NewRun(sink, &s.requests, r.seal)
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		for _, table := range stored[name].tables {
			if s.parts[name] == nil {
				sink.Decide(cdc.Decision{Kind: cdc.TableUnfollowed, Table: Qualify(name, table), Cause: "its server is no longer among the source's"})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.parts)) {
		r.parts = append(r.parts, &part{r.Join(name, stored[name].bookmark), r, stored[name].tables})
	}
	for _, p := range r.parts {
		from := stored[p.Name].bookmark
		group.Go(func() error { return p.blame(s.parts[p.Name].Run(ctx, from, p)) })
	}
	group.Go(func() error { return r.RelayDue(ctx) })
	return group.Wait()
}

func (p *part) blame(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return &cdc.Problem{Cause: fmt.Sprintf("server %s: %s", p.Name, problem.Cause), Remedy: problem.Remedy, Permanent: problem.Permanent, Err: err}
	}
	return err
}
