package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// The bounds of the search for relations.
const (
	maxRelated   = 32
	maxParts     = 4
	maxPerKind   = 16
	maxRelations = 4 * maxPerKind
	searchRows   = 256
	// maxReadings bounds the sums that are tried on all rows, of which small whole numbers offer very many.
	maxReadings = 2000
)

type search struct {
	relations []*relation
	readings  int
}

// discover adds the relations that hold in a window, among the first columns that vary and have no finding.
func discover(views []*view, relations []*relation) []*relation {
	var measures, times []*view
	for _, v := range views {
		switch {
		case v.found != nil || !(v.now[sketch.Distinct] >= 2):
		case v.Class == sketch.Measure && v.now[sketch.Zeros] < 0.98 && len(measures) < maxRelated:
			measures = append(measures, v)
		case v.Class == sketch.Time && len(times) < maxRelated:
			times = append(times, v)
		}
	}
	s := &search{relations: relations}
	s.orders(times)
	for parts := 2; parts <= maxParts; parts++ {
		for _, total := range measures {
			if total.now[sketch.Distinct] >= 8 && !s.explains(total) {
				s.extend([]*view{total}, measures, parts, probeRows(total))
			}
		}
	}
	measures = slices.DeleteFunc(measures, func(v *view) bool { return v.now[sketch.Distinct] < 8 })
	s.ratios(measures)
	s.orders(measures)
	return s.relations
}

func (s *search) explains(total *view) bool {
	return slices.ContainsFunc(s.relations, func(r *relation) bool { return r.Kind <= product && r.Columns[0] == total.ID })
}

// probeRows returns a few rows from all over the window, on which most guesses fail at once.
func probeRows(total *view) (rows []int) {
	const probes = 8
	for row := 0; row < len(total.values); row++ {
		if math.Abs(total.values[row]) > 0 {
			rows, row = append(rows, row), row+len(total.values)/probes
		}
	}
	return rows
}

// extend tries each way to add some more parts to a total and the parts chosen so far.
func (s *search) extend(chosen, candidates []*view, more int, probes []int) {
	if more == 0 {
		if s.probe(sum, chosen, probes); len(chosen) == 3 {
			s.probe(product, chosen, probes)
		}
		return
	}
	for i, part := range candidates {
		if part != chosen[0] {
			s.extend(append(chosen, part), candidates[i+1:], more-1, probes)
		}
	}
}

func (s *search) probe(kind relationKind, views []*view, probes []int) {
	var room [maxParts + 1][]float64
	columns := room[:len(views)]
	for i, v := range views {
		columns[i] = v.values
	}
	misses, hits := 0, 0
	for _, row := range probes {
		if rest := kind.rest(columns, row); agree(columns[0][row], rest) {
			hits++
		} else if !math.IsNaN(rest) {
			if misses++; misses > 1 {
				return
			}
		}
	}
	if s.readings++; hits < 3 || s.readings > maxReadings || s.explains(views[0]) {
		return
	}
	// A part that the relation holds without is none.
	for i := 1; i < len(views); i++ {
		if !kind.weak(kind.read(valuesOf(slices.Delete(slices.Clone(views), i, i+1)))) {
			return
		}
	}
	s.offer(kind, views, 0.98)
}

func (s *search) ratios(measures []*view) {
	type pair struct {
		views []*view
		hold  float64
	}
	var pairs []pair
	for i, a := range measures {
		for _, b := range measures[:i] {
			rows := min(len(a.values), searchRows)
			p := pair{[]*view{a, b}, readRatio(a.values[:rows], b.values[:rows]).Hold}
			if a.now[sketch.Band+2] > b.now[sketch.Band+2] {
				slices.Reverse(p.views)
			}
			if p.hold > 0.65 {
				pairs = append(pairs, p)
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.hold, a.hold) })
	for _, p := range pairs {
		s.offer(ratio, p.views, 0.65)
	}
}

func (s *search) orders(views []*view) {
	for _, a := range views {
		for _, b := range views {
			// Between numbers of different sizes an order is no news.
			if a != b && (a.Class == sketch.Time || a.now[sketch.Band] < b.now[sketch.PeakSize]) {
				s.offer(ordered, []*view{a, b}, 0.995)
			}
		}
	}
}

func (s *search) offer(kind relationKind, views []*view, hold float64) {
	r := &relation{Kind: kind}
	for _, v := range views {
		r.Columns = append(r.Columns, v.ID)
	}
	count := 0
	for _, other := range s.relations {
		if other.Kind != kind {
			continue
		}
		same := len(other.Columns) == len(r.Columns) && !slices.ContainsFunc(r.Columns, func(id int) bool { return !slices.Contains(other.Columns, id) })
		if count++; same || count == maxPerKind {
			return
		}
	}
	if now := kind.read(valuesOf(views)); now.Hold >= hold {
		r.History, s.relations = []reading{now}, append(s.relations, r)
	}
}
