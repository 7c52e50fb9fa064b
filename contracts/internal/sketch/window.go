// Package sketch sums up a run of rows in bounded memory.
//
// A [Window] counts rows, nulls and each column's largest number exactly. All else comes from a
// uniform sample of whole rows: each row has a random priority, and the lowest priorities are
// kept. So two windows merge without bias, and a row that is not sampled costs next to nothing.
package sketch

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

// The bounds of a window. Columns past MaxColumns are not looked at.
const (
	SampleRows = 1024
	MaxColumns = 256
)

// Window is for one goroutine. What it holds depends on the rows alone, and not on their batches.
type Window struct {
	Columns []Column
	Rows    int64
	// Start is when the source committed the first row, if that is known.
	Start time.Time

	priorities []float64
	// threshold is the priority under which rows are kept, and skip how many come before the next such.
	threshold float64
	skip      int64
	random    *rand.Rand
}

// Column has an element in each of its slices for each sampled row, in order.
type Column struct {
	ID    int
	Name  string
	Class Class
	// Values are numbers, days since 1970 or hashes of text. Null, blank text and what is not finite are NaN.
	Values []float64

	place  int
	nulls  int64
	peak   float64
	shapes []Shape
	sizes  []float64
}

// NewWindow returns an empty window that passes over some columns, whose names match in any case.
func NewWindow(schema *cdc.Schema, ignored ...string) *Window {
	w := &Window{threshold: 1, random: rand.New(rand.NewPCG(1, 2))}
	for place, c := range schema.Columns {
		named := func(name string) bool { return strings.EqualFold(name, c.Name) }
		if class, watched := classOf(schema, c); watched && !slices.ContainsFunc(ignored, named) && len(w.Columns) < MaxColumns {
			w.Columns = append(w.Columns, Column{ID: c.ID, Name: c.Name, Class: class, place: place})
		}
	}
	return w
}

// Observe takes rows of the window's schema, and keeps no reference to them.
func (w *Window) Observe(rows cdc.Images) {
	count := int64(rows.Len())
	if w.Start.IsZero() && len(rows.Origins) > 0 && rows.Origins[0].UnixMicros > 0 {
		w.Start = time.UnixMicro(rows.Origins[0].UnixMicros).UTC()
	}
	if count == 0 {
		return
	}
	w.Rows += count
	w.Widen(rows)
	for i := range w.Columns {
		w.Columns[i].nulls += int64(rows.Columns[w.Columns[i].place].NullN())
	}
	var picked []int
	next := w.skip
	for next < count {
		for picked = picked[:0]; next < count && len(w.priorities) < 2*SampleRows; next += 1 + w.gap() {
			picked, w.priorities = append(picked, int(next)), append(w.priorities, w.threshold*w.random.Float64())
		}
		for i := range w.Columns {
			w.Columns[i].gather(rows.Columns[w.Columns[i].place], picked)
		}
		if len(w.priorities) == 2*SampleRows {
			w.prune()
			next = int64(picked[len(picked)-1]) + 1 + w.gap()
		}
	}
	w.skip = next - count
}

// Widen takes only the largest numbers of some rows.
func (w *Window) Widen(rows cdc.Images) {
	for i := range w.Columns {
		if c := &w.Columns[i]; c.Class == Measure {
			c.peak = max(c.peak, Peak(rows.Columns[c.place]))
		}
	}
}

// Last returns a window of the latest sampled rows, which are the latest of all while it has had under [SampleRows].
func (w *Window) Last(rows int) *Window {
	from := max(len(w.priorities)-rows, 0)
	last := NewWindow(&cdc.Schema{})
	last.priorities = slices.Clone(w.priorities[from:])
	last.Rows = int64(len(last.priorities))
	for _, c := range w.Columns {
		c.Values, c.nulls, c.peak = slices.Clone(c.Values[from:]), 0, 0
		if c.Class == Text {
			c.shapes, c.sizes = slices.Clone(c.shapes[from:]), slices.Clone(c.sizes[from:])
		}
		for _, value := range c.Values {
			if c.Class == Measure && math.Abs(value) > c.peak {
				c.peak = math.Abs(value)
			}
		}
		last.Columns = append(last.Columns, c)
	}
	return last
}

// gap draws how many rows in a row have a priority over the threshold.
func (w *Window) gap() int64 {
	if w.threshold == 1 {
		return 0
	}
	return int64(math.Log(1-w.random.Float64()) / math.Log1p(-w.threshold))
}

// prune lowers the threshold until SampleRows are left, and drops the rows that are not under it.
func (w *Window) prune() {
	if len(w.priorities) > SampleRows {
		w.threshold = min(w.threshold, slices.Sorted(slices.Values(w.priorities))[SampleRows])
	}
	for i := range w.Columns {
		c := &w.Columns[i]
		c.Values, c.shapes, c.sizes = kept(w, c.Values), kept(w, c.shapes), kept(w, c.sizes)
	}
	w.priorities = kept(w, w.priorities)
}

func kept[T any](w *Window, all []T) []T {
	some := all[:0]
	for i, value := range all {
		if w.priorities[i] < w.threshold {
			some = append(some, value)
		}
	}
	return some
}

// Merge adds the rows of a later window, and reports whether that has the same columns.
func (w *Window) Merge(later *Window) bool {
	if !slices.EqualFunc(w.Columns, later.Columns, func(a, b Column) bool { return a.ID == b.ID && a.Class == b.Class }) {
		return false
	}
	if w.Start.IsZero() {
		w.Start = later.Start
	}
	w.Rows, w.threshold = w.Rows+later.Rows, min(w.threshold, later.threshold)
	w.priorities = append(w.priorities, later.priorities...)
	for i, from := range later.Columns {
		c := &w.Columns[i]
		c.nulls, c.peak = c.nulls+from.nulls, max(c.peak, from.peak)
		c.Values, c.shapes, c.sizes = append(c.Values, from.Values...), append(c.shapes, from.shapes...), append(c.sizes, from.sizes...)
	}
	w.prune()
	w.skip = w.gap()
	return true
}
