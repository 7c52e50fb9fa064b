package match

import (
	"cmp"
	"math"
	"slices"
)

// summary is what comparisons need of one column.
type summary struct {
	column
	words []string
	// filled holds the cells that are not null, in the order of bySize.
	filled []cell
	// kind is that of the middle value.
	kind                  kind
	values, starts, forms tally
	// variety is how many equally common values would be as hard to guess.
	variety float64
	// trend is near 1 if later rows have greater values, as with a counter or the time of an event.
	trend float64
}

// tally counts hashes. It is sorted by them.
type tally []count

type count struct {
	hash  uint32
	times float64
}

func summarize(p *Profile) []*summary {
	summaries := make([]*summary, len(p.columns))
	for i, c := range p.columns {
		s := &summary{column: c, words: splitName(c.name)}
		s.filled = slices.DeleteFunc(slices.Clone(c.cells), func(c cell) bool { return c.Kind == null })
		slices.SortFunc(s.filled, bySize)
		s.kind = s.quantile(0.5).Kind
		s.values = tallyOf(s.filled, func(c cell) uint32 { return c.Value })
		s.starts = tallyOf(s.filled, func(c cell) uint32 { return uint32(c.Start) })
		s.forms = tallyOf(s.filled, func(c cell) uint32 { return uint32(c.Form) })
		entropy := 0.0
		for _, value := range s.values {
			share := value.times / float64(len(s.filled))
			entropy -= share * math.Log(share)
		}
		s.variety = math.Exp(entropy)
		s.trend = trend(c.cells, p.arrivals)
		summaries[i] = s
	}
	return summaries
}

func (s *summary) rising() bool { return s.kind != text && s.variety >= 10 && s.trend > 0.9 }

func bySize(a, b cell) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Size, b.Size)) }

func (s *summary) quantile(q float64) cell {
	if len(s.filled) == 0 {
		return cell{}
	}
	return s.filled[int(q*float64(len(s.filled)-1))]
}

func tallyOf(cells []cell, hashOf func(cell) uint32) (t tally) {
	hashes := make([]uint32, len(cells))
	for i, c := range cells {
		hashes[i] = hashOf(c)
	}
	slices.Sort(hashes)
	for i, hash := range hashes {
		if i == 0 || hash != hashes[i-1] {
			t = append(t, count{hash: hash})
		}
		t[len(t)-1].times++
	}
	return t
}

// ranks gives each cell its place among them all, from 0 to 1. Equal cells share one.
func ranks(cells []cell) []float64 {
	order := indexes(len(cells))
	slices.SortFunc(order, func(i, j int) int { return bySize(cells[i], cells[j]) })
	places := make([]float64, len(cells))
	for from, to := 0, 0; from < len(order); from = to {
		for to < len(order) && bySize(cells[order[from]], cells[order[to]]) == 0 {
			to++
		}
		for _, i := range order[from:to] {
			places[i] = float64(from+to) / float64(2*len(order))
		}
	}
	return places
}

// trend is the rank correlation of the values with the order in which they came.
func trend(cells []cell, arrivals []int64) float64 {
	var values, times []cell
	for i, c := range cells {
		if c.Kind != null {
			values, times = append(values, c), append(times, cell{Size: float64(arrivals[i])})
		}
	}
	x, y := ranks(values), ranks(times)
	var xy, xx, yy float64
	for i := range x {
		xy, xx, yy = xy+(x[i]-0.5)*(y[i]-0.5), xx+(x[i]-0.5)*(x[i]-0.5), yy+(y[i]-0.5)*(y[i]-0.5)
	}
	return xy / max(math.Sqrt(xx*yy), 1e-9)
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
