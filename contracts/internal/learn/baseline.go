// Package learn knows what is usual for a table's rows, and says how a window of them departs from that.
//
// It does no I/O and reads no clock. A baseline keeps a bounded history of each column's figures and of
// the relations between columns, by column id, so that a rename changes nothing. A window with a critical
// finding teaches nothing of the columns that it names.
package learn

import (
	"slices"
	"time"

	"github.com/weir/weir/contracts/internal/sketch"
)

const (
	// FewestRows is the size under which a window is neither judged nor learned.
	FewestRows = 30
	// patience is how many windows a column is warned of before they count as normal.
	patience = 8
	// searchWindows is how often new relations are looked for.
	searchWindows = 64
)

// Baseline may be read by any number of goroutines, or changed by one.
type Baseline struct {
	// WarmupRows is how many more rows are learned without being judged.
	WarmupRows int64
	Columns    []*column
	Relations  []*relation
	// Open has the findings of the latest window.
	Open []incident
	// SearchIn counts the windows until relations are looked for.
	SearchIn int
}

type incident struct {
	Column   int
	Severity Severity
	Windows  int
	Since    time.Time
}

// Judge changes neither the baseline nor the window.
func (b *Baseline) Judge(w *sketch.Window) []Finding {
	if w.Rows < FewestRows {
		return nil
	}
	findings, _ := b.conclude(b.try(w, false))
	return findings
}

// JudgeEnd returns the critical findings of the latest rows, when no later ones can be waited for.
func (b *Baseline) JudgeEnd(w *sketch.Window) (findings []Finding) {
	for _, rows := range []int{int(w.Rows), 2 * FewestRows, FewestRows} {
		if len(findings) == 0 && rows <= int(w.Rows) && rows > 0 {
			findings, _ = b.conclude(b.try(w.Last(rows), true))
			findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Severity != Critical })
		}
	}
	return findings
}

// Learn returns what Judge does, and then learns what is sound.
func (b *Baseline) Learn(w *sketch.Window) []Finding {
	if w.Rows < FewestRows {
		return nil
	}
	t := b.try(w, false)
	findings, open := b.conclude(t)
	b.Open = open
	b.take(t)
	return findings
}

// Trust learns a window as the warm-up does, also once that is over.
func (b *Baseline) Trust(w *sketch.Window) {
	if w.Rows >= FewestRows {
		b.WarmupRows = max(b.WarmupRows, w.Rows)
		b.Learn(w)
	}
}

// Forget has some columns, and their relations, start afresh.
func (b *Baseline) Forget(ids []int) {
	named := func(id int) bool { return slices.Contains(ids, id) }
	b.Columns = slices.DeleteFunc(b.Columns, func(c *column) bool { return named(c.ID) })
	b.Relations = slices.DeleteFunc(b.Relations, func(r *relation) bool { return slices.ContainsFunc(r.Columns, named) })
	b.Open = slices.DeleteFunc(b.Open, func(o incident) bool { return named(o.Column) })
}

func (b *Baseline) take(t *trial) {
	b.Columns = nil
	for _, v := range t.views {
		if v.fresh {
			b.SearchIn = 0
		}
		if b.Columns = append(b.Columns, v.column); v.found == nil && (b.WarmupRows > 0 || len(v.History) < fewestWindows) {
			v.learn(v.digest)
		} else {
			v.follow(v.digest, v.severity(), patience)
		}
	}
	b.Relations = nil
	for _, l := range t.links {
		if l.follow(b.WarmupRows > 0) {
			b.Relations = append(b.Relations, l.relation)
		}
	}
	if b.SearchIn--; b.SearchIn < 0 {
		b.Relations, b.SearchIn = discover(t.views, b.Relations), searchWindows
	}
	b.WarmupRows = max(0, b.WarmupRows-t.window.Rows)
}

func (b *Baseline) conclude(t *trial) (findings []Finding, open []incident) {
	for _, v := range t.views {
		f := v.found
		if f == nil || f.about[0] != v {
			continue
		}
		now := incident{Column: v.ID, Severity: f.severity, Since: t.window.Start}
		if i := slices.IndexFunc(b.Open, func(o incident) bool { return o.Column == v.ID && o.Severity == f.severity }); i >= 0 {
			now = b.Open[i]
		}
		now.Windows++
		findings, open = append(findings, f.done(now)), append(open, now)
	}
	return findings, open
}
