package learn

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// The spans of a history, in windows.
const (
	historyWindows = 64
	recentWindows  = 16
	latestWindows  = 5
	// fewestWindows is how many it takes to know how much a figure varies.
	fewestWindows = 4
)

// usual is how a figure has behaved. With too few windows all is NaN, so that no comparison holds.
//
// Real figures wander, come in clusters and have long tails, so a distance from their mean says little. What
// counts is how far a figure is outside all that it has lately been, in units of its moves between windows.
type usual struct {
	// level is the median of the latest windows, low and high bound the recent ones, and least and most all.
	level, low, high, least, most float64
	// step is a typical move, and larger while there are few to go by.
	step float64
}

func usualOf(history []float64) usual {
	history = slices.DeleteFunc(history, math.IsNaN)
	n := len(history)
	if n < fewestWindows {
		nan := math.NaN()
		return usual{nan, nan, nan, nan, nan, nan}
	}
	recent := history[max(0, n-recentWindows):]
	u := usual{
		level: sketch.Median(history[max(0, n-latestWindows):]),
		low:   slices.Min(recent), high: slices.Max(recent), least: slices.Min(history), most: slices.Max(history),
	}
	// A window is judged before the one before it is learned, and so is two moves away.
	for lag := 1; lag <= 2; lag++ {
		squares := 0.0
		for i := lag; i < n; i++ {
			move := history[i] - history[i-lag]
			squares += move * move
		}
		u.step = max(u.step, math.Sqrt(squares/float64(n-lag))*(1+3/float64(n)))
	}
	return u
}

// outside is how far a value is above the recent ones, or below them and then negative.
func (u usual) outside(value float64) float64 { return value - min(max(value, u.low), u.high) }

// beyond is like outside, for all of the history.
func (u usual) beyond(value float64) float64 { return value - min(max(value, u.least), u.most) }

// steps is beyond in steps, of which none is shorter than floor.
func (u usual) steps(value, floor float64) float64 { return u.beyond(value) / max(u.step, floor) }

// distance is how many steps a value is from the level.
func (u usual) distance(value, floor float64) float64 {
	return math.Abs(value-u.level) / max(u.step, floor)
}
