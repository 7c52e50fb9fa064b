package sources

import (
	"slices"

	"github.com/weir/weir/cdc"
)

// begin makes a run, or nil, the one that takes requests.
func (s *source) begin(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run = r; r == nil {
		return
	}
	for _, request := range s.queued {
		r.requests.Make(request, r.addressees(request))
	}
	s.queued = nil
}

func (s *source) Request(request cdc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run != nil {
		s.run.requests.Make(request, s.run.addressees(request))
	} else if !slices.Contains(s.queued, request) {
		s.queued = append(s.queued, request)
	}
}

// addressees returns the owner of a request's table. Any database may have opened a review, or follow a table that none has yet.
func (r *run) addressees(request cdc.Request) map[string]cdc.Source {
	to := map[string]cdc.Source{}
	owned := request.Review == "" && slices.ContainsFunc(r.parts, func(p *part) bool { return p.standing.has(request.Table) })
	for _, p := range r.parts {
		var concerned bool
		switch {
		case request.Kind == cdc.Replay:
			concerned = p.Stream && request.Letters != nil && p.made(request)
		case owned:
			concerned = p.standing.has(request.Table)
		default:
			concerned = !p.Stream
		}
		if concerned {
			to[p.Name] = p.Source
		}
	}
	return to
}

// made reports whether the letters of a replay are the part's. They are all of one source, or else of one table's steps.
func (p *part) made(replay cdc.Request) bool {
	if letters := replay.Letters.All; len(letters) > 0 {
		return letters[0].Notes.Read().Source == p.Name
	}
	return p.standing.fills(replay.Table)
}
