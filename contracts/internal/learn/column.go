package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

const (
	maxKnown = 256
	// fading is how much of a value's weight is left after a window.
	fading = 0.95
	// regularShare is the share from which a value counts towards its streak.
	regularShare = 0.05
)

// column is what has been learned of one.
type column struct {
	ID    int
	Class sketch.Class
	// History is oldest first.
	History        []sketch.Figures
	Values, Shapes known
	// Peak is the largest size so far. It sinks slowly towards that of the latest windows.
	Peak float64
	// Staged is the latest window. It is learned only once the next is sound, since a fault may have begun near its end.
	Staged *sketch.Digest
	// Doubted are the windows that were warned of.
	Doubted []sketch.Digest
}

func newColumn(from *sketch.Column) *column {
	return &column{ID: from.ID, Class: from.Class, Peak: math.Inf(-1)}
}

func (c *column) learn(d sketch.Digest) {
	c.History = lastOf(append(c.History, c.compared(d).Figures), historyWindows)
	c.Values, c.Shapes = c.Values.with(d.Values), c.Shapes.with(d.Shapes)
	if peak := d.Figures[sketch.PeakSize]; peak > c.Peak {
		c.Peak = peak
	} else if peak < c.Peak {
		c.Peak += (peak - c.Peak) / 500
	}
}

func lastOf[T any](all []T, most int) []T { return slices.Delete(all, 0, max(0, len(all)-most)) }

// follow takes a window that was judged, with the severity of the finding that names the column, if any.
func (c *column) follow(d sketch.Digest, severity Severity, patience int) {
	staged := c.Staged
	c.Staged = nil
	switch severity {
	case Critical:
		c.Doubted = nil
	case Warning:
		if c.Doubted = append(c.Doubted, d); len(c.Doubted) >= patience {
			for _, doubted := range c.Doubted {
				c.learn(doubted)
			}
			c.Doubted = nil
		}
	default:
		if c.Staged = &d; staged != nil {
			c.learn(*staged)
		}
	}
}

// compared adds the figures that depend on what is known.
func (c *column) compared(d sketch.Digest) sketch.Digest {
	d.Figures[sketch.NewValues], d.Figures[sketch.Mix] = c.Values.compare(d.Values)
	d.Figures[sketch.NewShapes], _ = c.Shapes.compare(d.Shapes)
	return d
}

// known has the commonest values, hashes or shapes, ordered by key.
type known []entry

type entry struct {
	Key, Weight float64
	// Streak counts the latest windows in a row in which it was regular.
	Streak int
}

func (k known) find(key float64) (int, bool) {
	return slices.BinarySearchFunc(k, key, func(e entry, key float64) int { return cmp.Compare(e.Key, key) })
}

// near reports whether a number is known, but for the error of floating point.
func (k known) near(value float64) bool {
	slack := math.Abs(value) * 1e-6
	i, _ := k.find(value - slack)
	return i < len(k) && k[i].Key <= value+slack
}

func (k known) weight() (sum float64) {
	for _, e := range k {
		sum += e.Weight
	}
	return sum
}

func (k known) byWeight() known {
	sorted := slices.Clone(k)
	slices.SortFunc(sorted, func(a, b entry) int {
		if a.Weight != b.Weight {
			return cmp.Compare(b.Weight, a.Weight)
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return sorted
}

// compare returns the share of some values that is new, and the share that would have to change for the mix to be the known one.
func (k known) compare(shares []sketch.Share) (fresh, mix float64) {
	if len(k) == 0 || len(shares) == 0 {
		return math.NaN(), math.NaN()
	}
	var all, overlap float64
	weight := k.weight()
	for _, s := range shares {
		all += s.Share
		if i, found := k.find(s.Key); found {
			overlap += min(s.Share, k[i].Weight/weight)
		} else {
			fresh += s.Share
		}
	}
	return fresh / all, 1 - overlap
}

func (k known) with(shares []sketch.Share) known {
	if len(shares) == 0 {
		return k
	}
	next := make(known, len(k), len(k)+len(shares))
	for i, e := range k {
		// The floor keeps a value that has gone from sinking into the slow subnormal numbers.
		next[i] = entry{Key: e.Key, Weight: max(e.Weight*fading, 1e-12)}
	}
	for _, s := range shares {
		i, found := k.find(s.Key)
		streak := 0
		if found {
			streak = k[i].Streak
		} else {
			i, next = len(next), append(next, entry{Key: s.Key})
		}
		if next[i].Weight += s.Share; s.Share >= regularShare {
			next[i].Streak = min(streak+1, historyWindows)
		}
	}
	if len(next) > maxKnown {
		next = next.byWeight()[:maxKnown]
	}
	slices.SortFunc(next, func(a, b entry) int { return cmp.Compare(a.Key, b.Key) })
	return next
}
