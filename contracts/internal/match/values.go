package match

import (
	"fmt"
	"math"
	"slices"
)

// likeness is how the values of two columns compare, each column taken by itself.
type likeness struct {
	// differs is the largest gap that chance does not explain, and about says where it lies.
	differs float64
	about   string
	// weight is what it would be worth, in log odds, if they did not differ.
	weight float64
	// continues says that the new values go on where the rising old ones stopped.
	continues bool
	// unseen says that each side keeps to its own values, out of many. One column does that too
	// if its values come in runs, like the numbers of orders, or if they were rounded anew.
	unseen bool
	// otherKind says that the gap is one of kind.
	otherKind bool
	shared    int
}

const (
	// manyValues is the variety from which values are no longer a fixed set.
	manyValues = 30
	// worstOdds bounds what values of one kind and their relations say against a pair, since a column may be
	// recoded as it is renamed.
	worstOdds = -2.4
)

func compareValues(old, fresh *summary) likeness {
	var l likeness
	note := func(excess float64, about string) {
		if excess > l.differs {
			l.differs, l.about = excess, about
		}
	}
	n, m := len(old.filled), len(fresh.filled)
	note(shareGap(n, len(old.cells), m, len(fresh.cells)).excess(), "how often they are null")
	if n == 0 || m == 0 {
		return l
	}
	if l.continues = continues(old, fresh); l.continues {
		l.weight = 1.5
		return l
	}
	sizes := sizeGap(old.filled, fresh.filled)
	recurring, shared := tallyGap(old.values, fresh.values, n, m)
	l.shared = shared
	variety := min(old.variety, fresh.variety)
	if variety < manyValues {
		note(recurring.excess(), "which of them occur")
	} else {
		l.unseen = recurring.excess() > 0.05
	}
	switch {
	case old.kind != fresh.kind && sizes.size > 0.5:
		l.differs, l.about, l.otherKind = 1, fmt.Sprintf("kind, from %s to %s", old.kind, fresh.kind), true
	case old.kind == text:
		starts, _ := tallyGap(old.starts, fresh.starts, n, m)
		forms, _ := tallyGap(old.forms, fresh.forms, n, m)
		note(sizes.excess(), "length")
		note(max(starts.excess(), forms.excess()), "form")
	default:
		note(sizes.excess(), "size")
	}
	// The nearer that two columns are shown to be, the less likely it is an accident. But flags all look alike.
	l.weight = -math.Log(min(1, sizes.size+sizes.chance/2)) * min(1, 0.3+0.35*math.Log2(max(1, variety/1.5)))
	l.weight += min(1, 0.4*math.Log2(variety))
	if old.kind == text {
		// Words that both use are a strong sign, while one free text looks much like another.
		l.weight = min(l.weight, 2.5+0.1*float64(shared)+3/variety) + min(1.5, 0.6*math.Log(float64(max(1, shared-1))))
	}
	return l
}

func continues(old, fresh *summary) bool {
	last := old.quantile(0.99).Size
	span := last - old.quantile(0.01).Size
	first := fresh.quantile(0.1).Size
	// Time goes on through any pause, but a counter does not leap.
	return old.rising() && fresh.kind == old.kind && (fresh.variety < 5 || fresh.trend > 0.5) &&
		first >= old.quantile(0.9).Size && (old.kind == moment || first <= last+span)
}

// rescaled returns the factor that makes the old numbers look like the new, or 0 if none does.
func rescaled(old, fresh *summary) float64 {
	if old.kind != number || fresh.kind != number || old.variety < 4 {
		return 0
	}
	factor := fresh.quantile(0.5).Size / old.quantile(0.5).Size
	if !(factor > 1e-12 && factor < 1e12) || math.Abs(math.Log(factor)) < math.Log(1.5) {
		return 0
	}
	if power := math.Pow(10, math.Round(math.Log10(factor))); math.Abs(math.Log(factor/power)) < 0.2 {
		factor = power
	}
	scaled := slices.Clone(old.filled)
	for i := range scaled {
		scaled[i].Size *= factor
	}
	if sizeGap(scaled, fresh.filled).excess() > 0.05 {
		return 0
	}
	return factor
}

// evidence weighs the likeness, given how far the columns that stayed have drifted.
func (l likeness) evidence(old, fresh *summary, drift float64) evidence {
	switch beyond := l.differs - drift; {
	case l.otherKind:
		return evidence{odds: -3, doubt: true, says: "the values differ in " + l.about}
	case beyond > 0:
		e := evidence{odds: max(worstOdds, min(l.weight, 1)-6*beyond), doubt: true, says: "the values differ in " + l.about}
		if factor := rescaled(old, fresh); factor != 0 {
			e.odds, e.says = max(e.odds, -0.5), fmt.Sprintf("the new values are about %.3g times the old", factor)
		} else if old.kind == moment && fresh.kind == moment && fresh.quantile(0.5).Size > old.quantile(0.8).Size {
			e.odds, e.says = max(e.odds, -0.5), "the new times are later than the old"
		}
		return e
	case len(old.filled) == 0 || len(fresh.filled) == 0:
		return evidence{says: "there are no values to compare"}
	case l.continues:
		return evidence{odds: l.weight, says: "the values go on from where the old ones stopped"}
	case l.unseen:
		return evidence{odds: min(l.weight, 1), says: "the values look alike, but they are other ones"}
	}
	e := evidence{odds: l.weight - 8*l.differs}
	e.says = fmt.Sprintf("the values are alike: %d old and %d new, with %d distinct ones in common", len(old.filled), len(fresh.filled), l.shared)
	if l.differs > 0 {
		e.says = "the values differ a little in " + l.about
	}
	return e
}
