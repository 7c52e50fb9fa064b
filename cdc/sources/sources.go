// Package sources makes one source of several named ones, so that their tables share a log and can be joined.
//
// Each table belongs to one of them. A cut is at a transaction boundary of each, and its bookmark encloses
// theirs. A run ends when any one's does.
package sources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/joint"
)

// Named is one of a pipeline's sources.
type Named struct {
	Source cdc.Source
	// Stream says that it is made of records: it takes dead letters back, and cannot read a table again.
	Stream bool
	// Waits keeps it at its first cut while the sink is a [cdc.Gate] that awaits a table, unless
	// all the sources that do not wait have caught up.
	Waits bool
}

// New returns the source of some others, by name. It forwards what its sink can do beyond [cdc.Sink].
//
// When a name is gone, a database's tables are no longer followed. A stream's keep their position for its return,
// since their rows could not be read again.
func New(named map[string]Named) cdc.Source { return &source{named: named} }

type source struct {
	named map[string]Named

	// mu also guards the tables of each part. It is never held across a call to the sink.
	mu sync.Mutex
	// run is nil between runs, when requests are queued.
	run    *run
	queued []cdc.Request
}

// run is one call of Run.
type run struct {
	*joint.Run
	source   *source
	sink     cdc.Sink
	requests joint.Requests
	// parts has those that run, by name, and standings also the streams that are gone.
	parts     []*part
	standings map[string]*standing
	// released is closed when no source has to wait any longer.
	released chan struct{}

	// The joint run's lock guards the rest.
	encoded packed
	// refusal is why nothing more may be delivered.
	refusal error
}

func (s *source) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) (err error) {
	r := &run{source: s, sink: sink, released: make(chan struct{})}
	r.Run = joint.NewRun(sink, &r.requests, r.seal)
	if r.standings, err = unpack(from); err != nil {
		return err
	}
	if err := r.resume(); err != nil {
		return err
	}
	s.begin(r)
	defer s.begin(nil)
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range r.parts {
		from := p.standing.bookmark
		group.Go(func() error { return p.blame(p.Source.Run(ctx, from, p)) })
	}
	group.Go(func() error { return r.RelayDue(ctx) })
	return group.Wait()
}

// resume takes up a bookmark with sources and rules that may have changed since.
func (r *run) resume() error {
	for _, name := range slices.Sorted(maps.Keys(r.standings)) {
		was := r.standings[name]
		switch now, there := r.source.named[name]; {
		case there && now.Stream != was.Stream:
			return &cdc.Problem{Cause: fmt.Sprintf("source %s was of another kind, whose position this one cannot go on from", name), Remedy: "give it another name", Permanent: true}
		case !there && !was.Stream:
			for _, table := range was.sorted() {
				r.sink.Decide(cdc.Decision{Kind: cdc.TableUnfollowed, Table: table, Cause: fmt.Sprintf("source %s is no longer among the pipeline's", name)})
			}
			delete(r.standings, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.source.named)) {
		named := r.source.named[name]
		if r.standings[name] == nil {
			r.standings[name] = &standing{Stream: named.Stream, Tables: map[cdc.TableName]cdc.TableName{}}
		}
		r.parts = append(r.parts, &part{Member: r.Join(name, r.standings[name].bookmark), Named: named, run: r, standing: r.standings[name]})
	}
	for _, p := range r.parts {
		for _, table := range p.standing.sorted() {
			p.standing.Tables[table] = p.Into(table)
		}
	}
	for _, p := range r.parts {
		for _, table := range p.standing.sorted() {
			if err := p.rivalry(table, p.standing.Tables[table]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) seal(cut *cdc.Cut) (err error) {
	if r.refusal != nil {
		return r.refusal
	}
	for _, p := range r.parts {
		p.standing.bookmark = p.Last.Bookmark
	}
	cut.Bookmark, err = r.encoded.pack(r.standings)
	return err
}

// releaseIfWhole follows each cut.
func (r *run) releaseIfWhole() {
	r.Lock()
	defer r.Unlock()
	select {
	case <-r.released:
		return
	default:
	}
	gate, gated := r.sink.(cdc.Gate)
	if !gated || !gate.Awaits() || !slices.ContainsFunc(r.parts, func(p *part) bool { return !p.Waits && !p.Last.CaughtUp }) {
		close(r.released)
	}
}

func (p *part) blame(err error) error {
	problem, ok := errors.AsType[*cdc.Problem](err)
	if !ok || p.fromSink != nil && errors.Is(err, p.fromSink) {
		return err
	}
	named := *problem
	named.Cause, named.Err = fmt.Sprintf("source %s: %s", p.Name, problem.Cause), err
	return &named
}
