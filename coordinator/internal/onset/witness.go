package onset

import (
	"math"
	"slices"
	"sort"
)

const (
	// surest bounds what one row can say, in nats, so that no oddity outweighs two other rows.
	surest = 12
	// plainly is the evidence at which a row counts as looking wrong, or sound.
	plainly = 6
)

// point is what a view sees of a row: a kind of value and, within that, a size.
type point struct {
	class string
	size  float64
}

// view looks at the faulty column, the one that it may have changed places with, and a sound one.
type view func(x, y, by cell) point

func sized(prefix string, c cell) point {
	switch {
	case !c.known:
		return point{class: prefix + "null"}
	case c.text != "":
		return point{prefix + "~" + shapeOf(c.text), math.Log(float64(len(c.text)))}
	case c.number == 0:
		return point{class: prefix + "0"}
	case c.number < 0:
		return point{prefix + "-", math.Log(-c.number)}
	}
	return point{prefix + "+", math.Log(c.number)}
}

func ratio(x, by cell) point {
	if !x.known || !by.known || by.number == 0 {
		return sized("alone", x)
	}
	return sized("", cell{number: x.number / by.number, known: true})
}

func ownSize(x, _, _ cell) point  { return sized("", x) }
func bySound(x, _, by cell) point { return ratio(x, by) }
func byOther(x, y, _ cell) point  { return ratio(x, y) }
func label(x, _, _ cell) point    { return point{class: x.text} }

func gap(x, y, _ cell) point {
	if !x.known || !y.known {
		return sized("alone", x)
	}
	return sized("", cell{number: x.number - y.number, known: true})
}

// density is how often a view sees what, among sound rows.
type density struct {
	sizes   map[string][]float64
	spreads map[string]float64
	rows    float64
}

func densityOf(points []point) density {
	d := density{map[string][]float64{}, map[string]float64{}, float64(len(points))}
	for _, p := range points {
		d.sizes[p.class] = append(d.sizes[p.class], p.size)
	}
	for class, sizes := range d.sizes {
		slices.Sort(sizes)
		// The middle four fifths of a normal distribution span 2.56 deviations. Rounding alone moves a ratio by a percent.
		d.spreads[class] = max((sizes[len(sizes)*9/10]-sizes[len(sizes)/10])/2.56, 0.01)
	}
	return d
}

// log mixes three widths, for peaks and tails alike, and leaves a tenth of a row for what has never been seen.
func (d density) log(p point) float64 {
	sizes, rows := d.sizes[p.class], 0.1
	for _, share := range [...]float64{0.15, 0.5, 1.5} {
		if width := share * d.spreads[p.class]; width > 0 {
			rows += float64(sort.SearchFloat64s(sizes, p.size+width)-sort.SearchFloat64s(sizes, p.size-width)) / (3 * 2 * width)
		}
	}
	return math.Log(rows / d.rows)
}

// witness tells a fault's rows from sound ones.
type witness struct {
	Fault
	view view
	// by is the sound column that the view compares with, if any.
	by    string
	usual density
}

func (f Fault) mended(x, y cell) (cell, cell) {
	if f.Swap != "" {
		return y, x
	}
	x.number /= f.Divide
	return x, y
}

// evidence is the logarithm of how much likelier a row is with the fault than without.
func (w *witness) evidence(x, y, by cell) float64 {
	fixedX, fixedY := w.mended(x, y)
	return min(max(w.usual.log(w.view(fixedX, fixedY, by))-w.usual.log(w.view(x, y, by)), -surest), surest)
}

// bestWitness fits each view to half of the sound rows, and takes the one that is least often in doubt about the others.
func bestWitness(fault Fault, sound map[string][]cell, others []string) *witness {
	candidates := []*witness{{view: ownSize}}
	if fault.Swap != "" {
		candidates = append(candidates, &witness{view: byOther}, &witness{view: gap}, &witness{view: label})
	}
	for _, name := range others {
		candidates = append(candidates, &witness{view: bySound, by: name})
	}
	rows := len(sound[fault.Column])
	at := func(name string, row int) cell {
		if row >= len(sound[name]) {
			return cell{}
		}
		return sound[name][row]
	}
	var best *witness
	least := math.Inf(1)
	for _, w := range candidates {
		var points []point
		for row := 0; row < rows; row += 2 {
			points = append(points, w.view(at(fault.Column, row), at(fault.Swap, row), at(w.by, row)))
		}
		w.Fault, w.usual = fault, densityOf(points)
		doubt := 0.0
		for row := 1; row < rows; row += 2 {
			doubt += math.Sqrt(1 / (1 + math.Exp(-w.evidence(at(fault.Column, row), at(fault.Swap, row), at(w.by, row)))))
		}
		// A later candidate has to do clearly better.
		if doubt < 0.9*least {
			best, least = w, doubt
		}
	}
	return best
}
