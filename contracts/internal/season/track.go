package season

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

const (
	weeks      = 5
	spreadDays = 28
	// fewestErrors is a week's worth, at three a day.
	fewestErrors = 21
	// An alarm takes one interval that is suddenSpreads off, or a moving average of lastingSpreads.
	suddenSpreads, lastingSpreads = 12, 4.5
	// memoryHours is about how far back that average looks.
	memoryHours = 3
)

// track follows the logarithm of one figure. Its slices have the latest interval last, and NaN where one is unknown.
type track struct {
	Values []float64
	// Errors say how far each value was from what was expected.
	Errors []float64
	// Excess is the moving average of the errors, in spreads.
	Excess float64
}

// earlier returns the known elements at some distances before the next one.
func earlier(all []float64, first, stride, count int) (some []float64) {
	for i := range count {
		if at := len(all) - first - i*stride; at >= 0 && at < len(all) && !math.IsNaN(all[at]) {
			some = append(some, all[at])
		}
	}
	return some
}

// verdict is on one value. Without enough history expected is NaN, and there is no alarm.
type verdict struct {
	value, expected, excess float64
	alarm                   bool
}

// judge expects the median of the same time of the week. It measures the error against those at that time of day,
// and against noise at least.
func (t *track) judge(value float64, perDay int, noise func(expected float64) float64) verdict {
	v := verdict{value: value, expected: sketch.Median(earlier(t.Values, 7*perDay, 7*perDay, weeks)), excess: t.Excess}
	var errors []float64
	for beside := -1; beside <= 1; beside++ {
		for _, e := range earlier(t.Errors, perDay+beside, perDay, spreadDays) {
			errors = append(errors, math.Abs(e))
		}
	}
	if len(errors) < fewestErrors || math.IsNaN(value-v.expected) {
		return v
	}
	slices.Sort(errors)
	// Three quarters of a normal distribution are within 1.15 deviations.
	spreads := (value - v.expected) / max(errors[len(errors)*3/4]/1.15, noise(v.expected))
	v.excess += (min(max(spreads, -10), 10) - v.excess) * min(-math.Expm1(-24/float64(perDay)/memoryHours), 0.4)
	// The average outlasts its cause, so this interval has to lean the same way.
	v.alarm = math.Abs(spreads) > suddenSpreads || math.Abs(v.excess) > lastingSpreads && spreads*math.Copysign(1, v.excess) > 2
	return v
}

// learn keeps a value that raised an alarm only where the median of other weeks can outvote it.
// So one bad week changes nothing, and a lasting change is the norm after three.
func (t *track) learn(v verdict, perDay int) {
	value, miss := v.value, v.value-v.expected
	if v.alarm {
		if miss = math.NaN(); len(earlier(t.Values, 7*perDay, 7*perDay, weeks)) < 3 {
			value = v.expected
		}
	}
	t.Values, t.Errors, t.Excess = pushed(t.Values, value, weeks*7*perDay), pushed(t.Errors, miss, spreadDays*perDay+1), v.excess
}

func pushed(all []float64, value float64, most int) []float64 {
	// Half of the digits are enough, and are stored in less room.
	all = append(all, float64(float32(value)))
	return all[max(0, len(all)-most):]
}

// accept moves all that is expected by a verdict's error.
func (t *track) accept(v verdict) {
	if !v.alarm {
		return
	}
	for i := range t.Values {
		t.Values[i] += v.value - v.expected
	}
	t.Excess = 0
}
