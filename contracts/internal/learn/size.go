package learn

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// sizeFloor is the least step of a size. A figure that has stood still may yet move by a few percent.
const sizeFloor = 0.03

// bands returns something of each band of sizes, sorted.
func (v *view) bands(of func(u usual, now float64) float64) []float64 {
	all := make([]float64, sketch.Bands)
	for i := range all {
		all[i] = of(v.usual[sketch.Band+sketch.Stat(i)], v.now[sketch.Band+sketch.Stat(i)])
	}
	slices.Sort(all)
	return all
}

// shift is the logarithm of how many times their usual size the values are. The steadier bands count for more.
func (v *view) shift() float64 {
	var sum, weights float64
	for stat := sketch.Band; stat < sketch.Band+sketch.Bands; stat++ {
		weight := 1 / math.Pow(max(v.usual[stat].step, sizeFloor), 2)
		sum, weights = sum+weight*(v.now[stat]-v.usual[stat].level), weights+weight
	}
	return sum / weights
}

func (v *view) size() *finding {
	shift := v.shift()
	way := math.Copysign(1, shift)
	moves := v.bands(func(u usual, now float64) float64 { return way * (now - u.level) })
	gaps := v.bands(func(u usual, now float64) float64 { return way * u.outside(now) })
	outside := v.bands(func(u usual, now float64) float64 { return way * u.outside(now) / max(u.step, sizeFloor) / v.thin })
	beyond := v.bands(func(u usual, now float64) float64 { return way * u.steps(now, sizeFloor) / v.thin })
	// With a handful of values, a change in their mix looks like one in their size.
	varied := v.usual[sketch.Distinct].level >= 5 && v.now[sketch.Distinct] >= 5
	vast := (varied || beyond[0] > 8 && v.usual[sketch.Band].step < 0.1) && moves[0] > math.Log(8) && moves[2] > math.Log(25) && gaps[2] > math.Log(4) && outside[2] > 1.5
	marked := varied && moves[0] > math.Log(1.15) && way*shift > math.Log(1.42) && beyond[2] > 2 && beyond[3] > 3
	if !vast && !marked {
		return nil
	}
	critical := vast && v.usual[sketch.Distinct].level >= 3 || marked && moves[0] > math.Log(6) && beyond[1] > 4
	f := v.scaled(math.Exp(shift), false, critical)
	if power := math.Round(shift / math.Ln10); power != 0 && math.Abs(shift-power*math.Ln10) < math.Log(1.5) && moves[3]-moves[0] < math.Log(3) {
		f = v.scaled(math.Pow10(int(power)), false, critical).dividedBy(math.Pow10(int(power)))
	}
	return f
}

// scaled words the finding that a column is some times its usual size.
func (v *view) scaled(factor float64, exact, critical bool) *finding {
	f := v.finding("scale", critical, "is about %s its usual size", times(factor, 2))
	if exact {
		f = v.finding("scale", critical, "is %s its usual size", times(factor, 7)).dividedBy(factor)
	}
	if f.factor = factor; v.now[sketch.Middle] != 0 && math.Abs(math.Log(v.now[sketch.Middle]/v.usual[sketch.Middle].level/factor)) < math.Abs(math.Log(factor))/2 {
		f.showing("its median is %s, and usually %s", digits(v.now[sketch.Middle], 4), digits(v.usual[sketch.Middle].level, 4))
	}
	return f
}

// rescaled finds the factor by which values that are new are the familiar ones, such as the prices of a list.
func (v *view) rescaled() *finding {
	const probes, fewestMatches = 6, 6
	now, u := v.now[sketch.NewValues], v.usual[sketch.NewValues]
	if !(u.level < 0.6 && now-u.level > 0.3) {
		return nil
	}
	shift := v.shift()
	factors := []float64{math.Pow10(int(math.Round(shift / math.Ln10))), 100, 1000, 0.01, 0.001}
	for _, old := range v.Values.byWeight()[:min(2*probes, len(v.Values))] {
		for _, s := range v.digest.Values[:min(probes, len(v.digest.Values))] {
			factors = append(factors, rounded(s.Key/old.Key, 7))
		}
	}
	// The familiar values may be a grid, such as whole numbers, which other factors map onto too. So the size has to agree.
	best, bestScore, worst := 0.0, math.Inf(-1), min(v.misfit(v.now, 0)+0.5, 4)
	for _, factor := range factors {
		if size := math.Abs(math.Log(factor)); !(size > math.Log(1.2) && size < 50) {
			continue
		}
		var all, matched, gained, matches float64
		for _, s := range v.digest.Values {
			if all += s.Share; v.Values.near(s.Key / factor) {
				if matched += s.Share; !v.Values.near(s.Key) {
					gained, matches = gained+s.Share, matches+1
				}
			}
		}
		misfit := v.misfit(v.now, math.Log(factor))
		if matches < fewestMatches || matched/all < 0.75*(1-u.level) || gained/all < 0.3 || !(misfit < worst) {
			continue
		}
		score := 10*matched/all - misfit
		if factor == math.Pow10(int(math.Round(math.Log10(factor)))) {
			score += 4
		} else if u.level > 0.4 || u.outside(now) < 0.15 || matched/all < 0.85*(1-u.level) {
			continue
		}
		if score > bestScore {
			best, bestScore = factor, score
		}
	}
	if best == 0 {
		return nil
	}
	size := math.Abs(math.Log(best))
	critical := size > math.Log(8) || size > math.Log(1.5) && u.beyond(now) > 0.3 && v.misfit(v.now, 0) > v.misfit(v.now, math.Log(best))+1
	return v.scaled(best, true, critical).because("divided by %s, its values are the familiar ones", digits(best, 7))
}

// spread is for a distribution that has changed, but not by a factor.
func (v *view) spread() *finding {
	if !(v.usual[sketch.Distinct].least >= 8) {
		return nil
	}
	for i, words := range []string{"smallest", "smaller", "larger", "largest"} {
		now, u := v.now[sketch.Band+sketch.Stat(i)], v.usual[sketch.Band+sketch.Stat(i)]
		if math.Abs(u.beyond(now)) > max(math.Log(4), 6*u.step)*v.thin {
			return v.finding("distribution", false, "is spread differently").
				showing("its %s values are about %s in size, and usually %s", words, digits(math.Exp(now), 3), digits(math.Exp(u.level), 3))
		}
	}
	return nil
}

// misfit is how many steps some figures are from the usual, on average, once a shift of size is undone.
func (v *view) misfit(f *sketch.Figures, shift float64) (sum float64) {
	for stat := sketch.Band; stat < sketch.Band+sketch.Bands; stat++ {
		sum += v.usual[stat].distance(f[stat]-shift, sizeFloor)
	}
	return sum / sketch.Bands / v.thin
}
