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
	findings, _ := b.conclude(b.try(w))
	return findings
}

// Learn returns what Judge does, and then learns what is sound.
func (b *Baseline) Learn(w *sketch.Window) []Finding {
	if w.Rows < FewestRows {
		return nil
	}
	t := b.try(w)
	findings, open := b.conclude(t)
	b.Open = open
	b.take(t)
	return findings
}

// Accept makes a window the new normal. The columns that findings name, and their relations, start afresh from it.
func (b *Baseline) Accept(w *sketch.Window) {
	if w.Rows < FewestRows {
		return
	}
	t := b.try(w)
	b.Columns = slices.DeleteFunc(b.Columns, func(c *column) bool { return t.byID[c.ID] != nil && t.byID[c.ID].found != nil })
	t = b.look(w)
	b.Open = nil
	b.take(t)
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
		done := Finding{Kind: f.kind, Severity: f.severity, Message: f.claim, Fix: f.fix, Windows: now.Windows, Since: now.Since}
		if !now.Since.IsZero() {
			done.Message += " since " + now.Since.Format("2006-01-02 15:04 UTC")
		}
		done.Message += f.evidence
		for _, named := range f.about {
			done.Columns = append(done.Columns, named.name)
		}
		findings, open = append(findings, done), append(open, now)
	}
	return findings, open
}
