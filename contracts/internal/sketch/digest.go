package sketch

import (
	"cmp"
	"math"
	"slices"
)

// Stat names a figure of a digest. The numbers are stored.
type Stat int

// The figures. Shares are of the values that are there, and sizes are natural logarithms of magnitudes.
const (
	// Missing is a share of all rows.
	Missing Stat = iota
	// Present counts the sampled values, and Distinct the different ones.
	Present
	Distinct
	// Commonest is the share of the commonest value, and Repeats that of the values which equal the one before.
	Commonest
	Repeats
	Zeros
	// Negatives is a share of the values that are not zero.
	Negatives
	// PlusSize and MinusSize are the mean sizes of the values with each sign.
	PlusSize
	MinusSize
	// LeastSize and PeakSize are the extremes, zero aside.
	LeastSize
	PeakSize
	// Middle is the median.
	Middle
	// NewValues and NewShapes are the shares that a baseline did not know, and Mix is how far the shares of the values were from its own.
	NewValues
	NewShapes
	Mix
	// Band is the first of Bands mean sizes, each of about a quarter of the values, from the small to the large.
	// Unlike quantiles they move smoothly where values are few. Text has the sizes of its lengths.
	Band
	Bands = 4
	Stats = int(Band) + Bands
)

const (
	// MaxCommon bounds the values and the shapes of a digest.
	MaxCommon = 96
	// fewest is how many values a mean size takes.
	fewest = 16
)

// Figures has NaN for what cannot be said.
type Figures [Stats]float64

// Share is how much of a column a value, a hash or a shape makes up.
type Share struct{ Key, Share float64 }

// Digest is one column of a window in a few figures.
type Digest struct {
	Figures Figures
	// Values and Shapes are the commonest first.
	Values, Shapes []Share
}

// Digest sums up the column at an index.
func (w *Window) Digest(index int) Digest {
	c := &w.Columns[index]
	var d Digest
	f := &d.Figures
	for i := range f {
		f[i] = math.NaN()
	}
	var present, sizes, shapes []float64
	repeats := 0
	for row, value := range c.Values {
		if math.IsNaN(value) {
			continue
		}
		if len(present) > 0 && value == present[len(present)-1] {
			repeats++
		}
		if present = append(present, value); c.Class == Text {
			sizes, shapes = append(sizes, c.sizes[row]), append(shapes, float64(c.shapes[row]))
		}
	}
	count := float64(len(present))
	// The sample also knows of blanks, and the exact count of nulls that are too rare for it.
	f[Missing], f[Present] = max(float64(c.nulls)/float64(w.Rows), 1-count/float64(len(c.Values))), count
	if count == 0 || c.Class == Opaque {
		return d
	}
	slices.Sort(present)
	d.Values, f[Distinct] = commonest(present)
	f[Commonest], f[Repeats] = d.Values[0].Share, float64(repeats)/count
	switch c.Class {
	case Text:
		slices.Sort(shapes)
		slices.Sort(sizes)
		d.Shapes, _ = commonest(shapes)
		f.measure(sizes)
	case Time:
		d.Values, f[Middle] = nil, present[len(present)/2]
	default:
		f[Middle] = present[len(present)/2]
		if f.measure(present); c.peak > 0 {
			f[PeakSize] = math.Log(c.peak)
		}
	}
	return d
}

func commonest(sorted []float64) (shares []Share, distinct float64) {
	for start, end := 0, 1; end <= len(sorted); end++ {
		if end == len(sorted) || sorted[end] != sorted[start] {
			shares, start = append(shares, Share{sorted[start], float64(end-start) / float64(len(sorted))}), end
		}
	}
	// Ties are broken by a hash, so that those which are kept are not all small.
	mixed := func(s Share) uint64 { return math.Float64bits(s.Key) * 0x9e3779b97f4a7c15 }
	slices.SortFunc(shares, func(a, b Share) int {
		if a.Share != b.Share {
			return cmp.Compare(b.Share, a.Share)
		}
		return cmp.Compare(mixed(a), mixed(b))
	})
	return slices.Clone(shares[:min(len(shares), MaxCommon)]), float64(len(shares))
}

func (f *Figures) measure(sorted []float64) {
	sizes, negatives := make([]float64, 0, len(sorted)), 0
	for _, value := range sorted {
		if value < 0 {
			negatives++
		}
		if value != 0 {
			sizes = append(sizes, math.Log(math.Abs(value)))
		}
	}
	if f[Zeros] = 1 - float64(len(sizes))/float64(len(sorted)); len(sizes) == 0 {
		return
	}
	for stat, side := range map[Stat][]float64{MinusSize: sizes[:negatives], PlusSize: sizes[negatives:]} {
		if len(side) >= fewest {
			f[stat] = Mean(side)
		}
	}
	if negatives > 0 {
		slices.Sort(sizes)
	}
	if f[LeastSize], f[PeakSize] = sizes[0], sizes[len(sizes)-1]; len(sizes) < fewest {
		return
	}
	f[Negatives] = float64(negatives) / float64(len(sizes))
	percents := [Bands + 1]int{5, 25, 50, 75, 95}
	for i := range Bands {
		f[Band+Stat(i)] = Mean(sizes[len(sizes)*percents[i]/100 : len(sizes)*percents[i+1]/100])
	}
}

// Mean is NaN for no values.
func Mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// Median is NaN for no values. It leaves them in their order.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
