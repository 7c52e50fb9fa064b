package learn

import (
	"math"

	"github.com/weir/weir/contracts/internal/sketch"
)

// A value that is out of bounds counts 1 towards a run, one that is far out 2, and any other -1/4. Sound data has short bursts
// too, so a short run counts only if nothing has come after it that could show it to be one.
const (
	farOut            = 3
	longRun, shortRun = 24, 6
	inBounds          = -0.25
	// runFactor is how many times its usual size a run has to be.
	runFactor = 25
)

// bounds are the magnitudes that a measure has kept to.
type bounds struct {
	id int
	// low and high are 0 and infinite where runs cannot be told, and typical is a logarithm.
	low, high, typical float64
	// limit is the magnitude past which a single value is impossible, or infinite.
	limit float64
}

func (c *column) usualOf(stat sketch.Stat) usual {
	history := make([]float64, len(c.History))
	for i := range c.History {
		history[i] = c.History[i][stat]
	}
	return usualOf(history)
}

func (c *column) bounds() bounds {
	b := bounds{id: c.ID, high: math.Exp(c.Peak), typical: math.NaN(), limit: c.limit()}
	if c.usualOf(sketch.Distinct).least >= 8 && c.usualOf(sketch.Repeats).most < 0.8 {
		b.low, b.typical = math.Exp(c.usualOf(sketch.LeastSize).least), (c.usualOf(sketch.Band+1).level+c.usualOf(sketch.Band+2).level)/2
	}
	return b
}

// limit grows with the column's tail: the further the largest value so far is from the typical one, the less can be ruled out.
func (c *column) limit() float64 {
	var typical, distinct []float64
	seen := 0.0
	for i := range c.History {
		if size := c.History[i][sketch.Band+2]; !math.IsNaN(size) {
			typical, distinct = append(typical, size), append(distinct, c.History[i][sketch.Distinct])
			seen += c.History[i][sketch.Present]
		}
	}
	if c.Class != sketch.Measure || seen < 1000 || sketch.Median(distinct) < 8 {
		return math.Inf(1)
	}
	return math.Exp(c.Peak + max(math.Log(20), 2*(c.Peak-sketch.Median(typical))))
}

// run finds the rows that are most surely out of bounds together. It returns the first of them and the logarithm
// of how many times their usual size they are, which is 0 unless that is vast. atEnd says that no later row is known.
func (b bounds) run(rows int, value func(row int) float64, atEnd bool) (first int, shift float64) {
	if math.IsNaN(b.typical) {
		return 0, 0
	}
	var large, small streak
	for row := range rows {
		if size := math.Abs(value(row)); size > 0 && size <= math.MaxFloat64 {
			large.add(row, size > b.high, size > b.high*farOut)
			small.add(row, size < b.low, size < b.low/farOut)
		}
	}
	for _, s := range []streak{large, small} {
		if s.best < longRun && (!atEnd || s.best < shortRun || s.score < s.best+2*inBounds) {
			continue
		}
		var sizes []float64
		for row := s.from; row < s.to && len(sizes) < sketch.SampleRows; row++ {
			if size := math.Abs(value(row)); size > 0 && size <= math.MaxFloat64 && (size > b.high || size < b.low) {
				sizes = append(sizes, math.Log(size))
			}
		}
		if shift := sketch.Median(sizes) - b.typical; math.Abs(shift) > math.Log(runFactor) {
			return s.from, shift
		}
	}
	return 0, 0
}

// streak follows the run with the best score that has a value far out.
type streak struct {
	score, best     float64
	far             bool
	start, from, to int
}

func (s *streak) add(row int, out, far bool) {
	switch {
	case !out:
		s.score = max(s.score+inBounds, 0)
		return
	case s.score == 0:
		s.start, s.far = row, false
	}
	if s.score++; far {
		s.score, s.far = s.score+1, true
	}
	if s.far && s.score > s.best {
		s.best, s.from, s.to = s.score, s.start, row+1
	}
}

// onset finds a change of unit that is in too few of a window's rows to move its figures.
func (v *view) onset() *finding {
	if _, shift := v.bounds().run(len(v.values), func(row int) float64 { return v.values[row] }, v.atEnd); shift != 0 {
		return v.ran(shift)
	}
	return nil
}

func (v *view) ran(shift float64) *finding {
	way := "larger"
	if shift < 0 {
		way = "smaller"
	}
	factor := math.Pow10(int(math.Round(shift / math.Ln10)))
	f := v.finding("scale", true, "has become about %s its usual size", times(factor, 1)).because("values in a row are far %s than any before", way)
	if math.Abs(shift-math.Log(factor)) < math.Log(2) {
		f.dividedBy(factor)
	}
	return f
}

func (v *view) record() *finding {
	peak := math.Exp(v.now[sketch.PeakSize])
	if !(peak > v.limit()) {
		return nil
	}
	return v.finding("record", false, "has an impossible value").showing("it reaches %s, and has never been over %s", digits(peak, 4), digits(math.Exp(v.Peak), 4))
}
