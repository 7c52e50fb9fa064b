package learn

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

func (v *view) shape() *finding {
	// With few values, a new shape is only a new category.
	if !v.jumped(sketch.NewShapes, 0.5) || !(v.usual[sketch.Distinct].level >= 8) || v.now[sketch.Distinct] < 8 {
		return nil
	}
	now := v.now[sketch.NewShapes]
	fresh := v.digest.Shapes[slices.IndexFunc(v.digest.Shapes, func(s sketch.Share) bool { _, found := v.Shapes.find(s.Key); return !found })]
	return v.finding("shape", now > 0.95 && v.usual[sketch.NewShapes].most < 0.05, "is written in a new way in %s of the rows", percent(now)).
		because("it looks like %q, and usually like %q", sketch.Shape(fresh.Key), sketch.Shape(v.Shapes.byWeight()[0].Key))
}

func (v *view) categories() *finding {
	fresh := v.now[sketch.NewValues]
	// A value that comes in long runs, such as the name of a month, gives way to the next as a matter of course.
	if !(v.usual[sketch.Distinct].least >= 2 && v.usual[sketch.Repeats].level < 0.95) {
		return nil
	}
	if v.jumped(sketch.NewValues, 0.6) {
		return v.finding("categories", false, "has values that are new in %s of the rows", percent(fresh)).
			because("usually %s are", percent(v.usual[sketch.NewValues].level))
	}
	weight := v.Values.weight()
	for _, e := range v.Values {
		share := e.Weight / weight
		if e.Streak < min(len(v.History), recentWindows) || share < 0.15 || share*v.now[sketch.Present] < 15 || !v.jumped(sketch.NewValues, share/2) {
			continue
		}
		if !slices.ContainsFunc(v.digest.Values, func(s sketch.Share) bool { return s.Key == e.Key }) {
			return v.finding("categories", false, "has lost a value that was in %s of the rows", percent(share)).because("%s now have one that is new", percent(fresh))
		}
	}
	if v.jumped(sketch.Mix, 0.45) {
		return v.finding("categories", false, "has another mix of values").
			because("%s of the rows differ from the usual mix, where %s normally do", percent(v.now[sketch.Mix]), percent(v.usual[sketch.Mix].level))
	}
	return nil
}

// length is for text that is cut off or padded.
func (v *view) length() *finding {
	now, u := v.now[sketch.Band+sketch.Bands-1], v.usual[sketch.Band+sketch.Bands-1]
	if !(v.usual[sketch.Distinct].least >= 8 && v.now[sketch.Distinct] >= 8 && math.Abs(u.beyond(now)) > max(math.Log(1.5), 6*u.step)*v.thin) {
		return nil
	}
	return v.finding("length", false, "has another length").because("its longer values have about %.0f bytes, and usually %.0f", math.Exp(now), math.Exp(u.level))
}
