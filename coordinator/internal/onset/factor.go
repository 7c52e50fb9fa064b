package onset

import "math"

const (
	// Factors are tried at so many steps to a power of ten, from about 3 to a million either way.
	stepsPerPower = 8
	leastSteps    = 4
	mostSteps     = 6 * stepsPerPower
	gaugedRows    = 1024
)

// Gauge finds the factor of a column that is known only to have another size.
type Gauge struct {
	witness *witness
	// sample has every stride-th row's column, and the one that it is compared with.
	sample       [][2]cell
	stride, seen int
}

// Gauge needs [FewestSound] rows to have been learned, by a finder that has a fault in the column.
func (f *Finder) Gauge(column string) *Gauge {
	return &Gauge{witness: bestWitness(Fault{Column: column, Divide: 2}, f.sound, f.others), stride: 1}
}

// Add takes rows of which some have the fault, and reports whether it wants more.
func (g *Gauge) Add(rows Rows) bool {
	x, by := cells(rows[g.witness.Column]), cells(rows[g.witness.by])
	for row := range rows.len() {
		if g.seen++; g.seen%g.stride == 0 {
			g.sample = append(g.sample, [2]cell{x(row), by(row)})
		}
		if len(g.sample) == 2*gaugedRows {
			for i := range gaugedRows {
				g.sample[i] = g.sample[2*i+1]
			}
			g.sample, g.stride = g.sample[:gaugedRows], 2*g.stride
		}
	}
	return g.seen < maxChanges
}

// PowerOfTen returns the one by which those rows are too large, or 0 if another factor fits them better.
func (g *Gauge) PowerOfTen() float64 {
	w := g.witness
	best, most := 0, float64(surest)
	for steps := -mostSteps; steps <= mostSteps; steps++ {
		if max(steps, -steps) < leastSteps {
			continue
		}
		trial, fit := *w, 0.0
		trial.Divide = math.Pow(10, float64(steps)/stepsPerPower)
		for _, row := range g.sample {
			fit += math.Log1p(math.Exp(trial.evidence(row[0], cell{}, row[1]) - 2)) // Each row may have the fault or not.
		}
		if fit -= float64(len(g.sample)) * math.Log1p(math.Exp(-2)); fit > most {
			best, most = steps, fit
		}
	}
	if best == 0 || best%stepsPerPower != 0 {
		return 0
	}
	return math.Pow10(best / stepsPerPower)
}
