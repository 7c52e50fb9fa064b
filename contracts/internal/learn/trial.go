package learn

import (
	"math"
	"slices"

	"github.com/weir/weir/contracts/internal/sketch"
)

// trial is one window beside a baseline.
type trial struct {
	window *sketch.Window
	views  []*view
	byID   map[int]*view
	links  []*link
}

// view is one column of a trial.
type view struct {
	*column
	// fresh says that the baseline does not have the column yet.
	fresh bool
	// atEnd says that no later window can be waited for.
	atEnd  bool
	name   string
	values []float64
	digest sketch.Digest
	now    *sketch.Figures
	usual  [sketch.Stats]usual
	// thin is how many times noisier the window is than usual, for its lack of values.
	thin  float64
	found *finding
}

func (v *view) severity() Severity {
	if v.found == nil {
		return ""
	}
	return v.found.severity
}

func (b *Baseline) look(w *sketch.Window) *trial {
	t := &trial{window: w, byID: map[int]*view{}}
	for i := range w.Columns {
		c := &w.Columns[i]
		v := &view{column: b.column(c), name: c.Name, values: c.Values, thin: 1}
		if v.fresh = v.column == nil; v.fresh {
			v.column = newColumn(c)
		}
		v.digest = v.compared(w.Digest(i))
		v.now = &v.digest.Figures
		history := make([]float64, len(v.History))
		for stat := range v.usual {
			for j := range v.History {
				history[j] = v.History[j][stat]
			}
			v.usual[stat] = usualOf(history)
		}
		if lack := v.usual[sketch.Present].level / max(v.now[sketch.Present], 1); lack > 1 {
			v.thin = math.Sqrt(lack)
		}
		t.views, t.byID[c.ID] = append(t.views, v), v
	}
	for _, r := range b.Relations {
		if l := t.link(r); l != nil {
			t.links = append(t.links, l)
		}
	}
	return t
}

func (b *Baseline) column(of *sketch.Column) *column {
	if i := slices.IndexFunc(b.Columns, func(c *column) bool { return c.ID == of.ID && c.Class == of.Class }); i >= 0 {
		return b.Columns[i]
	}
	return nil
}

// checks are for each class, the most telling first. A column has at most one finding.
var checks = map[sketch.Class][]func(*view) *finding{
	sketch.Measure: {
		(*view).missing, (*view).stuck, (*view).rescaled, (*view).sign, (*view).size, (*view).onset,
		(*view).zeros, (*view).spread, (*view).record,
	},
	sketch.Label:  {(*view).missing, (*view).stuck},
	sketch.Time:   {(*view).missing, (*view).stuck, (*view).leap},
	sketch.Text:   {(*view).missing, (*view).stuck, (*view).shape, (*view).categories, (*view).length},
	sketch.Opaque: {(*view).missing},
}

func (b *Baseline) try(w *sketch.Window, atEnd bool) *trial {
	t := b.look(w)
	if b.WarmupRows > 0 {
		return t
	}
	for _, v := range t.views {
		v.atEnd = atEnd
		if w.Rows < FewestRows {
			if v.Class == sketch.Measure {
				v.found = v.onset()
			}
			continue
		}
		for _, check := range checks[v.Class] {
			if f := check(v); f != nil && (v.found == nil || f.severity == Critical) {
				v.found = f
			}
			if v.severity() == Critical {
				break
			}
		}
	}
	if w.Rows < FewestRows {
		return t
	}
	t.findSwaps()
	t.judgeLinks()
	for _, v := range t.views {
		if f := v.found; f != nil && f.factor != 0 && math.Abs(math.Log(f.factor)) > math.Log(1.5) && f.about[0] == v {
			if still := t.witness(v); still != nil {
				f.because("%s did not move", still.name)
			}
		}
	}
	return t
}

// record lets a finding replace those of the columns that it names.
func (t *trial) record(f *finding) {
	for _, v := range f.about {
		v.found = f
	}
}

// witness returns a column that a real change of v would have moved as well, if it is still as usual.
func (t *trial) witness(v *view) *view {
	// Ratios are found last, and make the best witnesses.
	for _, l := range slices.Backward(t.links) {
		if l.Kind == ordered || !l.mature() || !slices.Contains(l.views, v) {
			continue
		}
		for _, other := range l.views {
			if other.found == nil && math.Abs(other.shift()) < math.Abs(v.shift())/4 {
				return other
			}
		}
	}
	return nil
}
