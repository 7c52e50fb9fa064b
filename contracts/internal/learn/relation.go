package learn

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// relationKind says how a relation's first column follows from the others. The numbers are stored.
type relationKind uint8

const (
	sum relationKind = iota
	product
	// ratio says that it is about some multiple of the second.
	ratio
	// ordered says that it is never less, or earlier, than the second.
	ordered
)

// provenWindows is how long a relation that was found after the warm-up has to hold before it is relied on.
const provenWindows = 16

// relation is something that has held between columns in every window since it was found.
type relation struct {
	Kind    relationKind
	Columns []int
	History []reading
	// Proven says that it held throughout the warm-up, or for provenWindows.
	Proven bool
	// Staged is as a column's is, and Doubts counts the windows that were warned of.
	Staged *reading
	Doubts int
}

// reading is a relation in one window. It is NaN with too few rows.
type reading struct {
	// Hold is the share of the rows that obey. For a ratio it is the share of the columns' variation that cancels out.
	Hold float64
	// Level is the logarithm of a ratio's median.
	Level float64
}

// weak reports whether a reading is too poor for the relation to be kept.
func (k relationKind) weak(r reading) bool {
	return r.Hold < [...]float64{sum: 0.9, product: 0.9, ratio: 0.6, ordered: 0.98}[k]
}

func (k relationKind) read(columns [][]float64) reading {
	if k == ratio {
		return readRatio(columns[0], columns[1])
	}
	var obeying, all float64
	for row, first := range columns[0] {
		rest := k.rest(columns, row)
		if math.IsNaN(first) || math.IsNaN(rest) || first == rest && (k == ordered || first == 0) {
			continue
		}
		if all++; k == ordered && first > rest || k != ordered && agree(first, rest) {
			obeying++
		}
	}
	if all < FewestRows {
		return reading{Hold: math.NaN()}
	}
	return reading{Hold: obeying / all}
}

// rest is what the columns after the first come to in a row.
func (k relationKind) rest(columns [][]float64, row int) float64 {
	result := columns[1][row]
	for _, values := range columns[2:] {
		if k == product {
			result *= values[row]
		} else {
			result += values[row]
		}
	}
	return result
}

// agree allows for parts that were rounded to cents, unless the numbers are too small for that.
func agree(a, b float64) bool {
	size := math.Abs(a)
	return math.Abs(a-b) <= max(min(0.021, size/200), size/1e6)
}

func readRatio(a, b []float64) reading {
	var top, bottom, both []float64
	for row := range a {
		if math.Abs(a[row]) > 0 && math.Abs(b[row]) > 0 {
			x, y := math.Log(math.Abs(a[row])), math.Log(math.Abs(b[row]))
			top, bottom, both = append(top, x), append(bottom, y), append(both, x-y)
		}
	}
	if len(both) < FewestRows {
		return reading{math.NaN(), math.NaN()}
	}
	level := sketch.Median(both)
	return reading{1 - deviation(both, level)/math.Hypot(deviation(top, sketch.Mean(top)), deviation(bottom, sketch.Mean(bottom))+1e-9), level}
}

func deviation(values []float64, centre float64) (total float64) {
	for _, value := range values {
		total += math.Abs(value - centre)
	}
	return total / float64(len(values))
}

// link is a relation in a trial.
type link struct {
	*relation
	views       []*view
	now         reading
	hold, level usual
}

// link returns nil if one of the columns has gone, or starts afresh.
func (t *trial) link(r *relation) *link {
	l := &link{relation: r}
	for _, id := range r.Columns {
		v := t.byID[id]
		if v == nil || v.fresh {
			return nil
		}
		l.views = append(l.views, v)
	}
	var holds, levels []float64
	for _, past := range r.History {
		holds, levels = append(holds, past.Hold), append(levels, past.Level)
	}
	l.now, l.hold, l.level = r.Kind.read(valuesOf(l.views)), usualOf(holds), usualOf(levels)
	return l
}

func valuesOf(views []*view) (columns [][]float64) {
	for _, v := range views {
		columns = append(columns, v.values)
	}
	return columns
}

func (l *link) mature() bool { return l.Proven && len(l.History) >= fewestWindows }

// follow learns the trial's window, and reports whether the relation is still one.
func (l *link) follow(warming bool) bool {
	staged := l.Staged
	l.Staged = nil
	switch {
	case slices.ContainsFunc(l.views, func(v *view) bool { return v.severity() == Critical }):
		return true
	case slices.ContainsFunc(l.views, func(v *view) bool { return v.severity() == Warning }):
		if l.broken(l.now) {
			l.Doubts++
		}
		return l.Doubts < patience
	case warming || !l.mature():
		staged = &l.now
	default:
		l.Staged = new(l.now)
	}
	if staged == nil || math.IsNaN(staged.Hold) {
		return true
	}
	l.History = lastOf(append(l.History, *staged), historyWindows)
	l.Proven = l.Proven || warming || len(l.History) >= provenWindows
	return !l.Kind.weak(*staged)
}
