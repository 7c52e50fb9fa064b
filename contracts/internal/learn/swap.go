package learn

import (
	"fmt"
	"math"

	"github.com/weir/weir/contracts/internal/sketch"
)

// findSwaps looks for two columns of which each now looks as the other used to.
func (t *trial) findSwaps() {
	own := map[*view]float64{}
	for _, v := range t.views {
		own[v] = v.strangeness(v)
	}
	for _, a := range t.views {
		if !(own[a] > 4) || a.found != nil && a.found.kind == "swap" {
			continue
		}
		var partner *view
		best := 0.0
		for _, b := range t.views {
			if b == a || b.Class != a.Class && max(a.Class, b.Class) != sketch.Label || b.found != nil && b.found.kind == "swap" {
				continue
			}
			there, back := a.strangeness(b), b.strangeness(a)
			fits := own[b] > 2 && max(there, back) < max(2.5, min(own[a], own[b])/4) && there < own[a]/3 && back < own[b]/2
			if gain := own[b] - there - back; fits && (partner == nil || gain > best) {
				partner, best = b, gain
			}
		}
		if partner != nil {
			critical := min(own[a], own[partner]) > 5 || a.severity() == Critical || partner.severity() == Critical
			t.record(swapped(a, partner, critical).because("each has the values that the other usually has"))
		}
	}
}

// strangeness is about how many steps the values of a column are from what is usual for v. It is NaN if that cannot be said.
func (v *view) strangeness(of *view) float64 {
	if v.Class == sketch.Time {
		return v.usual[sketch.Middle].distance(of.now[sketch.Middle], 30)
	}
	steps := v.misfit(of.now, 0)
	add := func(stat sketch.Stat, now float64) {
		if more := v.usual[stat].distance(now, 0.1) / v.thin; more > steps {
			steps = more
		}
	}
	for _, stat := range []sketch.Stat{sketch.Missing, sketch.Zeros, sketch.Negatives} {
		add(stat, of.now[stat])
	}
	if !math.IsNaN(steps) {
		values, _ := v.Values.compare(of.digest.Values)
		shapes, _ := v.Shapes.compare(of.digest.Shapes)
		add(sketch.NewValues, values)
		add(sketch.NewShapes, shapes)
	}
	return steps
}

func swapped(a, b *view, critical bool) *finding {
	if b.ID < a.ID {
		a, b = b, a
	}
	f := a.finding("swap", critical, "and %s have changed places", b.name)
	f.about, f.fix = []*view{a, b}, &Fix{Swap: true, Text: fmt.Sprintf("swap %s and %s", a.name, b.name)}
	return f
}
