package learn

import (
	"math"

	"github.com/weir/weir/contracts/internal/sketch"
)

// jumped reports whether a share has risen past all that it has been, by at least some margin and several of its steps.
func (v *view) jumped(stat sketch.Stat, margin float64) bool {
	u := v.usual[stat]
	return u.beyond(v.now[stat]) > max(margin, 4*u.step)*v.thin
}

func (v *view) missing() *finding {
	now, u := v.now[sketch.Missing], v.usual[sketch.Missing]
	// Once a column has gaps at all, they tend to come in bursts.
	margin := 0.5
	if u.most == 0 {
		margin = 0.25
	}
	ample := float64(len(v.values)) >= min(v.usual[sketch.Present].level/2, 100)
	gone := ample && now > 0.99 && u.most < 0.7 && u.level < 0.5
	if !gone && !(u.beyond(now) > max(margin, 4*u.step)) {
		return nil
	}
	critical := gone || ample && now > 0.9 && u.most < 0.01
	return v.finding("nulls", critical, "is empty in %s of the rows", percent(now)).because("it usually is in %s", percent(u.level))
}

func (v *view) zeros() *finding {
	if !v.jumped(sketch.Zeros, 0.5) || v.usual[sketch.Distinct].least < 4 {
		return nil
	}
	return v.finding("zeros", false, "is zero in %s of the rows", percent(v.now[sketch.Zeros])).
		because("it usually is in %s", percent(v.usual[sketch.Zeros].level))
}

func (v *view) stuck() *finding {
	distinct, commonest := v.usual[sketch.Distinct], v.usual[sketch.Commonest]
	if v.now[sketch.Distinct] != 1 || v.now[sketch.Present] < min(v.usual[sketch.Present].level/2, 100) {
		return nil
	}
	// Where equal values come in runs, as the lines of an order do, one long run may fill a window.
	inRuns := v.usual[sketch.Repeats].most > 0.8
	enough := 6.0
	if inRuns || v.Class != sketch.Measure {
		enough = 8
	}
	if v.Class == sketch.Time || inRuns && v.Class != sketch.Measure {
		enough = 30
	}
	if !(distinct.least >= enough) {
		return nil
	}
	critical := v.Class != sketch.Time && (!inRuns || commonest.most < 0.4) && commonest.most < 0.8
	return v.finding("stuck", critical, "has the same value in every row").because("it usually has about %.0f different ones", distinct.level)
}

func (v *view) sign() *finding {
	now, u := v.now[sketch.Negatives], v.usual[sketch.Negatives]
	gap, mirrored := math.Abs(u.outside(now)), math.Abs(u.outside(1-now))
	plus, minus := v.usual[sketch.PlusSize], v.usual[sketch.MinusSize]
	whole := math.Abs(now-u.level) > 0.7 && gap > 0.2 && mirrored < 0.1 && (now > 0.9 || now < 0.1)
	// Where both signs are common, it shows in the sizes of the two sides, as with early and late flights.
	const floor = 0.05
	as := plus.distance(v.now[sketch.PlusSize], floor) + minus.distance(v.now[sketch.MinusSize], floor)
	reversed := plus.distance(v.now[sketch.MinusSize], floor) + minus.distance(v.now[sketch.PlusSize], floor)
	switch {
	case whole:
		return v.finding("sign", gap > max(0.6, 2*u.step), "has the opposite sign").
			because("%s of its values are negative, where %s usually are", percent(now), percent(u.level)).dividedBy(-1)
	case as > 5*v.thin && reversed < as/2.5 && mirrored < 0.15:
		return v.finding("sign", as > 8*v.thin && reversed < as/4, "has the opposite sign").
			because("its negative values are as large as the positive ones usually are, and the other way round").dividedBy(-1)
	case math.Abs(u.beyond(now)) > max(0.5, 4*u.step)*v.thin:
		return v.finding("sign", false, "is negative in %s of the rows", percent(now)).because("it usually is in %s", percent(u.level))
	}
	return nil
}

// leap is for times that are read in another unit, or fall back to 1970.
func (v *view) leap() *finding {
	const daysPerYear = 365.25
	now, u := v.now[sketch.Middle], v.usual[sketch.Middle]
	if !(math.Abs(u.beyond(now)) > max(3*daysPerYear, 10*u.step)) {
		return nil
	}
	years, way := (now-u.level)/daysPerYear, "later"
	if years < 0 {
		years, way = -years, "earlier"
	}
	return v.finding("time", years > 30, "is %.0f years %s than usual", years, way)
}
