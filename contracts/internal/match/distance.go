package match

import "math"

// gap is a measured difference between two samples, from 0 to 1.
type gap struct {
	size float64
	// chance is the size that two samples of one column reach about once in two hundred times.
	chance float64
}

// excess is the part of the gap that chance does not explain.
func (g gap) excess() float64 { return max(0, g.size-g.chance) }

// shareGap compares a of n with b of m.
func shareGap(a, n, b, m int) gap {
	if n == 0 || m == 0 {
		return gap{}
	}
	pooled := float64(a+b) / float64(n+m)
	inverse := 1/float64(n) + 1/float64(m)
	return gap{math.Abs(float64(a)/float64(n) - float64(b)/float64(m)), 2.8*math.Sqrt(pooled*(1-pooled)*inverse) + inverse/2}
}

// sizeGap is the Kolmogorov-Smirnov distance of two sorted samples that are not empty.
func sizeGap(a, b []cell) gap {
	n, m := float64(len(a)), float64(len(b))
	g := gap{chance: 1.7 * math.Sqrt(1/n+1/m)}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		least := a[i]
		if bySize(b[j], least) < 0 {
			least = b[j]
		}
		for i < len(a) && bySize(a[i], least) == 0 {
			i++
		}
		for j < len(b) && bySize(b[j], least) == 0 {
			j++
		}
		g.size = max(g.size, math.Abs(float64(i)/n-float64(j)/m))
	}
	return g
}

// tallyGap measures how far the repeats of a value keep to one sample: 0 if they fall on both as chance
// has it, and 1 if the samples share nothing. It is a chi-squared statistic less its expectation, over
// its greatest value, so values that occur once say nothing. It also counts the values that both have.
func tallyGap(a, b tally, n, m int) (g gap, shared int) {
	share := float64(n) / float64(n+m)
	spread := share * (1 - share)
	var surplus, variance, repeats float64
	for len(a) > 0 || len(b) > 0 {
		var inA, inB float64
		takeA := len(b) == 0 || len(a) > 0 && a[0].hash <= b[0].hash
		takeB := len(a) == 0 || len(b) > 0 && b[0].hash <= a[0].hash
		if takeA {
			inA, a = a[0].times, a[1:]
		}
		if takeB {
			inB, b = b[0].times, b[1:]
		}
		if takeA && takeB {
			shared++
		}
		if total := inA + inB; total > 1 {
			surplus += (inA-total*share)*(inA-total*share)/(total*spread) - 1
			variance += 2 + (1/spread-6)/total
			repeats += total - 1
		}
	}
	if repeats == 0 {
		return gap{}, 0
	}
	return gap{min(1, max(0, surplus/repeats)), (3*math.Sqrt(variance) + 2) / repeats}, shared
}

// mean accumulates an average with its variance.
type mean struct{ count, sum, squares float64 }

func (m *mean) add(x float64) { m.count, m.sum, m.squares = m.count+1, m.sum+x, m.squares+x*x }

func (m *mean) value() float64 { return m.sum / max(m.count, 1) }

func (m *mean) variance() float64 { return max(0, m.squares/max(m.count, 1)-m.value()*m.value()) }
