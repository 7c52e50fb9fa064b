package learn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// maxInquiries bounds the broken relations of a window for which a cause is sought.
const maxInquiries = 8

func (l *link) broken(r reading) bool {
	if !l.mature() {
		return false
	}
	thin := l.views[0].thin
	switch {
	case l.Kind == ratio:
		return l.moved(r) || r.Hold < 0.25 && l.hold.steps(r.Hold, 0.02) < -4*thin
	case l.Kind == ordered && l.views[0].Class != sketch.Time:
		return r.Hold < 0.05
	}
	return r.Hold < l.hold.least-0.35*thin
}

func (l *link) moved(r reading) bool {
	return l.Kind == ratio && math.Abs(l.level.beyond(r.Level)) > max(math.Log(1.2), 4*l.level.step*l.views[0].thin)
}

// exact reports whether a relation is one of arithmetic, rather than a tendency.
func (l *link) exact() bool {
	return l.Kind <= product || l.Kind == ratio && l.hold.least > 0.97 && l.level.step < 0.005
}

func (l *link) words() string {
	first, second := l.views[0], l.views[1]
	switch {
	case l.Kind == ratio && !l.moved(l.now):
		return "no longer rises and falls with " + second.name
	case l.Kind == ratio:
		return fmt.Sprintf("is %s%% of %s instead of %s%%", digits(100*math.Exp(l.now.Level), 3), second.name, digits(100*math.Exp(l.level.level), 3))
	case l.Kind == ordered && first.Class == sketch.Time:
		return fmt.Sprintf("is before %s in %s of the rows instead of after it", second.name, percent(1-l.now.Hold))
	case l.Kind == ordered:
		return fmt.Sprintf("is under %s in %s of the rows instead of over it", second.name, percent(1-l.now.Hold))
	}
	return fmt.Sprintf("is no longer %s in %s of the rows", names(l.views[1:], map[relationKind]string{sum: " + ", product: " × "}[l.Kind]), percent(1-l.now.Hold))
}

// cause is a guess at what broke a relation: a column is factor times too large, or else has changed places with another.
type cause struct {
	column, other *view
	factor        float64
	// mended is how many fewer relations are broken once it is undone, and gain how much more usual the columns look.
	mended int
	gain   float64
}

func (t *trial) judgeLinks() {
	inquiries := 0
	// Arithmetic comes first, since it tells the most.
	for _, exact := range []bool{true, false} {
		for _, l := range t.links {
			if l.exact() != exact || !l.broken(l.now) || inquiries == maxInquiries {
				continue
			}
			if !slices.ContainsFunc(l.views, (*view).explained) {
				inquiries++
				t.inquire(l)
			}
		}
	}
}

// explained reports whether a column has a finding that is more than a guess from its sizes.
func (v *view) explained() bool {
	f := v.found
	return f != nil && (f.severity == Critical || f.kind == "relationship" || f.kind == "nulls" || f.fix != nil)
}

func (t *trial) inquire(l *link) {
	var causes []cause
	suspects := slices.Clone(l.views)
	for _, other := range t.links {
		for _, v := range other.views {
			if other.broken(other.now) && v.Class == l.views[0].Class && !v.explained() && !slices.Contains(suspects, v) {
				suspects = append(suspects, v)
			}
		}
	}
	for i, v := range l.views {
		// A part that is left out of a sum looks like one of a vast factor.
		if factor := l.factor(i); factor == -1 || factor > 1e-9 && factor < 1e7 {
			causes = append(causes, cause{column: v, factor: factor, gain: v.misfit(v.now, 0) - v.misfit(v.now, math.Log(math.Abs(factor)))})
		}
		for _, other := range suspects[i+1:] {
			causes = append(causes, cause{column: v, other: other, gain: v.misfit(v.now, 0) + other.misfit(other.now, 0) - v.misfit(other.now, 0) - other.misfit(v.now, 0)})
		}
	}
	// Any change that turns an order around is mended by a swap, so that has to leave the columns no stranger.
	causes = slices.DeleteFunc(causes, func(c cause) bool {
		return l.brokenWithout(c) || c.other != nil && !l.exact() && max(c.column.misfit(c.other.now, 0), c.other.misfit(c.column.now, 0)) > 3
	})
	for i, c := range causes {
		for _, other := range t.links {
			if other.broken(other.now) {
				causes[i].mended++
			}
			if other.brokenWithout(c) {
				causes[i].mended--
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Or(b.mended-a.mended, cmp.Compare(b.gain, a.gain)) })
	sure := len(causes) == 1 || len(causes) > 1 && (causes[0].mended > causes[1].mended || causes[0].gain > causes[1].gain+1)
	var f *finding
	switch first := l.views[0]; {
	case !sure || causes[0].mended < 1:
		if slices.ContainsFunc(l.views, func(v *view) bool { return v.found != nil }) {
			return
		}
		f = first.finding("relationship", l.Kind <= product && l.now.Hold < 0.05, "%s", l.words())
		f.about = l.views
	case causes[0].other != nil:
		f = swapped(causes[0].column, causes[0].other, l.exact() || l.Kind == ordered && l.now.Hold < 0.01).because("%s %s", first.name, l.words())
	case causes[0].factor < 0:
		f = causes[0].column.finding("sign", true, "has the opposite sign").because("%s %s", first.name, l.words()).dividedBy(causes[0].factor)
	default:
		c := causes[0]
		// A rate of tax or discount may change, but not by as much as a unit does.
		critical := l.exact() && math.Abs(math.Log(c.factor)) > math.Log(1.5)
		f = c.column.scaled(c.factor, critical, critical).because("%s %s", first.name, l.words())
	}
	t.record(f)
}

// factor returns how many times too large the column at an index would have to be to explain the break, or NaN.
func (l *link) factor(index int) float64 {
	if l.Kind == ordered || l.Kind == ratio && !l.moved(l.now) {
		return math.NaN()
	}
	factor := math.Exp(l.now.Level - l.level.level)
	if l.Kind != ratio {
		var all []float64
		columns := valuesOf(l.views)
		for row, total := range columns[0] {
			rest := l.Kind.rest(columns, row)
			each := total / rest
			if l.Kind == sum && index > 0 {
				each = (total - rest + columns[index][row]) / columns[index][row]
			}
			if math.Abs(each) > 0 && !math.IsInf(each, 0) {
				all = append(all, each)
			}
		}
		factor = sketch.Median(all)
	}
	if index > 0 {
		factor = 1 / factor
	}
	// Rounding in the data blurs the factor, and the simplest that is near is the likeliest.
	for significant := 1; significant < 7; significant++ {
		if simple := rounded(factor, significant); math.Abs(simple/factor-1) < 2e-4 && !l.brokenWithout(cause{column: l.views[index], factor: simple}) {
			return simple
		}
	}
	return rounded(factor, 7)
}

// brokenWithout reports whether a relation is broken even once a cause is undone.
func (l *link) brokenWithout(c cause) bool {
	columns, touched := valuesOf(l.views), false
	for i, v := range l.views {
		switch {
		case v == c.other:
			columns[i] = c.column.values
		case v != c.column:
			continue
		case c.other != nil:
			columns[i] = c.other.values
		default:
			columns[i] = slices.Clone(v.values)
			for row := range columns[i] {
				columns[i][row] /= c.factor
			}
		}
		touched = true
	}
	if !touched {
		return l.broken(l.now)
	}
	return l.broken(l.Kind.read(columns))
}
