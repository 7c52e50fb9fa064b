package match

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// joined is an old and a new column taken as one, with the old rows first.
//
// Two columns with like values, such as a start and an end, still relate differently to the rest of
// the row. To see that, rows are paired with their neighbours by the value of one joined column. If both
// are rightly joined, a pair is as alike in another whether its rows come from one side or from both.
type joined struct {
	old, fresh *summary
	cells      []cell
	ranks      []float64
	neighbours []rowPair
	// strangersWithin and strangersAcross are how unlike any two rows are.
	strangersWithin, strangersAcross mean
}

type rowPair struct{ a, b int32 }

const (
	maxAnchors = 48
	// minPairs is how many pairs of rows an average needs.
	minPairs = 8
)

// join takes as strangers pairs of rows that are drawn by chance.
func join(old, fresh *summary, strangers []rowPair) *joined {
	cells := slices.Concat(old.cells, fresh.cells)
	j := &joined{old: old, fresh: fresh, cells: cells, ranks: ranks(cells), neighbours: neighbours(cells)}
	j.strangersWithin, j.strangersAcross = j.unlike(strangers)
	return j
}

// neighbours pairs each row with the next two, since the sides may take turns. Only equal texts are neighbours.
func neighbours(cells []cell) (pairs []rowPair) {
	order := indexes(len(cells))
	slices.SortFunc(order, func(i, j int) int {
		if by := cmp.Or(bySize(cells[i], cells[j]), cmp.Compare(cells[i].Value, cells[j].Value)); by != 0 {
			return by
		}
		return cmp.Compare(scramble(uint64(i)), scramble(uint64(j)))
	})
	for at, i := range order {
		for _, j := range order[at+1 : min(at+3, len(order))] {
			if cells[i].Kind == cells[j].Kind && (cells[i].Kind != text || cells[i].Value == cells[j].Value) {
				pairs = append(pairs, rowPair{int32(i), int32(j)})
			}
		}
	}
	return pairs
}

// unlike averages how far apart the pairs are in the column, for those within a side and those across.
func (j *joined) unlike(pairs []rowPair) (within, across mean) {
	oldRows := int32(len(j.old.cells))
	for _, pair := range pairs {
		a, b := j.cells[pair.a], j.cells[pair.b]
		distance := 1.0
		if a.Kind == b.Kind && (a.Kind != text || a.Value == b.Value) {
			// The root tells near from very near.
			distance = math.Sqrt(math.Abs(j.ranks[pair.a] - j.ranks[pair.b]))
		}
		if (pair.a < oldRows) == (pair.b < oldRows) {
			within.add(distance)
		} else {
			across.add(distance)
		}
	}
	return within, across
}

// relation is how an old and a new column compare in what they have to do with the anchors, which are columns that stayed.
type relation struct {
	// differs is the largest gap that chance does not explain.
	differs float64
	// agrees is the largest share of the new column or of an anchor that the other foretells from the old rows.
	agrees                  float64
	differsFrom, agreesWith string
}

// relate leaves out any anchor that is one of the two columns.
func (j *joined) relate(anchors []*joined) (r relation) {
	for _, a := range anchors {
		if a.old == j.old || a.fresh == j.fresh {
			continue
		}
		// A customer foretells a city far better than a city does a customer.
		agrees, differs := j.foretoldBy(a)
		agreesBack, differsBack := a.foretoldBy(j)
		if agrees = max(agrees, agreesBack); agrees > r.agrees {
			r.agrees, r.agreesWith = agrees, a.fresh.name
		}
		if differs = max(differs, differsBack, orderGap(j.old, j.fresh, a)); differs > r.differs {
			r.differs, r.differsFrom = differs, a.fresh.name
		}
	}
	return r
}

// foretoldBy says how much of the column the other foretells from one side to the other,
// and how much less that is than within a side. Both are beyond chance.
func (j *joined) foretoldBy(other *joined) (agrees, differs float64) {
	within, across := j.unlike(other.neighbours)
	anyWithin, anyAcross := j.strangersWithin.value(), j.strangersAcross.value()
	usual := max(anyWithin, anyAcross)
	if across.count < minPairs || usual == 0 {
		return 0, 0
	}
	// A row is in four pairs, so they count for less. The floor is for averages that happen not to vary.
	chance := func(variance, inverse float64) float64 { return 4*math.Sqrt(variance*inverse) + 2*inverse }
	agrees = 1 - (across.value()+chance(j.strangersAcross.variance(), 1/across.count))/usual
	if within.count < minPairs {
		return agrees, 0
	}
	size := across.value() - within.value() - max(0, anyAcross-anyWithin)
	return agrees, (size - chance(max(within.variance(), across.variance()), 1/within.count+1/across.count)) / usual
}

// orderGap compares how often the two columns are below, at and above the anchor in the same row.
func orderGap(old, fresh *summary, a *joined) (excess float64) {
	if old.kind != a.old.kind || old.kind == number && (old.rising() || a.old.rising()) {
		return 0
	}
	before, n := orders(old.cells, a.old.cells)
	after, m := orders(fresh.cells, a.fresh.cells)
	for i := range before {
		g := shareGap(before[i], n, after[i], m)
		excess = max(excess, g.size-1.3*g.chance) // There are many anchors for chance to work on.
	}
	return excess
}

func orders(cells, others []cell) (counts [3]int, total int) {
	for i, c := range cells {
		switch other := others[i]; {
		case c.Kind == null || c.Kind != other.Kind:
			continue
		case c.Kind != text:
			counts[1+bySize(c, other)]++
		case c.Value == other.Value:
			counts[1]++
		}
		total++
	}
	return counts, total
}

// evidence weighs the relation, given how far those between the columns that stayed have drifted.
// One that differs takes away most of what like values were worth.
func (r relation) evidence(drift, valueOdds float64) evidence {
	switch {
	case r.differs > drift:
		odds := max(min(valueOdds, worstOdds), min(valueOdds, 1)-min(1.8, 0.5+4*(r.differs-drift)))
		return evidence{odds: odds - valueOdds, doubt: true, says: fmt.Sprintf("they relate differently to %q", r.differsFrom)}
	case r.agrees > 0.1:
		return evidence{odds: min(1.5, 2.5*r.agrees), says: fmt.Sprintf("they relate to %q in the same way", r.agreesWith)}
	}
	return evidence{}
}
